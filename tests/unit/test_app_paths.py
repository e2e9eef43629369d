"""The commands beside the build read paths as people type them."""

import pytest


@pytest.mark.parametrize(
    "arguments",
    [
        ("lmstudio", "--list", "--home"),
        ("publish",),
        ("ci", "matrix"),
        ("ci", "pack"),
        ("verify", "--junit"),
        ("verify", "--bundle"),
        ("finetune", "--install", "--python"),
    ],
    ids=" ".join,
)
def test_a_path_with_a_variable_that_is_not_set_is_refused(cli, arguments):
    answer = cli(*arguments, "%NO_SUCH_FOLDER%/x")
    assert answer.code == 2
    assert "NO_SUCH_FOLDER is not set" in answer.err


def test_verify_refuses_a_bad_report_path_before_any_check(cli, tmp_path):
    answer = cli("verify", "--junit", tmp_path)
    assert answer.code == 2
    assert answer.out == ""
