import pytest

import subagent_lab as sl


@pytest.fixture(scope="session")
def history(shared_data):
    return sl.load(shared_data / "transcripts" / "projects", progress=False)


@pytest.fixture(scope="session")
def scenario(shared_data):
    return lambda name: sl.load(shared_data / "client-scenarios" / name / "projects", progress=False)
