"""Policies as the kernel's rows, in an order that lets one reuse the bills of the one before."""

from collections.abc import Sequence

import numpy as np

from ..errors import LabError
from ..policy import FIELDS, Policy
from .apply_strategy import STRATEGY_ASSUMPTIONS
from .assumptions import Values
from .dtypes import AS_RECORDED, ASSUMED_SIZES, POLICY_NUMBERS, POLICY_ROW, Array, Input, slot_input

# These have no column: the first acts in layout.py, the next two in model_assignment.py, and the last warns.
_HANDLED_ELSEWHERE = {"strategy", "model", "subagent_model", "effort"}
_FOR_SUBAGENTS = [name for name in POLICY_NUMBERS if FIELDS[name].subagents_only]
_FOR_ALL = [name for name in POLICY_NUMBERS if name not in ("compact_window", *_FOR_SUBAGENTS)]
# An assumption that is not listed is taken to change every bill. The first ones act before or after the
# kernel, and rows that are replayed together have the same layout.
_INPUT_OF = {
    **dict.fromkeys((*STRATEGY_ASSUMPTIONS, "unlogged"), Input.NONE),
    **dict.fromkeys(ASSUMED_SIZES, Input.SIZES),
    "warm_opening": Input.WARM_OPENING,
    "steps": Input.STEPS,
    "forks_renew_parent": Input.FORKS_RENEW_PARENT,
    "unknown_cache": Input.UNKNOWN_CACHE,
}


def policy_rows_of(policies: Sequence[Policy], values: Sequence[Values], which: Array) -> Array:
    """`which` has each policy's place in `values`."""
    for name in FIELDS.keys() - POLICY_NUMBERS.keys() - _HANDLED_ELSEWHERE:
        if any(name in policy.to_dict() for policy in policies):
            raise LabError(f"The simulator does not know what {name} changes. Only a run can show it.")
    rows = np.zeros(len(policies), POLICY_ROW)
    for name, to_number in POLICY_NUMBERS.items():
        in_force = "ttl_for_subagents" if name == "subagent_cache_ttl" else name
        chosen = [getattr(policy, in_force) for policy in policies]
        rows[name] = [AS_RECORDED if value is None else to_number(value) for value in chosen]
    rows["assumed"] = which
    for name in ("warm_opening", "unknown_cache", "forks_renew_parent"):
        rows[name] = np.array([getattr(one, name) for one in values])[which]
    return rows


def reuse_order(rows: Array, slots: Array, main_slots: Array) -> Array:
    """Policies with the same main agent become neighbours, then growing windows, then a policy's values."""
    if len(rows) < 3:
        return np.arange(len(rows))
    for_main = [*(rows[name] for name in _FOR_ALL), *slots.T[main_slots]]
    for_subagents = [*(rows[name] for name in _FOR_SUBAGENTS), *slots.T[~main_slots]]
    return np.lexsort([rows["compact_window"], *for_subagents, *for_main])


def mark_changes(rows: Array, slots: Array, values: Sequence[Values]) -> None:
    """Gives each row the inputs in which it differs from the one before."""
    before, after = rows[:-1], rows[1:]
    narrower, wider = before["compact_window"], after["compact_window"]
    widens = (narrower != AS_RECORDED) & (narrower < wider) & np.isfinite(wider)
    changed = (narrower != wider) * np.where(widens, Input.WINDOW, Input.ALL)
    for names, bit in ((_FOR_ALL, Input.ALL), (_FOR_SUBAGENTS, Input.SUBAGENTS)):
        changed |= (before[names] != after[names]) * bit
    bits = slot_input(np.arange(slots.shape[1]))
    changed |= np.bitwise_or.reduce((slots[:-1] != slots[1:]) * bits, axis=1)
    for n in np.flatnonzero(before["assumed"] != after["assumed"]):
        changed[n] |= _changed_values(values[before["assumed"][n]], values[after["assumed"][n]])
    rows["changed"] = np.append(Input.ALL, changed)


def _changed_values(before: Values, after: Values) -> int:
    names = (name for name, old, new in zip(Values._fields, before, after, strict=True) if old != new)
    return sum({_INPUT_OF.get(name, Input.ALL) for name in names})
