import pytest

from tests.slow import environments


@pytest.fixture(scope="session")
def old():
    """LLaMA-Factory 0.9.4 on a torch without distributed."""
    return environments.with_llamafactory("0.9.4", environments.torch_only())


@pytest.fixture(scope="session")
def new(old):
    """The same, upgraded to 0.9.5."""
    return environments.with_llamafactory("0.9.5", old)


@pytest.fixture(scope="session")
def model(old):
    return environments.model(old)
