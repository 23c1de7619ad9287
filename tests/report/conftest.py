import itertools

import pytest

import subagent_lab as sl
from tests.report.reading import Page


@pytest.fixture(scope="session")
def real_report(shared_data, cli, tmp_path_factory):
    path = tmp_path_factory.mktemp("real") / "report.html"
    done = cli("report", shared_data / "transcripts", "--output", path, "--tz", "Asia/Tokyo")
    assert (done.returncode, done.stdout) == (0, f"Wrote {path}\n"), done.stderr
    return path


@pytest.fixture
def page(tmp_path):
    numbers = itertools.count()

    def of(source, suffix=".html", **options):
        return Page(sl.report(source, tmp_path / f"out{next(numbers)}{suffix}", **{"tz": "UTC", **options}))

    return of
