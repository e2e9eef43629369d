"""A workspace as one archive. Times are kept to the nanosecond, because Ninja compares them so."""

import os
import tarfile
from pathlib import Path

import zstandard

from builder.engine.workspace import MARKER, is_workspace, occupy
from builder.errors import UsageError
from builder.host import files

_TIME = "ROCMBUILD.mtime_ns"
_ROOT = "ROCMBUILD.root"


def pack(root: Path, archive: Path) -> None:
    if not is_workspace(root):
        raise UsageError(f"{root} is not a rocm-build workspace.", "Check --workspace.")
    if archive.is_relative_to(root):
        raise UsageError(f"{archive} lies in the workspace that it would hold.", "Name a file elsewhere.")
    top, partial = files.long_form(root), archive.with_name(f"{archive.name}.partial")

    def with_exact_time(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.pax_headers = {_TIME: str((top / member.name).lstat().st_mtime_ns)}
        return member

    archive.parent.mkdir(parents=True, exist_ok=True)
    compressor = zstandard.ZstdCompressor(threads=-1, write_checksum=True)
    with (
        occupy(root),
        compressor.stream_writer(partial.open("wb")) as stream,
        tarfile.open(fileobj=stream, mode="w|", pax_headers={_ROOT: str(root)}) as tar,
    ):
        # The marker comes last, so it also shows that the archive is whole.
        for name in [*sorted(e.name for e in root.iterdir() if not e.name.startswith(MARKER)), MARKER]:
            tar.add(top / name, name, filter=with_exact_time)
    files.replace(partial, archive)


def _extract(archive: Path, into: Path, root: Path) -> None:
    with (
        zstandard.ZstdDecompressor().stream_reader(archive.open("rb")) as stream,
        tarfile.open(fileobj=stream, mode="r|") as tar,
    ):
        if Path(origin := tar.pax_headers[_ROOT]) != root:
            raise UsageError(
                f"{archive} was packed in {origin}. Anywhere else, everything would be compiled again.",
                "Pass that folder as --workspace.",
            )
        for member in tar:
            if member.islnk():
                tarfile.data_filter(member, str(into))
                member.linkname = str(Path(member.linkname))  # Windows' long form takes no slashes
            # Symlinks may point outside, as a venv's do; nothing is written through them.
            tar.extract(member, into, filter="tar")
            if member.isfile() or member.islnk():
                os.utime(into / member.name, ns=(int(member.pax_headers[_TIME]),) * 2)
    if not is_workspace(into):
        raise tarfile.ReadError("it ends too early")


def unpack(archive: Path, root: Path) -> None:
    """The workspace appears whole or not at all."""
    if not archive.is_file():
        raise UsageError(f"{archive} does not exist.", "Give the file that rocm-build ci pack wrote.")
    if root.exists() and (root.is_file() or any(root.iterdir())):
        raise UsageError(f"{root} is not empty. Nothing in it was changed.", "Move it away, or delete it.")
    staging = files.long_form(root.with_name(f".{root.name}.unpacking"))
    files.remove(staging)
    try:
        _extract(archive, staging, root)
        if root.exists():
            root.rmdir()
        files.replace(staging, root)
    except (tarfile.TarError, zstandard.ZstdError, KeyError, ValueError) as error:
        raise UsageError(f"{archive} is not a whole packed workspace: {error}.", "Pack it again.") from error
    finally:
        files.remove(staging)
