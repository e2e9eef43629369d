"""Installs LLaMA-Factory around the torch that is there."""

import json
import re
import tempfile
from pathlib import Path
from typing import Any

import filelock
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from builder.engine.activity import Activity
from builder.engine.fingerprint import short_id
from builder.errors import BusyError, CommandError, NotReadyError, StageError, UsageError
from builder.host.environment import base_changes
from builder.host.python import Interpreter, pip
from builder.wheels.undo import installed_packages

OLDEST = "0.9.4"
_TRIO = ("torch", "torchaudio", "torchvision")
# Built for one torch or one GPU maker. PyPI's are for CUDA.
_PROTECTED = re.compile(r"torch(audio|vision)?|(pytorch-)?triton(-.+)?|rocm(-.+)?|amd-torch.+|nvidia-.+")
_GET_TORCH = "Install the torch and torchaudio that were built together, as `rocm-build install` does."


def _check_request(python: Interpreter, release: str) -> None:
    try:
        is_usable = Version(release) >= Version(OLDEST)
    except InvalidVersion:
        is_usable = False
    if not is_usable:
        raise UsageError(f"'{release}' is not a usable LLaMA-Factory release.", f"Name {OLDEST} or later.")
    if python.externally_managed:
        raise UsageError(
            f"{python.executable} belongs to the system's package manager.", "Make a venv, and install there."
        )
    if python.version[:2] < (3, 11):
        raise NotReadyError(
            f"LLaMA-Factory needs Python 3.11 or later, and this is {python.series}.", "Name a newer Python."
        )


def _resolve(python: Interpreter, activity: Activity, folder: Path, *arguments: str) -> list[Any]:
    """The metadata of what pip would install."""
    report = folder / "report.json"
    words = ["install", "--dry-run", "--report", str(report), *arguments]
    try:
        activity.execute(pip(python.executable, *words, changes=base_changes()))
    except CommandError as error:
        complaint = error.output[max(error.output.find("ERROR:"), 0) :].strip()[:1500]
        raise StageError(
            f"pip found no way to install LLaMA-Factory and keep this torch. Nothing was changed.\n{complaint}",
            "Check the network and --release. If pip names torch, that release needs another torch.",
        ) from error
    return [entry["metadata"] for entry in json.loads(report.read_bytes())["install"]]


def _plan(python: Interpreter, activity: Activity, release: str, kept: dict[str, str]) -> list[str]:
    with tempfile.TemporaryDirectory(prefix="rocm-build-") as name:
        folder = Path(name)
        (itself,) = _resolve(
            python, activity, folder, "--no-deps", "--ignore-installed", f"llamafactory=={release}"
        )
        wanted = []
        for line in itself.get("requires_dist", ()):
            needed = Requirement(line)
            package = canonicalize_name(needed.name)
            # Asking for an absent torchvision would bring PyPI's, which cannot load beside this torch.
            if package in kept or package not in _TRIO:
                wanted.append(line)
        constraints = folder / "constraints.txt"
        constraints.write_text("".join(f"{n}=={version}\n" for n, version in kept.items()), encoding="utf-8")
        incoming = _resolve(python, activity, folder, "--constraint", str(constraints), *wanted)
    if unwanted := [
        entry["name"] for entry in incoming if _PROTECTED.fullmatch(canonicalize_name(entry["name"]))
    ]:
        raise StageError(
            f"pip would install {', '.join(unwanted)}, which must come with torch. Nothing was changed.",
            "Install the builds of these that belong to this torch, then run the same command again.",
        )
    return [f"{entry['name']}=={entry['version']}" for entry in [*incoming, itself]]


def install(python: Interpreter, release: str, activity: Activity) -> dict[str, str]:
    """Returns the packages that were held, with their versions."""
    _check_request(python, release)
    present = installed_packages(python.site_packages)
    for name in ("torch", "torchaudio"):
        if name not in present:
            raise NotReadyError(
                f"LLaMA-Factory needs {name}, which {python.executable} lacks; pip would fetch a CUDA build.",
                _GET_TORCH,
            )
    if "torchvision" not in present:
        activity.notice("torchvision is absent and stays so. Text models do not need it.")
    kept = {name: package.version for name, package in sorted(present.items()) if _PROTECTED.fullmatch(name)}
    # The lock that a bundle's install takes, so that torch cannot change meanwhile.
    lock = Path(tempfile.gettempdir(), f"rocm-build-{short_id(python.site_packages.resolve())}.lock")
    try:
        with filelock.FileLock(lock, timeout=0):
            pins = _plan(python, activity, release, kept)
            # With --no-deps pip decides nothing more, so it installs exactly the list that was checked.
            options = ["--no-deps", "--no-compile", "--no-warn-script-location"]
            activity.execute(pip(python.executable, "install", *options, *pins, changes=base_changes()))
    except filelock.Timeout as error:
        raise BusyError(
            f"Another rocm-build is installing into {python.executable}.", "Wait for it to end."
        ) from error
    return kept
