"""therock: a shallow checkout of AMD's scripts, and the flags that they take."""

from collections.abc import Sequence

from builder.engine.activity import Activity
from builder.engine.fingerprint import Inputs, digest
from builder.engine.stage import Outcome
from builder.host.process import Command
from builder.sources.plain import plain_checkout, plain_checkout_commands
from builder.stages.context import BuildStage
from builder.therock.preloads import preloaded_libraries


class TheRock(BuildStage):
    name = "therock"
    needs = ("preflight",)

    def inputs(self) -> Inputs:
        return {"TheRock commit": self.build.commit("therock")[:12]}

    def damage(self) -> str | None:
        """Release 0.1.0 did not read the preload list. A finished torch has been imported, which proves it."""
        torch = self.build.state.record("build-torch")
        is_proved = "preloads" in self.build.state.values(self.name) or (torch and torch.phase == "done")
        return None if is_proved else "its list of preloaded libraries has not been read"

    def commands(self) -> Sequence[Command]:
        build = self.build
        return plain_checkout_commands(
            build.scripts.checkout_root, self.plan.therock.origin, build.commit("therock"), build.changes()
        )

    def run(self, activity: Activity) -> Outcome:
        build, scripts = self.build, self.build.scripts
        plain_checkout(
            activity,
            scripts.checkout_root,
            self.plan.therock.origin,
            build.commit("therock"),
            build.changes(),
        )
        flags = scripts.read_build_flags(build.changes())
        # TheRock's main moves daily; only a change to this script is worth an hour of compiling.
        script = scripts.build_script.read_bytes()
        values = {"flags": flags, "build_script": digest(script), "preloads": preloaded_libraries(script)}
        return Outcome(values, scripts.files)
