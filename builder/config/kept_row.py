"""What the version table gave a ref when its lock was written. A newer table then moves no pin."""

from pathlib import Path

from builder.config import versions
from builder.config.lock import ROCM, LockFile
from builder.config.schema import Model
from builder.host.documents import read_cache, write_document

_NOTE = "pairing.json"
# Release 0.1.0 wrote no such note. It went by a ref's name alone, and gave this to all after 2.12.
_FIRST_RELEASE = {"therock_ref": "89553ce3746e", "rocm_version": "==10.*"}


class Defaults(Model):
    """None stands for today's table."""

    therock_ref: str | None = None
    rocm_version: str | None = None
    index_url: str | None = None
    moving: bool | None = None


class KeptRow(Model):
    defaults: Defaults = Defaults()
    torch_commit: str | None = None
    """Only for a ref outside the table, once its version.txt has been looked for."""
    torch_version: str | None = None

    def pairing(self, ref: str) -> versions.Pairing:
        row = versions.pairing_for(ref, self.torch_version)
        return row.model_copy(update=self.defaults.model_dump(exclude_none=True))

    def at(self, commit: str, version: str | None) -> "KeptRow":
        """A commit of another release starts again from the table."""
        old, new = (versions.series_of(text or "") for text in (self.torch_version, version))
        defaults = self.defaults if self.torch_commit is None or old == new else Defaults()
        return KeptRow(defaults=defaults, torch_commit=commit, torch_version=version)

    def save(self, tree: Path, ref: str) -> None:
        defaults = self.pairing(ref).model_dump(include=set(Defaults.model_fields))
        write_document(tree / _NOTE, {**self.model_dump(), "defaults": defaults})


def _from_lock(lock: LockFile, ref: str) -> KeptRow:
    """A pin that is not what the table gave came from an option, and goes when the option does."""
    if ROCM not in lock.pins or "therock" not in lock.pins:
        return KeptRow()
    row, rocm = versions.pairing_for(ref), lock.pins[ROCM]
    given = row.model_dump()
    if not row.moving and row != versions.pairings()[0]:
        given |= _FIRST_RELEASE
    pinned = {"therock_ref": lock.pins["therock"].ref, "rocm_version": rocm.ref, "index_url": rocm.origin}
    defaults = {key: value for key, value in pinned.items() if value == given[key]}
    moving = None if rocm.ref == versions.pairings()[-1].rocm_version else row.moving
    return KeptRow(defaults=Defaults(**defaults, moving=moving))


def read_kept_row(tree: Path, ref: str) -> KeptRow:
    if kept := read_cache(tree / _NOTE, KeptRow):
        return kept
    lock = read_cache(tree / "lock.json", LockFile)
    return _from_lock(lock, ref) if lock else KeptRow()
