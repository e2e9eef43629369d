"""patch: fixups, then hipify, committed as the baseline that hand edits are measured against."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from builder.engine.activity import Activity
from builder.engine.fingerprint import Inputs, digest
from builder.engine.stage import Outcome
from builder.fixups.catalogue import Fixup, known_fixups
from builder.fixups.edits import State
from builder.host.process import Command
from builder.sources import journal
from builder.sources.tree import SourceTree
from builder.stages.context import Build, BuildStage
from builder.therock.scripts import has_hipify


def edit_inputs(project: str, edits: Mapping[str, str]) -> dict[str, str]:
    return {f"hand edit to {project}/{path}": content for path, content in edits.items()}


def _source_fixups(build: Build) -> list[Fixup]:
    return [fixup for fixup in build.ledger.enabled() if fixup.edits and not fixup.trigger]


def _fixups_digest(build: Build) -> str:
    return digest([[[e.replace for e in f.edits] for f in _source_fixups(build)], build.recipe.license_id])


def _source_reports(build: Build) -> list[tuple[str, State, str]]:
    reports = map(build.ledger.report, _source_fixups(build))
    return [(report.id, report.state, report.detail) for report in reports]


def _reverted_fixups(build: Build) -> list[str]:
    return [name for name, state, _ in _source_reports(build) if state is State.NOT_APPLIED]


def _fixed_files(tree: SourceTree) -> list[str]:
    patterns = [edit.files for f in known_fixups().values() for edit in f.edits if edit.root == "torch"]
    return [tree.relative(path) for pattern in patterns for path in tree.root.glob(pattern)]


def _apply_fixups(build: Build, tree: SourceTree) -> None:
    note = tree.note()
    if not note.get("prepared") or note.get("fixups") != _fixups_digest(build) or _reverted_fixups(build):
        with journal.tool_changes(tree, _fixed_files(tree)):
            build.ledger.sync_sources()
        tree.update_note(fixups=_fixups_digest(build))


def sources_with(build: Build, project: str, edits: Mapping[str, str]) -> dict[str, str]:
    """The fingerprint of a project's sources."""
    fixups = {"set of source fixups": _fixups_digest(build)} if project == "torch" else {}
    return {f"{project} commit": build.commit(project)[:12], **fixups, **edit_inputs(project, edits)}


def prepare_sources(
    build: Build, project: str, activity: Activity, *, afresh: bool = False
) -> dict[str, str]:
    """Returns the hand edits. `afresh` hipifies every file, and not only those that changed."""
    from builder.sources.preparing import prepare
    from builder.sources.recovery import recover

    tree = build.tree(project).telling(activity.notice)

    def hipify(folder: Path) -> None:
        activity.execute(build.scripts.hipify(project, folder, build.changes()))

    recover(tree)
    if project == "torch":
        _apply_fixups(build, tree)
    fixed = _fixed_files(tree) if project == "torch" else []
    edits = prepare(tree, hipify if has_hipify(tree.root) else None, fixed, afresh=afresh)
    if not tree.note().get("prepared"):
        tree.update_note(prepared=True)
    return edits


class Patch(BuildStage):
    name = "patch"
    needs = ("checkout-torch",)

    def inputs(self) -> Inputs:
        return sources_with(self.build, "torch", journal.settled_edits(self.build.tree("torch")))

    def damage(self) -> str | None:
        tree = self.build.tree("torch")
        if not tree.note().get("prepared"):
            return "torch was checked out again"
        if journal.is_open(tree):
            return "a change to the fixups was interrupted"
        reverted = _reverted_fixups(self.build)
        return f"the fixup {reverted[0]} is not applied" if reverted else None

    def commands(self) -> Sequence[Command]:
        return [
            self.build.scripts.hipify("torch", self.build.tree("torch").scratch_folder, self.build.changes())
        ]

    def run(self, activity: Activity) -> Outcome:
        edits = prepare_sources(self.build, "torch", activity, afresh=self.plan.from_stage is not None)
        for name, state, detail in _source_reports(self.build):
            if state is State.DRIFTED:
                activity.notice(
                    f"The fixup {name} has drifted: {detail} no longer reads as expected, and was left alone."
                )
            activity.log(f"{name}: {state}")
        settled = sources_with(self.build, "torch", edits)
        return Outcome({"sources": settled}, inputs=settled)
