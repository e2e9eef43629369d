"""Carries hand edits, and the timestamps of unchanged generated files, across a new checkout."""

import os
from collections.abc import Callable
from pathlib import Path

from builder.errors import StageError
from builder.host import files
from builder.host.documents import read_note, write_document
from builder.host.process import Command
from builder.sources.journal import copy_out, rescue
from builder.sources.tree import SourceTree, content_digest

_CONFLICT_MARK = b"<<<<<<< your edit"


def _index(tree: SourceTree) -> Path:
    return tree.records / "shelf" / "shelf.json"


def is_shelved(tree: SourceTree) -> bool:
    return _index(tree).exists()


def shelve(tree: SourceTree) -> list[str]:
    """Returns the tree to its baseline. Safe to repeat after a crash at any point."""
    folder = _index(tree).parent
    shelf = read_note(_index(tree))
    edits = [path for path in tree.hand_edits() if not (tree.root / path).is_dir()]
    times = shelf.get("times", {})
    for path in tree.tool_paths().union(edits):
        if (tree.root / path).is_file():
            times.setdefault(path, [content_digest(tree.root / path), (tree.root / path).stat().st_mtime_ns])
    copy_out(tree, edits, folder / "mine")
    shelved = sorted({*shelf.get("edits", ()), *edits})
    without_base = sorted({*shelf.get("without_base", ()), *edits})
    write_document(_index(tree), {"edits": shelved, "times": times, "without_base": without_base})
    tree.restore(edits)
    tree.return_to_baseline()
    copy_out(tree, without_base, folder / "base")
    write_document(_index(tree), {"edits": shelved, "times": times})
    return shelved


def _merge(tree: SourceTree, path: str) -> bool:
    """Puts one edit back; False when it clashes with upstream's change."""
    folder = _index(tree).parent
    mine, base, current = folder / "mine" / path, folder / "base" / path, tree.root / path
    if content_digest(mine) == content_digest(current) or not mine.is_file():
        if not mine.is_file():
            current.unlink(missing_ok=True)
        return True
    if content_digest(base) == content_digest(current) or not current.is_file():
        files.write_atomic(current, mine.read_bytes())
        return True
    if not base.is_file():
        files.write_atomic(base, b"")
    labels = ["-L", "your edit", "-L", "before", "-L", "upstream"]
    merged = Command(
        ["git", "merge-file", "-p", *labels, mine, base, current], changes=tree.changes
    ).capture()
    # git cannot merge a binary file; then the user's copy stands.
    files.write_atomic(current, merged.stdout or mine.read_bytes())
    return _CONFLICT_MARK not in merged.stdout


def unshelve(tree: SourceTree) -> list[str]:
    """Merges the shelved edits into the tree, and returns their paths."""
    shelf = read_note(_index(tree))
    edits: list[str] = shelf.get("edits", [])
    if clashes := [path for path in edits if not _merge(tree, path)]:
        tree.update_note(conflicts=clashes)
    if shelf:
        write_document(_index(tree), {"edits": [], "times": shelf["times"]})
    return edits


def restore_times(tree: SourceTree) -> None:
    """Hipify has written its files anew; Ninja must not recompile those that came out the same."""
    for path, (content, modified) in read_note(_index(tree)).get("times", {}).items():
        if content_digest(tree.root / path) == content:
            os.utime(tree.root / path, ns=(modified, modified))
    files.remove(_index(tree).parent)


def check_conflicts(tree: SourceTree) -> None:
    recorded = [tree.root / path for path in tree.note().get("conflicts", ())]
    if unresolved := [
        str(path) for path in recorded if path.is_file() and _CONFLICT_MARK in path.read_bytes()
    ]:
        raise StageError(
            f"Your edit clashes with upstream's change in {', '.join(unresolved)}.",
            "Both versions are in the file, between conflict marks. Keep what you want and run the same "
            "command again, or add --discard-edits.",
        )


def discard_edits(tree: SourceTree, notice: Callable[[str], None]) -> None:
    if (tree.root / ".git").exists() and (edits := tree.hand_edits()):
        saved = rescue(tree, edits)
        tree.restore(edits)
        tree.return_to_baseline()
        notice(f"Discarded the edits to {len(edits)} file(s) in {tree.root}; copies are in {saved}.")
