"""How many bundles an index keeps. The number is beside published.json, which older tools must still read."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import Field

from builder.config.schema import Model
from builder.host.documents import read_cache, read_stored, write_document
from builder.publishing.catalogue import Catalogue, Entry, Line

_SETTINGS = "settings.json"
_DEFAULT = 3


class _Settings(Model):
    keep: Annotated[int, Field(ge=1)]


def keep_in_force(given: int | None, site: Path, catalogue: Catalogue) -> int:
    if given:
        read_cache(site / _SETTINGS, _Settings)  # refuses a newer format, which must not be overwritten
        return given
    if settings := read_stored(site / _SETTINGS, _Settings, "Pass --keep, which writes it again."):
        return settings.keep
    # An index that never noted its number kept at least as many as it holds.
    return max([_DEFAULT, *Counter(entry.line for entry in catalogue.bundles).values()])


def remember_keep(site: Path, keep: int) -> None:
    write_document(site / _SETTINGS, {"keep": keep})


def first_of_each_line(entries: Sequence[Entry], keep: int) -> tuple[Entry, ...]:
    seen: Counter[Line] = Counter()
    kept = []
    for entry in entries:
        seen[entry.line] += 1
        kept += [entry] * (seen[entry.line] <= keep)
    return tuple(kept)
