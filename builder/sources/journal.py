"""Makes the tool's own changes to a tree all or nothing, beside any hand edits."""

import contextlib
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from builder.host import files
from builder.host.documents import read_note, write_document
from builder.sources.tree import SourceTree, content_digest


def copy_out(tree: SourceTree, paths: Iterable[str], destination: Path) -> None:
    for path in paths:
        if (tree.root / path).is_file():
            files.copy_file(tree.root / path, destination / path)


def rescue(tree: SourceTree, paths: Iterable[str]) -> Path:
    """Keeps a copy of files that are about to be overwritten."""
    destination = tree.records / "saved" / time.strftime("%Y%m%d-%H%M%S")
    copy_out(tree, paths, destination)
    return destination


def _put_back(tree: SourceTree, paths: Iterable[str]) -> None:
    for path in paths:
        copy = tree.records / "journal" / "files" / path
        if copy.is_file() and content_digest(copy) != content_digest(tree.root / path):
            files.copy_file(copy, tree.root / path)


def _new_paths(tree: SourceTree, journal: dict[str, list[str]]) -> set[str]:
    return (tree.changed_paths() | tree.ignored_paths()) - {*journal["edited"], *journal["ignored"]}


def _roll_back(tree: SourceTree, journal: dict[str, list[str]]) -> None:
    tree.restore(_new_paths(tree, journal))
    _put_back(tree, journal["edited"])
    files.remove(tree.records / "journal")


def settled_edits(tree: SourceTree) -> dict[str, str]:
    """The hand edits, without the half-made changes that `recover` will undo."""
    journal = read_note(tree.records / "journal" / "journal.json")
    return {p: content for p, content in tree.hand_edits().items() if not journal or p in journal["edited"]}


def recover(tree: SourceTree, notice: Callable[[str], None]) -> None:
    """Undoes changes that a killed run left half made."""
    if not (tree.root / ".git").exists():
        files.remove(tree.records / "journal")
        return
    tree.repositories()[0].remove_stale_locks()
    if journal := read_note(tree.records / "journal" / "journal.json"):
        # An edit made since the crash looks the same as the half-done work.
        saved = rescue(tree, _new_paths(tree, journal) | set(journal["edited"]))
        _roll_back(tree, journal)
        if saved.exists():
            notice(f"An interrupted hipify was undone. The files as they were found are in {saved}.")


@contextlib.contextmanager
def tool_changes(tree: SourceTree) -> Iterator[None]:
    """What changes inside the block joins the baseline, except in files that were edited by hand."""
    folder = tree.records / "journal"
    journal = {"edited": sorted(tree.changed_paths()), "ignored": sorted(tree.ignored_paths())}
    files.remove(folder)
    copy_out(tree, journal["edited"], folder / "files")
    write_document(folder / "journal.json", journal)
    try:
        yield
    except BaseException:
        _roll_back(tree, journal)
        raise
    if journal["edited"]:
        # Hipify translates an edit in place, but would overwrite one made in its own output.
        _put_back(tree, tree.tool_paths(only_added=True).intersection(journal["edited"]))
    tree.commit_baseline(_new_paths(tree, journal))
    files.remove(folder)
