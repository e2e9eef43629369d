import pytest

from tests.slow import environments


@pytest.fixture(scope="session")
def old():
    """LLaMA-Factory 0.9.4 on a torch without distributed."""
    return environments.with_llamafactory("0.9.4")


@pytest.fixture(scope="session")
def new():
    """The same with 0.9.5, which brings transformers 5."""
    return environments.with_llamafactory("0.9.5")


@pytest.fixture(scope="session")
def model(old):
    return environments.model(old)


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    """On a busy machine, torch's threads spend most of their time waiting for each other."""
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
