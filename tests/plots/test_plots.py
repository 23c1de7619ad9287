import io

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.text import Text

import subagent_lab as sl
from subagent_lab.views.colours import COLOURS, UNLOGGED
from subagent_lab.views.plot import contexts, spending, timelines, volumes
from tests.ledger.helpers import following, ledger_of, random_ledger, request

NAMES = ["context", "cost", "daily", "misses", "roles", "timeline", "tokens", "tools"]
MATH = r"$\broken{$ <b>"  # drawing it as a formula would raise
FIRST, SECOND = request(0, 0, 10_000), request(20, 10_000, 2000)
FORKED = ledger_of(
    FIRST,
    SECOND,
    request(30, 12_000, 500, "a", kind="fork", role=MATH, seconds=15),
    request(30, 0, 4000, "b"),
    request(50, 0, 3000),
    tools=[following(FIRST, name=MATH, result_tokens=1000)],
    compactions=[following(SECOND, before_tokens=12_100, message_id="")],
)

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")


def crowd(agents, each):
    thread, step = np.divmod(np.arange(agents * each), each)
    requests = {
        **{"session": "s", "purpose": "turn", "model": "opus", "basis": "simulated", "kind": "fork"},
        **{"agent": np.char.add("a", thread.astype(str)), "role": np.char.add("r", thread.astype(str))},
        **{"time": 1.8e9 + thread * 60 + step, "cache_read_tokens": 100 * step, "cache_write_5m_tokens": 100},
    }
    return sl.Ledger({"requests": requests})


def drawn(name, x):
    """The axes, and all their text."""
    ax = Figure().subplots()
    assert getattr(sl.plot, name)(x, ax=ax) is ax
    ax.figure.savefig(io.BytesIO(), format="raw", dpi=30)
    return ax, " ".join(" ".join(text.get_text().split()) for text in ax.findobj(Text))


def total(computed):
    return sum(np.nansum(values) for meaning, values in computed.series.items() if meaning != UNLOGGED)


@pytest.mark.parametrize("name", NAMES)
def test_names_stay_text_and_the_basis_is_on_the_figure(name):
    emulated = ledger_of(request(0, 0, 1000, basis="emulated"))
    _, text = drawn(name, {MATH: FORKED, "other": emulated, "nothing": sl.Ledger()})
    assert MATH in text and "Measured and emulated" in text


@pytest.mark.parametrize("name", NAMES)
def test_too_little_to_draw_is_said(name):
    assert "No " in drawn(name, sl.Ledger())[1]
    _, text = drawn(name, ledger_of({"model": "qwen3", "input_tokens": 5, "basis": "measured"}))
    assert "1 request without a price" in text or name in ("context", "tokens")


@pytest.fixture(scope="module")
def large():
    return crowd(500, 600)


@pytest.mark.parametrize("name", NAMES)
def test_a_large_ledger_needs_few_artists_and_points(name, large):
    ax, text = drawn(name, large)
    assert len(ax.get_children()) < 50 and "Simulated" in text
    assert sum(len(line.get_xdata()) for line in ax.lines) < 20_000


@pytest.mark.parametrize("theme", ["default", "dark_background"])
def test_a_new_figure_is_opaque_and_leaves_the_users_settings_alone(theme):
    with pyplot.style.context([theme, {"figure.facecolor": (0.5, 0.5, 0.5, 0)}]):
        before = dict(matplotlib.rcParams)
        ax = sl.plot.context(FORKED)
        assert dict(matplotlib.rcParams) == before
        assert ax.figure.get_facecolor()[3] == 1 and ax.lines[0].get_color() == before["text.color"]
    pyplot.close(ax.figure)


def test_anything_else_gets_a_clear_error():
    with pytest.raises(sl.LabError, match="needs a ledger"):
        sl.plot.cost("history.parquet")


@pytest.mark.parametrize("seed", range(4))
def test_the_bars_add_up_to_the_bill(seed):
    ledger = random_ledger(seed)
    for compute in (spending.cost_bars, spending.role_bars, spending.tool_bars, volumes.day_columns):
        assert total(compute(ledger)) == pytest.approx(ledger.cost_usd)
    assert total(spending.miss_bars(ledger)) == pytest.approx(ledger.misses["lost_usd"].sum())
    assert np.nansum(spending.cost_bars(ledger).series[UNLOGGED]) == pytest.approx(
        ledger.unlogged["cost_usd"].sum()
    )
    assert spending.cost_bars(ledger).labels == ledger.tables.sessions["policy"].unique().tolist()


def test_the_drawn_bar_is_as_long_as_the_bill_in_each_parts_own_colour():
    ax, text = drawn("cost", FORKED)
    read, write = ax.collections
    assert write.get_paths()[0].vertices[:, 0].max() == pytest.approx(FORKED.cost_usd)
    assert matplotlib.colors.same_color(read.get_facecolor()[0], COLOURS["cache read"])
    assert "$0.1019" in text


def test_what_does_not_fit_is_added_up_and_not_dropped(large):
    bars, columns = spending.role_bars(large), volumes.token_columns(large)
    assert bars.labels[-1] == "485 others" and total(bars) == pytest.approx(large.cost_usd)
    assert total(columns) * columns.width == pytest.approx(large.requests["context_tokens"].sum())
    assert "mean of 1,250 requests" in columns.caption


def test_a_comparison_is_drawn_as_its_summary_has_it():
    task = sl.Task("Count", subtasks=["one", "two"], script=lambda request: "Done.")
    result = sl.compare(task, ["inline", "fork", "independent"], repeats=2, progress=False)
    bars = spending.cost_bars(result)
    assert bars.labels == list(result.summary.index) and bars.axis == "Mean cost of a run (USD)"
    assert sum(bars.series.values()) == pytest.approx(result.summary["cost_usd"].to_numpy())


def test_a_fork_branches_from_its_parent_and_a_compaction_is_marked():
    computed = contexts.context_lines(FORKED)
    points = {kind: line[:-1, 1:].tolist() for kind, line in computed.lines.items()}
    assert points == {
        "main": [[0, 10_000], [20, 12_000], [50, 3000]],
        "fork": [[20, 12_000], [30, 12_500]],
        "independent": [[30, 4000]],
    }
    assert computed.compactions[:, 1:].tolist() == [[20, 12_100]]


def test_thinning_keeps_the_peak_and_a_crowd_is_drawn_faintly(large):
    lines = contexts.context_lines(large).lines
    assert np.nanmax(lines["fork"][:, 2]) == large.requests["context_tokens"].max()
    assert [np.isnan(line[:, 2]).sum() for line in lines.values()] == [30, 470]


def test_a_timeline_has_a_row_for_each_agent_and_says_what_it_cuts():
    assert timelines.timeline_spans(FORKED).spans["fork"].tolist() == [[1, 30, 45]]
    resumed = ledger_of(FIRST, request(86_400, 0, 10_000), request(0, 0, 1, session="cheap"))
    computed = timelines.timeline_spans(resumed)
    assert computed.spans["main"].tolist() == [[0, 0, 10]] and computed.x_axis.startswith("Minutes")
    assert "most expensive of 2 sessions" in computed.caption and "Pauses are cut" in computed.caption


def test_days_name_their_zone_and_a_long_history_goes_by_week():
    assert volumes.day_columns(FORKED, "Asia/Tokyo").facets.tick_label(1) == "2026-12-25"
    long = volumes.day_columns(ledger_of(FIRST, request(400 * 86_400, 0, 1)), "UTC")
    assert (long.title, long.x_axis) == ("Cost by week", "Week from (UTC)")


@pytest.mark.parametrize("options", [{}, {"loc": "left"}, {"loc": "center", "size": 14}, {"pad": None}])
def test_a_users_title_replaces_ours_and_clears_the_legend(options):
    ax, _ = drawn("cost", FORKED)
    title = ax.set_title("Mine", **options)
    ax.figure.draw_without_rendering()
    assert "".join(ax.get_title(place) for place in ("left", "center", "right")) == "Mine"
    assert title.get_window_extent().y0 >= ax.get_legend().get_window_extent().y1


def test_long_names_leave_the_legend_inside_the_figure(shared_data):
    ax = sl.plot.roles(sl.load(shared_data / "transcripts"))
    ax.figure.set_dpi(70)  # small text takes more room
    ax.figure.draw_without_rendering()
    assert len(ax.get_legend().get_texts()) == 5
    assert ax.get_legend().get_window_extent().x1 <= ax.figure.bbox.x1
    pyplot.close(ax.figure)


def test_a_waiting_agent_is_dotted():
    work = [request(0, 0, 1000, seconds=5), request(8, 1000, 500, seconds=5), request(100, 1500, 500)]
    ax, text = drawn("context", ledger_of(*work))
    solid, dotted = (line.get_xydata() for line in ax.lines[:2])
    gap = [np.nan, np.nan]
    np.testing.assert_equal(solid, [[0, 1000], [8, 1500], [13, 1500], gap, [100, 1500], [100, 2000], gap])
    np.testing.assert_equal(dotted, [[13, 1500], [100, 1500], gap])
    assert ax.lines[1].get_linestyle() == ":" and "waiting" in text
    assert "waiting" not in drawn("context", ledger_of(*work[:2]))[1]
