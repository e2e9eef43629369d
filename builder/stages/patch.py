"""patch: fixups, then hipify, committed as the baseline that hand edits are measured against."""

from collections.abc import Mapping, Sequence

from builder.engine.activity import Activity
from builder.engine.fingerprint import Inputs, digest
from builder.engine.stage import Outcome
from builder.fixups.edits import State
from builder.host.process import Command
from builder.sources import journal, shelf
from builder.stages.context import Build, BuildStage
from builder.therock.scripts import has_hipify


def edit_inputs(project: str, edits: Mapping[str, str]) -> dict[str, str]:
    return {f"hand edit to {project}/{path}": content for path, content in edits.items()}


def prepare_sources(build: Build, project: str, activity: Activity) -> None:
    tree = build.tree(project)

    def translate() -> None:
        if project == "torch" or has_hipify(tree.root):
            with journal.tool_changes(tree):
                if project == "torch":
                    build.ledger.sync_sources()
                activity.execute(build.scripts.hipify(project, tree.root, build.changes()))

    journal.recover(tree, activity.notice)
    shelf.check_conflicts(tree)
    try:
        translate()
    finally:
        # Shelved edits were made in hipified files, so they merge only after hipify.
        returned = shelf.unshelve(tree)
    if returned:
        activity.notice(f"Your edits to {len(returned)} file(s) of {project} are back in place.")
        shelf.check_conflicts(tree)
        translate()
    shelf.restore_times(tree)
    tree.update_note(prepared=True)


class Patch(BuildStage):
    name = "patch"
    needs = ("checkout-torch",)

    def _source_reports(self) -> list[tuple[str, State, str]]:
        ledger = self.build.ledger
        reports = [ledger.report(fixup) for fixup in ledger.enabled() if fixup.edits and not fixup.trigger]
        return [(report.id, report.state, report.detail) for report in reports]

    def inputs(self) -> Inputs:
        ledger = self.build.ledger
        fixups = [
            [e.replace for e in fixup.edits]
            for fixup in ledger.enabled()
            if fixup.edits and not fixup.trigger
        ]
        return {
            "torch commit": self.build.commit("torch")[:12],
            "set of source fixups": digest([fixups, self.build.recipe.license_id]),
            **edit_inputs("torch", journal.settled_edits(self.build.tree("torch"))),
        }

    def damage(self) -> str | None:
        if not self.build.tree("torch").note().get("prepared"):
            return "torch was checked out again"
        reverted = [name for name, state, _ in self._source_reports() if state is State.NOT_APPLIED]
        return f"the fixup {reverted[0]} is not applied" if reverted else None

    def commands(self) -> Sequence[Command]:
        return [self.build.scripts.hipify("torch", self.layout.source("torch"), self.build.changes())]

    def run(self, activity: Activity) -> Outcome:
        prepare_sources(self.build, "torch", activity)
        for name, state, detail in self._source_reports():
            if state is State.DRIFTED:
                activity.notice(
                    f"The fixup {name} has drifted: {detail} no longer reads as expected, and was left alone."
                )
            activity.log(f"{name}: {state}")
        settled = self.inputs()
        return Outcome({"sources": settled}, inputs=settled)
