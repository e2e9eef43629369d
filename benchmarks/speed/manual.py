"""The manual procedure: TheRock's scripts, run by hand one after another, with no compiler cache."""

import os
import shutil
import sys
import time
from pathlib import Path

from benchmarks.speed.commands import JOBS, call_native_code, run
from benchmarks.speed.miniature import ROCM_VERSION, TARGET, THEROCK_REF, TORCH_REF, Remotes
from builder.host.toolchain import own_cmake, own_ninja

_PROJECTS = ("torch", "audio", "vision")
_SDK_PACKAGES = (
    "rocm-sdk-core",
    "rocm-sdk-libraries",
    f"rocm-sdk-device-{TARGET}",
    "rocm-sdk-devel",
    "rocm",
)


class Manual:
    def __init__(self, folder: Path, remotes: Remotes) -> None:
        self._folder = folder
        self._remotes = remotes
        self._build_venv = folder / "build-venv"
        self._user_venv = folder / "user-venv"
        self._scripts = folder / "TheRock" / "external-builds" / "pytorch"
        leading = [self._build_venv / "bin", own_cmake().parent, own_ninja().parent]
        self._variables = {
            "PATH": os.pathsep.join([*map(str, leading), os.environ["PATH"]]),
            "MAX_JOBS": str(JOBS),
            "CCACHE_DISABLE": "1",
            "CCACHE_DIR": str(folder / "unused-compiler-cache"),
            "PIP_CACHE_DIR": str(folder / "pip-cache"),
            "PIP_INDEX_URL": remotes.pypi_index,
            # `rocm` is an sdist, and the stand-in for AMD's index has no setuptools to build it with.
            "PIP_EXTRA_INDEX_URL": remotes.pypi_index,
        }
        # The environment that the wheels are meant for exists beforehand, so making it is not timed.
        run(sys.executable, "-m", "venv", self._user_venv)

    def _pip_install(self, venv: Path, *arguments: str | Path) -> None:
        python = venv / "bin" / "python"
        run(python, "-m", "pip", "install", *arguments, cwd=self._folder, variables=self._variables)

    def _script(self, *argv: str | Path) -> None:
        run(self._build_venv / "bin" / "python", *argv, cwd=self._scripts, variables=self._variables)

    def _set_up(self) -> None:
        # Git ignores --depth for a plain path, unless told not to take its local shortcut.
        shallow = ["--no-local", "--depth", "1", "--branch", THEROCK_REF]
        run("git", "clone", *shallow, self._remotes.origin("therock"), self._folder / "TheRock")
        run(sys.executable, "-m", "venv", self._build_venv)
        self._pip_install(self._build_venv, "packaging", "setuptools", "wheel")

    def _check_out(self) -> None:
        related = ["--require-related-commit", "--torch-dir", str(self._folder / "torch")]
        for project in _PROJECTS:
            self._script(
                *(f"pytorch_{project}_repo.py", "checkout", "--depth", "1"),
                *("--checkout-dir", self._folder / project),
                *("--gitrepo-origin", self._remotes.origin(project)),
                *(["--repo-hashtag", TORCH_REF] if project == "torch" else related),
            )
        # The hand edit for torch's licence scan, made in advance: no failed attempt counts against this side.
        shutil.rmtree(self._folder / "torch" / "third_party" / "oddity")

    def _build(self) -> None:
        self._script(
            *("build_prod_wheels.py", "build", "--install-rocm"),
            *("--index-url", self._remotes.rocm_index),
            *("--rocm-sdk-version", f"=={ROCM_VERSION}"),
            *("--rocm-extras", f"device-{TARGET}"),
            *("--pytorch-rocm-arch", TARGET),
            *("--pytorch-dir", self._folder / "torch"),
            *("--pytorch-audio-dir", self._folder / "audio"),
            *("--pytorch-vision-dir", self._folder / "vision"),
            *("--output-dir", self._folder / "wheels"),
        )

    def _clean(self) -> None:
        (self._folder / "torch" / "build" / "CMakeCache.txt").unlink()
        for project in ("audio", "vision"):
            shutil.rmtree(self._folder / project / "build")

    def _install(self, *wheel_options: str) -> None:
        for package in _SDK_PACKAGES:
            self._pip_install(
                self._user_venv, "--index-url", self._remotes.rocm_index, f"{package}=={ROCM_VERSION}"
            )
        for name in ("torch", "torchaudio", "torchvision"):
            [wheel] = (self._folder / "wheels").glob(f"{name}-*.whl")
            self._pip_install(self._user_venv, *wheel_options, wheel)
        call_native_code(self._user_venv)

    def time_first_build(self) -> float:
        started = time.perf_counter()
        self._set_up()
        self._check_out()
        self._build()
        self._install()
        return time.perf_counter() - started

    def time_rebuild(self) -> float:
        started = time.perf_counter()
        self._clean()
        self._build()
        # The versions are the same, so pip would otherwise keep the old wheels.
        self._install("--force-reinstall", "--no-deps")
        return time.perf_counter() - started

    def compile_seconds(self) -> float:
        """The wall time of the three Ninja runs of the first build, from their logs."""
        logs = [(self._folder / project / "build" / ".ninja_log").read_text() for project in _PROJECTS]
        return sum(max(int(row.split("\t")[1]) for row in log.splitlines()[1:]) for log in logs) / 1000
