import pytest

from tests.advice.publications import PAGE, tables, with_tables

MISSES = {
    "reproduced": [],
    "directions": [
        "That review with its reading on Haiku, against before",
        "Compaction against none: a short run",
        "Context editing, on the short run",
        "Fable 5.1, no pauses",
    ],
    "shapes": ["Median requests a session"],
    "closed forms": [f"Minutes up to which pings beat one expiry, r = {r}" for r in (0.05, 0.025)],
}


@pytest.mark.parametrize("table", MISSES)
def test_only_the_misses_that_the_page_explains_miss(table):
    assert [claim.what for claim in tables()[table] if not claim.holds] == MISSES[table]


def test_the_page_holds_todays_figures():
    page = PAGE.read_text(encoding="utf-8")
    assert all(
        f"| {claim.published} | {claim.ours} |" in page for rows in tables().values() for claim in rows
    )
    assert page == with_tables(page)
