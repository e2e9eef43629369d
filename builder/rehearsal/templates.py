"""Reads the miniature's files."""

from pathlib import Path

MINIATURE = Path(__file__).with_name("miniature")
Files = dict[str, bytes]
# Under their real names these would act on this repository and its wheel.
_REAL_NAMES = {"gitignore": ".gitignore", "pyproject.toml.in": "pyproject.toml"}


def read_template(*folders: str) -> Files:
    """Later folders add to earlier ones."""
    found = {}
    for root in (MINIATURE / folder for folder in folders):
        for path in sorted(root.rglob("*")):
            if path.is_file() and "__pycache__" not in path.parts:
                name = path.relative_to(root).as_posix()
                found[_REAL_NAMES.get(name, name)] = path.read_bytes()
    return found
