"""The host compiler of a plan. doctor and the build both ask here, so they get the same answer."""

import contextlib

from builder.config.plan import Plan
from builder.engine.fingerprint import Inputs, digest
from builder.engine.state import State
from builder.errors import NotReadyError
from builder.host import msvc
from builder.host.process import WINDOWS
from builder.host.toolchain import Toolchain, find_toolchain


def _last_compile(plan: Plan) -> Inputs:
    record = State(plan.workspace / plan.tree_name / "state.json", plan.workspace).record("build-torch")
    return record.inputs if record else {}


def _toolset(plan: Plan) -> msvc.Toolset:
    """A preview that torch was compiled with stays, because a change would drop every object file."""
    toolsets = msvc.find_toolsets()
    in_use = _last_compile(plan).get("toolset") if any(t.preview for t in toolsets) else None
    accepted = [t for t in toolsets if Toolchain.of(t).identity == in_use]
    return msvc.choose_toolset(toolsets, plan.recipe.msvc_toolset, accepted)


def toolchain_of(plan: Plan) -> Toolchain:
    if WINDOWS:
        return Toolchain.of(_toolset(plan))
    variables = plan.recipe.env
    toolchain = find_toolchain(variables.get("CXX"), None, variables)
    if "PATH" in variables:
        # The first release compiled on the recipe's PATH too, but recorded the compiler on the prompt's.
        last = _last_compile(plan)
        if last.get("variable PATH") == digest(variables["PATH"]) and last["toolset"] != toolchain.identity:
            with contextlib.suppress(NotReadyError):
                if (as_recorded := find_toolchain(variables.get("CXX"), None)).identity == last["toolset"]:
                    return as_recorded
    return toolchain
