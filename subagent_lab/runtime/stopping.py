"""The ways in which an agent's work ends early."""


class AgentFailedError(Exception):
    """This agent cannot go on. Its parent and its siblings can."""


class PromptTooLongError(AgentFailedError):
    """The API refused the prompt for its size."""


class OverBudgetError(Exception):
    """Nothing is outstanding, and what is left cannot pay for the next request. The whole run ends."""
