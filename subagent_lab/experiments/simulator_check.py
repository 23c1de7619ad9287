"""What the simulator makes of a live experiment's results."""

import math
import warnings

import numpy as np
import pandas as pd

from ..errors import LabError, LabWarning
from ..ledger import Ledger
from ..policy import Policy
from ..simulation import sweep
from ..simulation.assumptions import Assumed


def predict_costs(
    runs: pd.DataFrame, ledger: Ledger, policies: dict[str, Policy], assumptions: Assumed
) -> pd.DataFrame:
    """One arm's recorded work, replayed under every arm's policy.

    An inline run does not show where its subtasks begin, so the work comes from an arm that delegated.
    """
    done = runs[(runs["status"] == "completed") & runs["cost_usd"].notna()]
    whole = [
        label for label, own in done.groupby("label", sort=False) if set(own["task"]) == set(runs["task"])
    ]
    delegated = [label for label in whole if done.loc[done["label"] == label, "subagents"].any()]
    source = min(delegated or whole, key=lambda label: len(policies[str(label)].to_dict()), default=None)
    table = pd.DataFrame({"predicted_usd": math.nan, "predicted_from": source}, index=list(policies))
    if source is None:
        return table
    labels = [label for label, policy in policies.items() if _overrides(policy, policies[str(source)])]
    chosen, own = [policies[label] for label in labels], done[done["label"] == source]
    # Each task weighs the same, so the tasks with equally many runs can be replayed at once.
    repeats = own.groupby("task")["task"].transform("size")
    totals = [
        _replay_costs(ledger.select(session=list(own["session"][repeats == count])), chosen, assumptions)
        / count
        for count in repeats.unique()
    ]
    table.loc[labels, "predicted_usd"] = np.sum(totals, axis=0) / own["task"].nunique()
    return table


def _overrides(policy: Policy, recorded: Policy) -> bool:
    """A replay keeps what a policy leaves unset as it was recorded, which is not how that arm ran."""
    unused = {"subagent_model"} if policy.strategy in ("inline", "fork") else set()
    return not recorded.to_dict().keys() - policy.to_dict().keys() - unused


def _replay_costs(work: Ledger, policies: list[Policy], assumptions: Assumed) -> np.ndarray:
    day = work.requests["prices_on"].fillna(work.requests["time"]).max()

    def cost(policy: Policy) -> float:
        try:
            return float(sweep(work, [policy], prices_on=day, assumptions=assumptions)["cost_usd"].iloc[0])
        except LabError:  # such as a model without a price, which is no reason to withhold the results
            return math.nan

    with warnings.catch_warnings(action="ignore", category=LabWarning):  # of choices that change nothing
        return np.array([cost(policy) for policy in policies])
