import base64
import datetime as dt
import gc
import io
import re
import threading

import ipywidgets as w
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageColor, ImageFilter

import subagent_lab as sl
from subagent_lab.simulation import studies
from subagent_lab.simulation.studies.study import Study
from subagent_lab.simulation.workload import TEACHING
from subagent_lab.text.words import format_usd
from subagent_lab.views.colours import COLOURS
from subagent_lab.views.explorer import tabs
from subagent_lab.views.explorer.canvas import DPI, Canvas
from subagent_lab.views.explorer.scenario import Scenario, Subject
from subagent_lab.views.explorer.work import SHAPE
from subagent_lab.views.plot.contexts import context_lines
from subagent_lab.views.plot.curves import window_line
from subagent_lab.views.plot.whatifs import strategy_bars
from subagent_lab.views.plot.winners import winner_map
from tests.widgets.driving import boxes, click, find, markup, until, walk, words

TABS = ("cost", "context", "window", "models", "break_even")
STRATEGIES = ("inline", "fork", "independent")


@pytest.fixture
def explorer():
    return sl.explore()


@pytest.fixture(scope="module")
def history():
    return sl.datasets.history()


def total(work, policy=None, **options):
    ledger = sl.simulate(work, policy, **options)
    return ledger.cost_usd + ledger.unlogged_usd


def result_of(code, **names):
    *steps, last = code.splitlines()
    exec("\n".join(steps), names)
    return eval(last, names)


def test_a_slider_changes_the_picture_the_dollars_and_the_winner(explorer):
    pictures = set()
    for size, winner in ((12_000, "Fork"), (200_000, "Independent")):
        find(explorer, "Parent's context").value = size
        pictures.add(explorer.png)
        shown, work = words(explorer), sl.Workload.teaching(parent_context=size)
        assert f"{winner} is cheapest" in shown
        for strategy in STRATEGIES:
            assert explorer.frame.loc[strategy, "cost_usd"] == pytest.approx(total(work, strategy))
            assert format_usd(total(work, strategy)) in shown
        low, high = explorer.frame.loc["independent", ["total_low_usd", "total_high_usd"]]
        assert f"{format_usd(low)} to {format_usd(high)}" in shown
        assert "Simulated" in shown
    assert len(pictures) == 2


def test_a_fast_drag_draws_the_last_value_and_builds_no_queue(explorer):
    slider, drawn, is_drawing, may_go_on = (
        find(explorer, "Steps in each"),
        [],
        *[threading.Event() for _ in "12"],
    )

    def slow_browser(change):
        drawn.append(change.new)
        is_drawing.set()
        may_go_on.wait(60)

    explorer.picture.observe(slow_browser, "value")
    slider.index = 0
    assert is_drawing.wait(60)
    for index in range(len(slider.options)):
        slider.index = index
    may_go_on.set()
    assert explorer.png == sl.explore().set(steps=slider.value).png
    assert len(drawn) == 2
    until(lambda: not [one for one in threading.enumerate() if one.name == "subagent-lab-explorer"])


@pytest.mark.parametrize("tab", TABS)
def test_a_tab_shows_no_trace_of_earlier_settings(explorer, tab):
    first = explorer.set(tab=tab, parent_context="300k", compact_window="100k", cache_ttl="off").png
    last = {"parent_context": "30k", "compact_window": None, "cache_ttl": None}
    assert explorer.set(**last).png == sl.explore().set(tab=tab, **last).png != first
    assert not explorer.error.value


@pytest.mark.parametrize(
    "plot_of",
    [
        lambda work: strategy_bars(studies.side_by_side(work)),
        lambda work: context_lines({name: sl.simulate(work, name) for name in STRATEGIES}),
        lambda work: window_line(studies.window_curve(work)),
        lambda work: winner_map(studies.break_even_map(points=(6, 5))),
    ],
)
def test_the_fast_canvas_draws_what_matplotlib_would(plot_of):
    from matplotlib.figure import Figure

    plot, canvas = plot_of(sl.Workload.teaching()), Canvas(1, 1.3, 0.7)
    Image.open(io.BytesIO(canvas.png(plot))).verify()
    fast = Image.open(io.BytesIO(canvas.png(plot)))
    figure, file = Figure((7, 3.5), DPI), io.BytesIO()
    ax = plot.draw(figure.add_axes((1 / 7, 0.8 / 3.5, 4.7 / 7, 2 / 3.5)))
    ax.xaxis.set_label_coords(0.5, -0.27 / 2)
    ax.yaxis.set_label_coords(-0.78 / 4.7, 0.5)
    figure.savefig(file)
    blurred = [one.convert("L").filter(ImageFilter.GaussianBlur(4)) for one in (fast, Image.open(file))]
    assert np.abs(np.subtract(*blurred, dtype=int)).max() < 20


def test_a_control_that_does_not_apply_is_disabled_with_its_reason(explorer):
    explorer.set(subagent_model="haiku")
    assert explorer.policy == sl.Policy(strategy="independent", subagent_model="haiku")
    assert "On haiku." in words(explorer)
    find(explorer, "Strategy").value = "fork"
    assert explorer.wait().policy == sl.Policy(strategy="fork")
    assert find(explorer, "Subagent model").disabled
    assert "A fork runs on its parent's model." in words(explorer)
    assert explorer.set(strategy="independent").policy.subagent_model == "haiku"
    assert "parent's model" not in words(explorer)


def test_work_without_subtasks_says_so_and_warns_of_nothing(recwarn):
    explorer = sl.explore(sl.Workload.teaching(subtasks=0), "fork")
    for tab in TABS:
        assert not explorer.set(tab=tab).error.value
    assert find(explorer, "Strategy").disabled
    assert "no subtask" in words(explorer)
    assert not recwarn.list


def test_an_infeasible_strategy_is_named_and_not_priced(explorer):
    explorer.set(parent_context="350k", subtasks=20, steps=60, compact_window="off", tab="context")
    assert not explorer.frame.loc["inline", "feasible"]
    assert "inline infeasible" in words(explorer)
    assert not explorer.error.value


def test_an_error_shows_in_the_widget_in_place_of_old_dollars(explorer):
    explorer.set(model="<b>gpt</b>")
    shown = words(explorer)
    assert "<b>gpt</b>" in shown
    assert "<b>gpt" not in markup(explorer)
    assert "$" not in shown
    assert explorer.picture not in walk(explorer)
    with pytest.raises(sl.LabError, match="gpt"):
        _ = explorer.frame
    assert "cheapest" in words(explorer.set(model=None))
    assert not explorer.error.value


@pytest.mark.parametrize(("parent", "badge"), [("50k", "may be cheapest"), ("300k", "cheapest")])
def test_a_card_is_called_cheapest_only_if_it_wins_across_the_range(explorer, parent, badge):
    explorer.set(parent_context=parent)
    assert ("the winner changes" in explorer.verdict) == (badge != "cheapest")
    assert set(re.findall(r'class="sl-badge">([^<]*)', markup(explorer))) == {badge}


def test_bad_arguments_are_refused_and_move_nothing(explorer):
    for changes in ({"parent": 1}, {"steps": -1}, {"tab": "costs"}, {"steps": 3, "cache_ttl": "2h"}):
        with pytest.raises(sl.LabError):
            explorer.set(**changes)
    assert find(explorer, "Steps in each").value == 10
    for source in ("a/path", sl.Ledger()):
        with pytest.raises(sl.LabError):
            sl.explore(source)


def test_a_pinned_scenario_stays_in_view(explorer):
    before = format_usd(explorer.frame.loc["independent", "cost_usd"])
    click(explorer, "Pin")
    with_pin = explorer.set(parent_context="100k").png
    assert f"Pinned: {before} for independent, parent's context 50k. Now" in words(explorer)
    click(explorer, "Unpin")
    assert explorer.png != with_pin
    assert "Pinned" not in words(explorer)


@settings(max_examples=8)
@given(st.data())
def test_the_copied_code_gives_the_chosen_cards_figure(data):
    explorer = sl.explore()
    with explorer._reading:
        for name in data.draw(st.lists(st.sampled_from(sorted(explorer.controls)), max_size=8)):
            control = explorer.controls[name]
            control.index = data.draw(st.integers(0, len(control.options) - 1))
    row = explorer.frame.set_index("label").loc[[explorer.policy.label]].iloc[0]
    assert not explorer.error.value
    if row["feasible"]:
        assert result_of(explorer.code).cost_usd == pytest.approx(row["cost_usd"])
    explorer.close()


def test_the_copied_frontmatter_is_an_agent_file(explorer, tmp_path):
    explorer.set(subagent_model="haiku", subagent_compact_window="160k", subagent_cache_ttl="1h")
    find(explorer, "Copy as code").value = True
    assert "sl.simulate(work, policy)" in words(explorer.wait())
    (tmp_path / "helper.md").write_text(explorer.frontmatter + "\nWork.")
    agent = sl.read_agent(tmp_path / "helper.md")
    assert (agent.model, agent.compact_window, agent.cache_ttl) == ("haiku", 160_000, "1h")
    assert "autoCompactWindow" not in explorer.set(subagent_compact_window="60k").frontmatter


def test_a_policy_without_a_control_survives():
    policy = sl.Policy(strategy={"*": "fork"}, compact_window="77k", compact_reserve=5_000, max_concurrency=1)
    explorer = sl.explore(None, policy, assumptions={"rereading": (0, 2, 4)}, prices_on="2026-12-01")
    assert explorer.policy == policy
    assert result_of(explorer.code).cost_usd == pytest.approx(explorer.frame.loc["your policy", "cost_usd"])


def test_a_history_is_narrowed_by_project_dates_and_session(history):
    explorer = sl.explore(history)
    assert f"Recorded bill: {format_usd(history.bill.total_usd)}" in words(explorer)
    project = find(explorer, "Project")
    project.index = 1
    part = history.select(project=project.value)
    assert explorer.frame.loc["baseline", "total_usd"] == pytest.approx(total(part))

    session = find(explorer, "Session")
    assert {name for _, name in session.options[1:]} == set(part.sessions["session"])
    session.index = 1
    assert f"Recorded bill: {format_usd(part.sessions['cost_usd'].max())}" in words(explorer.wait())
    project.index = 2
    assert explorer.wait().controls["session"].value == ""

    middle = history.requests["time"].median().date()
    explorer.set(project=None, since=middle, compact_window="100k")
    expected = sl.simulate(history.select(since=middle), sl.Policy(compact_window="100k")).cost_usd
    assert explorer.frame.loc["your policy", "cost_usd"] == pytest.approx(expected)
    assert result_of(explorer.code).cost_usd == pytest.approx(expected)
    find(explorer, "From").value = dt.date(2099, 1, 1)
    assert "There are no requests to explore in this selection." in words(explorer.wait())


def test_a_session_or_project_is_named_as_select_takes_it(history):
    explorer, session = sl.explore(history), history.sessions.iloc[0]
    explorer.set(session=session["session"].upper(), project=session["project"].rpartition("/")[2].upper())
    assert [explorer.controls[name].value for name in ("session", "project")] == [
        session["session"],
        session["project"],
    ]
    assert f"Recorded bill: {format_usd(session['cost_usd'])}" in words(explorer)
    with pytest.raises(sl.LabError, match="takes one project"):
        explorer.set(project=list(history.sessions["project"].unique()))


def test_every_tab_draws_a_run():
    run = sl.run(sl.datasets.task("review"), "fork")
    explorer = sl.explore(run)
    assert len({explorer.set(tab=tab).png for tab in TABS} - {b""}) == len(TABS)
    assert f"Recorded bill: {format_usd(run.ledger.cost_usd)} (emulated" in words(explorer)
    assert result_of(explorer.code).cost_usd == pytest.approx(explorer.frame.loc["baseline", "cost_usd"])


def test_a_selection_is_provisional_until_its_own_workload_is_built(history):
    explorer, said = sl.explore(history), []
    explorer.summary.observe(lambda _: said.append(words(explorer)), "value")
    part = history.select(since=(middle := history.requests["time"].median().date()))
    explorer.set(since=middle)
    assert said[0].count("Provisional") == 2  # over the cards and under the picture
    assert "Provisional" not in said[-1]
    for shown in (said[0], said[-1]):
        assert f"Recorded bill: {format_usd(part.bill.total_usd)}" in shown


def test_no_garbage_collection_can_delay_a_picture_and_it_is_on_again_afterwards(explorer):
    states = []
    explorer.picture.observe(lambda _: states.append(gc.isenabled()), "value")
    explorer.set(steps=3)
    assert states == [False] and gc.isenabled()


def test_a_move_is_drawn_while_ranges_are_at_work_and_they_never_show(explorer, monkeypatch):
    began, may_go_on, sweep = threading.Event(), threading.Event(), Study.sweep

    def slow_ranges(*arguments, ranges=False, **options):
        found = sweep(*arguments, ranges=ranges, **options)
        if ranges:
            began.set()
            may_go_on.wait(60)
        return found

    monkeypatch.setattr(Study, "sweep", slow_ranges)
    old, new = (format_usd(total(sl.Workload.teaching(steps=steps), "fork")) for steps in (3, 30))
    find(explorer, "Steps in each").value = 3
    assert began.wait(60)
    find(explorer, "Steps in each").value = 30
    until(lambda: new in words(explorer))
    said = []
    explorer.summary.observe(lambda change: said.append(change.new), "value")
    may_go_on.set()
    assert "range follows" not in words(explorer.wait())
    assert said
    assert not [page for page in said if old in page]


@pytest.mark.parametrize("steps", [2, (1, 2, 3), {"opus -> haiku": 2, "cheaper": (1, 1.5, 2)}])
def test_the_assumed_steps_reach_the_cards_and_the_code(history, steps):
    explorer = sl.explore(history, {"subagent_model": "haiku"}, assumptions={"steps": steps})
    expected = total(history, {"subagent_model": "haiku"}, assumptions={"steps": steps})
    assert explorer.frame.loc["your policy", "total_usd"] == pytest.approx(expected)
    assert result_of(explorer.code).bill.total_usd == pytest.approx(expected)


def test_copied_code_has_the_users_own_prices(history):
    explorer = sl.explore(history, prices={"models": {"haiku": {"input": 9}}}).set(model="haiku")
    card = explorer.frame.loc["your policy", "total_usd"]
    assert result_of(explorer.code).bill.total_usd == pytest.approx(card)
    assert card != pytest.approx(total(history, {"model": "haiku"}))


def test_the_window_line_is_on_the_axis_wherever_it_is(history):
    from matplotlib.figure import Figure

    ax = window_line(studies.window_curve(history, ranges=False))._replace(chosen=70_000).draw(Figure().gca())
    assert ax.get_xlim()[0] < 70_000 < 100_000 < ax.get_xlim()[1]


def test_the_star_lies_on_the_winner_of_the_cards():
    subject = Subject(None, None, None)
    for parent in SHAPE["parent_context"][1]:
        for steps in (2, 8, 25):
            work = tuple((TEACHING | {"parent_context": parent, "steps": steps}).items())
            scenario = Scenario(work, sl.Policy(), sl.Assumptions())
            plot, _ = tabs.TABS["break_even"].compute(subject, tabs.View(scenario, "break_even", False, None))
            cell = [
                np.abs(np.log(axis / at)).argmin()
                for axis, at in ((plot.parents, parent), (plot.steps, steps))
            ]
            assert plot.winners[tuple(cell)] == subject.side_by_side(scenario, False).winner


def test_a_coarse_map_says_so_until_the_fine_one_comes(explorer):
    said = []
    explorer.summary.observe(lambda _: said.append(words(explorer)), "value")
    explorer.set(tab="break_even", subtasks=2)
    assert "This map is rough" in said[0]
    assert "rough" not in words(explorer)


def test_a_tab_can_vary_the_subagents_model(explorer):
    of_main = explorer.set(tab="models").png
    next(one for one in walk(explorer) if isinstance(one, w.Checkbox)).value = True
    assert explorer.png != of_main
    on_haiku = total(sl.Workload.teaching(), sl.Policy(strategy="independent", subagent_model="haiku"))
    assert f"Of these, haiku is cheapest at {format_usd(on_haiku)}" in words(boxes(explorer, "sl-results")[0])


def test_where_widgets_do_not_run_there_is_a_picture(explorer):
    bundle = explorer._repr_mimebundle_()
    still = np.asarray(Image.open(io.BytesIO(base64.b64decode(bundle["image/png"]))).convert("RGBA"))
    assert (still[..., 3] == 255).all()
    assert (still[..., :3] == ImageColor.getrgb(COLOURS["cache read"])).all(axis=2).mean() > 0.02
    assert explorer.verdict in bundle["text/plain"]
    assert "application/vnd.jupyter.widget-view+json" in bundle
