"""Runs the children of both sides in the same environment."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from builder.host.environment import base_changes, git_changes

JOBS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
REPOSITORY = Path(__file__).resolve().parents[2]
_NATIVE_CALLS = """
import torch, torchaudio, torchvision
assert torch.native_text("mini_kernel").startswith("hip")
for companion in (torchaudio, torchvision):
    assert companion.native.mini_torch_sum() == torch.native.mini_add(20, 22)
for package in (torch, torchaudio, torchvision):
    assert package.native.generated_0(None, 0) is not None
"""


class BenchmarkError(Exception):
    """A run did not do what its case is meant to time."""


def environment(variables: Mapping[str, str]) -> dict[str, str]:
    """Without the user's own settings, which could add an index, a cache or a compiler launcher."""
    settings = ("PIP_", "CCACHE_", "SCCACHE_", "CMAKE_", "ROCM_BUILD_", "PYTHONDONTWRITEBYTECODE")
    merged = {
        **{name: value for name, value in os.environ.items() if not name.startswith(settings)},
        **base_changes(),
        **git_changes(allow_local=True),
        "PIP_CONFIG_FILE": os.devnull,
        # pip caches plain HTTP only from a trusted host.
        "PIP_TRUSTED_HOST": "127.0.0.1",
        "no_proxy": "127.0.0.1",
        **variables,
    }
    return {name: value for name, value in merged.items() if value is not None}


def run(
    *argv: str | Path, cwd: Path = REPOSITORY, variables: Mapping[str, str] | None = None, exit_code: int = 0
) -> str:
    words = [str(word) for word in argv]
    result = subprocess.run(
        words,
        cwd=cwd,
        env=environment(variables or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if result.returncode != exit_code:
        raise BenchmarkError(
            f"{' '.join(words)} exited with {result.returncode}, not {exit_code}:\n"
            f"{result.stdout[-3000:]}\n{result.stderr[-3000:]}"
        )
    return result.stdout.strip()


def call_native_code(venv: Path) -> None:
    run(venv / "bin" / "python", "-I", "-c", _NATIVE_CALLS, cwd=venv)
