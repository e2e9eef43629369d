"""canary: tries the SDK's compilers on a tiny project, before the hour-long build depends on them."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from builder.config.versions import series_of
from builder.engine.activity import Activity
from builder.engine.fingerprint import Inputs
from builder.engine.stage import Outcome
from builder.errors import CommandError, StageError
from builder.host import files
from builder.host.process import WINDOWS, Changes, Command
from builder.stages import compiling
from builder.stages.context import BuildStage
from builder.stages.retrying import with_retries
from builder.therock import sdk

PROJECT = Path(__file__).with_name("canary_project")
_FIRST_WITH_HIP_LANGUAGE = (2, 13) if WINDOWS else (2, 12)
_HINT = "Nothing of torch was compiled. Mend the toolchain, or try another --msvc-toolset or --rocm-version."


class Canary(BuildStage):
    name = "canary"
    needs = ("sdk",)

    def skip_reason(self) -> str | None:
        return None if self.build.recipe.canary else "turned off in the recipe"

    @property
    def _uses_hip_language(self) -> bool:
        """Only where this torch is known to, so that no machine is refused for what it will not need."""
        series = series_of(self.plan.torch.ref)
        return series >= _FIRST_WITH_HIP_LANGUAGE if series else self.plan.pairing.moving

    def inputs(self) -> Inputs:
        return {
            **compiling.toolchain_inputs(self.build),
            **compiling.variable_inputs(self.build),
            "target": ",".join(self.plan.target_names),
            "list of disabled fixups": " ".join(sorted(self.build.ledger.disabled)),
        }

    def damage(self) -> str | None:
        before, now = self.build.state.values(self.name)["repairs"], compiling.repair_states(self.build)
        lost = [name for name, sdk_edits in before.items() if name not in now or now[name] < sdk_edits]
        return f"the fixup {lost[0]} is no longer applied" if lost else None

    def _changes(self, jobs: int) -> Changes:
        return {
            **compiling.compile_changes(self.build, jobs),
            **sdk.compiler_variables(self.build.sdk_path(), self.plan.target_names),
            "CANARY_HIP_LANGUAGE": "ON" if self._uses_hip_language else "OFF",
        }

    def _probe(self) -> Command:
        flags = [
            "-x",
            "hip",
            f"--offload-arch={self.plan.target_names[0]}",
            "-nogpulib",
            "-fsyntax-only",
            "-ferror-limit=2",
        ]
        return Command(
            [sdk.compiler(self.build.sdk_path(), "clang++"), *flags, "empty.hip"],
            self.layout.canary,
            self._changes(1),
        )

    def _project(self, jobs: int) -> Command:
        flags = ["--wheel", "--no-isolation", "--skip-dependency-check"]
        return Command(
            [self.build.venv.python, "-m", "build", *flags], self.layout.canary, self._changes(jobs)
        )

    def commands(self) -> Sequence[Command]:
        return [self._probe(), self._project(self.build.jobs)]

    def run(self, activity: Activity) -> Outcome:
        folder = self.layout.canary
        if not (compiler := sdk.compiler(self.build.sdk_path(), "clang++")).is_file():
            raise StageError(f"The SDK has no HIP compiler at {compiler}.", _HINT)
        files.remove(folder)
        for source in PROJECT.iterdir():
            files.copy_file(source, folder / source.name.removesuffix(".in"))

        def attempt() -> None:
            files.remove(folder / "build" / "CMakeCache.txt")
            with_retries(activity, lambda: activity.execute(self._project(activity.jobs)))

        # The probe is the quick way to hip-cmath; only the library decides.
        with contextlib.suppress(CommandError):
            compiling.with_repairs(
                self.build, activity, folder / "build", lambda: activity.execute(self._probe())
            )
        try:
            compiling.with_repairs(self.build, activity, folder / "build", attempt)
        except CommandError as error:
            message = f"The SDK's compilers cannot build a tiny HIP library: {error.message}"
            raise CommandError(message, _HINT, output=error.output) from error
        return Outcome({"repairs": compiling.repair_states(self.build)})
