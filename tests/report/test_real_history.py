import json
import re
import shutil

import pytest
from playwright.sync_api import sync_playwright

import subagent_lab as sl
from subagent_lab.text.words import format_usd, percent
from tests.report.reading import Page, dollars, write_session
from tests.widgets.conftest import CHROMIUM_FLAGS

CLIENTS = ("codex", "gemini", "opencode", "otel", "pi")


@pytest.fixture(scope="module")
def history(shared_data):
    return sl.load(shared_data / "transcripts", progress=False)


def test_its_totals_equal_those_of_the_cost_command(real_report, shared_data, cli):
    done = cli("cost", shared_data / "transcripts", "--by", "project", "--tz", "Asia/Tokyo", "--json")
    rows, page = json.loads(done.stdout), Page(real_report)
    logged, requests = re.search(r"Total: (\S+) for (\S+) requests", done.stderr).groups()
    unlogged, ends, total = re.search(
        r"an estimated (\S+) \((.*?)\).*Together: (\S+)\.", done.stderr
    ).groups()
    assert f"This work cost {total} at" in page.text
    assert f"The bill {total} logged and unlogged Logged {logged} {requests} requests, measured" in page.text
    assert f"Unlogged {unlogged} estimated · {ends}" in page.text
    assert re.search(r"Covers (.*?)\.", done.stderr)[1] + " (Asia/Tokyo)" in page.text
    shown = page.table("Project")
    largest = sorted((row["total_usd"] for row in rows), reverse=True)[:8]
    assert [row["Cost"] for row in shown[:8]] == list(map(format_usd, largest))
    for head in ("Month", "Project", "Branch", "Agent and model", "Use"):
        costs = [dollars(row["Cost"]) for row in page.table(head)]
        assert sum(costs) == pytest.approx(dollars(total), abs=0.05)
        assert [row["Of the bill"] for row in page.table(head)] == [
            percent(cost / dollars(total)) for cost in costs
        ]
    assert sum(dollars(row["Requests"]) for row in shown) == dollars(requests)


def test_the_first_screen_claims_no_more_than_the_detail(page, shared_data):
    ledger = sl.load([shared_data / "transcripts", shared_data / "clients"], progress=False)
    shown, parts = page(ledger).text, ledger.profile.groupby("part")["cost_usd"].sum()
    assert f"at least {format_usd(ledger.cost_usd)} logged, and an estimated" in shown
    assert f"at least {format_usd(ledger.bill.total_usd)}" not in shown
    assert parts.idxmax() == "tool results"
    assert f"The largest part, an estimated {format_usd(parts.max())}" in shown
    assert "Read leads" in shown
    advised = sl.advise(ledger, tz="UTC").query("combined")
    assert not advised["seen_working"].all()
    for change, is_seen in advised[["change", "seen_working"]].values:
        assert change + ("." if is_seen else " (we have not seen this setting work).") in shown


def test_the_finding_comes_first_and_the_method_last(real_report):
    page = Page(real_report)
    assert page.headings == [
        "What delegating saved",
        "What to change",
        "Where the money went",
        "When and where it was spent",
        "Cache misses",
        "Spend that the logs lack",
        "Method",
    ]
    assert not re.search(r"\bnan\b|\bNone\b(?! of)|\bNaT\b|unpriced", page.text)
    captions = re.findall(r"<figcaption>(.*?)</figcaption>", page.source, re.DOTALL)
    assert len(captions) > 8
    assert all(re.search("measured|estimated|simulated|what-if", one.lower()) for one in captions)
    cells = " ".join(cell for table in page.tables for row in table for cell in row)
    assert {len(decimals) for decimals in re.findall(r"\$[\d,]+\.(\d+)", cells)} == {2}


def test_the_first_screen_says_what_delegating_saved(real_report, history):
    page, judged, subagents = Page(real_report), sl.delegation(history), history.subagent_bill
    top = page.text.partition("What delegating saved")[0]
    assert judged.headline in top
    share = percent(subagents.bill.total_usd / history.bill.total_usd)
    assert f"Subagents {format_usd(subagents.bill.total_usd)} {share} of the bill" in top
    assert f"{subagents.runs_in_sight} of {subagents.runs} runs in sight" in top
    assert f"Cache misses {format_usd(history.misses['lost_usd'].sum())}" in top
    explore = next(row for row in page.table("Agent type") if row["Agent type"].startswith("Explore"))
    assert explore["Saving"] == format_usd(judged.by_role.set_index("role").loc["Explore", "saving_usd"])
    costs = (judged["cost_usd"] + judged["unlogged_usd"]).nlargest(8)
    assert [row["Cost"] for row in page.table("Run")] == [*map(format_usd, costs)]


@pytest.mark.parametrize("client", [*CLIENTS, "all"])
def test_every_client_has_a_report_of_its_one_bill(shared_data, page, client):
    paths = [shared_data / "clients" / name for name in CLIENTS if client in (name, "all")]
    ledger = sl.load(paths + [shared_data / "transcripts"] * (client == "all"), progress=False)
    shown = page(ledger)
    assert f"The bill {format_usd(ledger.bill.total_usd)}" in shown.text
    assert f"All logged work {format_usd(ledger.cost_usd)}" in shown.text
    assert sl.delegation(ledger).headline in shown.text
    assert not re.search(r"\bnan\b|\bNone\b(?! of)|\bNaT\b|\binf\b", shown.text)
    costs = [row["Cost"] for row in shown.table("Agent and model") if row["Cost"] != "unpriced"]
    assert sum(dollars(cost.lstrip("<")) for cost in costs) == pytest.approx(ledger.bill.total_usd, abs=0.05)
    assert shown.text.count("At the prices of") <= 1


def test_it_holds_no_path(real_report, history, shared_data):
    parents = {path.rpartition("/")[0] for path in history.requests["project"]}
    everything = Page(real_report).everything
    assert [path for path in {*parents, str(shared_data)} if len(path) > 8 and path in everything] == []


def test_anonymized_it_has_the_same_figures_and_none_of_the_names(real_report, history, page):
    plain, hidden = Page(real_report), page(history, anonymize=True, tz="Asia/Tokyo")
    assert re.findall(r"\$[\d,.]+", hidden.text) == re.findall(r"\$[\d,.]+", plain.text)
    names = {row[head] for head in ("Project", "Branch") for row in plain.table(head)[:8]} | {"dev"}
    assert "dev" in plain.text.split()
    assert not names & set(re.findall(r"[\w/-]+", hidden.text))


def test_in_a_browser_it_fits_a_phone_prints_and_fetches_nothing(real_report, need, tmp_path):
    need(chromium := shutil.which("chromium"), "needs chromium on PATH")
    for session in "12":
        name = session + "W" * 300
        write_session(tmp_path, session, cwd=f"/{name}", branch=name, role=name)
    experiment = sl.compare("one-liner", {"W" * 200: "fork", "b": "inline"}, progress=False)
    others = sl.report(tmp_path, tmp_path / "long.html"), sl.report(experiment, tmp_path / "arms.html")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
        for path in (real_report, *others):
            tab, asked, complaints = browser.new_page(offline=True), [], []
            tab.on("request", lambda request, asked=asked: asked.append(request.url))
            tab.on("console", lambda message, complaints=complaints: complaints.append(message.text))
            tab.goto(path.as_uri())
            for width in (320, 375, 600, 700, 1280):
                tab.set_viewport_size({"width": width, "height": 800})
                assert tab.evaluate("document.documentElement.scrollWidth") <= width, path.name
            tab.wait_for_function("() => [...document.images].every(image => image.naturalWidth > 0)")
            assert tab.evaluate("document.scripts.length") == 0
            assert 10_000 < len(tab.pdf(format="A4")) < 1_000_000
            assert [url for url in asked if not url.startswith("data:")] == [path.as_uri()]
            assert complaints == []
        browser.close()


def test_a_history_of_side_calls_alone_gets_its_bill_and_the_reason_for_no_advice(shared_data, tmp_path):
    ledger = sl.load(shared_data / "transcripts/projects/-claude-code-log-3/agent-2b93909d.jsonl")
    page = sl.report(ledger, tmp_path / "side.md").read_text("utf-8")
    assert f"{ledger.cost_usd:.4f}" in page and "side" in page


def test_it_gives_the_same_message_as_advise(real_report, history):
    text, advice = Page(real_report).text, sl.advise(history, tz="Asia/Tokyo")
    assert text.count(advice.verdict) == 2  # on the first screen, and above the block
    assert all(change in text for change in advice["change"])
    assert "\n    &quot;CLAUDE_CODE_AUTO_COMPACT_WINDOW" in Page(real_report).source
    assert '"CLAUDE_CODE_AUTO_COMPACT_WINDOW": "150000"' in text
