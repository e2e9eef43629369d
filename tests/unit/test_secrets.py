"""Credentials in URLs."""

import json
import shlex

import pytest

from builder.host.secrets import Redactor, without_credentials

PASSWORDS = [
    "it's-hidden",
    'say"hidden',
    "at@hidden",
    "two hidden",
    "a/hidden",
    "a#hidden",
    "a?hidden",
    "[hidden",
]


@pytest.mark.parametrize("password", PASSWORDS)
def test_a_password_is_removed_whatever_it_holds(password):
    assert without_credentials(f"https://me:{password}@host:8443/a.git") == "https://host:8443/a.git"


@pytest.mark.parametrize(
    ("query", "kept"),
    [
        ("?token=a&ref=1", "?ref=1"),
        ("?ref=1&token=a", "?ref=1"),
        ("?token=a", ""),
        ("?Private_Token=it's&sig=b&path=a%2Fb+c&flag#top", "?path=a%2Fb+c&flag#top"),
    ],
)
def test_a_secret_parameter_is_removed_and_the_rest_is_still_a_url(query, kept):
    assert without_credentials(f"https://host/a{query}") == f"https://host/a{kept}"


@pytest.mark.parametrize(
    "location",
    [
        *("ssh://git@host/a.git", "git@host:a.git", "https://host/a.git@v1", "http://[::1]:80/a@b"),
        *("file:///C:/a@b", "C:\\a&key=b", "https://host/a?", "release/2.10", "ssh://git@host:team/a.git"),
    ],
)
def test_a_location_without_credentials_is_unchanged(location):
    assert without_credentials(location) == location


@pytest.mark.parametrize("password", PASSWORDS)
@pytest.mark.parametrize("printed", [str, shlex.quote, repr, json.dumps])
def test_a_known_password_is_masked_however_it_is_quoted(password, printed):
    url = f"https://me:{password}@host/a.git"
    masked = Redactor({}, [f"--torch-origin={url}"]).text(f"fetching {printed(url)}")
    assert "hidden" not in masked
    assert "https://****@host/a.git" in masked


def test_credentials_that_only_a_child_knows_are_masked():
    line = "fatal: 'https://me:it's@host/a?token=abc&ref=1' and 'https://host/b?sig=x'."
    assert (
        Redactor({}).text(line)
        == "fatal: 'https://****@host/a?token=****&ref=1' and 'https://host/b?sig=****'."
    )


def test_each_url_in_a_variable_gives_up_its_password():
    redactor = Redactor({"PIP_EXTRA_INDEX_URL": "https://a:first%27one@host/x https://b:second-one@host/y"})
    assert redactor.text("first'one, second-one") == "****, ****"
