"""What later code reads from each stage's record. A state that lacks it is damaged."""

from typing import Annotated, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from builder.diagnose.check import Check
from builder.engine.state import State
from builder.stages.layout import PROJECTS, Layout


class _TheRock(TypedDict):
    flags: list[str]
    build_script: str
    preloads: NotRequired[list[str] | None]


class _Sdk(TypedDict):
    root: str
    bin: str
    packages: Annotated[dict[str, str], Field(min_length=1)]
    offered: NotRequired[dict[str, str]]
    hashes: NotRequired[dict[str, str]]
    unidentified: NotRequired[dict[str, str | None]]


class _Canary(TypedDict):
    repairs: dict[str, int]


class _Libuv(TypedDict):
    identity: str


class _Patch(TypedDict):
    sources: dict[str, str]


class _Wheel(TypedDict):
    wheel: str
    content: str
    hand_edits: list[str]


class _Bundle(TypedDict):
    id: str
    name: str
    wheels: list[str]


class _Smoke(TypedDict):
    checks: list[Check]
    tested_on_gpu: bool


_VALUES: dict[str, type] = {
    "therock": _TheRock,
    "sdk": _Sdk,
    "canary": _Canary,
    "libuv": _Libuv,
    "patch": _Patch,
    **{f"build-{project}": _Wheel for project in PROJECTS},
    "bundle": _Bundle,
    "smoke": _Smoke,
}


def read_state(layout: Layout) -> State:
    return State(layout.state, layout.root, _VALUES)
