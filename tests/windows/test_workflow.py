"""The build job's steps, run by cmd as GitHub's runner runs them."""

import yaml

from tests.e2e.workflow import WORKFLOWS
from tests.windows import wine

ROOT = wine.DRIVE / "rb-job"
MAKE_WORKSPACE = """
import pathlib, sys
from builder.engine.workspace import occupy
with occupy(pathlib.Path(sys.argv[1])): pass
"""


def test_a_step_finds_the_tool_and_sets_the_error_level(windows):
    steps = yaml.safe_load((WORKFLOWS / "wheels-build.yml").read_text())["jobs"]["build"]["steps"]
    ROOT.mkdir()
    windows.python(MAKE_WORKSPACE, ROOT / "w")
    variables = {
        "WINEPATH": wine.windows_path(wine.TOOL.parent),
        "ROCM_BUILD_WORKSPACE": wine.windows_path(ROOT / "w"),
    }

    def play(name):
        [step] = [step for step in steps if step.get("id") == name]
        # Wine's cmd, unlike Windows', does not exit with the script's last error level.
        script = f"@echo off\n{step['run']}\necho %ERRORLEVEL%\n"
        (ROOT / "step.cmd").write_text(script, newline="\r\n")
        said, _ = windows.run(
            "cmd", "/D", "/C", "CALL", ROOT / "step.cmd", env=variables, cwd=ROOT, expect=None
        )
        return said.split()[-1]

    assert play("pack") == "0"
    assert (ROOT / "workspace.tar.zst").is_file()
    assert play("unpack") == "2"
