"""What the stages that compile share: their environment, and repair after a failure."""

import os
from collections.abc import Callable
from pathlib import Path

from builder.diagnose.cmake_probe import hip_probe_error
from builder.engine.activity import Activity
from builder.engine.fingerprint import digest
from builder.errors import CommandError
from builder.fixups.catalogue import Fixup
from builder.host import environment, files
from builder.host.process import Changes, changed_environment, find_program, variable_key
from builder.host.secrets import is_secret_name
from builder.host.toolchain import own_cmake, own_ninja
from builder.stages.context import Build


def ninja_source(build: Build) -> Path:
    """Found as doctor finds it, so on Windows a recipe may leave out `.exe`."""
    named = build.recipe.ninja or str(own_ninja())
    return find_program(named) or Path(named)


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
    leading += build.toolchain.folders
    # Repairs are for the SDK's compilers, and the canary may be changing them at this moment.
    repairs = ledger.support_variables(changed_environment(build.recipe.env), os.pathsep) if with_sdk else {}
    return {
        **activated,
        **build.changes(),
        **constraint_changes(build),
        # torch's C++ tests are no use to someone who wants wheels. TheRock leaves them out on Windows only.
        "BUILD_TEST": os.environ.get("BUILD_TEST", "0"),
        **{variable_key(name): value for name, value in build.recipe.env.items()},
        **repairs,
        "PATH": environment.search_path(leading, environment.users_path(build.recipe.env)),
        "CMAKE_EXECUTABLE": str(own_cmake()),
        # On Windows scikit-build-core would choose Visual Studio's generator, which ignores CXX.
        "CMAKE_GENERATOR": "Ninja",
        "MAX_JOBS": str(jobs),
        "CMAKE_BUILD_PARALLEL_LEVEL": str(jobs),
    }


def users_variables(build: Build) -> dict[str, str]:
    """What the shell and the recipe say about how to compile."""
    inherited = environment.inherited_build_variables()
    names = sorted(inherited.keys() - build.toolchain.overrides)
    return {name: inherited[name] for name in names} | build.recipe.env


def wants_distributed(build: Build) -> bool:
    switch = users_variables(build).get("USE_DISTRIBUTED", "ON")
    return build.recipe.libuv is not False and environment.is_on(switch)


def variable_inputs(build: Build) -> dict[str, str]:
    """Switches are shown in a stage's reason; any other value may be private."""
    return {
        f"variable {name}": value if len(value) < 6 else digest(value)
        for name, value in users_variables(build).items()
        if not is_secret_name(name)
    }


def toolchain_inputs(build: Build) -> dict[str, str]:
    """When one of these changes, no object file may be reused."""
    return {
        "toolset": build.toolchain.identity,
        "ROCm SDK": build.sdk_identity,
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


def _owner_of_repairs(build: Build) -> str:
    return f"{build.toolchain.identity} with ROCm {build.sdk_identity}"


def _has_built_torch(build: Build) -> bool:
    record = build.state.record("build-torch")
    return bool(
        record and record.phase == "done" and toolchain_inputs(build).items() <= record.inputs.items()
    )


def doubted_repairs(build: Build) -> list[Fixup]:
    """Those of another toolchain. One of unknown origin is trusted once torch has been built with it."""
    return build.ledger.repairs_not_for(
        [_owner_of_repairs(build), *([None] if _has_built_torch(build) else [])]
    )


def take_back(build: Build, activity: Activity, repairs: list[Fixup]) -> None:
    """A repair belongs to the toolchain that needed it, and can break another."""
    for fixup in repairs:
        build.ledger.revert(fixup)
        activity.notice(f"Took back the fixup {fixup.id}: {_owner_of_repairs(build)} may not need it.")


def with_repairs(build: Build, activity: Activity, build_folder: Path, attempt: Callable[[], None]) -> None:
    """Retries once for each remedy that a failure's output calls for."""
    owner = _owner_of_repairs(build)
    take_back(build, activity, build.ledger.repairs_not_for([owner, None]))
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
            (fixup.id, how) for fixup, how in build.ledger.repair(f"{hidden or ''}\n{failure.output}", owner)
        )
        if (remedy := next((r for r in remedies if r not in tried), None)) is None:
            raise failure
        tried.add(remedy)
        activity.notice(f"Applied the fixup {remedy[0]} ({remedy[1]}); trying again.")
