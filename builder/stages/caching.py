"""Puts a compiler cache in front of torch's compilers. The cache is no input: it changes no wheel."""

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from builder.engine.activity import Activity
from builder.errors import CommandError
from builder.host import compiler_cache
from builder.host.compiler_cache import Tally
from builder.host.process import Changes
from builder.stages.compiling import drop
from builder.stages.context import Build

_LAUNCHER = "CMAKE_CXX_COMPILER_LAUNCHER"
_NO_CACHE = {"USE_CCACHE": "OFF"}  # left alone, torch looks for ccache itself


def _below_the_users(build: Build, defaults: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in defaults.items() if name not in {*os.environ, *build.recipe.env}}


def cache_changes(build: Build) -> dict[str, str]:
    tool = compiler_cache.find_cache(build.recipe.compiler_cache, build.recipe.env)
    if tool is None:
        return _below_the_users(build, _NO_CACHE)
    return _below_the_users(
        build, compiler_cache.cache_variables(tool, build.plan.workspace, hip=build.recipe.cache_hip)
    )


@contextlib.contextmanager
def _session(build: Build, activity: Activity) -> Iterator[Changes]:
    tool, changes = (
        compiler_cache.find_cache(build.recipe.compiler_cache, build.recipe.env),
        cache_changes(build),
    )
    if tool is None:
        yield changes
        return
    tally = build.cache_tally = build.cache_tally or Tally(tool)
    settings = {**build.changes(), **changes, **build.recipe.env}
    if tool == "ccache":
        with compiler_cache.ccache_session(
            settings, build.layout.records("torch") / "ccache.log", tally
        ) as own:
            yield {**changes, **own}
        return
    with compiler_cache.sccache_session(settings, tally) as answers:
        if not answers:
            activity.notice("sccache's server did not start; compiling without a cache.")
        yield changes if answers else _NO_CACHE


def with_cache(build: Build, activity: Activity, folder: Path, attempt: Callable[[Changes], None]) -> None:
    with _session(build, activity) as changes:
        wanted = {**os.environ, **build.recipe.env, **changes}.get(_LAUNCHER) or ""
        # A folder that began without a cache goes on so: a new launcher would recompile every object.
        if compiler_cache.configured_launcher(folder) not in ("", wanted):
            drop(activity, folder / "CMakeCache.txt", "the compiler cache changed")
        try:
            attempt(changes)
        except CommandError as error:
            if wanted != "ccache" or "ccache: error" not in error.output:
                raise
            activity.notice("ccache itself failed; going on without it.")
            attempt({**changes, "CCACHE_DISABLE": "1"})
