import io
import json

import pandas as pd
import pytest
from click.testing import CliRunner

import subagent_lab as sl
from subagent_lab.cli import app

from .writing import reply, usage, write

VIEWS = ["day", "session", "person", "project", "branch", "model", "role", "subagent", "month,role"]


def run(command, *arguments):
    return CliRunner().invoke(app, [command, *map(str, arguments)], catch_exceptions=False)


@pytest.mark.parametrize("view", VIEWS)
def test_all_views_agree(projects, view):
    expected = sl.load(projects / "-spotter").select(since="2026-02-12", tz="UTC")
    done = run("cost", projects / "-spotter", "--by", view, "--since", "2026-02-12", "--tz", "UTC", "--json")
    rows = pd.DataFrame(json.loads(done.stdout))
    assert 0 < rows["requests"].sum() == len(expected.requests) < 904
    assert rows["cost_usd"].sum() == pytest.approx(expected.cost_usd)
    assert rows["unlogged_usd"].sum() == pytest.approx(expected.unlogged_usd)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        *(
            (f"{name} --days 7 --since 2026-02-01", "--days and --since")
            for name in ("cost", "advise", "explain", "verify")
        ),
        *((f"{name} --json --csv", "--json and --csv") for name in ("cost", "advise", "sweep")),
        *((f"{name} --sample", "PATHS and --sample") for name in ("report", "advise")),
        ("cost --misses --by day", "--misses, --delegation and --by"),
        ("advise --settings a.json --no-settings", "--settings and --no-settings"),
    ],
)
def test_options_that_exclude_each_other_are_refused_before_anything_is_read(line, message, tmp_path):
    with pytest.raises(sl.LabError, match=f"^Choose one of {message}"):
        run(*line.split(), tmp_path / "absent")


def test_days_are_cut_in_the_named_zone_and_dates_apply_to_requests(session):
    write(session, reply("noon", 0), reply("late", 11 * 3600), reply("next", 24 * 3600))
    done = run("cost", session, "--tz", "asia/tokyo", "--since", "2026-03-02", "--csv")
    assert pd.read_csv(io.StringIO(done.stdout))[["day", "requests"]].values.tolist() == [["2026-03-02", 2]]
    assert "Covers 2026-03-02 to 2026-03-02. Time zone: Asia/Tokyo." in done.stderr
    assert "No request" in run("cost", session, "--until", "2020-01-01").stdout


def test_the_summary_says_what_the_total_lacks(session):
    write(session, reply("a"), reply("b", 1, model="mystery-9"), b'{"type":')
    write(session.with_name("s2.jsonl"), reply("a", session="s2"))
    text = run("cost", session.parent).stdout
    for words in (
        "$0.0015 for 2 requests (measured)",
        "1 request to mystery-9",
        "Counted once: 1",
        "1 unreadable line",
    ):
        assert words in text


def test_archive_then_cost_by_person(session, tmp_path):
    write(session, reply("a"))
    assert "1 of them new" in run("archive", f"ann={session}", "--to", tmp_path / "kept").stdout
    assert json.loads(run("cost", tmp_path / "kept", "--by", "person", "--json").stdout)[0]["person"] == "ann"


def test_as_a_user_runs_it(cli, home, monkeypatch):
    done = cli("cost")
    assert done.returncode == 2 and done.stderr.count("\n") == 1 and str(home) in done.stderr
    write(home / ".claude/projects/p/s.jsonl", reply("a", 11 * 3600))
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    assert "2026-03-02. Time zone: Asia/Tokyo" in cli("cost").stdout


def test_misses_are_listed_most_expensive_first_and_summed_by_cause(session):
    sizes = {0: 10_000, 1000: 20_000, 2000: 30_000}
    write(session, *(reply(f"m{second}", second, usage(0, size)) for second, size in sizes.items()))
    rows = json.loads(run("cost", session, "--misses", "--json").stdout)
    assert [(row["message_id"], row["lost_usd"]) for row in rows] == [("m2000", 0.069), ("m1000", 0.0345)]
    text = run("cost", session, "--misses", "--tz", "Asia/Tokyo").stdout
    assert "2026-03-01 21:33" in text and "$0.1035 went on cache misses (expired $0.1035)" in text
    assert "lost" in run("cost", session, "--misses", "--until", "2020-01").stdout


def test_a_month_stands_for_all_its_days(session):
    write(session, *(reply(f"m{day}", day * 86_400) for day in (-1, 0, 30, 31)))
    done = run("cost", session, "--since", "2026-03", "--until", "2026/3", "--tz", "UTC", "--json")
    assert [row["day"][:10] for row in json.loads(done.stdout)] == ["2026-03-01", "2026-03-31"]


def test_days_counts_back_from_the_last_request(session):
    write(session, *(reply(f"m{day}", day * 86_400) for day in (0, 3, 4, 9)))

    def days(*options):
        return [
            row["day"] for row in json.loads(run("cost", session, "--tz", "UTC", "--json", *options).stdout)
        ]

    assert days("--days", 6) == ["2026-03-05", "2026-03-10"]
    assert days("--days", 2, "--until", "2026-03-08") == ["2026-03-04", "2026-03-05"]
    assert days("--days", "all") == days()
    for wrong in (["--days", "0"], ["--days", "week"], ["--days", "3", "--since", "2026-03-01"]):
        with pytest.raises(sl.LabError, match="--days"):
            days(*wrong)


@pytest.mark.parametrize("view", ["tool", "part", "prompt", "client", "session,part"])
def test_the_new_views_add_up(projects, view):
    rows = json.loads(run("cost", projects / "-spotter", "--by", view, "--json").stdout)
    assert sum(row["cost_usd"] for row in rows) == pytest.approx(sl.load(projects / "-spotter").cost_usd)


def test_the_summary_has_one_bill_and_what_delegating_saved(projects):
    ledger = sl.load(projects / "-irrlicht")
    text, headline = run("cost", projects / "-irrlicht").stdout, sl.delegation(ledger).headline
    assert f"Together: ${ledger.cost_usd + ledger.unlogged_usd:,.2f}." in text and headline in text
    runs = ledger.agents.query("agent != 'main'")
    assert f"with {(runs['requests'] > 0).sum()} of {len(runs)} runs in sight" in text
    rows = json.loads(run("cost", projects / "-irrlicht", "--delegation", "--json").stdout)
    assert len(rows) == ledger.subagent_bill.runs
