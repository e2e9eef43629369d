"""Resolves options, variables, recipe and defaults into the one frozen plan."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from builder.config import versions
from builder.config.detection import choose_targets
from builder.config.kept_row import KeptRow, read_kept_row
from builder.config.lock import LockFile, read_lock
from builder.config.options import RECIPE_OPTIONS, Options, parse_duration, workspace_of
from builder.config.recipe import Recipe, find_recipe, is_url, read_recipe, shipped_recipes
from builder.config.schema import validate
from builder.config.targets import Target, find_targets
from builder.engine.fingerprint import digest, short_id
from builder.errors import UsageError
from builder.host.gpus import find_devices
from builder.host.process import WINDOWS
from builder.host.python import Interpreter, find_interpreter
from builder.host.secrets import is_secret_name, without_credentials
from builder.host.typed_paths import typed_path

COMPANIONS = ("vision", "audio")
_OF_THE_MACHINE = {
    "python",
    "jobs",
    "ninja",
    "libuv_root",
    "pypi_url",
    "compiler_cache",
    "cache_hip",
    "remote_cache",
}


@dataclass(frozen=True)
class Source:
    origin: str
    ref: str

    @property
    def is_local(self) -> bool:
        return not is_url(self.origin) or self.origin.startswith("file:")


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    pairing: versions.Pairing
    targets: tuple[Target, ...]
    torch: Source
    therock: Source
    libuv: Source | None
    """None when libuv is not built."""
    libuv_root: Path | None
    """The user's own libuv."""
    rocm_version: str
    index_url: str | None
    python: Interpreter
    flash_attention: bool
    workspace: Path
    output_dir: Path
    log_dir: Path
    given_lock: LockFile | None
    update: bool
    discard_edits: bool
    from_stage: str | None
    until_stage: str | None
    time_limit: float | None
    install_into: Interpreter | None
    allow_stand_in: bool
    require_gpu: bool
    published: str | None
    """The index that this build is a nightly of."""
    junit: Path | None
    notes: tuple[str, ...]
    kept: KeptRow = field(default_factory=KeptRow)

    @property
    def series(self) -> versions.Series | None:
        """torch's release, such as (2, 10). For a ref outside the table it is sure only after preflight."""
        return versions.series_of(self.kept.torch_version or self.torch.ref)

    @property
    def is_in_table(self) -> bool:
        return self.torch.ref in self.pairing.refs

    @property
    def target_names(self) -> tuple[str, ...]:
        return tuple(target.name for target in self.targets)

    @property
    def companions(self) -> tuple[str, ...]:
        return tuple(name for name in COMPANIONS if getattr(self.recipe, name))

    @property
    def tree_name(self) -> str:
        return versions.short_name(self.torch.ref)

    @property
    def recipe_id(self) -> str:
        """Changes with the settings that shape the wheels or their tests, and not from machine to machine."""
        settings = self.recipe.model_dump(exclude_defaults=True, exclude=_OF_THE_MACHINE)
        settings["env"] = {name: value for name, value in self.recipe.env.items() if not is_secret_name(name)}
        settings["smoke_scripts"] = [digest(Path(path).read_bytes()) for path in self.recipe.smoke_scripts]
        return short_id(
            {k: without_credentials(v) if isinstance(v, str) else v for k, v in settings.items()}, 12
        )

    @property
    def stamps_versions(self) -> bool:
        by_default = self.pairing.moving or self.published is not None
        return by_default if self.recipe.version_stamp is None else self.recipe.version_stamp


def _layered_recipe(options: Options, lock: LockFile | None) -> Recipe:
    overrides = {name: options[name] for name in RECIPE_OPTIONS if name in options}
    named = find_targets(validate(Recipe, overrides, "Bad option").target)
    path = find_recipe(options["recipe"]) if "recipe" in options else None
    if path is None and len(named) == 1:
        path = shipped_recipes().get(named[0].name)
    locked = lock.settings() if lock else {}
    if "index_url" in overrides:
        locked.pop("find_links", None)
    settings = {**(read_recipe(path) if path else {}), **locked, **overrides}
    return validate(Recipe, settings, "Bad option")


def check_targets(targets: tuple[Target, ...], ref: str, windows: bool) -> None:
    series = versions.series_of(ref)
    for target in targets:
        if windows and not target.windows:
            raise UsageError(f"ROCm has no Windows packages for {target.name}.", "Build it on Linux.")
        if series in map(versions.series_of, target.excluded_from):
            raise UsageError(f"torch {ref} does not support {target.name}.", "Choose another --torch.")


def flash_attention_for(wanted: bool | None, targets: tuple[Target, ...], ref: str, windows: bool) -> bool:
    series = versions.series_of(ref)
    firsts = [versions.series_of(target.flash_attention or "") for target in targets]
    supported = any(first and first <= (series or first) for first in firsts)
    hint = "Remove flash_attention from the recipe."
    if wanted and not windows:
        raise UsageError("On Linux flash attention needs Triton, which rocm-build does not build.", hint)
    if wanted and not supported:
        raise UsageError(f"Flash attention (aotriton) in torch {ref} supports none of these targets.", hint)
    return windows and supported if wanted is None else wanted


def _index_url(recipe: Recipe, pairing: versions.Pairing, targets: tuple[Target, ...]) -> str | None:
    url = recipe.index_url or (None if recipe.find_links else pairing.index_url)
    if url and not re.match(r"(https?|file):", url):
        raise UsageError(f"The index '{url}' is neither a URL nor a folder.", "Check --index-url.")
    if url is None or "{family}" not in url:
        return url
    families = {target.family for target in targets}
    if len(families) != 1 or not (family := families.pop()):
        raise UsageError(
            "A per-family index serves one GPU family, and these targets do not share one.",
            "Use a multi-arch index, or build the targets one at a time.",
        )
    return url.replace("{family}", family)


def _choose_targets(recipe: Recipe, notes: list[str], needs_target: bool) -> tuple[Target, ...]:
    if targets := find_targets(recipe.target):
        return targets
    try:
        targets, reason = choose_targets(find_devices())
    except UsageError:
        if needs_target:
            raise
        return ()
    notes.append(reason)
    return targets


def _libuv_root(recipe: Recipe) -> Path | None:
    root = recipe.libuv_root or os.environ.get("libuv_ROOT")  # noqa: SIM112 - CMake's spelling
    return typed_path(root).absolute() if root and recipe.libuv is not False else None


def _decided_by_row(recipe: Recipe, targets: tuple[Target, ...], ref: str, kept: KeptRow) -> dict[str, Any]:
    pairing, release = kept.pairing(ref), kept.torch_version or ref
    check_targets(targets, release, WINDOWS)
    return {
        "kept": kept,
        "pairing": pairing,
        "therock": Source(recipe.therock, recipe.therock_ref or pairing.therock_ref),
        "rocm_version": versions.rocm_specifier(recipe.rocm_version or pairing.rocm_version),
        "index_url": _index_url(recipe, pairing, targets),
        "flash_attention": flash_attention_for(recipe.flash_attention, targets, release, WINDOWS),
    }


def with_torch_version(plan: Plan, commit: str, version: str | None) -> Plan:
    """The plan of a ref outside the table, now that its version.txt has been read."""
    kept = plan.kept.at(commit, version)
    return replace(plan, **_decided_by_row(plan.recipe, plan.targets, plan.torch.ref, kept))


def _row_notes(recipe: Recipe, ref: str, kept: KeptRow) -> Iterator[str]:
    today, pairing = versions.pairing_for(ref, kept.torch_version), kept.pairing(ref)
    if ref not in today.refs and kept.torch_commit is None:
        yield (
            f"{ref} is not in the version table, so its version.txt will choose the defaults. "
            f"Until that is read, those of {today.refs[0]} are shown."
        )
        if (branch := versions.release_branch(ref)) in today.refs and not re.match(r"v\d+\.\d+\.", ref):
            yield f"If you mean AMD's release branch, pass --torch {branch}."
        return
    for name, key in (("TheRock", "therock_ref"), ("ROCm", "rocm_version")):
        old, new = (getattr(row, key).removeprefix("==") for row in (pairing, today))
        if old != new and getattr(recipe, key) is None:
            yield f"The lock keeps {name} {old}. The version table now has {new}; --update moves to it."


def resolve_plan(options: Options, *, needs_target: bool = True) -> Plan:
    """Uses no network and writes nothing."""
    lock = read_lock(Path(options["lock"])) if "lock" in options else None
    if lock and options.get("update"):
        raise UsageError("--lock pins the sources and --update moves them.", "Pass only one of the two.")
    recipe = _layered_recipe(options, lock)
    ref, workspace = versions.normalise_ref(recipe.torch), workspace_of(options.get("workspace"))
    kept = KeptRow() if options.get("update") else read_kept_row(workspace / versions.short_name(ref), ref)
    notes = list(_row_notes(recipe, ref, kept))
    targets = _choose_targets(recipe, notes, needs_target)
    libuv_root = _libuv_root(recipe)
    builds_libuv = (WINDOWS if recipe.libuv is None else recipe.libuv) and libuv_root is None
    return Plan(
        recipe=recipe,
        **_decided_by_row(recipe, targets, ref, kept),
        targets=targets,
        torch=Source(recipe.torch_origin or versions.pairing_for(ref).torch_origin, ref),
        libuv=Source(recipe.libuv_origin, recipe.libuv_ref) if builds_libuv else None,
        libuv_root=libuv_root,
        python=find_interpreter(recipe.python),
        workspace=workspace,
        output_dir=Path(options.get("output_dir", "wheelhouse")).absolute(),
        log_dir=Path(options.get("log_dir", "logs")).absolute(),
        given_lock=lock,
        update=bool(options.get("update")),
        discard_edits=bool(options.get("discard_edits")),
        from_stage=options.get("from"),
        until_stage=options.get("until"),
        time_limit=parse_duration(options["time_limit"]) if "time_limit" in options else None,
        install_into=find_interpreter(options["install_into"]) if "install_into" in options else None,
        allow_stand_in=bool(options.get("allow_stand_in")),
        require_gpu=bool(options.get("require_gpu")),
        published=options.get("published"),
        junit=Path(options["junit"]) if "junit" in options else None,
        notes=tuple(notes),
    )
