"""Turns nightly.toml into jobs, without the combinations that cannot work."""

import itertools
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from packaging.specifiers import SpecifierSet
from pydantic import BeforeValidator, Field

from builder.config import versions
from builder.config.options import parse_duration
from builder.config.plan import check_targets, flash_attention_for
from builder.config.recipe import Recipe, Ref, Text, Texts, find_recipe, read_recipe, read_settings
from builder.config.schema import Model, validate
from builder.config.targets import Target, find_target, find_targets
from builder.engine.fingerprint import short_id
from builder.errors import UsageError

_MOST_JOBS = 256  # GitHub's limit for a matrix
_HOSTED = re.compile(r"(windows|ubuntu)-(latest|[\d.]+)")
_HOSTED_TIME_LIMIT = "5h"  # of six: packing and uploading a workspace take their time too
_AS_LIST = BeforeValidator(lambda value: value if isinstance(value, list) else [value])


class Nightly(Model):
    format: Literal[1] = 1
    targets: Annotated[Texts, Field(min_length=1)]
    torch: Annotated[tuple[Ref, ...], _AS_LIST, Field(min_length=1)]
    python: Annotated[Texts, _AS_LIST, Field(min_length=1)]
    runner: Texts = ("self-hosted", "windows")
    gpu_runners: dict[str, Texts] = Field(default_factory=dict)
    recipe: Text | None = None
    workspaces: Text | None = None
    time_limit: Text | None = None


@dataclass(frozen=True)
class Job:
    id: str
    name: str
    target: str
    torch: str
    python: str
    recipe: str
    workspace: str
    """Its own, since another target or Python in the same tree would recompile it every night."""
    time_limit: str
    runner: tuple[str, ...]
    hosted: bool
    gpu_runner: tuple[str, ...] | None


def _runs_windows(labels: tuple[str, ...], path: Path) -> bool:
    systems = {
        found.lower() == "windows" for found in re.findall("windows|linux|ubuntu", " ".join(labels), re.I)
    }
    if len(systems) != 1:
        raise UsageError(
            f"{path}: the labels {list(labels)} name no one system.", 'Add "windows" or "linux".'
        )
    return True in systems


def _obstacle(target: Target, ref: str, python: str, recipe: Recipe, windows: bool) -> str | None:
    if python not in SpecifierSet(supported := versions.pairing_for(ref).pythons):
        return f"AMD builds for Python {supported} only."
    try:
        check_targets((target,), ref, windows)
        flash_attention_for(recipe.flash_attention, (target,), ref, windows)
    except UsageError as error:
        return error.message
    return None


def _recipe_of(nightly: Nightly, path: Path) -> tuple[str, Recipe]:
    """A file is named from the current folder, which each job has at another place."""
    if nightly.recipe is None:
        return "", Recipe()
    beside = path.parent / nightly.recipe
    name = Path(os.path.relpath(beside)).as_posix() if beside.is_file() else nightly.recipe
    return name, Recipe(**read_recipe(find_recipe(name)))


def expand(path: Path) -> tuple[list[Job], dict[str, str]]:
    """The jobs, and by name why each other combination is left out."""
    nightly = validate(Nightly, read_settings(path), path, "docs/nightly.md lists every key.")
    for python in nightly.python:
        if not re.fullmatch(r"3\.\d+", python):
            raise UsageError(f"{path}: '{python}' is not a Python version.", 'Write it like "3.12".')
    if nightly.time_limit:
        parse_duration(nightly.time_limit)
    windows, hosted = _runs_windows(nightly.runner, path), any(map(_HOSTED.fullmatch, nightly.runner))
    gpu_runners = {find_target(name).name: labels for name, labels in nightly.gpu_runners.items()}
    recipe_name, recipe = _recipe_of(nightly, path)
    root = nightly.workspaces or ("C:/rbn" if windows else "~/.local/share/rocm-build-nightly")
    refs = dict.fromkeys(map(versions.normalise_ref, nightly.torch))
    jobs, left_out = [], {}
    for target, ref, python in itertools.product(
        find_targets(nightly.targets), refs, dict.fromkeys(nightly.python)
    ):
        name = f"{target.name}, torch {ref}, Python {python}"
        if obstacle := _obstacle(target, ref, python, recipe, windows):
            left_out[name] = obstacle
            continue
        jobs.append(
            Job(
                id=f"{target.name}-{versions.short_name(ref)}-py{python}",
                name=name,
                target=target.name,
                torch=ref,
                python=python,
                recipe=recipe_name,
                workspace=f"{root.rstrip('/')}/{short_id(name, 6)}",
                time_limit=nightly.time_limit or (_HOSTED_TIME_LIMIT if hosted else ""),
                runner=nightly.runner,
                hosted=hosted,
                gpu_runner=gpu_runners.get(target.name) or None,
            )
        )
    if not jobs:
        raise UsageError(f"Nothing in {path} can be built.", "\n".join(dict.fromkeys(left_out.values())))
    if len(jobs) > _MOST_JOBS:
        raise UsageError(f"{path} makes {len(jobs)} jobs; GitHub allows {_MOST_JOBS}.", "List fewer.")
    return jobs, left_out
