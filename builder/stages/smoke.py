"""smoke: imports, the recipe's own scripts, and TheRock's tests on each built GPU that is present."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from builder.diagnose.check import Check, describe_failures, failures
from builder.engine.activity import Activity
from builder.engine.fingerprint import Inputs
from builder.engine.stage import Outcome
from builder.errors import CommandError, SmokeError
from builder.host.process import Command
from builder.sources.tree import content_digest
from builder.stages.context import Build, BuildStage
from builder.wheels.bundle import Bundle
from builder.wheels.install import install_requirements

_LIST_GPUS = (
    "import torch; print(*(torch.cuda.get_device_properties(n).gcnArchName.split(':')[0]"
    " for n in range(torch.cuda.device_count())))"
)


def wants_therock_tests(build: Build) -> bool:
    checks = build.recipe.smoke_checks
    return build.recipe.use_gpu and (checks is None or "therock" in checks)


class Smoke(BuildStage):
    name = "smoke"
    needs = ("install",)

    def inputs(self) -> Inputs:
        recipe = self.build.recipe
        return {
            "bundle": self.build.state.values("bundle")["id"],
            "list of checks": "all" if recipe.smoke_checks is None else " ".join(recipe.smoke_checks),
            "GPU use": "required" if self.plan.require_gpu else "on" if recipe.use_gpu else "off",
            **{f"script {Path(path).name}": content_digest(Path(path)) for path in recipe.smoke_scripts},
        }

    def _python(self, *arguments: str) -> Command:
        return Command([self.build.test_venv.python, *arguments], self.layout.test_venv, self.build.changes())

    def _imports(self) -> Command:
        return self._python(
            "-c", "import " + ", ".join(["torch", *(f"torch{n}" for n in self.plan.companions)])
        )

    def _therock(self, target: str) -> Command:
        return self.build.scripts.smoke(self.build.test_venv.python, target, self.build.changes())

    def commands(self) -> Sequence[Command]:
        targets = self.plan.target_names if wants_therock_tests(self.build) else ()
        return [
            self._imports(),
            *map(self._python, self.build.recipe.smoke_scripts),
            *map(self._therock, targets),
        ]

    def _attempt(self, name: str, command: Command, activity: Activity) -> Check:
        try:
            activity.execute(command)
        except CommandError as error:
            last_line = error.output.strip().rpartition("\n")[2]
            return Check(
                name, "fail", f"{error.message} {last_line}", "The stage's log has the whole output."
            )
        return Check(name, "pass", "exited 0")

    def _therock_checks(self, activity: Activity) -> list[Check]:
        build, targets = self.build, self.plan.target_names
        if not wants_therock_tests(build):
            return [Check(f"therock-{target}", "not-run", "left out by the recipe") for target in targets]
        present = self._python("-c", _LIST_GPUS).capture(timeout=300).text.split()
        if set(present) & set(targets):
            activity.execute(
                install_requirements(
                    build.test_venv.python, build.pypi_downloads.folder, ["pytest"], build.changes()
                )
            )
        return [
            self._attempt(f"therock-{target}", self._therock(target), activity)
            if target in present
            else Check(f"therock-{target}", "not-run", f"no {target} GPU is present")
            for target in targets
        ]

    def run(self, activity: Activity) -> Outcome:
        checks = [self._attempt("imports", self._imports(), activity)]
        checks += [
            self._attempt(Path(path).name, self._python(path), activity)
            for path in self.build.recipe.smoke_scripts
        ]
        checks += self._therock_checks(activity)
        folder = self.plan.output_dir / self.build.state.values("bundle")["name"]
        Bundle.open(folder).updated(tests=tuple(checks))
        if failures(checks):
            raise SmokeError(*describe_failures(checks))
        return Outcome({"checks": [asdict(check) for check in checks]})
