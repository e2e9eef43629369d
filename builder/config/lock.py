"""The lock: moving refs and the SDK version, each resolved once."""

import threading
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from builder.config.schema import Model, validate
from builder.errors import DamagedFileError, UsageError
from builder.host.documents import read_document, write_document
from builder.host.secrets import without_credentials

ROCM = "rocm"
RECIPE = "recipe"
"""Pinned by nightly builds only, so that a new recipe gives a higher version, as a new commit does."""


class Pin(Model):
    origin: str
    ref: str
    """What was asked for: a git ref, or a version range."""
    resolved: Annotated[str, Field(pattern=r"^[0-9a-zA-Z][0-9a-zA-Z.+!]*$")]
    """A commit, or an exact version."""
    stamp: Annotated[str, Field(pattern=r"^\d{14}$")]
    """When `resolved` last moved, in UTC."""


class LockFile(Model):
    targets: tuple[str, ...] = ()
    pins: dict[str, Pin]

    def settings(self) -> dict[str, Any]:
        """The recipe keys that ask for these same sources."""
        keys = {
            "torch": ("torch_origin", "torch"),
            "therock": ("therock", "therock_ref"),
            "libuv": ("libuv_origin", "libuv_ref"),
            "vision": ("vision_origin", "vision_ref"),
            "audio": ("audio_origin", "audio_ref"),
            ROCM: ("index_url", "rocm_version"),
        }
        found: dict[str, Any] = {"target": self.targets}
        for name in keys.keys() & self.pins.keys():
            found.update(zip(keys[name], (self.pins[name].origin, self.pins[name].ref), strict=True))
        return {key: value for key, value in found.items() if value}


def read_lock(path: Path) -> LockFile:
    hint = "Restore it, or run with --update to resolve every ref again."
    try:
        document = read_document(path, hint)
    except OSError as error:
        raise UsageError(f"The lock {path} cannot be read: {error.strerror}.", "Check the path.") from error
    try:
        return validate(LockFile, document, f"{path} is damaged")
    except UsageError as error:
        raise DamagedFileError(error.message, hint) from error


class Lock:
    def __init__(self, path: Path, targets: tuple[str, ...], given: LockFile | None, updating: bool) -> None:
        """`given` is a lock from elsewhere; its pins win, even when fetched from a mirror."""
        self._path = path
        self._targets = targets
        self._given = given.pins if given else {}
        self._guard = threading.Lock()
        self.pins: dict[str, Pin] = {}
        try:
            self.pins = dict(read_lock(path).pins) if path.exists() else {}
        except DamagedFileError:
            if not (updating or given):
                raise

    def get(self, name: str, origin: str, ref: str) -> Pin | None:
        origin = without_credentials(origin)
        if (given := self._given.get(name)) and given.ref == ref:
            return given.model_copy(update={"origin": origin})
        pin = self.pins.get(name)
        return pin if pin and (pin.origin, pin.ref) == (origin, ref) else None

    def put(self, name: str, origin: str, ref: str, resolved: str) -> Pin:
        with self._guard:
            unmoved = [
                p for p in (self._given.get(name), self.pins.get(name)) if p and p.resolved == resolved
            ]
            stamp = unmoved[0].stamp if unmoved else datetime.now(UTC).strftime("%Y%m%d%H%M%S")
            self.pins[name] = Pin(origin=without_credentials(origin), ref=ref, resolved=resolved, stamp=stamp)
            write_document(self._path, LockFile(targets=self._targets, pins=self.pins).model_dump())
            return self.pins[name]
