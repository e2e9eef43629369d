"""What later code reads from each stage's record. A state that lacks it is damaged."""

from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field

from builder.diagnose.check import Check
from builder.engine.state import State
from builder.stages.layout import PROJECTS, Layout


@dataclass
class _TheRock:
    flags: list[str]
    build_script: str
    preloads: list[str] | None = None


@dataclass
class _Sdk:
    root: str
    bin: str
    packages: Annotated[dict[str, str], Field(min_length=1)]
    offered: dict[str, str] = field(default_factory=dict)
    hashes: dict[str, str] = field(default_factory=dict)
    unidentified: dict[str, str | None] = field(default_factory=dict)


@dataclass
class _Canary:
    repairs: dict[str, int]


@dataclass
class _Libuv:
    identity: str


@dataclass
class _Patch:
    sources: dict[str, str]


@dataclass
class _Wheel:
    wheel: str
    content: str
    hand_edits: list[str]


@dataclass
class _Bundle:
    id: str
    name: str
    wheels: list[str]


@dataclass
class _Smoke:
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
