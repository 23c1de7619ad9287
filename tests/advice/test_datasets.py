import pytest

import subagent_lab as sl
from subagent_lab.simulation import studies


@pytest.mark.parametrize(
    ("name", "winner"), [("small-job", "inline"), ("shared-context", "fork"), ("big-parent", "independent")]
)
def test_a_strategy_wins_where_the_description_says(name, winner):
    assert studies.side_by_side(sl.datasets.workload(name)).winner == winner
    assert winner in sl.datasets.WORKLOADS[name]


@pytest.mark.parametrize(
    ("name", "policy"),
    [
        ("log-analysis", {"subagent_compact_window": "150k"}),
        ("long-session", {"compact_window": "150k"}),
        ("coffee-breaks", {"cache_ttl": "1h"}),
        ("Coffee Breaks", {"keep_alive": True}),
    ],
)
def test_a_setting_pays_where_the_description_says(name, policy):
    work = sl.datasets.workload(name)
    assert sl.sweep(work, policy)["saving_share"][0] > 0.25
    assert work.notes[0].startswith("Synthetic")


def test_unknown_names_and_seeds_are_refused():
    with pytest.raises(sl.LabError, match="small-job"):
        sl.datasets.workload("small-jobs")
    with pytest.raises(sl.LabError, match="seed"):
        sl.datasets.history(-1)


def test_the_history_is_seeded_and_labelled(history):
    assert history.basis == "simulated"
    assert history.notes[0].startswith("Synthetic")
    assert sl.datasets.history().requests.equals(history.requests)
    assert sl.datasets.history(1).cost_usd != history.cost_usd


def test_the_history_has_something_of_everything(history):
    requests = history.requests
    assert 25 <= (requests["time"].max() - requests["time"].min()).days < 30
    assert requests["project"].nunique() == 4
    assert set(requests["kind"]) == {"main", "fork", "independent"}
    assert {model.split("-")[1] for model in requests["model"]} == {"opus", "sonnet", "haiku"}
    assert {"expired", "model switch", "prefix changed", "compaction"} <= set(history.misses["cause"])
    assert {"Read", "Bash", "Edit", "Agent"} <= set(history.tools["name"])
    assert history.breakdown["cost_usd"].sum() == pytest.approx(history.cost_usd)
    assert sl.simulate(history).cost_usd == pytest.approx(history.cost_usd, rel=0.005)
