"""Adds bundles to an index. Files come before the pages that name them, and go one change later."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import filelock

from builder.config.schema import validate
from builder.config.versions import short_name
from builder.diagnose.check import failures
from builder.engine.fingerprint import short_id
from builder.errors import BusyError, SmokeError, UsageError
from builder.host import files
from builder.publishing.catalogue import (
    CATALOGUE,
    PLAIN_NAME,
    Catalogue,
    Entry,
    Line,
    PublishedFile,
    read_catalogue,
)
from builder.publishing.pages import index_path, render
from builder.verify.runner import ran_on_gpu
from builder.wheels.archive import Wheel, package_metadata
from builder.wheels.bundle import MANIFEST, Bundle, BundleFile


@dataclass(frozen=True)
class Destination:
    site: Path
    files_dir: Path
    site_url: str | None
    files_url: str | None
    keep: int


@dataclass(frozen=True)
class Publication:
    entries: list[Entry]
    added: list[str]
    """Folders of files. A folder never changes, so each can be one release."""
    removed: list[str]


def find_bundles(folder: Path) -> list[Bundle]:
    """A bundle, or a folder of them."""
    inside = [] if (folder / MANIFEST).exists() else sorted(folder.glob(f"[!.]*/{MANIFEST}"))
    return [Bundle.open(found) for found in [path.parent for path in inside] or [folder]]


def check_publishable(bundle: Bundle, allow_stand_in: bool) -> None:
    manifest, hint = bundle.manifest, "Nothing was published. Name only bundles that passed."
    if manifest.stand_in and not allow_stand_in:
        raise UsageError(
            f"{bundle.folder} holds stand-ins from a rehearsal. They are not PyTorch.",
            "To try publishing to a scratch folder, add --allow-stand-in.",
        )
    bundle.check_files()
    if not manifest.tests:
        raise SmokeError(f"{bundle.folder} has not been through its smoke tests.", hint)
    if failed := failures([*manifest.inspection, *manifest.tests]):
        raise SmokeError(f"{bundle.folder} failed its tests: {', '.join(c.id for c in failed)}.", hint)
    is_complete = {"torch", "rocm"} <= manifest.pins.keys() and bundle.paths("built")
    if not is_complete or not re.fullmatch(PLAIN_NAME, manifest.name):
        raise UsageError(
            f"{bundle.folder / MANIFEST} is not as a build writes it.", "Build the bundle again."
        )


def _metadata(path: Path) -> bytes | None:
    return Wheel(path).info_file("METADATA").encode() if path.suffix == ".whl" else None


def _describe(bundle: Bundle, file: BundleFile, folder: str) -> PublishedFile:
    metadata = _metadata(bundle.folder / file.name)
    return PublishedFile(
        name=file.name,
        role=file.role,
        folder=folder,
        sha256=file.sha256,
        requires_python=package_metadata(bundle.folder / file.name)["Requires-Python"],
        metadata_sha256=hashlib.sha256(metadata).hexdigest() if metadata else None,
    )


def _entry(bundle: Bundle, earlier: Sequence[Entry]) -> Entry:
    """Built wheels get a folder of their own. Other packages are stored once for all bundles."""
    manifest = bundle.manifest
    shared = {(f.name, f.sha256): f for entry in earlier for f in entry.files if f.role != "built"}
    prefixes = {
        "built": manifest.name,
        "rocm": f"rocm-{manifest.pins['rocm'].resolved}",
        "dependency": "packages",
    }
    listed = []
    for role, prefix in prefixes.items():
        members = [file for file in manifest.files if file.role == role]
        new = [file for file in members if (file.name, file.sha256) not in shared]
        folder = f"{prefix}-{short_id([(file.name, file.sha256) for file in new])}"
        listed += [shared.get((f.name, f.sha256)) or _describe(bundle, f, folder) for f in members]
    facts = {
        **manifest.model_dump(
            include={"created", "python", "platform", "pins", "stand_in", "hand_edits", "tests"}
        ),
        "name": manifest.name,
        "target": "-".join(manifest.targets),
        "channel": short_name(manifest.pins["torch"].ref),
        "tested_on_gpu": ran_on_gpu(manifest.tests or ()),
        "files": listed,
    }
    return validate(Entry, facts, bundle.folder / MANIFEST, "Build the bundle again.")


def _newest(entries: Sequence[Entry], keep: int) -> tuple[Entry, ...]:
    seen: Counter[Line] = Counter()
    kept = []
    for entry in sorted(entries, key=lambda entry: entry.created, reverse=True):
        seen[entry.line] += 1
        kept += [entry] * (seen[entry.line] <= keep)
    return tuple(kept)


def _store(bundle: Bundle, file: PublishedFile, files_dir: Path) -> None:
    destination = files_dir / file.folder / file.name
    if metadata := _metadata(bundle.folder / file.name):
        files.write_atomic(destination.with_name(f"{file.name}.metadata"), metadata)
    if not destination.exists():
        files.copy_file(bundle.folder / file.name, destination)


def _write_pages(catalogue: Catalogue, site: Path) -> None:
    pages = dict(render(catalogue))
    for path, content in pages.items():
        files.write_if_changed(site / path, content)
    for root in {index_path(entry) for entry in catalogue.bundles}:
        for page in list((site / root).glob("*/index.html")):
            if page.relative_to(site).as_posix() not in pages:
                files.remove(page.parent)


def _publish(bundles: Sequence[Bundle], to: Destination) -> Publication:
    before = read_catalogue(to.site)
    before.write(to.site)  # marks a new folder as ours before anything else is in it
    entries, fresh = list(before.bundles), []
    for bundle in sorted(bundles, key=lambda bundle: bundle.manifest.created):
        entry = _entry(bundle, entries)
        entries = [entry, *(other for other in entries if other.name != entry.name)]
        fresh.append((bundle, entry))
    after = Catalogue(
        site_url=to.site_url or before.site_url,
        files_url=to.files_url or before.files_url,
        bundles=_newest(entries, to.keep),
    )
    # Elsewhere, what was published before is not expected in the folder of files to upload.
    wanted = after.folders - (before.folders if after.files_url else set())
    for bundle, entry in fresh:
        for file in entry.files:
            if file.folder in wanted:
                _store(bundle, file, to.files_dir)
    _write_pages(after, to.site)
    unused = set(before.retired) - after.folders
    expired = unused if after.bundles != before.bundles else set()
    for folder in expired:
        files.remove(to.files_dir / folder)
    retired = tuple(sorted((before.folders - after.folders) | (unused - expired)))
    # Last, because a nightly build takes what it lists for done.
    after.model_copy(update={"retired": retired}).write(to.site)
    published = [entry for _, entry in fresh if entry in after.bundles]
    return Publication(published, sorted(after.folders - before.folders), sorted(expired))


def publish(bundles: Sequence[Bundle], to: Destination) -> Publication:
    is_foreign = to.site.is_file() or any(
        not e.name.startswith(".") and e.name != "CNAME" for e in to.site.glob("*")
    )
    if is_foreign and not (to.site / CATALOGUE).exists():
        raise UsageError(
            f"{to.site} holds other files and is not an index of rocm-build's. Nothing in it was changed.",
            "Pass --to with a new or empty folder.",
        )
    to.site.mkdir(parents=True, exist_ok=True)
    try:
        with filelock.FileLock(to.site / ".publish.lock", timeout=0):
            return _publish(bundles, to)
    except filelock.Timeout as error:
        raise BusyError(f"Another rocm-build is publishing to {to.site}.", "Wait for it to end.") from error
