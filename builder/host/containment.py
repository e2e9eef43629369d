"""Starts a child so that its whole tree ends with it, and with this process."""

import contextlib
import functools
import itertools
import os
import subprocess
import sys
import uuid
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from builder.host import reaper

_OWNER = uuid.uuid4().hex
_child_numbers = itertools.count()


@functools.cache
def _start_reaper() -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-I", "-S", reaper.__file__, _OWNER],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


@contextlib.contextmanager
def contained(
    argv: Sequence[str],
    cwd: Path | None,
    env: Mapping[str, str],
    *,
    stdin: int,
    stderr: int,
    background: bool,
) -> Iterator["subprocess.Popen[bytes]"]:
    """Leaving the block ends whatever is left of the child's tree. `background` lowers its priority."""
    _start_reaper()
    mark = f"{_OWNER}-{next(_child_numbers)}-"
    child = subprocess.Popen(
        argv,
        cwd=cwd,
        env={**env, reaper.VARIABLE: mark},
        stdin=stdin,
        stdout=subprocess.PIPE,
        stderr=stderr,
        start_new_session=True,
    )
    try:
        if background:
            with contextlib.suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, child.pid, 10)
        yield child
    finally:
        if background or child.poll() is None:
            reaper.reap(mark)
        child.kill()
        child.wait()
