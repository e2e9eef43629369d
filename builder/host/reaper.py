"""Ends the processes that carry an owner mark in their environment (Linux).

Run as a script, it waits for its parent to die and then ends all that the parent started. A mark
reaches further than a process group: ninja gives each compiler a group of its own.
"""

import contextlib
import os
import signal
import sys
import time
from pathlib import Path

VARIABLE = "_ROCM_BUILD_OWNER"
_GRACE_SECONDS = 2.0


def _marked(prefix: str) -> list[int]:
    needle = f"{VARIABLE}={prefix}".encode()
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if needle in (entry / "environ").read_bytes():
                found.append(int(entry.name))
    return found


def reap(prefix: str, grace: float = _GRACE_SECONDS) -> None:
    """Asks first, so that git drops its locks and ninja its half-written outputs."""
    if sys.platform != "win32":
        start = time.monotonic()
        asked: set[int] = set()
        while (alive := _marked(prefix)) and time.monotonic() - start < grace + 5:
            overdue = time.monotonic() - start >= grace
            for pid in alive if overdue else set(alive) - asked:
                with contextlib.suppress(OSError):
                    os.kill(pid, signal.SIGKILL if overdue else signal.SIGTERM)
            asked.update(alive)
            time.sleep(0.02)


if __name__ == "__main__":
    sys.stdin.buffer.read()
    reap(sys.argv[1], grace=0.2)
