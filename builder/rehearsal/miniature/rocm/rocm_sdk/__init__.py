"""A stand-in for the ROCm SDK's Python package."""

from importlib.metadata import version


def initialize_process(*, preload_shortnames: list[str], check_version: str) -> None:
    if (installed := version("rocm-sdk-core")) != check_version:
        raise RuntimeError(f"This torch was built for ROCm {check_version}, and {installed} is installed.")
