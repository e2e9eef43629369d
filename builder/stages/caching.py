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
from builder.host.remote_cache import remote_variables, tools_for
from builder.stages.compiling import drop
from builder.stages.context import Build

_LAUNCHER = "CMAKE_CXX_COMPILER_LAUNCHER"
_NO_CACHE = {"USE_CCACHE": "OFF"}  # left alone, torch looks for ccache itself


def _below_the_users(build: Build, defaults: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in defaults.items() if name not in {*os.environ, *build.recipe.env}}


def _tool(build: Build) -> str | None:
    return compiler_cache.find_cache(build.recipe.compiler_cache, build.recipe.env, build.recipe.remote_cache)


def _local_changes(build: Build) -> dict[str, str]:
    if (tool := _tool(build)) is None:
        return _below_the_users(build, _NO_CACHE)
    return _below_the_users(
        build, compiler_cache.cache_variables(tool, build.plan.workspace, hip=build.recipe.cache_hip)
    )


def _remote_changes(build: Build) -> dict[str, str]:
    tool, url = _tool(build), build.recipe.remote_cache
    return (
        _below_the_users(build, remote_variables(tool, url))
        if url and tool and tool in tools_for(url)
        else {}
    )


def cache_changes(build: Build) -> dict[str, str]:
    return _local_changes(build) | _remote_changes(build)


@contextlib.contextmanager
def _session(build: Build, activity: Activity) -> Iterator[Changes]:
    tool, local, remote = _tool(build), _local_changes(build), _remote_changes(build)
    if (url := build.recipe.remote_cache) and tool not in tools_for(url):
        activity.notice(f"The shared cache needs {' or '.join(tools_for(url))}; compiling without it.")
    if tool is None:
        yield local
        return
    tally = build.cache_tally = build.cache_tally or Tally(tool)
    settings = {**build.changes(), **local, **build.recipe.env}
    if tool == "ccache":
        log = build.layout.records("torch") / "ccache.log"
        with compiler_cache.ccache_session(settings, log, tally, activity.notice) as own:
            yield {**local, **remote, **own}
        return
    if remote:
        # A server that is already running would go on with the storage that it has.
        remote |= _below_the_users(build, {"SCCACHE_SERVER_PORT": compiler_cache.free_port()})
    for storage in [remote, {}] if remote else [{}]:
        with compiler_cache.sccache_session({**settings, **storage}, tally) as answers:
            if answers:
                yield {**local, **storage}
                return
        activity.notice(f"sccache did not start; compiling without {'the shared' if storage else 'a'} cache.")
    yield _NO_CACHE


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
