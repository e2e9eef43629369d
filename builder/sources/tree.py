"""A source tree and its submodules, measured against a baseline.

The baseline is upstream plus the tool's own changes (fixups, hipify), committed in every repository.
Whatever differs from it is a hand edit. TheRock hides submodules from `git status`, so each
repository is asked by itself.
"""

import contextlib
import os
import re
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from builder.engine.fingerprint import digest
from builder.host import files
from builder.host.documents import read_note, write_document
from builder.host.git import Repository
from builder.host.process import Changes

T = TypeVar("T")
UPSTREAM = "refs/rocm-build/upstream"
BASELINE = "refs/rocm-build/baseline"
_DIFF = ("diff", "--name-only", "-z", "--no-renames", "--ignore-submodules=all")
_STATUS = ("status", "--porcelain=v2", "--branch", "-z", "-uall", "--no-renames", "--ignore-submodules=all")
_PULSE_SECONDS = 1.0
_FIELDS_BEFORE_PATH = {"1": 8, "u": 10, "?": 1}


def declared_submodules(folder: Path) -> Iterator[tuple[str, Path]]:
    """Name and folder of each direct submodule."""
    listing = folder / ".gitmodules"
    name = ""
    for line in listing.read_text("utf-8", "replace").splitlines() if listing.is_file() else ():
        if section := re.match(r'\s*\[submodule "(.+)"\]', line):
            name = section[1]
        elif (path := re.match(r"\s*path\s*=\s*(.+)", line)) and ".." not in name + path[1]:
            yield name, folder / path[1].strip().strip('"').lstrip("/")


def _recorded(repository: Repository, ref: str) -> str | None:
    loose = repository.git_dir / ref
    return loose.read_text().strip() if loose.is_file() else repository.commit_of(ref)


def _changed_paths(repository: Repository) -> list[str]:
    entries = repository.names(*_STATUS)
    head = next(entry.split()[-1] for entry in entries if entry.startswith("# branch.oid"))
    listed = [
        (e[0], e.split(" ", _FIELDS_BEFORE_PATH[e[0]])[-1]) for e in entries if e[0] in _FIELDS_BEFORE_PATH
    ]
    baseline = _recorded(repository, BASELINE) or head
    if baseline == head:
        return [path for _, path in listed]
    # The user has committed, which `status` no longer shows.
    return [*repository.names(*_DIFF, baseline, "--"), *(path for kind, path in listed if kind == "?")]


def content_digest(path: Path) -> str:
    if path.is_file():
        return digest(path.read_bytes())
    return "a folder" if path.exists() else "deleted"


@dataclass(frozen=True)
class SourceTree:
    root: Path
    records: Path
    """Where the tool keeps what it knows of this tree."""
    changes: Changes

    def note(self) -> dict[str, Any]:
        return read_note(self.records / "checkout.json")

    def update_note(self, **facts: object) -> None:
        write_document(self.records / "checkout.json", {**self.note(), **facts})

    def repositories(self) -> list[Repository]:
        def below(folder: Path) -> Iterator[Path]:
            if (folder / ".git").exists():
                yield folder
                for _, submodule in declared_submodules(folder):
                    yield from below(submodule)

        return [Repository(folder, self.changes) for folder in below(self.root)]

    def each(self, work: Callable[[Repository], T]) -> list[T]:
        with ThreadPoolExecutor(8) as pool:
            return list(pool.map(work, self.repositories()))

    def relative(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def _everywhere(self, query: Callable[[Repository], Iterable[str]]) -> set[str]:
        found = self.each(
            lambda repository: [self.relative(repository.folder / p) for p in query(repository)]
        )
        return {path for paths in found for path in paths}

    def changed_paths(self) -> set[str]:
        return self._everywhere(_changed_paths)

    def hand_edits(self) -> dict[str, str]:
        """Content digests by path. Files that a build left in the tree are not edits."""
        products = {**self.note().get("build_products", {}), **self._products_of_a_killed_build()}
        changed = {path: content_digest(self.root / path) for path in sorted(self.changed_paths())}
        return {path: content for path, content in changed.items() if products.get(path) != content}

    @property
    def _pulse(self) -> Path:
        """Touched while a build lives, so its time tells when a killed one ended."""
        return self.records / "building.json"

    def _products_of_a_killed_build(self) -> dict[str, str]:
        if not (build := read_note(self._pulse)):
            return {}
        end = self._pulse.stat().st_mtime + 3 * _PULSE_SECONDS
        new = self.untracked_paths().difference(build["hand_edits"])
        return {p: content_digest(self.root / p) for p in new if (self.root / p).lstat().st_mtime <= end}

    @contextlib.contextmanager
    def building(self, hand_edits: Collection[str]) -> Iterator[None]:
        """The untracked files that were not there as hand edits are the build's own."""
        write_document(self._pulse, {"hand_edits": sorted(hand_edits)})
        over = threading.Event()

        def beat() -> None:
            while not over.wait(_PULSE_SECONDS):
                with contextlib.suppress(OSError):
                    os.utime(self._pulse)

        threading.Thread(target=beat, daemon=True).start()
        try:
            yield
        finally:
            over.set()
            products = sorted(self.untracked_paths().difference(hand_edits))
            self.update_note(build_products={path: content_digest(self.root / path) for path in products})
            files.remove(self._pulse)

    def untracked_paths(self) -> set[str]:
        return self._everywhere(lambda r: r.names("ls-files", "-z", "--others", "--exclude-standard"))

    def ignored_paths(self) -> set[str]:
        """In the top repository, where hipify writes its git-ignored translations."""
        entries = [e.name for e in self.root.iterdir() if e.name not in (".git", "build", "dist")]
        listed = self.repositories()[0].names(
            "ls-files", "-z", "-o", "-i", "--exclude-standard", "--", *entries
        )
        return {path for path in listed if "__pycache__" not in path and not path.endswith("/")}

    def tool_paths(self, *, only_added: bool = False) -> set[str]:
        """What the baseline changes in upstream."""

        def query(repository: Repository) -> list[str]:
            ends = _recorded(repository, UPSTREAM), _recorded(repository, BASELINE)
            if None in ends or ends[0] == ends[1]:
                return []
            return repository.names(
                *_DIFF, *(["--diff-filter=A"] if only_added else []), UPSTREAM, BASELINE, "--"
            )

        return self._everywhere(query)

    def by_repository(self, paths: Iterable[str]) -> dict[Path, list[str]]:
        folders = sorted((r.folder for r in self.repositories()), key=lambda folder: -len(folder.parts))
        groups: dict[Path, list[str]] = {}
        for path in paths:
            owner = next(folder for folder in folders if (self.root / path).parent.is_relative_to(folder))
            groups.setdefault(owner, []).append((self.root / path).relative_to(owner).as_posix())
        return groups

    def start_baseline(self) -> None:
        """After a checkout: every repository is at upstream."""
        script = f"update {UPSTREAM} HEAD\nupdate {BASELINE} HEAD\n".encode()
        self.each(lambda repository: repository.command("update-ref", "--stdin").output(stdin=script))

    def commit_baseline(self, paths: Iterable[str]) -> None:
        """Commits only `paths`, with plumbing: no hook runs, and what the user staged stays staged."""
        for folder, names in self.by_repository(paths).items():
            repository = Repository(folder, self.changes)
            scratch_index = repository.git_dir / "rocm-build-index"
            scratch = Repository(folder, {**self.changes, "GIT_INDEX_FILE": str(scratch_index)})
            head = repository.git("rev-parse", "HEAD")
            parent = _recorded(repository, BASELINE) or head
            stage = ("update-index", "--add", "--remove", "-z", "--stdin")
            scratch.git("read-tree", parent)
            scratch.git(*stage, paths=names)
            message = "rocm-build: fixups and hipify"
            commit = scratch.git(
                "commit-tree", "--no-gpg-sign", "-p", parent, "-m", message, scratch.git("write-tree")
            )
            scratch_index.unlink()
            repository.git(*stage, paths=names)
            script = f"update {BASELINE} {commit}\n" + (
                f"option no-deref\nupdate HEAD {commit}\n" if head == parent else ""
            )
            repository.command("update-ref", "--stdin").output(stdin=script.encode())

    def restore(self, paths: Iterable[str]) -> None:
        """Puts `paths` back as the baseline has them. The caller has saved whatever matters."""
        for folder, names in self.by_repository(paths).items():
            repository = Repository(folder, self.changes)
            baseline = _recorded(repository, BASELINE) or "HEAD"
            tracked = set(repository.names("ls-tree", "-r", "-z", "--name-only", baseline))
            if added := [name for name in names if name not in tracked and not (folder / name).is_dir()]:
                repository.git("update-index", "--force-remove", "-z", "--stdin", paths=added)
                for name in added:
                    (folder / name).unlink(missing_ok=True)
            if known := [name for name in names if name in tracked]:
                repository.git(
                    "checkout", baseline, "--pathspec-from-file=-", "--pathspec-file-nul", paths=known
                )

    def return_to_baseline(self) -> None:
        """Leaves the user's own commits, keeping a ref to them."""

        def detach(repository: Repository) -> None:
            head, baseline = repository.git("rev-parse", "HEAD"), _recorded(repository, BASELINE)
            if baseline and head != baseline:
                repository.git("update-ref", f"refs/rocm-build/user/{head[:12]}", head)
                repository.git("update-ref", "--no-deref", "HEAD", baseline)

        self.each(detach)
