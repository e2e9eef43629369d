"""preflight: fails in the first minute on whatever can be known beforehand."""

from packaging.specifiers import SpecifierSet

from builder.engine.activity import Activity
from builder.engine.stage import Outcome
from builder.errors import NotReadyError, UsageError
from builder.host import files
from builder.host.process import EXE, find_program
from builder.stages.compiling import ninja_source
from builder.stages.context import BuildStage
from builder.stages.pinning import pin_everything


class Preflight(BuildStage):
    name = "preflight"
    always_runs = True

    def run(self, activity: Activity) -> Outcome:
        for note in filter(None, [self.build.state.warning, *self.plan.notes]):
            activity.notice(note)
        self._check_machine(activity)
        self._provide_ninja()
        pin_everything(self.build, activity)
        return Outcome()

    def _check_machine(self, activity: Activity) -> None:
        if find_program("git") is None:
            raise NotReadyError("git was not found on PATH.", "Install it from https://git-scm.com.")
        if self.plan.python.series not in SpecifierSet(self.plan.pairing.pythons):
            raise NotReadyError(f"AMD does not build for Python {self.plan.python.series}.", "Pass --python.")
        activity.log(
            f"toolset: {self.build.toolchain.identity}, setting {len(self.build.toolchain.changes)} variables"
        )

    def _provide_ninja(self) -> None:
        source, copy = ninja_source(self.build), self.layout.ninja_folder / f"ninja{EXE}"
        if not source.is_file():
            raise UsageError(f"The ninja program {source} does not exist.", "Correct the recipe key ninja.")
        if files.signature(source) != files.signature(copy):
            files.copy_file(source, copy)
