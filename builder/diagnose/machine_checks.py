"""doctor's checks that hold on every system."""

import os
import re
from pathlib import Path

from packaging.specifiers import SpecifierSet

from builder.config import detection, versions
from builder.config.plan import Plan
from builder.diagnose.check import Finding
from builder.engine.workspace import check_usable
from builder.errors import RocmBuildError
from builder.host import gpus, machine
from builder.host.compiler_cache import find_cache
from builder.host.machine import GIB
from builder.host.process import WINDOWS, Command, find_program
from builder.host.toolchain import find_toolchain, own_ninja
from builder.therock.revisions import find_revision

KFD = Path("/dev/kfd")
_LONGEST_SOURCE_PATH = 52  # beyond it, CMake was seen to regenerate without end (pytorch#134956)


def _install(winget: str, apt: str) -> str:
    return f"winget install {winget}" if WINDOWS else f"sudo apt install {apt}"


def python_version(plan: Plan) -> Finding:
    series = plan.python.series
    if series.removesuffix("t") not in SpecifierSet(plan.pairing.pythons):
        fix = f"{_install('Python.Python.3.12', 'python3.12')}, then pass --python 3.12"
        return "fail", f"Python {series}; torch {plan.torch.ref} builds for {plan.pairing.pythons}", fix
    return "pass", f"Python {series}", ""


def python_bits(plan: Plan) -> Finding:
    if plan.python.bits != 64 or not re.search("amd64|x86_64", plan.python.platform):
        return (
            "fail",
            f"a {plan.python.bits}-bit Python for {plan.python.platform}",
            "Pass --python with an x64 Python.",
        )
    return "pass", "64-bit", ""


def git(plan: Plan) -> Finding:
    fix = f"{_install('Git.Git', 'git')}, then open a new prompt"
    answer = Command(["git", "--version"]).capture(timeout=60).text if find_program("git") else ""
    if not (found := re.search(r"(\d+)\.(\d+)", answer)):
        return "fail", "git was not found on PATH", fix
    if (int(found[1]), int(found[2])) < (2, 31):
        return "fail", f"{answer}; settings in variables need 2.31", fix
    return "pass", answer, ""


def compiler(plan: Plan) -> Finding:
    return "pass", find_toolchain(plan.recipe.env.get("CXX"), None).identity, ""


def ninja(plan: Plan) -> Finding:
    program = find_program(plan.recipe.ninja or str(own_ninja()))
    fix = (
        "Remove ninja from the recipe, to use the tool's own."
        if plan.recipe.ninja
        else "pip install --force-reinstall ninja"
    )
    if program is None:
        return "fail", f"{plan.recipe.ninja or own_ninja()} is not a program", fix
    version = Command([program, "--version"]).capture(timeout=60).text
    if WINDOWS and version.startswith(("1.11.1", "1.13.0")):
        return "fail", f"ninja {version} loops or corrupts response files on Windows", fix
    return "pass", f"ninja {version}", ""


def workspace(plan: Plan) -> Finding:
    fix = "Pass --workspace " + ("C:\\rb" if WINDOWS else "with a plainer path")
    try:
        check_usable(plan.workspace)
    except RocmBuildError as error:
        return "fail", error.message, error.hint
    source = str(plan.workspace / plan.tree_name / "torch")
    if " " in source or not source.isascii():
        return (
            "warn",
            f"{plan.workspace} has a space or a non-ASCII character, which some of ROCm's scripts split on",
            fix,
        )
    if WINDOWS and len(source) > _LONGEST_SOURCE_PATH:
        return (
            "warn",
            f"{source} has {len(source)} characters; over {_LONGEST_SOURCE_PATH} has broken builds",
            fix,
        )
    return "pass", str(plan.workspace), ""


def disk(plan: Plan) -> Finding:
    free = machine.free_disk(plan.workspace) / GIB
    # A workspace that has begun already holds most of what it needs.
    least, ample = (1, 15) if (plan.workspace / plan.tree_name / "venv").exists() else (15, 60)
    fix = "Free space (rocm-build clean, pip cache purge), or pass --workspace on another drive."
    if free < ample:
        return "fail" if free < least else "warn", f"{free:.0f} GiB free; allow about {ample}", fix
    return "pass", f"{free:.0f} GiB free", ""


def memory(plan: Plan) -> Finding:
    installed, swap = (count / GIB for count in machine.installed_memory())
    fix = "Enlarge the page file or swap, and pass --jobs 2."
    if installed + swap < 3:
        return "fail", f"{installed:.0f} GiB with swap is too little to link torch", fix
    if installed < 12 or (plan.recipe.jobs or 0) * 2 > installed:
        return "warn", f"{installed:.0f} GiB; each compiler can take 2", fix
    return "pass", f"{installed:.0f} GiB", ""


def compiler_cache(plan: Plan) -> Finding:
    variable = "CMAKE_CXX_COMPILER_LAUNCHER"
    found = find_cache(plan.recipe.compiler_cache, plan.recipe.env, plan.recipe.remote_cache)
    if launcher := found or plan.recipe.env.get(variable) or os.environ.get(variable):
        return "pass", f"{launcher} is in use", ""
    if plan.recipe.compiler_cache == "none":
        return "not-run", "turned off in the recipe", ""
    return "warn", "none, so a rebuild from clean compiles everything", _install("Ccache.Ccache", "ccache")


def gpu(plan: Plan) -> Finding:
    devices = gpus.find_devices()
    found = ", ".join(map(detection.describe, devices))
    present = [target.name if (target := detection.target_of(device)) else None for device in devices]
    if not set(present) & set(plan.target_names):
        wanted = ", ".join(plan.target_names) or "any target"
        detail = f"found {found or 'no AMD GPU'}; wheels for {wanted} can be built here but not tested"
        known = next(filter(None, present), None)
        fix = (
            f"Pass --target {known}."
            if known
            else "Install AMD's driver if this machine has the GPU, and pass --target."
        )
        return "warn", detail, fix
    if present[0] not in plan.target_names:
        return (
            "warn",
            f"found {found}; the first is not a target",
            "rocm-build verify names the HIP_VISIBLE_DEVICES value to set.",
        )
    return "pass", found, ""


def therock_revision(plan: Plan) -> Finding:
    given, paired = find_revision(plan.therock.ref), find_revision(plan.pairing.therock_ref)
    detail, fix = (
        f"torch {plan.torch.ref} with TheRock {plan.therock.ref}",
        f"Pass --therock-ref {plan.pairing.therock_ref}.",
    )
    if plan.therock.ref == plan.pairing.therock_ref or (given and given == paired):
        return "pass", detail, ""
    has_no_setup_py = plan.pairing.moving or (versions.series_of(plan.torch.ref) or (0, 0)) >= (2, 14)
    if given and given.runs_setup_py and has_no_setup_py:
        return "fail", f"{detail}: that revision runs setup.py, which this torch no longer builds with", fix
    return "warn", f"{detail} is not a pair that AMD builds", fix


def kfd(plan: Plan) -> Finding:
    if not KFD.exists():
        return (
            "warn",
            f"{KFD} is missing, so nothing can run on a GPU",
            "sudo modprobe amdgpu (in a container: --device /dev/kfd)",
        )
    if not os.access(KFD, os.R_OK | os.W_OK):
        group = machine.group_of(KFD)
        return (
            "warn",
            f"{KFD} belongs to the group {group}, and you do not",
            f'sudo usermod -aG {group} "$USER", then log in again',
        )
    return "pass", f"{KFD} is usable", ""
