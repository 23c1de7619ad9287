"""One client's advice, worked out: the block of settings, the other changes and the experiments."""

from dataclasses import dataclass, field

from ...clients.settings import merge_entries
from ...policy import Policy
from .candidates import changes_model, possible_changes
from .context import AdviceContext, Row
from .edits import Edit, policy_edit, settings_edit
from .experiments import choose_experiments, without_default_upgrades
from .levers import StartingContext, starting_context, stretch_delegation
from .present import InForce, find_present
from .ranking import Trial, choose_others, choose_settings, combine, evaluate, order, to_advise

MOST_OTHERS = 3
MOST_EXPERIMENTS = 3


@dataclass
class Plan:
    context: AdviceContext
    present: Policy
    in_force: list[InForce]
    trials: list[Trial]  # all that were tried
    settings: list[Trial]
    together: list[Row]  # the block up to each of those
    others: list[Trial] = field(default_factory=list)
    experiments: list[Trial] = field(default_factory=list)
    opening: StartingContext | None = None

    @property
    def policy(self) -> Policy:
        return combine(self.present, self.settings)

    @property
    def block(self) -> Edit | None:
        """All the settings as one thing to paste."""
        if not self.settings:
            return None
        if not (declared := self.context.client.settings):
            return policy_edit(self.context, combine(Policy(), self.settings))
        entries = merge_entries(trial.edit.entries or {} for trial in self.settings if trial.edit)
        return settings_edit(self.context, declared, entries, 2)


def plan_for(context: AdviceContext, top: int | None, keep_models: bool) -> Plan:
    """`top` and `keep_models` only leave things out, so what remains reads the same."""
    present, in_force = find_present(context)
    trials = evaluate(context, possible_changes(context, keep_models), present, in_force)
    keeping = [trial for trial in trials if not changes_model(context, trial.change)]
    moving = without_default_upgrades(context, [t for t in trials if changes_model(context, t.change)])
    judged = choose_settings(context, keeping, present, top)
    settings = to_advise(judged)
    block = combine(present, settings)
    stages = [combine(present, settings[: n + 1]) for n in range(1, len(settings))]
    together = [trial.added for trial in settings[:1]] + context.sweep(stages, present)

    others = choose_others(context, keeping, present, block)
    tried, on_block = _delegating_stretches(context, present, block)
    keeping, others = keeping + tried, others + on_block
    latest = {trial.change: trial for trial in (*keeping, *moving, *judged, *others)}
    ranked = sorted(latest.values(), key=lambda trial: order(trial.alone))
    plan = Plan(context, present, in_force, ranked, settings, together)

    room = MOST_OTHERS + MOST_EXPERIMENTS if top is None else top - len(settings)
    plan.others = sorted(to_advise(others), key=lambda trial: order(trial.added))[: min(room, MOST_OTHERS)]
    if room := min(room - len(plan.others), MOST_EXPERIMENTS):
        plan.experiments = choose_experiments(context, moving, present, block, room)
    plan.opening = starting_context(context, block)
    return plan


def _delegating_stretches(
    context: AdviceContext, present: Policy, block: Policy
) -> tuple[list[Trial], list[Trial]]:
    """That change alone, and on top of the block. It needs a second workload, so memory is freed for it."""
    context.study.release_layouts()
    if not (lever := stretch_delegation(context)):
        return [], []
    with_stretches, change = lever
    tried = evaluate(with_stretches, [change], present)
    on_block = choose_others(with_stretches, tried, present, block)
    with_stretches.study.release_layouts()
    return tried, on_block
