"""Another model takes more requests for the same work, or fewer.

A further request follows a recorded one at once. It writes as much as that one did, and adds as much to the
context as its agent's requests do on average. A request that is left out takes its growth with it.
"""

from ..dtypes import NONE, TOOL_SECONDS, Input, Replay
from .billing import note_use
from .compaction import set_trigger
from .compiling import Record, jit_inline


@jit_inline
def factor(r: Replay, step: Record, model: Record) -> float:
    note_use(r.bill, Input.STEPS)
    return float(r.step_factors[step.recorded_model, model.index])


@jit_inline
def begin(r: Replay, step: Record, agent: Record, model: Record) -> None:
    """With other steps, the context no longer fills where the record says."""
    if not agent.other_steps and factor(r, step, model) != 1:
        agent.other_steps = True
        set_trigger(r, agent, model)


@jit_inline
def count(r: Replay, step: Record, agent: Record, model: Record) -> None:
    """After a turn: whether the next is a further one. The fractions carry over."""
    r.bill.moved_turns += 1
    r.bill.moved_steps += not agent.repeats
    agent.owed += -1 if agent.repeats else factor(r, step, model) - 1
    agent.repeats = agent.owed >= 0.5


@jit_inline
def gap_before_extra(step: Record) -> float:
    return float(min(max(step.gap, 0), TOOL_SECONDS))


@jit_inline
def next_step(r: Replay, agent: Record, model: Record) -> Record:
    """The agent's present step, without the recorded reads that do not hold for this request.

    A further request has none. Nor do the chance misses of an automatic cache follow work to another kind.
    """
    recorded = r.work.steps[agent.step]
    if not agent.repeats and (model.automatic or not recorded.read_recorded):
        return recorded
    r.state.extra_step[0] = recorded
    step = r.state.extra_step[0]
    if agent.repeats:
        step.growth, step.compaction, step.restarts = agent.usual_growth, 0, False
    step.read_on_miss, step.extra_read_on_hit, step.ttl_overrun = NONE, 0, 0
    step.forced_miss, step.read_recorded = step.growth < 0, False
    return step


@jit_inline
def leave_out(r: Replay, agent: Record, model: Record) -> None:
    """Pass over the next steps while fewer requests are needed."""
    while agent.step < agent.end_step and r.work.steps[agent.step].optional:
        needed = factor(r, r.work.steps[agent.step], model)
        if agent.owed + needed >= 0.5:
            return
        agent.owed += needed
        agent.step += 1
        r.bill.moved_steps += 1
