import pytest

import subagent_lab as sl


@pytest.fixture(scope="session")
def history():
    return sl.datasets.history()


@pytest.fixture(scope="session")
def real(shared_data):
    return sl.load(shared_data / "transcripts", progress=False)
