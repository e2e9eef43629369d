"""Sets an environment's packages aside by renaming, so that a failed install can put them back."""

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from importlib.metadata import Distribution, distributions
from pathlib import Path

from packaging.utils import canonicalize_name

from builder.host import files
from builder.host.documents import read_note, write_document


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


@dataclass(frozen=True)
class Undo:
    site_packages: Path

    @property
    def folder(self) -> Path:
        return self.site_packages / ".rocm-build-undo"

    @property
    def _journal(self) -> Path:
        return self.folder / "journal.json"

    @property
    def is_pending(self) -> bool:
        return self._journal.exists()

    def begin(self, replaced: Collection[str], incoming_entries: Iterable[str]) -> None:
        """`incoming_entries` are the top-level names that the install will write."""
        files.remove(self.folder)
        incoming = set(incoming_entries)
        owned = {entry for name in replaced for entry in _owned(self.site_packages, name)}
        others = installed_packages(self.site_packages).keys() - set(replaced)
        # A folder that another package shares, such as a namespace, stays where it is.
        shared = {entry for name in others for entry in _owned(self.site_packages, name)} if owned else set()
        shared -= {name.replace("-", "_") for name in replaced}
        entries = sorted(owned - shared)
        present = {entry.name for entry in self.site_packages.iterdir()} - set(entries)
        journal = {
            "entries": entries,
            "packages": sorted(replaced),
            "new": sorted(incoming - present),
            "kept": sorted(present | shared),
        }
        write_document(self._journal, journal)
        for number, entry in enumerate(entries):
            files.replace(self.site_packages / entry, self.folder / str(number))
        write_document(self._journal, {**journal, "installing": True})

    def roll_back(self) -> None:
        """Safe to repeat after a crash at any point."""
        journal = read_note(self._journal)
        if journal.pop("installing", False):
            written = {entry for name in journal["packages"] for entry in _owned(self.site_packages, name)}
            for entry in written.union(journal["new"]).difference(journal["kept"]):
                files.remove(Path(os.path.normpath(self.site_packages / entry)))
            write_document(self._journal, journal)
        for number, entry in enumerate(journal.get("entries", ())):
            if os.path.lexists(self.folder / str(number)):
                files.replace(self.folder / str(number), self.site_packages / entry)
        self.commit()

    def commit(self) -> None:
        files.remove(self._journal)
        files.remove(self.folder)
