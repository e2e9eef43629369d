"""Ends the tool from outside at seeded random moments of an update with hand edits, as Task Manager would.

It runs on request: ROCM_BUILD_TEST_TORTURE_ROUNDS=20 python -m pytest -n0 tests/windows/test_torture.py
"""

import contextlib
import json
import os
import random
import subprocess

import psutil
import pytest

from tests.e2e.driver import Workspace, replace_in
from tests.e2e.torture import working_in
from tests.windows import wine

ROUNDS = int(os.environ.get("ROCM_BUILD_TEST_TORTURE_ROUNDS", "0"))
pytestmark = pytest.mark.skipif(not ROUNDS, reason="ROCM_BUILD_TEST_TORTURE_ROUNDS is not set")
WORKSPACE = Workspace(wine.DRIVE / "rb-torture")
OPTIONS = ("rehearse", "--sdk-root", wine.SDK, "--workspace", WORKSPACE.root, "--until", "patch")
RUNTIME, KERNEL, OUTPUT = "csrc/runtime.cpp", "aten/cuda/scale.cu", "aten/hip/scale.hip"
EDITS = [
    (RUNTIME, "return 1", "return 4"),
    (KERNEL, "value * 3", "value * 8"),
    ("third_party/kineto/libkineto/kineto.cpp", "return 1", "return 9"),
]
KILLER = "import os, sys, contextlib\nprint(flush=True)\nwith contextlib.suppress(OSError): os.kill(int(input()), 9)"


def sources():
    paths = (path for path in WORKSPACE.torch.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {p.relative_to(WORKSPACE.torch).as_posix(): (p.read_bytes(), p.stat().st_mtime_ns) for p in paths}


def push(name):
    WORKSPACE.push("torch", RUNTIME, '"cuda', f'"cuda{name}')


@pytest.fixture(scope="module")
def seconds(windows):
    """What each stage of an undisturbed update takes."""
    windows.tool(*OPTIONS)
    for path, old, new in EDITS:
        replace_in(WORKSPACE.torch / path, old, new)
    push("First")
    run = windows.tool(*OPTIONS, "--update")
    return {name: run.stage(name)["seconds"] for name in ("checkout-torch", "patch")}


def kill_during(windows, stage, delay):
    with wine.start(wine.PYTHON, "-c", KILLER) as killer:
        killer.stdout.readline()
        with wine.start(wine.TOOL, *OPTIONS, "--update", "--json", env=windows.bridge) as tool:
            next(line for line in tool.stderr if line.split()[:2] == [stage.encode(), b"started"])
            owner = json.loads((WORKSPACE.root / ".rocm-build-workspace").read_text())["process"]
            with contextlib.suppress(subprocess.TimeoutExpired):
                tool.wait(delay)
            killer.communicate(f"{owner}\n".encode(), timeout=60)
            tool.communicate(timeout=60)
    # The git behind the bridge is outside the tool's job, so it runs to its end.
    assert psutil.wait_procs(working_in(WORKSPACE), timeout=30)[1] == []


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_a_killed_update_keeps_every_edit_and_changes_only_upstreams_file(windows, seconds, seed):
    dice, before = random.Random(seed), sources()
    stage = dice.choice(["checkout-torch", "patch", "patch"])
    push(seed)
    kill_during(windows, stage, dice.random() * seconds[stage])
    windows.tool(*OPTIONS)
    after = sources()
    assert {path for path in {*before, *after} if before.get(path) != after.get(path)} == {RUNTIME}
    assert after[RUNTIME][0] == before[RUNTIME][0].replace(b'"hip', f'"hip{seed}'.encode())
    assert all(new.encode() in after[path][0] for path, _, new in EDITS)
    assert b"value * 8" in after[OUTPUT][0]
