"""What `clean` may delete at each level. Bundles, logs and locks are never touched."""

from pathlib import Path

from builder.host.environment import base_changes, git_changes
from builder.sources.shelf import is_shelved
from builder.stages.layout import PROJECTS, existing_layouts

LEVELS = ("builds", "packages", "all")


def removable(root: Path, level: str) -> list[Path]:
    depth = LEVELS.index(level)
    found = list(root.glob("libuv/*-build"))
    for layout in existing_layouts(root):
        found.append(layout.canary)
        if depth < 2:
            found += [layout.source(project) / name for project in PROJECTS for name in ("build", "dist")]
        if depth >= 1:
            found += [layout.venv, layout.test_venv, layout.downloads]
        if depth == 2:
            found += [
                *map(layout.source, PROJECTS),
                *map(layout.wheels, PROJECTS),
                *map(layout.records, PROJECTS),
            ]
            found += [root / "therock", root / "libuv", layout.ninja_folder]
    return [path for path in dict.fromkeys(found) if path.exists() and not set(path.parents) & set(found)]


def hand_edits(root: Path) -> list[Path]:
    edited: list[Path] = []
    for layout in existing_layouts(root):
        for project in PROJECTS:
            tree = layout.source_tree(project, {**base_changes(), **git_changes()})
            if tree.note().get("phase", "ready") == "ready":
                edited += [tree.root / path for path in tree.hand_edits()]
            if is_shelved(tree):
                edited += [path for path in (tree.records / "shelf" / "mine").rglob("*") if path.is_file()]
    return edited
