"""Advice knows what is in force already, and writes each client's own file."""

import json
import tomllib

import pytest

import subagent_lab as sl
from subagent_lab.clients import PROFILES
from tests.advice.histories import fields, in_claude_code, job, long_sessions, total, why_not, words

DAYS = [f"2026-11-{day:02}" for day in range(1, 11)]
WINDOW = "CLAUDE_CODE_AUTO_COMPACT_WINDOW"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


def make_own(home, ledger):
    """As if it had been read from this machine's folder."""
    folder = home.resolve() / ".claude/projects/shop"
    ledger.logs = {session: [str(folder / f"{session}.jsonl")] for session in ledger.sessions["session"]}
    return ledger


@pytest.fixture(scope="module")
def window():
    """The one that is advised where nothing is set."""
    return sl.advise(long_sessions(DAYS), keep_models=True).combined_policy.compact_window


@pytest.mark.parametrize(("version", "credited_from"), [("2.1.90", 400_000), ("2.1.358", None)])
def test_what_the_present_client_does_by_default_is_not_credited(version, credited_from):
    """On the present version, a context past the default shows that the user has set a larger window."""
    ledger = long_sessions(DAYS, version=version, steps=400, compact_window="1M")
    advice = sl.advise(ledger, keep_models=True)
    before = total(ledger, {"compact_window": credited_from})
    assert advice["added_usd"][0] == pytest.approx(before - total(ledger, advice["policy"][0]))
    assert ("the present Claude Code does this by default" in words(advice)) == bool(credited_from)


def test_a_newer_model_that_the_client_picks_by_itself_is_not_credited():
    ledger = long_sessions(DAYS, version="2.1.90", steps=20, model="claude-opus-4-8")
    advice = sl.advise(ledger, assumptions={"steps": 1})
    assert "by default" in why_not(advice, model="claude-opus-5-5")
    [row] = advice.itertuples()
    assert row.added_usd == pytest.approx(
        total(ledger, {"model": "opus"}, assumptions={"steps": 1})
        - total(ledger, {"model": "sonnet"}, assumptions={"steps": 1})
    )
    assert "--model claude-opus-5-5 --model claude-sonnet-5-6" in row.test_command


@pytest.mark.parametrize("form", ["key", "variable", "saved by /autocompact"])
def test_a_window_that_is_set_already_is_not_advised_again(window, form):
    settings = {
        "key": {"autoCompactWindow": window},
        "variable": {"env": {WINDOW: str(window)}, "autoCompactWindow": 900_000},
        "saved by /autocompact": {"modelSettings": {"claude-opus-5-6": {"autoCompactWindow": window}}},
    }[form]
    advice = sl.advise(long_sessions(DAYS), settings=settings, keep_models=True)
    assert advice.verdict.startswith("Nothing is worth changing")
    assert "your settings do this already" in words(advice)


def test_a_window_that_the_latest_sessions_show_is_not_advised_again(window):
    ledger = sl.Ledger.concat([long_sessions(DAYS[:6]), long_sessions(DAYS[6:], compact_window=window)])
    advice = sl.advise(ledger, keep_models=True)
    assert "compact_window" not in fields(advice)
    assert "the latest sessions do this already" in words(advice)


def test_this_machines_settings_apply_to_its_own_history_alone(home, window):
    write(home / ".claude/settings.json", {"autoCompactWindow": window})
    ledger = long_sessions(DAYS)
    foreign = sl.advise(ledger, keep_models=True)
    assert fields(foreign) == ["compact_window"] and "No settings were read" in words(foreign)
    own = sl.advise(make_own(home, ledger), keep_models=True)
    assert own.empty and "This machine's settings of Claude Code were read" in words(own)
    assert len(sl.advise(ledger, keep_models=True, settings=False)) == 1


def test_the_line_goes_into_the_file_that_wins(tmp_path):
    write(tmp_path / "shop/.claude/settings.local.json", {"env": {WINDOW: "900000"}})
    shop = long_sessions(DAYS, project=str(tmp_path / "shop"))
    assert sl.advise(shop, settings=True)["where"][0] == "the project's .claude/settings.local.json"
    both = sl.advise(sl.Ledger.concat([shop, long_sessions(["2026-11-20"], project="/blog")]), settings=True)
    assert both["where"][0] == "~/.claude/settings.json"
    assert "Change it in shop's .claude/settings.local.json too" in words(both)
    assert str(tmp_path) not in words(both)


@pytest.mark.parametrize("owners", [["a"], ["b"], ["a", "b"]])
def test_projects_whose_folders_have_one_name_each_keep_their_settings(tmp_path, owners):
    for owner in "ab":
        own = {"env": {WINDOW: "900000"}} if owner in owners else {}
        write(tmp_path / owner / "shop/.claude/settings.json", own)
    shops = [
        long_sessions(DAYS[n::2], project=str(tmp_path / owner / "shop")) for n, owner in enumerate("ab")
    ]
    blog = long_sessions(["2026-11-20"], project="/blog")
    advice = sl.advise(sl.Ledger.concat([*shops, blog]), settings=True, keep_models=True)
    names = [{"a": "shop", "b": "shop (2)"}[owner] + "'s .claude/settings.json" for owner in owners]
    assert f"Change it in {' and '.join(names)} too" in words(advice)


def test_every_clone_whose_settings_differ_is_named(tmp_path):
    for owner in "ab":
        write(tmp_path / owner / "shop/.claude/settings.local.json", {"env": {WINDOW: "900000"}})
    clones = [
        long_sessions(DAYS[n::2], project=str(tmp_path / owner / "shop")) for n, owner in enumerate("ab")
    ]
    advice = sl.advise(sl.Ledger.concat(clones), settings=True, keep_models=True)
    assert advice["where"][0] == "shop (2)'s .claude/settings.local.json"
    assert "It has another value in shop's .claude/settings.local.json too" in words(advice)


def test_the_block_undoes_a_switch_that_would_override_it(window):
    advice = sl.advise(long_sessions(DAYS), settings={"autoCompactEnabled": False}, keep_models=True)
    assert advice.settings == {"env": {WINDOW: str(window)}, "autoCompactEnabled": True}
    assert "It also changes your autoCompactEnabled" in words(advice)


def test_a_model_that_the_settings_rule_out_is_not_advised():
    ledger = in_claude_code(job("dev"), job("Explore"))
    assert not sl.advise(ledger, settings={"availableModels": ["opus"]})["line"].str.contains("sonnet").any()
    forced = sl.advise(ledger, settings={"env": {"CLAUDE_CODE_SUBAGENT_MODEL_FORCE": "1"}})
    assert "force" in why_not(forced, subagent_model={"dev": "claude-sonnet-5-6"})


def test_an_instruction_for_a_project_never_makes_a_new_claude_md():
    advice = sl.advise(in_claude_code(job("helper", 2), parent=5_000), keep_models=True)
    assert advice["where"].tolist() == ["the project's .claude/rules/delegation.md"]


@pytest.mark.parametrize("text", ["{", "[]"])
def test_a_settings_file_that_cannot_be_read_is_named(home, text):
    write(home / ".claude/settings.json", text)
    with pytest.raises(sl.LabError, match=r"settings\.json.*--no-settings"):
        sl.advise(long_sessions(DAYS[:1]), settings=True)


def test_every_client_gets_its_own_block_and_is_told_whether_we_have_seen_it_work():
    own = long_sessions(DAYS)
    advice = sl.advise(
        sl.Ledger.concat([own, long_sessions(["2026-11-20"], client="codex")]), keep_models=True
    )
    assert advice[["client", "seen_working"]].values.tolist() == [["claude-code", True], ["codex", False]]
    assert advice["added_usd"][0] == pytest.approx(sl.advise(own, keep_models=True)["added_usd"][0])
    limit = advice["policy"][1].compact_window - 33_000
    assert tomllib.loads(advice["line"][1]) == {"model_auto_compact_token_limit": limit}
    assert advice.settings_by_client["codex"] == {"model_auto_compact_token_limit": limit}
    assert advice["where"][1].endswith(".codex/config.toml")
    assert "have not seen it work" in words(advice)


@pytest.mark.parametrize(
    ("client", "entries"),
    [
        ("pi", lambda at: {"compaction": {"reserveTokens": 1_000_000 - at}}),
        ("opencode", lambda at: {"compaction": {"reserved": 1_000_000 - at}}),
        ("gemini", lambda at: {"model": {"compressionThreshold": at / 1_000_000}}),
    ],
)
def test_a_client_that_counts_from_the_models_context_is_told_for_which(client, entries):
    [name] = [name for name in PROFILES if name.startswith(client)]
    advice = sl.advise(long_sessions(DAYS, client=name), keep_models=True)
    assert advice.settings == entries(advice.combined_policy.compact_window - 33_000)
    assert "for a context of 1M tokens" in advice["caveat"][0]


def test_a_clients_advice_is_the_same_with_the_others_as_without_them(shared_data):
    ledger = sl.load(shared_data / "clients", progress=False)
    together, alone = sl.advise(ledger), sl.advise(ledger.select(client="codex"))
    assert len(together.settings_by_client) == ledger.sessions["client"].nunique()
    assert together.verdict.startswith("Codex: One setting") and "Nothing" not in together.verdict
    assert together["added_usd"].min() >= 1
    assert together.query("client == 'codex'")["monthly_usd"].tolist() == alone["monthly_usd"].tolist() != []


def test_a_block_keeps_its_lines_in_a_report(tmp_path):
    page = sl.report(long_sessions(DAYS), tmp_path / "report.md").read_text("utf-8")
    assert [line.strip() for line in page.splitlines()].count('"env": {') == 1


def test_a_client_without_known_settings_gets_its_changes_in_words():
    said = words(sl.advise(long_sessions(DAYS, client="toy")))
    assert "We know no settings of toy" in said and "compact window to" in said and "Policy(" not in said


def test_a_client_without_prices_is_named_and_the_others_still_get_advice():
    row = {"session": "s", "agent": "main", "time": "2026-11-01", "model": "own", "input_tokens": 10}
    unpriced = sl.Ledger({"requests": [row], "sessions": [{"session": "s", "client": "codex"}]})
    advice = sl.advise(sl.Ledger.concat([long_sessions(DAYS), unpriced]), keep_models=True)
    assert "There is no advice for Codex" in advice.headline and len(advice) == 1
