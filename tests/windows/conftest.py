import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.e2e.driver import Run
from tests.windows import provision, wine
from tests.windows.git_bridge import git_bridge

CHECKOUT = Path(__file__).parents[2]


class WindowsRun(Run):
    def log(self, name):
        return wine.unix_path(self.stage(name)["log"]).read_bytes().decode("utf-8", "replace")


class Machine:
    """The installed product on a Windows PC, started from a plain prompt in the user's folder."""

    def __init__(self, bridge):
        self.bridge = bridge

    def run(self, *argv, env=None, **how):
        return wine.run(*argv, env={**self.bridge, **(env or {})}, **how)

    def tool(self, *arguments, expect=0, **how):
        out, said = self.run(wine.TOOL, *arguments, "--json", expect=expect, **how)
        assert "Unexpected" not in said, said
        return WindowsRun(expect, json.loads(out), said)

    def python(self, code, *arguments, **how):
        return self.run(wine.TOOL_PYTHON, "-c", code, *arguments, **how)[0].strip()


def remove_earlier_work():
    for folder in [*wine.DRIVE.glob("rb*"), *(wine.HOME / name for name in ("logs", "wheels", "tests"))]:
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="session")
def windows(tmp_path_factory):
    if sys.platform != "linux" or not provision.is_provisioned():
        reason = "the Wine prefix is not provisioned; on Linux, run python -m tests.windows.provision"
        (pytest.fail if os.environ.get("ROCM_BUILD_TEST_REQUIRE_WINE") else pytest.skip)(reason)
    dist = tmp_path_factory.mktemp("dist")
    offline = ["--quiet", "--no-deps", "--no-index"]
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", *offline, "--no-build-isolation", "-w", dist, CHECKOUT],
        check=True,
    )
    remove_earlier_work()
    with wine.running(), git_bridge(wine.PREFIX) as bridge:
        wine.run(
            wine.TOOL_PYTHON, "-m", "pip", "install", *offline, "--force-reinstall", next(dist.glob("*.whl"))
        )
        yield Machine(bridge)
