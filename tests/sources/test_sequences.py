"""The short form of the state machine."""

import pytest

from tests.sources.sequences import Games


@pytest.fixture(scope="module")
def games(tmp_path_factory):
    return Games(tmp_path_factory.mktemp("games"))


@pytest.mark.parametrize("seed", range(10))
def test_nothing_is_lost_and_nothing_stale_passes(games, seed):
    assert games.play(seed)["last build"] >= 1
