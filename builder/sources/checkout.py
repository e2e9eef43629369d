"""Moves a source tree to a commit, whatever state the last attempt left it in."""

from collections.abc import Sequence
from pathlib import Path

from builder.engine.activity import Activity
from builder.errors import CommandError, RocmBuildError, StoppedError
from builder.host import files
from builder.host.git import Repository
from builder.host.process import Command
from builder.sources import journal, shelf
from builder.sources.seeding import seed
from builder.sources.tree import SourceTree, declared_submodules


def _heal(tree: SourceTree, folder: Path, git_dir: Path, interrupted: bool, activity: Activity) -> None:
    repository = Repository(folder, tree.changes)
    if not (folder / ".git").exists() or repository.commit_of("HEAD") is None:
        # Nothing was ever checked out here, so nothing can have been edited.
        if git_dir.exists():
            files.remove(git_dir)
            files.remove(folder / ".git")
        return
    if not (git_dir / "index").exists():
        repository.git("reset", "--hard", "--quiet")
    elif interrupted:
        changed = repository.names("ls-files", "-z", "--modified", "--others", "--exclude-standard")
        paths = [tree.relative(folder / name) for name in changed if (folder / name).is_file()]
        if paths:
            saved = journal.rescue(tree, paths)
            activity.notice(
                f"An interrupted checkout was undone. The files as they were found are in {saved}."
            )
        for path in paths:
            files.remove(tree.root / path)
        repository.git("reset", "--hard", "--quiet")
    for name, submodule in declared_submodules(folder):
        _heal(tree, submodule, git_dir / "modules" / name, interrupted, activity)


def _attempt(tree: SourceTree, command: Command, activity: Activity) -> None:
    if (phase := tree.note().get("phase")) in ("fetching", "failed"):
        _heal(tree, tree.root, tree.root / ".git", phase == "fetching", activity)
    tree.update_note(phase="fetching", prepared=False)
    try:
        activity.execute(command)
    except RocmBuildError as error:
        if not isinstance(error, StoppedError):
            tree.update_note(phase="failed")
        raise


def _attempt_from(
    donor: SourceTree, origin: str, tree: SourceTree, command: Command, activity: Activity
) -> bool:
    """Fails where, say, a submodule has moved to another origin."""
    tree.update_note(phase="fetching", prepared=False, seeded=True)
    activity.log(f"Starting from the git objects of {donor.root}.")
    try:
        seed(tree, donor, origin)
        activity.execute(command)
        Repository(tree.root, tree.changes).git("submodule", "--quiet", "sync", "--recursive")
    except (CommandError, OSError):
        activity.log("That did not work; fetching everything.")
        files.remove(tree.root)
        return False
    return True


def check_out(
    tree: SourceTree, command: Command, activity: Activity, origin: str, siblings: Sequence[SourceTree] = ()
) -> None:
    """Hand edits go to the shelf, from which the caller restores them. `siblings` are other refs' trees."""
    if tree.note().get("seeded"):
        # An interrupted first checkout: it holds nobody's edits, and half a seed.
        files.remove(tree.root)
    journal.recover(tree, activity.notice)
    if (tree.root / ".git").exists() and tree.note().get("phase", "ready") == "ready":
        if shelved := shelf.shelve(tree):
            activity.notice(
                f"Your edits to {len(shelved)} file(s) wait in {tree.records / 'shelf' / 'mine'} "
                "and return after the checkout."
            )
        tree.update_note(submodules=[tree.relative(r.folder) for r in tree.repositories()[1:]])
    donors = [] if tree.root.exists() else [s for s in siblings if s.note().get("phase") == "ready"]
    if not (donors and _attempt_from(donors[-1], origin, tree, command, activity)):
        tree.update_note(seeded=False)
        activity.retrying(lambda: _attempt(tree, command, activity))
    # git leaves a dropped submodule on disk, where torch's licence scan trips over it.
    present = [tree.relative(repository.folder) for repository in tree.repositories()[1:]]
    for dropped in set(tree.note().get("submodules", ())) - set(present):
        if (tree.root / dropped / ".git").exists():
            files.remove(tree.root / dropped)
    tree.start_baseline()
    tree.update_note(phase="ready", submodules=present, seeded=False)
