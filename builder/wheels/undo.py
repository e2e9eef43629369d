"""Sets an environment's packages aside by renaming, so that a failed install can put them back."""

import os
import time
from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from importlib.metadata import Distribution, distributions
from pathlib import Path

from packaging.utils import canonicalize_name

from builder.errors import DamagedFileError
from builder.host import files
from builder.host.documents import read_cache, write_document
from builder.wheels.written import Listing, is_all_listed, top_entries


def installed_packages(site_packages: Path) -> dict[str, Distribution]:
    return {
        canonicalize_name(found.name): found
        for found in distributions(path=[str(site_packages)])
        if found.name
    }


def _owned(site_packages: Path, name: str) -> set[str]:
    """A package's top-level entries and its scripts, relative to site-packages."""
    stem = name.replace("-", "_")
    records = [
        entry
        for entry in site_packages.glob("*-info")
        if canonicalize_name(entry.name.rpartition(".")[0].partition("-")[0]) == name
    ]
    # The SDK unpacks into a folder of its own, and conda's packages may list no files.
    owned = {stem, f"_{stem}", *(record.name for record in records)}
    for package in map(Distribution.at, records):
        owned |= {
            str(path) if path.parts[0] == ".." else path.parts[0]
            for path in package.files or ()
            if not path.is_absolute()
        }
        owned |= set((package.read_text("top_level.txt") or "").split())
    return {entry for entry in owned - {"__pycache__", "."} if os.path.lexists(site_packages / entry)}


def _name_aside(number: int, entry: str) -> str:
    return f"{number}-{Path(entry).name}"


@dataclass(frozen=True)
class _Journal:
    entries: list[str]
    """What is set aside, in order."""
    packages: list[str]
    new: list[str]
    kept: list[str]
    installing: bool = False
    # Release 0.1.0 wrote neither of these.
    owners: dict[str, str] = field(default_factory=dict)
    listings: dict[str, Listing] = field(default_factory=dict)


@dataclass(frozen=True)
class Undo:
    site_packages: Path

    @property
    def folder(self) -> Path:
        return self.site_packages / ".rocm-build-undo"

    @property
    def _journals(self) -> tuple[Path, Path]:
        return self.folder / "journal.json", self.folder / "journal.backup.json"

    @property
    def is_pending(self) -> bool:
        return self.folder.exists()

    def _write(self, journal: _Journal) -> None:
        for path in self._journals:
            write_document(path, asdict(journal))

    def _read(self) -> _Journal:
        if journal := next(filter(None, (read_cache(path, _Journal) for path in self._journals)), None):
            return journal
        if any(self.folder.glob("[0-9]*")):
            raise DamagedFileError(
                f"An earlier install was cut off, and its record {self._journals[0]} is damaged. "
                f"The packages that it had replaced are in {self.folder}. Nothing was changed.",
                "Move that folder somewhere else, or delete it if you do not need them, and install again.",
            )
        return _Journal([], [], [], [])

    def _aside(self, journal: _Journal) -> dict[str, Path]:
        """Where each entry is, unless it has not left or is back."""
        places = (
            (entry, self.folder / name)
            for number, entry in enumerate(journal.entries)
            for name in (_name_aside(number, entry), str(number))
        )
        return {entry: path for entry, path in places if os.path.lexists(path)}

    def begin(
        self,
        replaced: Collection[str],
        incoming_entries: Iterable[str],
        listings: Mapping[str, Listing] | None = None,
    ) -> None:
        """`incoming_entries` are the top-level names that the install will write; `listings` are by package."""
        owners = {entry: name for name in replaced for entry in _owned(self.site_packages, name)}
        others = installed_packages(self.site_packages).keys() - set(replaced)
        # A folder that another package shares, such as a namespace, stays where it is.
        shared = {entry for name in others for entry in _owned(self.site_packages, name)} if owners else set()
        shared -= {name.replace("-", "_") for name in replaced}
        entries = sorted(owners.keys() - shared)
        present = {entry.name for entry in self.site_packages.iterdir()} - set(entries)
        journal = _Journal(
            entries,
            packages=sorted(replaced),
            new=sorted(set(incoming_entries) - present),
            kept=sorted(present | shared),
            owners=owners,
            listings=dict(listings or {}),
        )
        self._write(journal)
        for number, entry in enumerate(entries):
            files.replace(self.site_packages / entry, self.folder / _name_aside(number, entry))
        self._write(replace(journal, installing=True))

    def roll_back(self) -> Path | None:
        """For the process that began. Safe to repeat after a crash at any point."""
        journal = self._read()
        written = {entry for name in journal.packages for entry in _owned(self.site_packages, name)}
        return self._put_back(journal, written.union(journal.new), ())

    def recover(self, listings: Mapping[str, Listing]) -> Path | None:
        """Rolls back an install that was killed, but for the packages that someone has put in since.

        `listings` serve a journal that has none.
        """
        journal = self._read()
        listings = journal.listings or listings
        places = {
            name: (_owned(self.site_packages, name) | top_entries(listings.get(name, ()))) - set(journal.kept)
            for name in journal.packages
        }
        theirs = self._changed_since(journal, places, listings) if journal.installing else set()
        if theirs:
            # What they put in may rely on a dependency that only the killed install had brought.
            replaced = {journal.owners.get(entry) for entry in journal.entries}
            theirs |= {name for name in places.keys() - replaced if self._is_whole(places[name])}
        spared = {entry for name in theirs for entry in places[name]}
        return self._put_back(journal, set().union(*places.values()) - spared, theirs)

    def _changed_since(
        self, journal: _Journal, places: Mapping[str, set[str]], listings: Mapping[str, Listing]
    ) -> set[str]:
        # ROCm's packages write into each other's folders. Scripts come and go with their package.
        written = {path: row for listing in listings.values() for path, row in listing.items()}
        entries = {entry for entries in places.values() for entry in entries if not entry.startswith("..")}
        foreign = {entry for entry in entries if not is_all_listed(self.site_packages, entry, written)}
        return {name for name in journal.packages if places[name] & foreign}

    def _is_whole(self, entries: Iterable[str]) -> bool:
        return any((self.site_packages / entry / "RECORD").exists() for entry in entries)

    def _put_back(self, journal: _Journal, written: set[str], theirs: Collection[str]) -> Path | None:
        """Returns the folder that now holds whatever could not go back."""
        if journal.installing:
            for entry in written.difference(journal.kept):
                files.remove(Path(os.path.normpath(self.site_packages / entry)))
            self._write(replace(journal, installing=False))
        aside = self._aside(journal)
        # A package returns whole or not at all.
        taken = {journal.owners.get(entry) for entry in aside if os.path.lexists(self.site_packages / entry)}
        for entry, path in aside.items():
            if journal.owners.get(entry) not in (*theirs, *taken):
                files.replace(path, self.site_packages / entry)
        if not self._aside(journal):
            self.commit()
            return None
        saved = self.folder.with_name(f".rocm-build-saved-{time.time_ns() // 1_000_000}")
        files.replace(self.folder, saved)
        return saved

    def commit(self) -> None:
        files.remove(self.folder)
