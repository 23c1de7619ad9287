"""Everything that the lab itself says to a model."""

from collections.abc import Iterable

from .. import prompt_tags
from ..agents import Agent, Project
from .conversation import Block, text_block

MAIN_SYSTEM = """\
You are a software engineer working in a project folder through tools. Paths are relative to that folder.
Look before you change anything, make the smallest change that does the job, and verify it where you can.
Do not read again what is already in front of you. Nobody can answer questions, so use your judgement.
When you are done, reply without a tool call: that reply is your answer. Keep it short, and say plainly
what you did not verify. Messages in tags such as <subtask> come from the harness that runs you."""

_REPORT = """\
You cannot start other agents. End with a reply that calls no tool: it is your report, and all that the
main agent will see of your work. Say what you did, what you found and what you have not verified."""

FORK_RULES = (
    f"You are now a fork of the agent above. Other agents do the rest; do only the subtask below.\n{_REPORT}"
)
CHILD_RULES = (
    f"You are a subagent. Other agents do the rest of the job; do only the subtask below.\n{_REPORT}"
)
DELEGATION_TOOLS = ("Agent", "AgentControl")
OPEN_CALL = "This call is being answered in the main conversation."
CUT_OFF = "\n[This report was cut off.]"

CONCLUDE = prompt_tags.wrap_in_tag(
    prompt_tags.CONCLUDE, "The subtasks are over. Give the final answer to the task as a whole."
)
REMINDER = prompt_tags.wrap_in_tag(
    prompt_tags.REMINDER, "You stopped without a word. Say what you did and what is unverified."
)
SUMMARIZE = prompt_tags.wrap_in_tag(
    prompt_tags.SUMMARIZE,
    "This conversation is about to be replaced by your summary of it. Call no tool. Write down what is done, "
    "what you found (with file names, figures and errors), what you changed and what is left to do.",
)
SUMMARIZE_BRIEFLY = prompt_tags.wrap_in_tag(
    prompt_tags.SUMMARIZE,
    "This conversation is about to be replaced by your summary of it. Call no tool. There is little room, so "
    "write at most 300 words: what is done, what you found, what you changed and what is left to do.",
)


def latest_turns(lines: Iterable[str]) -> Block:
    text = "\n".join(["The conversation went on as follows, shortened:", *lines])
    return text_block(prompt_tags.wrap_in_tag(prompt_tags.SUMMARIZE, text))


def orientation(subtasks: Iterable[str], *, main_chooses: bool) -> Block:
    listed = "\n".join(f"{number}. {prompt}" for number, prompt in enumerate(subtasks, 1))
    text = (
        f"The work is split into these subtasks, which will be handed out next:\n{listed}\n"
        "Do not start on them. Look round only as far as is useful to all of them, then say what you found."
    )
    if main_chooses:
        text += (
            "\nEnd with one line, `Strategy: inline`, `Strategy: fork` or `Strategy: independent`, to have "
            "them done by you, by copies of you that share this conversation, or by fresh agents."
        )
    return text_block(prompt_tags.wrap_in_tag(prompt_tags.ORIENTATION, text))


def subtask(prompt: str, role_instructions: str = "") -> list[Block]:
    role = (
        [text_block(f"For the next subtask, work in this role:\n{role_instructions}")]
        if role_instructions
        else []
    )
    return [*role, text_block(prompt_tags.wrap_in_tag(prompt_tags.SUBTASK, prompt))]


def delegation_tools(project: Project, strategy: object) -> list[Block]:
    """The main agent's tools for starting and operating subagents."""
    offered = [] if strategy == "fork" else [_agent_line(agent) for agent in project.available()]
    if strategy != "independent" and project.settings.forks_enabled:
        offered.insert(0, "- fork: a copy of you that already knows this conversation, on your model")
    text = {"type": "string"}
    profiles = {"profile": {"enum": sorted(project.profiles), **text}} if project.profiles else {}
    launch = {
        "description": {**text, "description": "A few words on the job"},
        "prompt": {**text, "description": "The job. Any type but fork knows only what you write here"},
        "subagent_type": text,
        "model": {**text, "description": "An alias or id; leave it out for the agent's own"},
        **profiles,
        "run_in_background": {
            "type": "boolean",
            "description": "Go on meanwhile; the report comes by itself",
        },
    }
    about = (
        "Hand a job to a subagent and get back only its report. It pays for jobs that read much and report "
        "little. Calls in one reply run in parallel. The types are:\n" + "\n".join(offered)
    )
    control = {"agent": text, "action": {"enum": ["watch", "background", "stop"], **text}}
    return [
        _tool("Agent", about, launch, ["prompt"]),
        _tool(
            "AgentControl",
            "See what a subagent is doing, stop waiting for it, or stop it.",
            control,
            [*control],
        ),
    ]


def _agent_line(agent: Agent) -> str:
    return f"- {agent.name}: {' '.join(agent.description.split())}"


def _tool(name: str, description: str, properties: Block, required: list[str]) -> Block:
    schema = {"type": "object", "properties": properties, "required": required}
    return {"name": name, "description": description, "input_schema": schema}
