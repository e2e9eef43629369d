"""The released product, taken from git, for tests of what it stored and offered."""

import io
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

COMMIT = "412e95c"
# An editable install adds a finder that would lead `builder` back to today's code.
_LAUNCHER = """import runpy, sys
sys.meta_path[:] = [finder for finder in sys.meta_path if "ScikitBuild" not in type(finder).__name__]
sys.path.insert(0, sys.argv.pop(1))
"""


def unpack(folder):
    archive = ["git", "archive", COMMIT, "builder", "patches", "recipes"]
    found = subprocess.run(archive, cwd=Path(__file__).parents[1], capture_output=True)
    if found.returncode != 0:
        pytest.skip(f"this copy of the project lacks the released commit {COMMIT}")
    with tarfile.open(fileobj=io.BytesIO(found.stdout)) as content:
        content.extractall(folder, filter="data")
    return folder


def python(folder, code):
    """The command line that runs `code`, where `builder` is the release that `unpack` put in `folder`."""
    return [sys.executable, "-c", _LAUNCHER + code, str(folder)]


def program(folder):
    """The released `rocm-build`, as `program=` for the driver."""
    return python(folder, "runpy.run_module('builder', run_name='__main__')")
