"""build-torch, build-vision and build-audio: TheRock's build script, once per project."""

import contextlib
import os
import threading
from collections.abc import Sequence
from pathlib import Path

from builder.config.lock import RECIPE, ROCM
from builder.engine.activity import Activity
from builder.engine.fingerprint import Inputs
from builder.engine.stage import Outcome
from builder.errors import StageError
from builder.host import files
from builder.host.process import Changes, Command
from builder.host.python import pip
from builder.stages import compiling
from builder.stages.build_folder import BuildFolder
from builder.stages.built_sources import compiling_sources, source_inputs
from builder.stages.caching import cache_changes, with_cache
from builder.stages.context import Build, BuildStage
from builder.stages.old_setuptools import old_setuptools_changes
from builder.stages.retrying import with_retries
from builder.therock.scripts import expected_build_flags
from builder.wheels.archive import Wheel
from builder.wheels.install import install_files

_INSTALLING_TORCH = threading.Lock()
_LONG_AGO = 946_684_800  # the year 2000


def built_wheel(build: Build, project: str) -> Wheel:
    return Wheel(build.layout.wheels(project) / build.state.values(f"build-{project}")["wheel"])


def _uses_own_ninja(build: Build) -> bool:
    return not build.recipe.ninja and any(fixup.id == "ninja-pin" for fixup in build.ledger.in_force())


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
        self.folder = BuildFolder(self.source / "build", self.layout.records(project))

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
            # The script installs torch into the build venv, where few of its modules are ever imported.
            changes={"PIP_COMPILE": "0", **compiling.compile_changes(build, jobs), **cache},
        )

    def commands(self) -> Sequence[Command]:
        return [self._command(self.build.jobs, cache_changes(self.build) if self.project == "torch" else {})]

    def _clean(self, activity: Activity) -> None:
        objects = {**compiling.toolchain_inputs(self.build), "source folder": str(self.source)}
        torch = None if self.project == "torch" else built_wheel(self.build, "torch")
        self.folder.prepare(activity, objects, self._configure_inputs(), torch)
        files.remove(self.layout.wheels(self.project))

    def _compile(self, activity: Activity, changes: Changes) -> None:
        from builder.stages.watching import watchers

        # Only vision and audio have a neighbour, and only the tool's own Ninja is sure to draw on a pool.
        can_grow = self.project != "torch" and activity.jobs < self.build.jobs and _uses_own_ninja(self.build)
        with activity.growing_jobs() if can_grow else contextlib.nullcontext[Changes]({}) as pool:
            command = self._command(activity.jobs, {**changes, **pool})
            activity.execute(command, watchers(self.build, self.project, self.folder, activity))

    def _ensure_torch(self, activity: Activity) -> None:
        """Vision and audio compile against whichever torch the venv holds."""
        with _INSTALLING_TORCH:
            self.build.venv.heal()
            wheel = built_wheel(self.build, "torch")
            if not wheel.is_installed_in(self.build.venv.site_packages):
                activity.notice("The build venv does not hold this build's torch; installing it.")
                activity.execute(self._torch_requirements(wheel))
                activity.execute(install_files(self.build.venv.python, [wheel.path], self.build.changes()))
            # pip dates them today. The build folders are dropped when one of them really changes.
            for header in wheel.headers:
                os.utime(self.build.venv.site_packages / header, (_LONG_AGO, _LONG_AGO))

    def _torch_requirements(self, wheel: Wheel) -> Command:
        wanted = [str(requirement) for requirement in wheel.requirements if requirement.name != "rocm"]
        changes = {"PIP_COMPILE": "0", **self.build.changes(), **compiling.constraint_changes(self.build)}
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

        setuptools = old_setuptools_changes(self.build, self.project, activity)

        def attempt(cache: Changes) -> None:
            def clean_and_compile() -> None:
                self._clean(activity)
                self._compile(activity, {**cache, **setuptools})

            with_retries(activity, clean_and_compile)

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
