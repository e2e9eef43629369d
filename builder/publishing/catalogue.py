"""published.json: all that an index holds. Its pages are made from this alone."""

import re
import tempfile
import urllib.error
import urllib.request
from http.client import HTTPException
from pathlib import Path
from typing import Annotated

from pydantic import Field

from builder.config.lock import Pin
from builder.config.schema import Model, validate
from builder.diagnose.check import Check
from builder.host.documents import read_document, write_document

CATALOGUE = "published.json"
PLAIN_NAME = r"^[A-Za-z0-9][A-Za-z0-9._+!-]*$"
Name = Annotated[str, Field(pattern=PLAIN_NAME)]
"""One part of a path, which cannot leave its folder."""
Line = tuple[str, str, str, str]
"""Target, torch ref, Python and platform: a newer bundle of the same line replaces an older one."""


class PublishedFile(Model):
    name: Name
    role: str
    folder: Name
    sha256: str
    requires_python: str | None = None
    metadata_sha256: str | None = None


class Entry(Model):
    name: Name
    created: str
    target: Name
    channel: Name
    python: str
    platform: str
    pins: dict[str, Pin]
    stand_in: bool
    hand_edits: tuple[str, ...]
    tests: tuple[Check, ...]
    tested_on_gpu: bool
    files: tuple[PublishedFile, ...]

    @property
    def line(self) -> Line:
        return self.target, self.channel, self.python, self.platform


class Catalogue(Model):
    site_url: str | None = None
    files_url: str | None = None
    bundles: tuple[Entry, ...] = ()
    """Newest first."""
    retired: tuple[Name, ...] = ()
    """Folders that left the pages with the last change, and are deleted with the next."""

    @property
    def folders(self) -> set[str]:
        return {file.folder for entry in self.bundles for file in entry.files}

    def newest(self, line: Line) -> Entry | None:
        return next((entry for entry in self.bundles if entry.line == line), None)

    def write(self, site: Path) -> None:
        write_document(site / CATALOGUE, self.model_dump())


def read_catalogue(site: Path) -> Catalogue:
    path, hint = site / CATALOGUE, "Restore it from an earlier copy of the index."
    return validate(Catalogue, read_document(path, hint), path, hint) if path.exists() else Catalogue()


def fetch_catalogue(location: str) -> Catalogue:
    """Of a folder or a URL; empty where nothing is published yet. OSError when it cannot be asked."""
    if not re.match(r"https?://", location):
        return read_catalogue(Path(location))
    try:
        with urllib.request.urlopen(f"{location.rstrip('/')}/{CATALOGUE}", timeout=30) as answer:
            content = answer.read()
    except urllib.error.HTTPError as error:
        if error.code != 404:
            raise
        return Catalogue()
    except (HTTPException, ValueError) as error:
        raise OSError(error) from error
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, CATALOGUE).write_bytes(content)
        return read_catalogue(Path(folder))
