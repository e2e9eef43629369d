"""sdk: the build venv, with the ROCm SDK downloaded and installed once."""

from collections.abc import Sequence
from importlib.metadata import distributions
from pathlib import Path

from builder.engine.activity import Activity
from builder.engine.fingerprint import Inputs
from builder.engine.stage import Outcome
from builder.errors import StageError
from builder.host import files
from builder.host.documents import read_note, write_document
from builder.host.process import Command
from builder.host.python import pip
from builder.stages.compiling import constraint_changes
from builder.stages.context import Build, BuildStage
from builder.stages.pinning import rocm_pip
from builder.stages.smoke import wants_therock_tests
from builder.therock import sdk
from builder.wheels.install import install_files

SDIST_BACKEND = "setuptools>=70.2"
"""`rocm` is an sdist, so an offline install needs this."""
_BUILD_TOOLS = ("pip", SDIST_BACKEND, "wheel", "packaging", "build", "scikit-build-core")


def download_from_pypi(build: Build, folder: Path, requirements: Sequence[str]) -> Command:
    changes = {**build.changes(), **constraint_changes(build)}
    return pip(
        build.venv.python, "download", "--prefer-binary", "--dest", folder, *requirements, changes=changes
    )


class Sdk(BuildStage):
    name = "sdk"
    needs = ("preflight",)

    def _identity(self) -> dict[str, str]:
        """When one of these changes, the venv is made anew."""
        return {
            "Python": self.plan.python.identity,
            "ROCm SDK": self.build.rocm_version,
            "ROCm index": self.build.rocm_origin,
            "workspace folder": str(self.plan.workspace),
        }

    def _later_needs(self) -> list[str]:
        """Fetched now, so that no network failure can follow the compile."""
        tests = ["pytest"] if wants_therock_tests(self.build) else []
        return [SDIST_BACKEND, *self.build.recipe.runtime_packages, *tests]

    def _constraints(self) -> list[str]:
        return ["cmake<4.5", *self.plan.pairing.constraints]

    def inputs(self) -> Inputs:
        return {
            **self._identity(),
            "target": ",".join(self.plan.target_names),
            "package list": " ".join([*self._later_needs(), *self._constraints()]),
        }

    def _install_tools(self) -> Command:
        changes = {**self.build.changes(), **constraint_changes(self.build)}
        return pip(
            self.build.venv.python,
            "install",
            "--no-compile",
            "--no-warn-script-location",
            *_BUILD_TOOLS,
            changes=changes,
        )

    def _download(self, package: str, folder: Path) -> Command:
        # We keep the file ourselves; pip's cache would hold the same gigabytes again.
        options = ["--no-deps", "--no-build-isolation", "--no-cache-dir", "--progress-bar", "raw"]
        return rocm_pip(
            self.build, "download", *options, "--dest", str(folder), f"{package}=={self.build.rocm_version}"
        )

    def _install(self, packages: Sequence[Path]) -> Command:
        return install_files(self.build.venv.python, packages, self.build.changes(), force=False)

    def _rocm_sdk(self, *arguments: str) -> Command:
        return Command(
            [self.build.venv.python, "-m", "rocm_sdk", *arguments], self.layout.tree, self.build.changes()
        )

    def commands(self) -> Sequence[Command]:
        build, downloads = self.build, self.build.rocm_downloads
        return [
            build.venv.creation(build.changes()),
            self._install_tools(),
            self._download(sdk.META, downloads.staging),
            self._install([downloads.folder / f"rocm-{build.rocm_version}.tar.gz"]),
            self._download("<core, libraries, device and devel, as rocm names them>", downloads.staging),
            self._install([downloads.folder / "<those wheels>"]),
            self._rocm_sdk("init"),
            download_from_pypi(build, build.pypi_downloads.staging, self._later_needs()),
        ]

    def _obtain(self, package: str, activity: Activity) -> Path:
        downloads = self.build.rocm_downloads
        return downloads.find(package) or activity.retrying(
            lambda: downloads.fetch(activity, lambda folder: self._download(package, folder))[0]
        )

    def _installed(self, name: str) -> list[list[str]]:
        """The requirements of each installed copy."""
        return [
            found.requires or []
            for found in distributions(name=name, path=[str(self.build.venv.site_packages)])
        ]

    def damage(self) -> str | None:
        if not self.build.venv.python.exists():
            return "the build venv has lost its Python"
        lost = [name for name in self.build.state.values(self.name)["packages"] if not self._installed(name)]
        return f"{lost[0]} is no longer installed" if lost else None

    def run(self, activity: Activity) -> Outcome:
        build, venv = self.build, self.build.venv
        files.write_if_changed(self.layout.constraints, "".join(f"{line}\n" for line in self._constraints()))
        made_for = venv.root / "rocm-build.json"
        if read_note(made_for) != self._identity() or not venv.python.exists():
            files.remove(venv.root)
            activity.execute(venv.creation(build.changes()))
            activity.retrying(lambda: activity.execute(self._install_tools()))
            write_document(made_for, self._identity())
        venv.heal()

        archives = {sdk.META: self._obtain(sdk.META, activity)}
        if not self._installed(sdk.META):
            activity.execute(self._install([archives[sdk.META]]))
        for name in sdk.choose_packages(self._installed(sdk.META)[0], self.plan.targets):
            archives[name] = self._obtain(name, activity)
        if absent := [path for name, path in archives.items() if not self._installed(name)]:
            activity.execute(self._install(absent))
        root, bin_folder = self._expand(activity)
        activity.retrying(
            lambda: build.pypi_downloads.fetch(
                activity, lambda to: download_from_pypi(build, to, self._later_needs())
            )
        )
        values = {
            "root": build.state.key(root),
            "bin": build.state.key(bin_folder),
            "packages": {name: path.name for name, path in archives.items()},
        }
        return Outcome(
            values, [made_for, venv.scripts, self.layout.constraints, bin_folder, *archives.values()]
        )

    def _expand(self, activity: Activity) -> tuple[Path, Path]:
        activity.execute(self._rocm_sdk("init"))
        utf8 = {"PYTHONIOENCODING": "utf-8"}
        queries = [self._rocm_sdk("path", f"--{kind}") for kind in ("root", "bin")]
        root, bin_folder = (
            Path(Command(q.argv, q.cwd, {**q.changes, **utf8}).output().decode().strip().splitlines()[-1])
            for q in queries
        )
        # Without the right to make symlinks, some releases stop unpacking and still exit 0.
        if not (bin_folder.is_dir() and (root / "lib" / "cmake").is_dir()):
            files.remove(self.build.venv.root)
            raise StageError(
                f"rocm-sdk-devel did not unpack completely into {root}.",
                "On Windows turn on Developer Mode, which allows symlinks, then run the same command again.",
            )
        return root, bin_folder
