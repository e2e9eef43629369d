"""The canary on Linux, with a real clang that compiles device code."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tests import real_packages
from tests.e2e.driver import Workspace

STAND_INS = Path(__file__).parents[1] / "windows" / "stand_ins"
CLANG = """#!/bin/sh
exec {llvm}/clang++ --rocm-path="$(realpath "$(dirname "$0")/../../..")" --hip-version=7.0.0 -nogpulib "$@"
"""


@pytest.mark.parametrize("torch", ["2.10", "2.13"])
def test_the_canary_builds_device_code_and_needs_no_fixup(tmp_path, torch):
    real_packages.require()
    sdk = Path(shutil.copytree(STAND_INS / "sdk", tmp_path / "sdk"))
    (sdk / "lib/llvm/bin").mkdir(parents=True)
    (sdk / "lib/llvm/bin/clang++").write_text(CLANG.format(llvm=real_packages.LLVM))
    runtime = ["-w", "-shared", "-fPIC", "-DHIP_RUNTIME", STAND_INS / "runtime.c"]
    subprocess.run(["cc", *runtime, "-o", sdk / "lib/libamdhip64.so"], check=True)
    workspace = Workspace(tmp_path / "w", tree=torch)
    run = workspace.rehearse("--sdk-root", sdk, "--torch", torch, "--until", "canary")
    assert "Applied the fixup" not in run.said
    assert ("HIP compiler identification is Clang" in run.log("canary")) == (torch == "2.13")
    assert b"amdgcn-amd-amdhsa--gfx1150" in (workspace.tree / "canary/build/libcanary.so").read_bytes()
