"""Cache reads that no rule explains. They stay with the work, whatever the policy."""

from dataclasses import replace

import numpy as np

from ...policy import Policy
from ..records import TURN, Array
from ..replaying import Replayer
from ..workload import Workload

NEARLY_ALL = 0.9


def with_residuals(workload: Workload, recorded_reads: Array) -> Workload:
    """Replay by the rules alone, and note each difference. A step whose read is NaN is left to the rules.

    What a request leaves in the cache does not depend on what it read, so one pass finds them all.
    """
    replayer = Replayer(workload)
    rows = replayer.play(Policy(), replayer.assumptions.central).rows
    rows = rows[rows["purpose"] == TURN]
    rows = rows[np.argsort(rows["thread"], kind="stable")]
    cached = np.roll(rows["read"] + rows["write_5m"] + rows["write_1h"], 1)
    idle = rows["time"] - np.roll(rows["time"], 1)
    at, hit, read = rows["step"], rows["hit"], recorded_reads[rows["step"]]
    steps = workload.steps.plus(
        **{name: workload.steps[name].copy() for name in ("drift", "breaks", "warm", "grace")}
    )
    differs = ~np.isnan(read) & (read != rows["read"])
    beyond_opening = read > workload.threads["base"][rows["thread"]]

    goes_on = (rows["thread"] == np.roll(rows["thread"], 1)) & (rows["model"] == np.roll(rows["model"], 1))
    goes_on &= (steps["compaction"][at] == 0) & (steps["ttl"][at] <= np.roll(steps["ttl"][at], 1))
    lingered = (
        differs & ~hit & goes_on & (read >= NEARLY_ALL * cached) & (idle >= np.roll(steps["ttl"][at], 1))
    )
    steps["grace"][at[lingered]] = (idle - np.roll(steps["ttl"][at], 1) + 1)[lingered]
    drifted = lingered | (differs & hit & (beyond_opening | (read >= NEARLY_ALL * cached)))
    steps["drift"][at[drifted]] = (read - cached)[drifted]
    missed = differs & ~drifted
    steps["breaks"][at[missed & hit]] = True
    steps["warm"][at[missed]] = read[missed]
    return replace(workload, steps=steps)
