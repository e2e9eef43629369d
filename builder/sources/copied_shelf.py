"""The shelf of release 0.1.0, which was a folder of copies: reads it, and moves it into git."""

from dataclasses import dataclass, field
from pathlib import Path

from builder.host import files
from builder.host.documents import read_stored
from builder.sources import objects, saving, times
from builder.sources.objects import SHELF
from builder.sources.tree import SourceTree


@dataclass(frozen=True)
class _Index:
    edits: list[str]
    times: times.Times
    without_base: list[str] = field(default_factory=list)
    """Shelved by a run that was killed before it had copied the baseline's side."""


def _folder(tree: SourceTree) -> Path:
    return tree.records / "shelf"


def exists(tree: SourceTree) -> bool:
    return _folder(tree).exists()


def paths(tree: SourceTree) -> set[str]:
    return set(saving.files_below(_folder(tree) / "mine"))


def give_up(tree: SourceTree) -> None:
    if found := paths(tree):
        saved = saving.new_folder(tree)
        saving.copy_to(_folder(tree) / "mine", found, saved)
        tree.notice(f"Copies of your shelved edits to {tree.root.name} are in {saved}.")
    files.remove(_folder(tree))


def adopt(tree: SourceTree) -> None:
    folder = _folder(tree)
    hint = (
        f"Your edited files are in {folder / 'mine'}. Add --discard-edits to go on without them, which keeps "
        "copies, and then put back what you want."
    )
    if index := read_stored(folder / "shelf.json", _Index, hint):
        times.add(tree, index.times)
        for repository, names in tree.grouped(index.edits):
            prefix, baseline = tree.prefix(repository), objects.baseline_of(repository)
            with_base = [name for name in names if prefix + name not in index.without_base]
            before = objects.store(repository, baseline, with_base, folder / "base" / prefix)
            base = objects.commit(repository, [baseline], before, "the baseline of shelved edits")
            edits = objects.store(repository, base, names, folder / "mine" / prefix)
            parents = [base, *filter(None, [objects.recorded(repository, SHELF)])]
            objects.set_refs(
                repository, {SHELF: objects.commit(repository, parents, edits, "shelved hand edits")}
            )
    give_up(tree)
