"""build-torch, build-vision and build-audio: TheRock's build script, once per project."""

import threading
from collections.abc import Sequence
from pathlib import Path

from builder.config.lock import RECIPE, ROCM
from builder.engine.activity import Activity
from builder.engine.fingerprint import Inputs, difference
from builder.engine.stage import Outcome
from builder.errors import StageError
from builder.host import files
from builder.host.documents import read_note, write_document
from builder.host.process import Changes, Command
from builder.host.python import pip
from builder.stages import compiling
from builder.stages.built_sources import compiling_sources, source_inputs
from builder.stages.caching import cache_changes, with_cache
from builder.stages.context import Build, BuildStage
from builder.stages.retrying import with_retries
from builder.therock.scripts import expected_build_flags
from builder.wheels.archive import Wheel
from builder.wheels.install import install_files

_INSTALLING_TORCH = threading.Lock()


def built_wheel(build: Build, project: str) -> Wheel:
    return Wheel(build.layout.wheels(project) / build.state.values(f"build-{project}")["wheel"])


class BuildWheel(BuildStage):
    compiles = True

    def __init__(self, build: Build, project: str) -> None:
        super().__init__(build)
        self.project = project
        self.name = f"build-{project}"
        self.needs = (
            ("canary", "libuv", "patch") if project == "torch" else ("build-torch", f"checkout-{project}")
        )
        self.source = self.layout.source(project)

    def skip_reason(self) -> str | None:
        return None if self.project in ("torch", *self.plan.companions) else "left out by the recipe"

    def _version_suffix(self) -> str:
        suffix = "+rocm" + self.build.rocm_version.replace("+", ".")
        if not self.plan.stamps_versions:
            return suffix
        # pip upgrades only to a higher version, so the time when these sources last moved is part of it.
        pins = self.build.lock.pins
        stamps = [pins[name].stamp for name in ("torch", ROCM, RECIPE, self.project) if name in pins]
        return f"{suffix}.{max(stamps, default='<time>')}"

    def _object_inputs(self) -> dict[str, str]:
        """A change here drops build/."""
        inputs = compiling.toolchain_inputs(self.build)
        if self.project != "torch":
            inputs["torch wheel"] = self.build.state.values("build-torch")["content"]
        return inputs

    def _configure_inputs(self) -> dict[str, str]:
        """A change here drops CMakeCache.txt, which would otherwise go on giving the old answers."""
        inputs = {
            "target": ",".join(self.plan.target_names),
            "version suffix": self._version_suffix(),
            "TheRock's build script": self.build.state.values("therock")["build_script"],
            **compiling.variable_inputs(self.build),
        }
        if self.project == "torch":
            inputs["flash attention"] = "on" if self.plan.flash_attention else "off"
            inputs["libuv"] = (
                self.build.state.values("libuv")["identity"] if self.build.libuv_root else "none"
            )
            inputs |= {f"fixup {fixup.id}": "on" for fixup in self.build.ledger.in_force()}
            inputs |= {
                f"fixup {n}": "in the SDK"
                for n, edits in compiling.repair_states(self.build).items()
                if edits
            }
        return inputs

    def inputs(self) -> Inputs:
        sources = source_inputs(self.build, self.project)
        return {**sources, **self._configure_inputs(), **self._object_inputs()}

    def _command(self, jobs: int, cache: Changes) -> Command:
        build = self.build
        return build.scripts.build(
            self.project,
            python=build.venv.python,
            source=self.source,
            output=self.layout.wheels(self.project),
            targets=self.plan.target_names,
            version_suffix=self._version_suffix(),
            flash_attention=self.plan.flash_attention,
            flags=build.state.values("therock").get("flags") or expected_build_flags(self.plan.therock.ref),
            changes={**compiling.compile_changes(build, jobs), **cache},
        )

    def commands(self) -> Sequence[Command]:
        return [self._command(self.build.jobs, cache_changes(self.build) if self.project == "torch" else {})]

    def _clean(self, activity: Activity) -> None:
        folder, stamp = self.source / "build", self.layout.records(self.project) / "configured.json"
        now = {
            "objects": {**self._object_inputs(), "source folder": str(self.source)},
            "configuration": self._configure_inputs(),
        }
        before = read_note(stamp)
        if changed := difference(before.get("objects", now["objects"]), now["objects"]):
            compiling.drop(activity, folder, changed)
        elif changed := difference(before.get("configuration", {}), now["configuration"]):
            # Vision and audio have no CMake cache, and do not track their settings.
            compiling.drop(
                activity, folder / "CMakeCache.txt" if self.project == "torch" else folder, changed
            )
        write_document(stamp, now)
        # setuptools' staging folders keep deleted and half-copied files; they hold no object file.
        for staging in [*folder.glob("bdist.*"), *folder.glob("lib.*"), self.layout.wheels(self.project)]:
            files.remove(staging)

    def _ensure_torch(self, activity: Activity) -> None:
        """Vision and audio compile against whichever torch the venv holds."""
        with _INSTALLING_TORCH:
            self.build.venv.heal()
            wheel = built_wheel(self.build, "torch")
            if not wheel.is_installed_in(self.build.venv.site_packages):
                activity.notice("The build venv does not hold this build's torch; installing it.")
                activity.execute(self._torch_requirements(wheel))
                activity.execute(install_files(self.build.venv.python, [wheel.path], self.build.changes()))

    def _torch_requirements(self, wheel: Wheel) -> Command:
        wanted = [str(requirement) for requirement in wheel.requirements if requirement.name != "rocm"]
        changes = {**self.build.changes(), **compiling.constraint_changes(self.build)}
        links = self.build.pypi_downloads.folder.as_uri()
        return pip(
            self.build.venv.python, "install", "--find-links", links, "setuptools", *wanted, changes=changes
        )

    def run(self, activity: Activity) -> Outcome:
        self.build.ledger.write_support_files()
        if self.project == "torch":
            self.build.venv.heal()
        else:
            self._ensure_torch(activity)

        def attempt(cache: Changes) -> None:
            self._clean(activity)
            with_retries(activity, lambda: activity.execute(self._command(activity.jobs, cache)))

        def attempt_and_repair(cache: Changes) -> None:
            compiling.with_repairs(self.build, activity, self.source / "build", lambda: attempt(cache))

        with compiling_sources(self.build, self.project, activity) as sources:
            if self.project == "torch":
                with_cache(self.build, activity, self.source / "build", attempt_and_repair)
            else:
                # torch's extension builder takes no launcher.
                attempt({})
        wheel = self._only_wheel()
        values = {"wheel": wheel.name, "content": Wheel(wheel).content_id, "hand_edits": sources.hand_edits}
        return Outcome(
            values, [wheel], {**sources.inputs, **self._configure_inputs(), **self._object_inputs()}
        )

    def _only_wheel(self) -> Path:
        wheels = list(self.layout.wheels(self.project).glob("*.whl"))
        if len(wheels) != 1:
            raise StageError(
                f"TheRock's build exited 0 but left {len(wheels)} wheels for {self.project}.",
                "Read the stage's log.",
            )
        return wheels[0]
