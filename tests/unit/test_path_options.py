"""Paths as people type them, and what else a command line leaves to the tool."""

import json
import os
import subprocess
import sys

import pytest

from builder.config.options import gather, workspace_of
from builder.config.recipe import read_recipe
from tests.synthetic_bundles import write_test_bundle
from tests.synthetic_wheels import write_wheel

PLAN = ("--target", "gfx1150", "--dry-run")
SPELLINGS = ["~/my dir", "%USERPROFILE%/my dir", '"~/my dir"', "'%USERPROFILE%/my dir'", '~/my dir"']


@pytest.fixture(autouse=True)
def home(monkeypatch, tmp_path):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.mark.parametrize("typed", SPELLINGS)
def test_every_path_option_reads_what_the_shell_left_unexpanded(home, typed):
    names = ["workspace", "output_dir", "log_dir", "lock", "junit", "therock", "torch_origin"]
    names += ["find_links", "published", "python", "install_into"]
    assert gather(dict.fromkeys(names, typed)) == dict.fromkeys(names, str(home / "my dir"))
    assert workspace_of(typed) == home / "my dir"


def test_a_recipe_is_found_and_names_its_paths_through_a_variable(home):
    home.mkdir()
    (home / "my.toml").write_text("libuv_root = '%USERPROFILE%/uv'")
    assert gather({"recipe": "%USERPROFILE%/my.toml"})["recipe"] == str(home / "my.toml")
    assert read_recipe(home / "my.toml") == {"libuv_root": str(home / "uv")}


def test_a_url_loses_the_single_quotes_that_cmd_keeps():
    assert gather({"index_url": "'https://host/%AB%/x'"})["index_url"] == "https://host/%AB%/x"


@pytest.mark.parametrize("name", ["100%", "a%PATH%b", "it's", "a~b", "$HOME"])
def test_an_odd_folder_name_stays_as_it_is(tmp_path, name):
    assert workspace_of(name) == tmp_path / name


@pytest.mark.skipif(sys.platform == "win32", reason="Windows guesses a folder for any user")
@pytest.mark.parametrize(
    "words",
    [
        ("status", "--workspace"),
        (*PLAN, "--workspace"),
        (*PLAN, "--recipe"),
        (*PLAN, "--torch"),
        ("install", "--python", sys.executable),
    ],
)
def test_the_home_of_an_unknown_user_is_a_bad_option(cli, words):
    answer = cli(*words, "~nobody9/x")
    assert answer.code == 2
    assert "~nobody9" in answer.err


def test_an_unset_variable_in_a_path_is_a_bad_option(cli):
    answer = cli(*PLAN, "--output-dir", "%NO_SUCH_FOLDER%/out")
    assert answer.code == 2
    assert "NO_SUCH_FOLDER is not set" in answer.err


def test_options_that_a_backslash_pulled_into_a_path_are_noticed(cli):
    answer = cli(*PLAN, "--output-dir", 'C:\\my dir" --jobs 4')
    assert answer.code == 2
    assert "backslash" in answer.err


def test_install_finds_its_bundle_through_a_variable(cli, home, tmp_path):
    wheel = write_wheel(tmp_path, "torch-2.10.0-py3-none-any", {})
    write_test_bundle(home / "bundle", {"built": wheel}, targets=["gfx1150"], stand_in=True)
    assert "stand-ins" in cli("install", "%USERPROFILE%/bundle", "--python", sys.executable).err


@pytest.mark.parametrize("report", [".", "file/report.xml"])
def test_a_report_that_cannot_be_written_is_refused_before_the_build(cli, tmp_path, report):
    (tmp_path / "file").touch()
    answer = cli(*PLAN, "--junit", report)
    assert answer.code == 2
    assert "--junit" in answer.err


@pytest.mark.parametrize("words", [("--", "python", "x.py", "--json"), ("--image", "--json")])
def test_a_json_flag_that_is_not_ours_leaves_our_output_alone(cli, words):
    assert '"ok"' not in cli("container", "--gpu", "none", "--engine", "nonesuch", *words).out


def test_our_json_flag_holds_when_the_command_line_is_not_understood(cli):
    assert json.loads(cli("container", "--nonesuch", "--json").out)["ok"] is False


@pytest.mark.parametrize(("words", "code"), [(PLAN, 0), ((*PLAN, "--json"), 0), (("--target", "x"), 2)])
def test_a_reader_that_has_gone_away_changes_no_exit_code(words, code):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([sys.executable, "-m", "builder", *words], stdout=writer, stderr=writer)
    os.close(writer)
    assert done.returncode == code
