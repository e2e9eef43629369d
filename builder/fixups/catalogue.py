"""The schema of patches/*.toml."""

import functools
import re
from typing import Literal

from pydantic import Field

from builder.config.schema import Model, read_shipped, validate
from builder.errors import UsageError, did_you_mean
from builder.resources import shipped_folder


class Edit(Model):
    root: Literal["torch", "build", "sdk"]
    files: str
    """A glob below the root."""
    find: re.Pattern[str]
    """Matches each line that has the defect, from its first character to its last."""
    replace: str = "\\g<0>"
    """May use the pattern's groups, and {values}."""
    forward_slashes: bool = False
    fixed: re.Pattern[str]
    """Found in a file that no longer has the defect."""
    fixed_wins: bool = False
    """For an insertion, whose anchor line stays."""
    only_if: re.Pattern[str] | None = None
    """A file without this is of no concern."""
    suspect: re.Pattern[str] | None = None
    """Still found after the edit, it means that the defect has taken a form we do not know."""


class Fixup(Model):
    format: Literal[1]
    id: str
    symptom: str
    cause: str
    applies: str
    action: str
    link: str
    trigger: re.Pattern[str] | None = None
    """Makes this a repair, applied only after a failure whose output has this text."""
    environment: dict[str, str] = Field(default_factory=dict)
    """A variable whose {value} is not available stays unset."""
    first_on_path: str | None = None
    cmake: str | None = None
    """Lines for a toolchain file, through which a repair outlives the generated file that it edited."""
    overlay: dict[str, str] = Field(default_factory=dict)
    """Headers to put ahead of the compiler's own, tried before the edits."""
    edits: tuple[Edit, ...] = ()


@functools.cache
def known_fixups() -> dict[str, Fixup]:
    paths = sorted(shipped_folder("patches").glob("*.toml"))
    return {fixup.id: fixup for fixup in (validate(Fixup, read_shipped(path), path) for path in paths)}


def find_fixup(name: str) -> Fixup:
    if found := known_fixups().get(name.lower()):
        return found
    raise UsageError(
        f"There is no fixup called '{name}'.",
        f"{did_you_mean(name, known_fixups())}Fixups: {', '.join(known_fixups())}.",
    )
