"""The explorer and the what-if plots on the real histories of every client."""

import io
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

import subagent_lab as sl
from subagent_lab.simulation import nothing_to_replay, studies
from subagent_lab.text.words import format_usd
from subagent_lab.views.explorer.canvas import Canvas
from subagent_lab.views.explorer.scenario import Scenario, Subject
from subagent_lab.views.explorer.tabs import TABS, View
from subagent_lab.views.plot.curves import frontier_points
from tests.widgets.driving import find, words

FOLDERS = ["transcripts", *(f"clients/{name}" for name in ("codex", "gemini", "opencode", "otel", "pi"))]


@pytest.fixture(scope="module")
def load(shared_data):
    return cache(lambda folder: sl.load(shared_data / folder, progress=False))


def caption_of(plot, ledger):
    return " ".join(plot(ledger, ax=Figure().add_subplot()).texts[-1].get_text().split())


def offered(explorer, name):
    return [value for _, value in explorer.controls[name].options[1:]] if name in explorer.controls else []


@pytest.mark.parametrize("folder", FOLDERS)
def test_every_tab_and_what_if_plot_takes_every_project_and_session(load, folder, recwarn):
    """Rendering takes most of the time, so only the first plot of each form becomes pixels."""
    history = load(folder)
    explorer, subject = sl.explore(history), Subject(history, None, None)
    sessions = [
        one for one in history.sessions["session"] if not nothing_to_replay(history.select(session=one))
    ]
    assert set(offered(explorer, "session")) == set(sessions)
    parts = [(), *(((name, one),) for name in ("project", "session") for one in offered(explorer, name))]
    canvases, rendered = {name: Canvas(*tab.margins) for name, tab in TABS.items()}, set()
    spare = Canvas(1, 1)
    for work in parts:
        scenario = Scenario(work, sl.Policy(), sl.Assumptions())
        for name, tab in TABS.items():
            plot, _ = tab.compute(subject, View(scenario, name, False, None))
            form = name, type(plot), tuple(subject.side_by_side(scenario, False).policies)
            if form in rendered:
                canvases[name].draw(plot)
            else:
                assert canvases[name].png(plot)
                rendered.add(form)
        workload, bill = subject.workload(work, False), subject.bill(scenario)
        assert subject.bill(scenario._replace(is_provisional=True)) == pytest.approx(bill, nan_ok=True)
        spare.draw(frontier_points(studies.frontier(sl.sweep(workload, compact_window=["100k", None]))))
    assert not [one for one in recwarn if issubclass(one.category, sl.LabWarning | RuntimeWarning)]


@pytest.mark.parametrize("folder", FOLDERS)
def test_the_widget_shows_each_tab_with_ranges_and_its_code_prints_the_card(load, folder, capsys):
    history = load(folder)
    explorer = sl.explore(history, {"compact_window": "100k"})
    for tab in TABS:
        assert explorer.set(tab=tab).png, words(explorer)
    assert f"Recorded bill: {format_usd(history.bill.total_usd)}" in words(explorer)
    explorer.set(tab="cost", model=offered(explorer, "model")[-1])
    capsys.readouterr()
    exec(explorer.code, {})
    assert capsys.readouterr().out == f"Simulated: {format_usd(explorer.frame['total_usd']['your policy'])}\n"


@pytest.mark.parametrize("folder", ["clients/otel", "clients/pi"])
def test_no_text_of_the_models_tab_is_cut_off_or_lies_on_another(load, folder):
    subject, tab = Subject(load(folder), None, None), TABS["models"]
    plot, _ = tab.compute(
        subject, View(Scenario((), sl.Policy(), sl.Assumptions()), "models", False, None, True)
    )
    canvas = Canvas(*tab.margins)
    pixels = np.asarray(Image.open(io.BytesIO(canvas.png(plot))))
    for edge in (pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]):
        assert (edge == 255).all()
    boxes = [note.get_window_extent() for note in canvas._ax.texts]
    assert not any(one.overlaps(other) for one, other in pairwise(boxes))


def test_the_baseline_has_the_range_of_the_bill(load):
    history = load("transcripts")
    row, bill = sl.explore(history).frame.loc["baseline"], history.bill
    assert row[["total_low_usd", "total_usd", "total_high_usd"]].tolist() == pytest.approx(
        [bill.low_usd, bill.total_usd, bill.high_usd], rel=0.001
    )


@pytest.mark.parametrize("policy", [{"compact_window": "100k"}, {"model": "haiku"}, {"strategy": "fork"}])
def test_provisional_figures_are_near_the_exact_ones(load, policy):
    history = load("transcripts")
    subject, days = Subject(history, None, None), history.requests["time"].quantile([0.2, 0.5, 0.8]).dt.date
    parts = [(("project", "sew"),), *(((end, day),) for end in ("since", "until") for day in days)]
    for work in parts:
        rough, exact = (sl.sweep(subject.workload(work, quick), [policy]) for quick in (True, False))
        assert rough["total_usd"][0] == pytest.approx(exact["total_usd"][0], rel=0.1)


def test_a_client_is_offered_only_its_own_models_and_lifetimes(load):
    explorer = sl.explore(sl.Ledger.concat([load("transcripts"), load("clients/codex")]))
    assert find(explorer, "Main model").disabled
    assert "These clients share no model" in words(explorer)
    explorer.set(client="codex", cache_ttl="1h")
    assert set(offered(explorer, "model")) == {"gpt-5.4", "gpt-5.5", "gpt-5.6-sol", "gpt-5.6-terra"}
    assert explorer.policy == sl.Policy()
    assert "The provider sets the cache's lifetime." in words(explorer)
    assert explorer.frontmatter == "# No agent file: we do not know its keys for Codex."
    explorer.set(client="claude-code", subagent_compact_window="150k")
    assert set(offered(explorer, "model")) == {"fable", "opus", "sonnet", "haiku"}
    assert explorer.policy.cache_ttl == "1h"
    assert "autoCompactWindow: 150000" in explorer.frontmatter


def test_no_plot_invents_a_subtask(load):
    session = load("transcripts").select(session="0442a060")
    ax = sl.plot.break_even(session, ax=Figure().add_subplot())
    assert not ax.lines
    assert not ax.collections
    assert "no subtask" in ax.texts[0].get_text()
    ax = sl.plot.strategies(session, ax=Figure().add_subplot())
    assert [label.get_text() for label in ax.get_yticklabels()] == ["baseline"]
    assert len(studies.break_even_map(session, steps=5, points=(2, 2)).frame) == 4


@pytest.mark.parametrize("study", [studies.fork_break_even, studies.delegation_break_even])
def test_work_without_subtasks_has_no_loser(load, study):
    found = study(load("transcripts").select(session="0442a060"))
    assert found.value is None and "no subtask" in found.verdict and "never" not in found.verdict


def test_a_bill_that_is_partly_estimated_says_how_much(load):
    history = load("clients/otel")
    dollars = history.requests.groupby("basis")["cost_usd"].sum().sort_values(ascending=False)
    both = " and ".join(f"{format_usd(usd)} {basis}" for basis, usd in dollars.items())
    explorer = sl.explore(history)
    assert len(dollars) == 2 and both in words(explorer)
    for plot in (sl.plot.cost, sl.plot.daily, sl.plot.flame):
        assert both in caption_of(plot, history)
    session = history.requests.query("basis == 'measured'")["session"].iloc[0]
    assert f"{format_usd(history.select(session=session).cost_usd)} (measured)." in words(
        explorer.set(session=session)
    )


@pytest.mark.parametrize("name", ["cost", "roles", "tools", "misses", "daily", "flame"])
def test_a_plot_of_dollars_gives_both_figures_of_the_bill_and_their_sum(load, name):
    bill = load("clients/pi").bill
    logged, unlogged, total = map(format_usd, (bill.logged_usd, bill.unlogged_usd, bill.total_usd))
    said = caption_of(getattr(sl.plot, name), load("clients/pi"))
    assert f"The bill is {total}: {logged} logged and an estimated {unlogged} unlogged." in said


def test_an_agent_without_logged_requests_is_not_called_unpriced(load):
    history = load("clients/codex")
    agents = history.select(session=history.sessions.nlargest(1, "cost_usd")["session"].item()).agents
    names = [one.get_text() for one in sl.plot.timeline(history, ax=Figure().add_subplot()).get_yticklabels()]
    assert sum(name.endswith("none logged") for name in names) == (agents["requests"] == 0).sum() > 0
    assert not any("unpriced" in name for name in names)


def test_a_card_and_the_models_tab_give_a_policy_one_range(load):
    history, ends = load("transcripts").select(project="sew"), ["total_low_usd", "total_high_usd"]
    card = sl.explore(history, {"compact_window": "150k", "model": "sonnet"}).frame.loc["your policy"]
    tab = studies.model_costs(history, {"compact_window": "150k"}).frame.loc["sonnet"]
    assert card[ends].tolist() == pytest.approx(tab[ends].tolist())


def test_every_model_has_its_range_and_break_even(load):
    history = load("transcripts").select(project="sew")
    found, explorer = studies.model_costs(history), sl.explore(history).set(tab="models", model="sonnet")
    assert np.isfinite(found.frame["break_even_steps"]["sonnet"])
    for _, row in found.frame.iloc[1:].query("feasible").iterrows():
        assert studies.result.steps_break_even(row) in words(explorer)
    card = explorer.frame.loc["your policy"]
    assert f"{format_usd(card['total_low_usd'])} to " in words(explorer)
    assert f"It pays unless it takes {card['break_even_steps']:.1f} times the requests." in words(explorer)
