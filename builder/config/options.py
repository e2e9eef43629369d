"""Command-line options and ROCM_BUILD_* variables, and their saved form for `resume`."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from builder.config.real_path import real_workspace
from builder.config.recipe import anchor_paths, find_recipe
from builder.errors import UsageError
from builder.host.documents import checked, read_stored, write_document
from builder.host.machine import default_workspace
from builder.host.process import quote
from builder.host.secrets import without_credentials
from builder.host.typed_paths import typed_path

Options = dict[str, Any]
"""Only what was given, by option name."""

RECIPE_OPTIONS = (
    *("target", "torch", "python", "therock", "therock_ref", "torch_origin"),
    *("index_url", "find_links", "rocm_version", "msvc_toolset", "jobs"),
)
_PATH_OPTIONS = ("workspace", "output_dir", "log_dir", "lock", "junit")
_SWITCHES = ("update", "require_gpu")
_FROM_VARIABLES = (
    *RECIPE_OPTIONS,
    *_PATH_OPTIONS,
    *_SWITCHES,
    "recipe",
    "published",
    "time_limit",
    "install_into",
    "from",
    "until",
)
_THIS_RUN_ONLY = ("update", "from", "until", "time_limit", "discard_edits", "junit")
_SAVED = "last-build.json"
_NOT_TEXT: dict[str, Any] = {
    "target": dict[str, list[str] | str],
    "jobs": dict[str, str | int],
    **dict.fromkeys((*_SWITCHES, "allow_stand_in", "discard_edits"), dict[str, bool]),
}
"""Models for one saved option under its name, so that a message can give the name."""


@dataclass(frozen=True)
class _Saved:
    options: Options


def _variable(name: str) -> str:
    # cmd's `set NAME="value"` keeps the quotes.
    return os.environ.get(f"ROCM_BUILD_{name.upper()}", "").strip().strip('"')


def _switch(name: str, value: str) -> bool:
    if value.lower() not in ("1", "true", "yes", "on", "0", "false", "no", "off"):
        raise UsageError(f"ROCM_BUILD_{name.upper()} is '{value}'.", "Set it to 1 or 0.")
    return value.lower() in ("1", "true", "yes", "on")


def gather(given: Options) -> Options:
    """Options over variables, with every path made absolute."""
    options: Options = {}
    for name in _FROM_VARIABLES:
        if value := _variable(name):
            options[name] = _switch(name, value) if name in _SWITCHES else value
    options |= {name: value for name, value in given.items() if value is not None and value is not False}
    options = anchor_paths(options, Path.cwd())
    options |= {name: str(typed_path(options[name])) for name in _PATH_OPTIONS if name in options}
    if "install_into" in options:
        options["install_into"] = anchor_paths({"python": options["install_into"]}, Path.cwd())["python"]
    # A file is saved by its full path, since `resume` may run from another folder.
    if "recipe" in options:
        named = typed_path(options["recipe"])
        if named.is_file() or Path(f"{named}.toml").is_file():
            options["recipe"] = str(find_recipe(options["recipe"]))
    return options


def workspace_of(given: str | Path | None) -> Path:
    return real_workspace(typed_path(given or _variable("workspace") or default_workspace()))


def rehearsal_workspace() -> Path:
    return default_workspace("-rehearsal")


def other_workspace_hint(tried: Path) -> str:
    """Someone who has only rehearsed does not know that it used another folder."""
    rehearsed = rehearsal_workspace()
    if rehearsed != tried and rehearsed.is_dir():
        return f"For the rehearsal, pass {quote(['--workspace', rehearsed])}"
    return "Check --workspace."


def parse_duration(text: str) -> float:
    found = re.fullmatch(r"(?:([\d.]+)h)?(?:([\d.]+)m)?(?:([\d.]+)s)?", text.lower().replace(" ", ""))
    try:
        seconds = sum(
            float(n or 0) * unit
            for n, unit in zip(found.groups() if found else (), (3600, 60, 1), strict=True)
        )
    except ValueError:
        seconds = 0
    if seconds <= 0:
        raise UsageError(f"'{text}' is not a time limit.", "Write it like 90s, 45m or 5h30m.")
    return seconds


def save(options: Options, workspace: Path) -> None:
    kept = {name: value for name, value in options.items() if name not in (*_THIS_RUN_ONLY, "workspace")}
    bare = {
        name: without_credentials(value) if isinstance(value, str) else value for name, value in kept.items()
    }
    write_document(workspace / _SAVED, {"options": bare})


def load(workspace: Path) -> Options:
    hint = "Run the build command itself, such as rocm-build --target gfx1150; it reuses finished work."
    if (saved := read_stored(path := workspace / _SAVED, _Saved, hint)) is None:
        raise UsageError(
            f"No build has been started in {workspace}.",
            f"Start one, such as rocm-build --target gfx1150. {other_workspace_hint(workspace)}",
        )
    options: Options = {}
    for name, value in saved.options.items():
        model: Any = _NOT_TEXT.get(name, dict[str, str])
        options |= checked({name: value}, model, path, hint)
    # Credentials are never saved; the option's variable can supply them again.
    for name, value in options.items():
        if _variable(name) and without_credentials(_variable(name)) == value:
            options[name] = _variable(name)
    return {**options, "workspace": str(workspace)}
