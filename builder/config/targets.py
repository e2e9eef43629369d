"""The GPU targets that ROCm builds for."""

import functools
import re
from collections.abc import Iterable
from pathlib import Path

from builder.config.schema import Model, load_rows
from builder.errors import UsageError, did_you_mean


class Target(Model):
    name: str
    products: tuple[str, ...]
    family: str | None = None
    """Its name in the per-family indexes."""
    pci_ids: str = ""
    integrated: bool = False
    windows: bool = True
    native_bf16: bool = False
    flash_attention: str | None = None
    excluded_from: tuple[str, ...] = ()


@functools.cache
def known_targets() -> dict[str, Target]:
    return {target.name: target for target in load_rows(Target, Path(__file__).with_suffix(".toml"))}


def find_target(wanted: str) -> Target:
    name = wanted.strip().lower().partition(":")[0]
    if name in known_targets():
        return known_targets()[name]
    raise UsageError(
        f"Unknown target '{wanted}'.",
        f"{did_you_mean(name, known_targets())}Known targets: {', '.join(known_targets())}.",
    )


def find_targets(wanted: Iterable[str]) -> tuple[Target, ...]:
    """Sorted and without repeats, so that the order given never causes a rebuild."""
    names = [
        part for item in wanted for part in re.split(r"[,;]|\s+(?=gfx)", item, flags=re.I) if part.strip()
    ]
    return tuple(sorted(set(map(find_target, names)), key=lambda target: target.name))
