"""What has moved since the last published bundle of the same target, torch ref and Python."""

import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from builder.config.lock import RECIPE, ROCM, Pin
from builder.config.plan import Plan, Source
from builder.errors import DamagedFileError, RocmBuildError
from builder.host.secrets import without_credentials
from builder.publishing.catalogue import Entry, fetch_catalogue
from builder.sources.refs import is_commit
from builder.stages.context import Build
from builder.stages.pinning import ask_origin, newest_rocm, take_row


@dataclass(frozen=True)
class Move:
    name: str
    old: str
    new: str
    link: str | None

    def __str__(self) -> str:
        return f"{self.name} moved from {self.old[:16]} to {self.new[:16]}"


def last_published(plan: Plan, notice: Callable[[str], None]) -> Entry | None:
    if plan.published is None:
        return None
    try:
        catalogue = fetch_catalogue(plan.published)
    except (OSError, DamagedFileError) as error:
        index = without_credentials(plan.published)
        notice(f"The index {index} cannot be read ({error}); building as if it were empty.")
        return None
    return catalogue.newest(
        ("-".join(plan.target_names), plan.tree_name, plan.python.series, plan.python.platform)
    )


def is_unchanged(build: Build, published: Entry) -> bool:
    """Asks the remotes; needs nothing in the workspace."""
    pins = published.pins
    if RECIPE not in pins or pins[RECIPE].resolved != build.plan.recipe_id or published.hand_edits:
        return False

    def today(name: str) -> str:
        if name == ROCM:
            return newest_rocm(build)
        if name not in build.plan.companions:
            return ask_origin(build, name, build.source(name))
        # While torch stands still, so does what its related_commits names.
        return ask_origin(build, name, build.named_source(name) or Source(pins[name].origin, pins[name].ref))

    names = [name for name in pins if name != RECIPE]
    if "torch" not in names or set(names) - {ROCM, "therock", "torch", "libuv", *build.plan.companions}:
        return False
    try:
        # A ref outside the version table takes its TheRock and ROCm from what its commit holds.
        take_row(build, pins["torch"].resolved)
        with ThreadPoolExecutor(len(names)) as pool:
            return list(pool.map(today, names)) == [pins[name].resolved for name in names]
    except RocmBuildError:
        return False  # preflight asks again, with retries, and reports


def compare_link(old: Pin, new: Pin) -> str | None:
    found = re.fullmatch(
        r"(?:https://|(?:ssh://)?git@)github\.com[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?", new.origin
    )
    if found and is_commit(old.resolved) and is_commit(new.resolved):
        return f"https://github.com/{found[1]}/compare/{old.resolved}...{new.resolved}"
    return None


def moves_since(build: Build, published: Entry) -> list[Move]:
    return [
        Move(name, old.resolved, new.resolved, compare_link(old, new))
        for name, old in published.pins.items()
        if (new := build.lock.pins.get(name)) and new.resolved != old.resolved
    ]
