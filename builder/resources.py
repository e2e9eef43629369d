"""Finds the data folders that ship with the tool."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent


def shipped_folder(name: str) -> Path:
    """`patches` or `recipes`: inside the package when installed, beside it in a checkout."""
    installed = _PACKAGE / name
    return installed if installed.is_dir() else _PACKAGE.parent / name


def tool_version() -> str:
    from importlib.metadata import version

    return version("rocm-build")
