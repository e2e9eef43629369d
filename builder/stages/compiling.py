"""What the stages that compile share: their environment, and repair after a failure."""

import os
from collections.abc import Callable
from pathlib import Path

from builder.diagnose.cmake_probe import hip_probe_error
from builder.engine.activity import Activity
from builder.engine.fingerprint import digest
from builder.errors import CommandError
from builder.host import environment, files
from builder.host.process import Changes
from builder.host.secrets import is_secret_name
from builder.host.toolchain import own_cmake, own_ninja
from builder.stages.context import Build


def ninja_source(build: Build) -> Path:
    return Path(build.recipe.ninja) if build.recipe.ninja else own_ninja()


def constraint_changes(build: Build) -> Changes:
    # pip splits this variable on spaces, so the path travels as a URI.
    constraints = [os.environ.get("PIP_CONSTRAINT"), build.layout.constraints.as_uri()]
    return {"PIP_CONSTRAINT": " ".join(filter(None, constraints))}


def compile_changes(build: Build, jobs: int, *, with_sdk: bool = True) -> Changes:
    ledger, activated = build.ledger, build.toolchain.changes
    leading = [*ledger.leading_folders(), own_cmake().parent]
    if with_sdk:
        # Without the SDK's bin, torch's BLAS probe cannot run and picks the wrong ABI.
        leading += [build.venv.scripts, build.sdk_path("bin")]
    inherited_path = build.recipe.env.get("PATH") or activated.get("PATH") or os.environ.get("PATH", "")
    return {
        **activated,
        **build.changes(),
        **constraint_changes(build),
        # torch's C++ tests are no use to someone who wants wheels. TheRock leaves them out on Windows only.
        "BUILD_TEST": os.environ.get("BUILD_TEST", "0"),
        **build.recipe.env,
        **ledger.support_variables({**os.environ, **build.recipe.env}, os.pathsep),
        "PATH": environment.search_path(leading, inherited_path),
        "CMAKE_EXECUTABLE": str(own_cmake()),
        # On Windows scikit-build-core would choose Visual Studio's generator, which ignores CXX.
        "CMAKE_GENERATOR": "Ninja",
        "MAX_JOBS": str(jobs),
        "CMAKE_BUILD_PARALLEL_LEVEL": str(jobs),
    }


def variable_inputs(build: Build) -> dict[str, str]:
    """Switches are shown in a stage's reason; any other value may be private."""
    inherited = environment.inherited_build_variables()
    variables = {
        name: inherited[name] for name in sorted(inherited.keys() - build.toolchain.overrides)
    } | build.recipe.env
    return {
        f"variable {name}": value if len(value) < 6 else digest(value)
        for name, value in variables.items()
        if not is_secret_name(name)
    }


def toolchain_inputs(build: Build) -> dict[str, str]:
    """When one of these changes, no object file may be reused."""
    return {
        "toolset": build.toolchain.identity,
        "ROCm SDK": build.rocm_version,
        "Python": build.plan.python.identity,
    }


def repair_states(build: Build) -> dict[str, int]:
    """The repairs in force, each with the number of SDK files that hold its edit."""
    ledger = build.ledger
    return {fixup.id: ledger.edited_count(fixup, "sdk") for fixup in ledger.in_force() if fixup.trigger}


def drop(activity: Activity, path: Path, reason: str) -> None:
    if path.exists():
        activity.notice(f"Removing {path}: {reason}.")
        files.remove(path)


def with_repairs(build: Build, activity: Activity, build_folder: Path, attempt: Callable[[], None]) -> None:
    """Retries once for each remedy that a failure's output calls for."""
    tried: set[tuple[str, str]] = set()
    while True:
        build.ledger.write_support_files()
        try:
            attempt()
            failure = None
        except CommandError as error:
            failure = error
        if hidden := hip_probe_error(build_folder):
            activity.notice(
                f"CMake could not identify the HIP compiler. CMakeConfigureLog.yaml has the cause:\n{hidden}"
            )
        if failure is None:
            return
        remedies = (
            (fixup.id, how) for fixup, how in build.ledger.repair(f"{hidden or ''}\n{failure.output}")
        )
        if (remedy := next((r for r in remedies if r not in tried), None)) is None:
            raise failure
        tried.add(remedy)
        activity.notice(f"Applied the fixup {remedy[0]} ({remedy[1]}); trying again.")
