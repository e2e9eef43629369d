import pytest

from tests.real import provision, tier


@pytest.fixture(scope="session")
def product(real_therock):
    if not provision.is_provisioned():
        pytest.fail("The real tier is not provisioned. As root, run: python -m tests.real.provision")
    tier.install_product(real_therock)
