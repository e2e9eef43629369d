"""Installs a bundle into a user's Python: checked first, and undone if it fails part-way."""

import json
import tempfile
from pathlib import Path

from packaging.utils import canonicalize_name

from builder.engine.activity import Activity
from builder.engine.fingerprint import short_id
from builder.errors import BusyError, CommandError, UsageError, as_reported
from builder.host.environment import base_changes
from builder.host.process import Command
from builder.host.python import Interpreter
from builder.therock.sdk import without_post
from builder.wheels.archive import Wheel, name_and_version
from builder.wheels.bundle import Bundle
from builder.wheels.install import dependency_command, install_commands, ordered_packages
from builder.wheels.undo import Undo, installed_packages
from builder.wheels.written import listing_of, top_entries

_IMPORT = """
import importlib, os, sys, torch
if not os.path.samefile(torch.__path__[0], sys.argv[1]):
    sys.exit("error: another torch comes first on this Python's path: " + torch.__file__)
for name in sys.argv[2:]:
    importlib.import_module(name)
"""


def check_destination(python: Interpreter, series: str, platform: str) -> None:
    if (python.series, python.platform) != (series, platform):
        raise UsageError(
            f"The wheels are for Python {series} on {platform}; "
            f"{python.executable} is Python {python.series} on {python.platform}.",
            f"Name a Python {series}, or build with --python for this one.",
        )
    if python.externally_managed:
        raise UsageError(
            f"{python.executable} belongs to the system's package manager.", "Make a venv, and install there."
        )


def refuse_stand_in(allowed: bool) -> None:
    if not allowed:
        raise UsageError(
            "These wheels are stand-ins from a rehearsal. They are not PyTorch, and would replace it.",
            "To try an install on a scratch environment, add --allow-stand-in.",
        )


def _missing_dependencies(bundle: Bundle, python: Interpreter) -> set[str]:
    """Asks pip, which also shows that they can be resolved before anything has changed."""
    if (real := dependency_command(bundle, python.executable, base_changes())) is None:
        return set()
    rehearsed = Command(
        [*real.argv, "--dry-run", "--quiet", "--report", "-"], changes={**real.changes, "PYTHONUTF8": "1"}
    )
    return {
        canonicalize_name(entry["metadata"]["name"]) for entry in json.loads(rehearsed.output())["install"]
    }


def _outdated(bundle: Bundle, python: Interpreter) -> set[str]:
    """Parts of an earlier ROCm or torch that the new one would pick up and trip over."""
    rocm_version = without_post(bundle.manifest.pins["rocm"].resolved)
    return {
        name
        for name, package in installed_packages(python.site_packages).items()
        if (name.startswith("rocm-sdk-") and without_post(package.version) != rocm_version)
        or name.startswith(("amd-torch-device", "amd-torchvision-device"))
    }


def is_deployed(bundle: Bundle, python: Interpreter) -> bool:
    present = {(name, package.version) for name, package in installed_packages(python.site_packages).items()}
    has_rocm = all(name_and_version(path.name) in present for path in bundle.paths("rocm"))
    whole = not Undo(python.site_packages).is_pending
    return (
        whole
        and has_rocm
        and all(Wheel(path).is_installed_in(python.site_packages) for path in bundle.paths("built"))
    )


def _install(bundle: Bundle, python: Interpreter, activity: Activity, devel: bool) -> None:
    undo = Undo(python.site_packages)
    packages = {name_and_version(path.name)[0]: path for path in bundle.paths("dependency", "rocm", "built")}
    listings = {name: listing_of(path) for name, path in packages.items()}
    if undo.is_pending:
        saved = undo.recover(listings)
        activity.notice(
            f"An earlier install was cut off. Packages put in since then stay; their earlier copies are in {saved}"
            if saved
            else "An earlier install was cut off. What it had replaced has been put back."
        )
    missing = _missing_dependencies(bundle, python)
    incoming = [path for group in ordered_packages(bundle, devel=devel) for path in group]
    incoming += [path for path in bundle.paths("dependency") if name_and_version(path.name)[0] in missing]
    names = {name_and_version(path.name)[0] for path in incoming}
    entries = top_entries(path for name in names for path in listings[name])
    built = [name_and_version(path.name)[0] for path in bundle.paths("built")]
    try:
        undo.begin(names | _outdated(bundle, python), entries, {name: listings[name] for name in names})
        for command in install_commands(bundle, python.executable, base_changes(), devel=devel):
            activity.execute(command)
        activity.execute(
            Command(
                [python.executable, "-c", _IMPORT, python.site_packages / "torch", *built],
                bundle.folder,
                base_changes(),
            )
        )
    except BaseException as cause:
        error = as_reported(cause)
        if saved := undo.roll_back():
            error.message += f" Some of the earlier packages could not go back, and are in {saved}"
        else:
            error.message += " The earlier packages are back in place."
        if isinstance(cause, CommandError | PermissionError):
            error.hint = "Close programs that use this Python, mend the cause, and install again."
        raise error from (None if error is cause else cause)
    undo.commit()
    for stale in sorted(
        {"torchvision", "torchaudio"} & installed_packages(python.site_packages).keys() - names
    ):
        activity.notice(
            f"{stale} was built for the earlier torch, and this bundle has none. Uninstall it or build it."
        )


def deploy(bundle: Bundle, python: Interpreter, activity: Activity, *, devel: bool = True) -> None:
    import filelock

    check_destination(python, bundle.manifest.python, bundle.manifest.platform)
    bundle.check_files()
    try:
        with filelock.FileLock(
            Path(tempfile.gettempdir(), f"rocm-build-{short_id(python.site_packages.resolve())}.lock"),
            timeout=0,
        ):
            _install(bundle, python, activity, devel)
    except filelock.Timeout as error:
        raise BusyError(
            f"Another rocm-build is installing into {python.executable}.", "Wait for it to end."
        ) from error
