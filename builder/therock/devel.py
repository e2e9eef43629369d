"""Checks the unpacked rocm-sdk-devel against its archive, and adds what is missing.

Without Developer Mode, Windows refuses symlinks. `rocm-sdk init` then stops at the first one, exits 0 and
deletes the archive (TheRock#7807). The wheel still holds it, and hard links and copies need no privilege.
"""

import lzma
import os
import shutil
import tarfile
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from builder.engine.activity import Activity
from builder.errors import StageError
from builder.host import files

_ARCHIVES = ("rocm_sdk_devel/_devel.tar.xz", "rocm_sdk_devel/_devel.tar")
_LONGEST_CHAIN = 40


@dataclass
class _Tree:
    site: Path
    links: dict[Path, Path] = field(default_factory=dict)
    added: int = 0

    def take(self, archive: tarfile.TarFile, member: tarfile.TarInfo) -> None:
        """Links wait until the end, because their targets may come later."""
        path = Path(os.path.normpath(self.site / member.name))
        if self.site not in path.parents:
            raise tarfile.TarError(f"{member.name} lies outside the SDK")
        if member.issym() or member.islnk():
            start = path.parent if member.issym() else self.site
            self.links[path] = Path(os.path.normpath(start / member.linkname))
        elif member.isdir():
            files.long_form(path).mkdir(parents=True, exist_ok=True)
        elif not (path := files.long_form(path)).exists() and (content := archive.extractfile(member)):
            path.parent.mkdir(parents=True, exist_ok=True)
            partial = path.with_name(f"{path.name}.partial")
            with partial.open("wb") as stream:
                shutil.copyfileobj(content, stream)
            partial.chmod(member.mode & 0o755 | 0o600)
            os.utime(partial, (member.mtime, member.mtime))
            files.replace(partial, path)
            self.added += 1

    def follow(self, path: Path) -> Path | None:
        """Where the path would lead if every link were a symlink. None if nowhere in the venv."""
        for _ in range(_LONGEST_CHAIN):
            link = next((part for part in [*reversed(path.parents), path] if part in self.links), None)
            if link is None:
                return path if self.site in path.parents and files.long_form(path).exists() else None
            path = self.links[link] / path.relative_to(link)
        return None

    def mirror(self, path: Path, like: Path, within: tuple[Path, ...] = ()) -> Iterator[Path]:
        """Gives `path` the content of `like`, and yields what cannot be given any."""
        source, here = self.follow(like), files.long_form(path)
        if here.is_symlink():
            return
        # A link to a folder around itself has no end as a copy.
        if source is None or any(source in (folder, *folder.parents) for folder in (path, *within)):
            yield path
        elif files.long_form(source).is_dir():
            here.mkdir(parents=True, exist_ok=True)
            names = {child.name for child in files.long_form(source).iterdir()}
            for name in sorted(names | {link.name for link in self.links if link.parent == source}):
                yield from self.mirror(path / name, source / name, (*within, source))
        elif not here.exists():
            here.parent.mkdir(parents=True, exist_ok=True)
            try:
                os.link(files.long_form(source), here)
            except OSError:
                files.copy_file(files.long_form(source), here)
            self.added += 1


def complete(wheel: Path, site_packages: Path, activity: Activity) -> None:
    """A file that is there is left alone: it may hold a fixup's edit."""
    tree, count = _Tree(site_packages), 0
    try:
        with zipfile.ZipFile(wheel) as packed:
            if (name := next((name for name in _ARCHIVES if name in packed.namelist()), None)) is None:
                activity.log(f"Not run: the check of the unpacked SDK. {wheel.name} holds no archive.")
                return
            # tarfile's own decompression takes a cut for the end of the archive.
            with (
                packed.open(name) as stored,
                lzma.open(stored) if name.endswith(".xz") else stored as stream,
                tarfile.open(fileobj=stream, mode="r|") as archive,
            ):
                for member in archive:
                    activity.check()
                    tree.take(archive, member)
                    count += 1
    except (tarfile.TarError, zipfile.BadZipFile, lzma.LZMAError, EOFError) as error:
        raise StageError(
            f"The archive in {wheel} is damaged: {error}.",
            "Delete that file to download it again, or choose another --rocm-version.",
        ) from error
    # Some links lead into packages that a build does not install, such as the profiler.
    for path in [path for link in tree.links for path in tree.mirror(link, link)]:
        activity.log(f"Left out {path.relative_to(site_packages)}: a link that leads to nothing to copy.")
    if tree.added:
        activity.notice(f"rocm-sdk init had left out {tree.added} file(s) of the SDK. They were added.")
    activity.log(f"The unpacked SDK was checked against the {count} entries of its archive.")
