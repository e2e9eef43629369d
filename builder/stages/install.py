"""install: the bundle goes into a fresh venv, offline, as it would on another machine."""

from collections.abc import Sequence

from builder.engine.activity import Activity
from builder.engine.fingerprint import Inputs
from builder.engine.stage import Outcome
from builder.host import files
from builder.host.process import Command
from builder.stages.bundle import bundle_folder
from builder.stages.context import BuildStage
from builder.wheels.bundle import Bundle
from builder.wheels.install import install_commands, install_files, install_requirements


class Install(BuildStage):
    name = "install"
    needs = ("bundle",)

    def inputs(self) -> Inputs:
        return {
            "bundle": self.build.state.values("bundle")["id"],
            "Python": self.plan.python.identity,
            "workspace folder": str(self.plan.workspace),
        }

    def commands(self) -> Sequence[Command]:
        venv, changes, folder = self.build.test_venv, self.build.changes(), bundle_folder(self.build)
        names = ["rocm_sdk_core", "rocm_sdk_libraries", "rocm_sdk_device", "rocm_sdk_devel", "rocm", "torch"]
        names += [f"torch{name}" for name in sorted(self.plan.companions)]
        return [
            venv.creation(changes),
            install_requirements(
                venv.python, [folder / "<dependencies>"], ["<the wheels' requirements>"], changes
            ),
            *(install_files(venv.python, [folder / f"<{name}>"], changes) for name in names),
        ]

    def run(self, activity: Activity) -> Outcome:
        venv, changes = self.build.test_venv, self.build.changes()
        bundle = Bundle.open(bundle_folder(self.build))
        files.remove(venv.root)
        for command in [venv.creation(changes), *install_commands(bundle, venv.python, changes)]:
            activity.execute(command)
        return Outcome({}, [venv.scripts, *venv.site_packages.glob("*.dist-info")])
