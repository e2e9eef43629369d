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
    experimental_attention: bool = False
    excluded_from: tuple[str, ...] = ()


@functools.cache
def known_targets() -> dict[str, Target]:
    return {target.name: target for target in load_rows(Target, Path(__file__).with_suffix(".toml"))}


def _product_words(name: str) -> str:
    """Without the words that people, and Windows, add or leave out."""
    return re.sub(r"\((?:tm|r)\)|\b(?:amd|radeon|graphics|instinct)\b|\brx|[^a-z0-9+]", "", name.lower())


def find_target(wanted: str) -> Target:
    name = wanted.strip().lower().partition(":")[0]
    if name in known_targets():
        return known_targets()[name]
    products = [(product, target) for target in known_targets().values() for product in target.products]
    named = list(
        {
            target.name: target
            for product, target in products
            if _product_words(product) == _product_words(name)
        }.values()
    )
    if len(named) == 1:
        return named[0]
    if named:
        raise UsageError(
            f"'{wanted}' is sold as both {' and '.join(target.name for target in named)}.",
            "Leave out --target to ask the driver, or pass one of the two.",
        )
    by_name = [product.lower() for product, _ in products]
    raise UsageError(
        f"Unknown target '{wanted}'.",
        f"{did_you_mean(name, [*known_targets(), *by_name])}Known targets: {', '.join(known_targets())}.",
    )


def find_targets(wanted: Iterable[str]) -> tuple[Target, ...]:
    """Sorted and without repeats, so that the order given never causes a rebuild."""
    names = [
        part for item in wanted for part in re.split(r"[,;]|\s+(?=gfx)", item, flags=re.I) if part.strip()
    ]
    return tuple(sorted(set(map(find_target, names)), key=lambda target: target.name))
