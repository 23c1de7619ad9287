import datetime as dt
import json
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import subagent_lab as sl
from tests.analysis import study
from tests.simulation.bills import agent_requests
from tests.simulation.real_changes import twin

DAY = 86_400


def history(days, *, ttl="5m", requests=10, person="", model="claude-sonnet-5-6"):
    """A session of one prompt on each of these days from 2026-12-01. It pauses for ten minutes halfway."""
    rows = []
    for day in days:
        count = requests + day % 3
        own = agent_requests(
            [30_000 + 1_000 * n for n in range(count)], start=day * DAY + 36_000, model=model
        )
        for n, row in enumerate(own):
            row |= {
                "session": f"{person}{day}",
                "message_id": f"{person}{day}:{n}",
                "person": person,
                "prompt": 1,
            }
            row["time"] += dt.timedelta(minutes=10 * (n >= count // 2))
            if ttl == "1h":
                row["cache_write_1h_tokens"] = row.pop("cache_write_5m_tokens")
            elif n == count // 2:
                row["cache_write_5m_tokens"] += row.pop("cache_read_tokens")
        rows += own
    return sl.Ledger({"requests": rows})


def joined(*ledgers):
    return sl.Ledger.concat(ledgers)


def test_the_saving_is_the_later_work_under_the_earlier_setup_less_its_bill():
    later = range(6, 26)
    result = sl.before_after(history(range(6)), history(later, ttl="1h"))
    assert result.changes == {"cache_ttl": ("5m", "1h")}
    assert result.saving_usd == pytest.approx(history(later).cost_usd - history(later, ttl="1h").cost_usd)
    assert "the change saved" in result.verdict and "no clear change" in result.verdict


@settings(max_examples=10)
@given(st.integers(1, 12), st.integers(1, 12))
def test_the_amount_of_work_is_no_change(before, after):
    result = sl.before_after(history(range(before)), history(range(20, 20 + after)))
    assert (result.changes, result.saving_usd, result.differs) == ({}, 0, False)
    assert ("too little data" in result.verdict) == (min(before, after) < 5)


def test_more_requests_for_each_prompt_can_undo_a_saving():
    before, after = history(range(9)), history(range(9, 18), ttl="1h", requests=30)
    result = sl.before_after(before, after)
    check = result.checks.loc["requests a prompt"]
    assert (check["before"], check["after"], check["finding"]) == (11, 31, "higher")
    assert check["low"] < 20 < check["high"] and result.saving_usd > 0
    assert f"it lost an estimated ${after.cost_usd - before.cost_usd:.2f}" in result.verdict


def test_only_those_who_adopted_a_change_are_credited():
    before = joined(
        history(range(6), person="ann"),
        history(range(6), person="bob"),
        history(range(6), person="cy", ttl="1h"),
    )
    ann = history(range(6, 12), person="ann", ttl="1h")
    after = joined(ann, history(range(6, 12), person="bob"), history(range(6, 12), person="cy", ttl="1h"))
    result = sl.before_after(before, after)
    assert result.adoption.set_index("person")["adopted"].to_dict() == {"ann": 6, "bob": 0, "cy": 0}
    assert result.saving_usd == pytest.approx(history(range(6, 12)).cost_usd - ann.cost_usd)


def test_a_value_in_use_already_is_credited_with_its_rise():
    before = joined(history(range(9)), history(range(9, 18), ttl="1h"))
    after = history(range(18, 48), ttl="1h")
    result = sl.before_after(before, after)
    assert result.saving_usd == pytest.approx((history(range(18, 48)).cost_usd - after.cost_usd) / 2)
    assert result.saving_low_usd < result.saving_usd < result.saving_high_usd


def test_a_change_of_model_has_other_steps_in_its_range():
    before, after = history(range(3), model="claude-opus-5-6"), history(range(3, 6))
    result, same = (sl.before_after(before, after, assumptions=one) for one in (None, {"steps": 1}))
    assert result.changes == {"model": ("claude-opus-5-6", "claude-sonnet-5-6")}
    assert same.saving_usd == pytest.approx(
        history(range(3, 6), model="claude-opus-5-6").cost_usd - after.cost_usd
    )
    assert result.saving_low_usd < result.saving_usd < same.saving_usd


def test_each_project_is_compared_with_its_own_earlier_work():
    def project(name, days, model):
        rows = history(days, model=model).facts("requests")
        return sl.Ledger({"requests": rows.assign(project=name)})

    before = joined(
        project("a", range(6), "claude-opus-5-5"), project("b", range(6, 14), "claude-sonnet-5-5")
    )
    after = joined(
        project("a", range(14, 22), "claude-opus-5-6"), project("b", range(22, 28), "claude-sonnet-5-6")
    )
    result = sl.before_after(before, after)
    assert result.changes == {"model": ("claude-opus-5-5", "claude-opus-5-6")}
    assert result.moves[["before", "after", "sessions", "client_sessions"]].values.tolist() == [
        [("claude-opus-5-5",), "claude-opus-5-6", 8, 14],
        [("claude-sonnet-5-5",), "claude-sonnet-5-6", 6, 14],
    ]
    assert "to claude-sonnet-5-6, in 6 of 14 later sessions" in str(result)


def labelled(ledger, **labels):
    sessions = ledger.sessions[["session"]].assign(**labels)
    return sl.Ledger({"requests": ledger.facts("requests").assign(**labels), "sessions": sessions})


def test_other_clients_change_neither_the_saving_nor_the_checks():
    def own(*ledgers):
        return labelled(joined(*ledgers), client="claude-code")

    before = own(history(range(9)), history(range(9, 18), ttl="1h"))
    after = own(history(range(18, 48), ttl="1h"))
    other = labelled(history(range(50, 70), requests=40, model="claude-opus-5-6"), client="opencode")
    alone, mixed = sl.before_after(before, after), sl.before_after(before, joined(after, other))
    assert mixed.by_field.to_numpy() == pytest.approx(alone.by_field.to_numpy())
    assert mixed.checks["after"].iloc[0] == alone.checks["after"].iloc[0] == 11
    assert "in 30 of 30 later sessions of Claude Code" in str(mixed) and mixed.sessions == (18, 50)


def test_real_moves_and_sessions_are_counted_as_the_ledger_counts_them(real):
    whole = joined(real(), real("clients"))
    result = sl.before_after(whole, "2026-01-28", tz="UTC")
    assert sum(result.sessions) == len(whole.sessions)
    assert result.adoption["sessions"].sum() == result.sessions[1]
    assert result.adoption["bill_usd"].sum() == pytest.approx(result.bill_usd)
    moves = result.moves.query("field == 'model'").set_index(["client", "after"])["sessions"]
    users = whole.requests.groupby(["client", "model"])["session"].nunique()
    for (client, model), count in moves.items():
        assert count <= users[client, model]
    alone = sl.before_after(whole.select(client="claude-code"), "2026-01-28", fields="model", tz="UTC")
    assert moves["claude-code"].to_dict() == alone.moves.set_index("after")["sessions"].to_dict()
    assert moves["claude-code", "claude-opus-4-6"] >= 30


def test_the_worktrees_of_a_repository_are_one_project():
    trees = (labelled(history([n], ttl="1h"), project=f"/a/sew/.worktrees/{n}") for n in range(6, 12))
    result = sl.before_after(labelled(history(range(6)), project="/a/sew"), joined(*trees))
    assert result.adoption[["project", "sessions", "adopted"]].values.tolist() == [["sew", 6, 6]]


def test_one_change_is_judged_apart_from_another():
    days, opus, same = range(6, 12), "claude-opus-5-6", {"steps": 1}
    before, after = history(range(6), model=opus), history(days, ttl="1h")
    both = sl.before_after(before, after, assumptions=same)
    assert both.by_field["saving_usd"].to_dict() == pytest.approx(
        {
            "model": history(days, ttl="1h", model=opus).cost_usd - after.cost_usd,
            "cache_ttl": history(days).cost_usd - after.cost_usd,
        }
    )
    own = sl.before_after(before, after, fields="Cache-TTL", assumptions=same)
    assert own.changes == {"cache_ttl": ("5m", "1h")} and "left out of the saving: model" in str(own)
    assert own.saving_usd == pytest.approx(both.by_field.loc["cache_ttl", "saving_usd"])
    assert "the change saved" in own.verdict and "no clear change" in own.verdict
    none = sl.before_after(before, after, fields=["strategy"])
    assert none.saving_usd == 0 and none.verdict.startswith("No change of strategy shows.")


def test_the_date_is_that_of_the_named_field():
    opus = "claude-opus-5-6"
    work = joined(history(range(10), model=opus), history(range(10, 20)), history(range(20, 30), ttl="1h"))
    dates = [sl.before_after(work, fields=field, tz="UTC").at for field in ("model", "cache_ttl")]
    assert dates == ["2026-12-11", "2026-12-21"]


def test_an_interval_that_says_nothing_is_not_printed(real):
    result = sl.before_after(real("clients/codex"), dt.date(2026, 6, 1), tz="UTC")
    assert result.checks.eval("high / before").max() > 100 and not re.search(r"\d{4}%", str(result))


def test_a_model_without_a_price_gives_no_saving():
    result = sl.before_after(history([0], model="local-llama"), history([1]))
    assert np.isnan(result.saving_usd) and "cannot price" in result.verdict and "local-llama" in str(result)


@pytest.mark.parametrize(("old", "new"), [("5m", "1h"), ("1h", "5m")])
def test_the_same_real_prompts_at_each_lifetime(old, new):
    result = sl.before_after(twin(old), twin(new))
    assert result.changes == {"cache_ttl": (old, new)} and "too little data" in result.verdict
    assert result.bill_usd + result.saving_usd == pytest.approx(twin(old).cost_usd, rel=0.1)


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ({}, {"strategy": "fork"}, {"strategy": ("independent", "fork")}),
        ({}, {"strategy": "inline"}, {"strategy": ("independent", "inline")}),
        ({"strategy": "inline"}, {}, {"strategy": ("inline", "independent")}),
        ({}, {"subagent_model": "claude-haiku-5-5"}, {"subagent_model": ("inherit", "claude-haiku-5-5")}),
        ({}, {"subagent_cache_ttl": "1h"}, {"subagent_cache_ttl": ("5m", "1h")}),
        (
            {"strategy": "inline"},
            {"strategy": "inline", "compact_window": "100k"},
            {"compact_window": (400_000, 100_000)},
        ),
    ],
)
def test_runs_in_the_lab(ran, old, new, changes):
    before, after = (ran("log-triage", **{"strategy": "independent"} | fields) for fields in (old, new))
    result = sl.before_after(before, after)
    assert result.changes == changes
    assert result.bill_usd + result.saving_usd == pytest.approx(before.cost_usd, rel=0.03)


@pytest.mark.parametrize("folder", ["transcripts", "clients/codex"])
@pytest.mark.parametrize("size", [10, None])
def test_real_sessions_split_at_random_seldom_differ(real, folder, size):
    assert study.false_claims(real(folder), 40, size) <= 4


@pytest.mark.parametrize("policy", study.PLANTED, ids=str)
def test_a_change_planted_in_real_sessions_is_found(real, policy):
    found, covered = study.planted(real(), policy, 3)
    assert found == 3 and covered >= 2


def test_rereading_after_compaction_is_measured_on_real_sessions(real):
    check = sl.before_after(real(), real()).checks.loc["tokens reread a compaction"]
    assert 5_000 < check["before"] == check["after"] < 15_000
    assert check["low"] < 0 < check["high"] and check["finding"] == "no clear change"


@pytest.fixture
def changed_on_the_eighth():
    return joined(history(range(7)), history(range(7, 15), ttl="1h"))


def test_the_date_is_suggested(changed_on_the_eighth):
    result = sl.before_after(changed_on_the_eighth, tz="UTC")
    assert (result.at, result.sessions, result.other_dates) == ("2026-12-08", (7, 8), ())
    assert result.saving_usd == sl.before_after(changed_on_the_eighth, at="2026-12-08", tz="UTC").saving_usd


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "No date stands out"),
        ({"at": "2027-03-01"}, "started between 2026-12-01 and 2026-12-12"),
        ({"at": "2026-01-01"}, "No session started before"),
        ({"at": "01/02/2026"}, "^at must be"),
        ({"fields": "cache_tl"}, "Did you mean 'cache_ttl'"),
        ({"after": sl.Ledger()}, "no later work"),
        ({"after": history([20]), "at": "2026-12-05"}, "either two ledgers"),
    ],
)
def test_what_cannot_be_compared_is_refused(arguments, message):
    with pytest.raises(sl.LabError, match=message):
        sl.before_after(history(range(12)), tz="UTC", **arguments)


def test_the_command(cli, tmp_path, changed_on_the_eighth):
    changed_on_the_eighth.save(path := tmp_path / "ledger.parquet")
    text = cli("verify", path, "--tz", "UTC", "--no-cache").stdout
    assert "most clearly at 2026-12-08" in text and "cache_ttl went from 5m to 1h" in text
    assert "No change of model" in cli("verify", path, "--at", "2026-12-08", "--field", "model").stdout
    (row,) = json.loads(cli("verify", path, "--at", "2026-12-08", "--tz", "UTC", "--json").stdout)
    assert row["saving_usd"] == pytest.approx(sl.before_after(changed_on_the_eighth).saving_usd)


def test_an_expensive_model_in_too_few_sessions_is_named_and_not_judged():
    rare = history([30], model="claude-opus-5-5", requests=40)
    result = sl.before_after(history(range(8)), joined(history(range(8, 28), ttl="1h"), rare))
    assert result.changes == {"cache_ttl": ("5m", "1h")}
    [row] = result.rare_values.to_dict("records")
    assert (row["value"], row["sessions"]) == ("claude-opus-5-5", 1)
    assert row["bill_usd"] == pytest.approx(rare.cost_usd)
    assert "model claude-opus-5-5 is new in 1 later session" in " ".join(str(result).split())


def test_it_says_how_many_earlier_sessions_had_the_later_value_too():
    earlier = joined(history(range(20)), history(range(20, 24), ttl="1h"))
    result = sl.before_after(earlier, history(range(24, 44), ttl="1h"))
    assert result.moves["earlier_sessions"].tolist() == [4] and result.rare_values.empty
    assert "4 earlier sessions had it too" in " ".join(str(result).split())
