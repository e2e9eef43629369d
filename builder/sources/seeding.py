"""Starts a new source tree with another ref's git objects, so that only the difference is fetched.

Objects are hard links, not alternates: either tree can be deleted without harming the other.
"""

import shutil
from pathlib import Path

from builder.host import files
from builder.host.git import Repository
from builder.sources.tree import UPSTREAM, SourceTree


def _share(donor: Repository, git_dir: Path, commit: str) -> None:
    shutil.copytree(
        donor.git_dir / "objects",
        git_dir / "objects",
        copy_function=lambda source, to: files.link_or_copy(Path(source), Path(to)),
        dirs_exist_ok=True,
    )
    if (donor.git_dir / "shallow").exists():
        files.copy_file(donor.git_dir / "shallow", git_dir / "shallow")
    # A fetch offers the server only what a ref reaches.
    files.write_atomic(git_dir / "refs" / "rocm-build" / "seed", f"{commit}\n")


def seed(tree: SourceTree, donor: SourceTree, origin: str) -> None:
    tree.root.mkdir(parents=True, exist_ok=True)
    top = Repository(tree.root, tree.changes)
    top.git("init", "--quiet")
    top.git("remote", "add", "origin", "--", origin)
    for repository in donor.repositories():
        commit = repository.commit_of(UPSTREAM)
        if commit is None or not repository.git_dir.is_relative_to(donor.root / ".git"):
            continue
        git_dir = tree.root / repository.git_dir.relative_to(donor.root)
        _share(repository, git_dir, commit)
        if git_dir != top.git_dir:
            # `git submodule update` adopts a repository that it finds in .git/modules.
            files.copy_file(repository.git_dir / "config", git_dir / "config")
            files.write_atomic(git_dir / "HEAD", f"{commit}\n")
