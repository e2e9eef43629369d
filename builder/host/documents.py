"""Versioned JSON files: the state, the lock and the manifest."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from builder.errors import DamagedFileError, UsageError
from builder.host import files, text

FORMAT = 1


def refuse_newer(found: object, path: Path) -> None:
    if isinstance(found, int) and found > FORMAT:
        raise UsageError(
            f"{path} has format {found}, and this rocm-build reads formats up to {FORMAT}.",
            "Upgrade rocm-build. The file was not changed.",
        )


def read_document(path: Path, hint: str = "") -> dict[str, Any]:
    """The content without its `format` key."""
    try:
        document = json.loads(text.decode(path.read_bytes()))
    except ValueError as error:
        raise DamagedFileError(f"{path} is damaged: {error}.", hint) from error
    if not isinstance(document, dict) or not isinstance(document.get("format"), int):
        raise DamagedFileError(f"{path} is damaged: it has no format number.", hint)
    refuse_newer(document.pop("format"), path)
    return document


def read_note(path: Path) -> dict[str, Any]:
    """For files whose loss only costs time: a missing or damaged one reads as empty."""
    try:
        return read_document(path)
    except (FileNotFoundError, NotADirectoryError, DamagedFileError):
        return {}


def write_document(path: Path, content: Mapping[str, Any]) -> None:
    files.write_if_changed(path, json.dumps({"format": FORMAT, **content}, indent=2) + "\n")
