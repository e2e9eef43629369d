"""Which sources a wheel is built from."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from builder.engine.activity import Activity
from builder.stages.context import Build
from builder.stages.patch import edit_inputs, prepare_sources


@dataclass
class BuiltSources:
    inputs: dict[str, str]
    hand_edits: list[str]


def source_inputs(build: Build, project: str) -> dict[str, str]:
    if project == "torch":
        return dict(build.state.values("patch")["sources"])
    edits = build.tree(project).hand_edits()
    return {f"{project} commit": build.commit(project)[:12], **edit_inputs(project, edits)}


@contextlib.contextmanager
def compiling_sources(build: Build, project: str, activity: Activity) -> Iterator[BuiltSources]:
    """Makes the tree ready for the compile that runs in the block. Read the result after the block."""
    tree = build.tree(project)
    if project != "torch":
        prepare_sources(build, project, activity)
    edits = tree.hand_edits()
    sources = BuiltSources(source_inputs(build, project), list(edits))
    with tree.building(edits):
        yield sources
