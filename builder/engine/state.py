"""What each stage last did, saved after every change."""

import threading
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from builder.errors import DamagedFileError
from builder.host.documents import read_document, write_document


@dataclass(frozen=True)
class Record:
    phase: str
    """`running` (also after a crash), `failed` or `done`."""
    inputs: dict[str, str] = field(default_factory=dict)
    values: dict[str, Any] = field(default_factory=dict)
    outputs: dict[str, str] = field(default_factory=dict)
    """Signatures by path: relative to the state's root where possible, so the root can move."""
    seconds: float | None = None
    log: str | None = None


def _load(path: Path) -> dict[str, Record]:
    try:
        records = {name: Record(**fields) for name, fields in read_document(path)["stages"].items()}
    except (KeyError, TypeError, AttributeError) as error:
        raise DamagedFileError(f"{path} is damaged.") from error
    if not all(isinstance(part, dict) for r in records.values() for part in (r.inputs, r.values, r.outputs)):
        raise DamagedFileError(f"{path} is damaged.")
    return records


class State:
    """Kept twice, so that one damaged file loses nothing. Reading never writes."""

    def __init__(self, path: Path, root: Path) -> None:
        self.root = root
        self._copies = (path, path.with_suffix(".backup.json"))
        self._guard = threading.Lock()
        self._records: dict[str, Record] = {}
        self.warning: str | None = None
        for copy in self._copies:
            try:
                self._records = _load(copy)
            except FileNotFoundError:
                continue
            except DamagedFileError:
                self.warning = f"{copy} is damaged. Stages run again, reusing downloads, sources and objects."
                continue
            if self.warning:
                self.warning = f"{path} is damaged. Continuing from its backup; nothing is lost."
            break

    def record(self, stage: str) -> Record | None:
        return self._records.get(stage)

    def values(self, stage: str) -> dict[str, Any]:
        record = self.record(stage)
        return record.values if record else {}

    def save(self, stage: str, record: Record) -> None:
        with self._guard:
            self._records[stage] = record
            content = {"stages": {name: asdict(entry) for name, entry in self._records.items()}}
            for copy in self._copies:
                write_document(copy, content)

    def key(self, path: Path) -> str:
        return (path.relative_to(self.root) if path.is_relative_to(self.root) else path).as_posix()
