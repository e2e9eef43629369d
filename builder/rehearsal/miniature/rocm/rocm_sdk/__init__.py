"""A stand-in for the ROCm SDK's Python package."""

import sysconfig
from importlib.metadata import version
from pathlib import Path

SITE = Path(sysconfig.get_path("purelib"))


def find_libraries(*shortnames: str) -> list[Path]:
    """One text file stands for every library, but those that this release has removed."""
    core = SITE / "_rocm_sdk_core"
    for name in shortnames:
        if (core / "removed" / name).exists():
            raise ModuleNotFoundError(f"Unknown rocm library '{name}'")
    return [core / "stand-in.txt" for _ in shortnames]


def initialize_process(*, preload_shortnames: list[str], check_version: str) -> None:
    if (installed := version("rocm-sdk-core")) != check_version.partition(".post")[0]:
        raise RuntimeError(f"This torch was built for ROCm {check_version}, and {installed} is installed.")
    find_libraries(*preload_shortnames)
