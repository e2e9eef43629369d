"""Asks the remotes what each moving ref and the SDK version mean today, and writes the lock."""

import json

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from builder.config.lock import RECIPE, ROCM
from builder.config.plan import Source
from builder.engine.activity import Activity
from builder.errors import CommandError, UsageError
from builder.host.process import Command
from builder.host.python import pip
from builder.sources import refs
from builder.stages.context import Build
from builder.therock.revisions import find_revision


def rocm_pip(build: Build, *arguments: str) -> Command:
    """pip with AMD's index and no other."""
    index, links = build.plan.index_url, build.recipe.find_links
    where = [
        *(["--index-url", index] if index else ["--no-index"]),
        *(["--find-links", links] if links else []),
    ]
    changes = {**build.changes(), "PIP_INDEX_URL": None, "PIP_EXTRA_INDEX_URL": index, "PIP_FIND_LINKS": None}
    python = build.venv.python if arguments[0] == "download" else build.plan.python.executable
    return pip(python, *arguments, "--pre", *where, changes={**changes, "PIP_NO_INDEX": None})


def newest_rocm(build: Build) -> str:
    answer = rocm_pip(
        build, "index", "versions", "rocm", "--json", "--retries", "1", "--timeout", "30"
    ).capture()
    if answer.returncode != 0:
        raise CommandError(
            f"The index {build.rocm_origin} cannot be reached, or has no package called rocm.",
            "Check --index-url, the network and any proxy, then run the same command again.",
            output=answer.complaint,
        )
    offered = sorted(json.loads(answer.text)["versions"], key=Version)
    prereleases = True if build.plan.pairing.moving else None
    if matching := list(SpecifierSet(build.plan.rocm_version).filter(offered, prereleases)):
        return str(max(matching, key=Version))
    raise UsageError(
        f"{build.rocm_origin} has no ROCm {build.plan.rocm_version}.",
        f"Pass --rocm-version with one that it has, such as {', '.join(offered[-3:])}.",
    )


def ask_origin(build: Build, name: str, source: Source) -> str:
    if refs.is_commit(source.ref) and name in build.plan.companions:
        return source.ref
    known = find_revision(source.ref) if name == "therock" else None
    return refs.resolve(source, build.changes(), known.commit if known else None)


def pin_source(build: Build, name: str, source: Source, activity: Activity) -> None:
    earlier = build.lock.get(name, source.origin, source.ref)
    if earlier and not build.plan.update:
        commit = earlier.resolved
    else:
        commit = activity.retrying(lambda: ask_origin(build, name, source))
    if earlier and earlier.resolved != commit:
        activity.notice(f"{name} {source.ref} moved from {earlier.resolved[:12]} to {commit[:12]}.")
    build.lock.put(name, source.origin, source.ref, commit)


def pin_everything(build: Build, activity: Activity) -> None:
    plan = build.plan
    sources = {"therock": plan.therock, "torch": plan.torch, "libuv": plan.libuv}
    for name in plan.companions:
        # A branch named in related_commits is known from an earlier checkout.
        sources[name] = build.named_source(name)
        if sources[name] is None and (pin := build.lock.pins.get(name)) and not refs.is_commit(pin.ref):
            sources[name] = Source(pin.origin, pin.ref)
    for name, source in sources.items():
        if source:
            pin_source(build, name, source, activity)
    earlier = build.lock.get(ROCM, build.rocm_origin, plan.rocm_version)
    version = (
        earlier.resolved if earlier and not plan.update else activity.retrying(lambda: newest_rocm(build))
    )
    if earlier and earlier.resolved != version:
        activity.notice(f"The ROCm SDK moved from {earlier.resolved} to {version}.")
    build.lock.put(ROCM, build.rocm_origin, plan.rocm_version, version)
    if plan.published:
        build.lock.put(RECIPE, "", "", plan.recipe_id)
