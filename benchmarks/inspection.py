"""Time and peak memory of inspecting a 2 GiB wheel that is one DLL. It needs 4 GiB of temporary space.

Run it from the repository's root as `python -m benchmarks.inspection`.
"""

import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import chain, repeat
from multiprocessing import get_context
from pathlib import Path

import psutil

from builder.wheels.inspection import Expectation, inspect_wheels
from tests.synthetic_wheels import offload_bundle, pe_file, write_wheel

MIB = 1 << 20
DLL_MIB = 2048
LIMIT_MB = 300


def peak_bytes() -> int:
    if sys.platform == "win32":
        return int(psutil.Process().memory_info().peak_wset)
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def measure(wheel: Path) -> tuple[dict[str, str], float, int]:
    expected = Expectation(("gfx1150",), "cp312", "win-amd64", "7.14.0", False, None)
    start = time.perf_counter()
    statuses: dict[str, str] = {check.id: check.status for check in inspect_wheels([wheel], [], expected)}
    return statuses, time.perf_counter() - start, peak_bytes()


def main() -> None:
    # The device code comes last, so finding it shows that the whole DLL was read.
    header = pe_file(["kernel32.dll"], ["dbghelp.dll"], padding=DLL_MIB * MIB)
    dll = chain([header], repeat(os.urandom(MIB), DLL_MIB), [offload_bundle("gfx1150")])
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("spawn")) as child:
        wheel = write_wheel(
            Path(folder), "torch-2.10.0-cp312-cp312-win_amd64", {"torch/lib/torch_hip.dll": dll}
        )
        statuses, seconds, peak = child.submit(measure, wheel).result()
        print(f"{wheel.stat().st_size / 1e9:.2f} GB wheel: {seconds:.1f} s, peak memory {peak / 1e6:.0f} MB")
    if any(statuses[name] != "pass" for name in ("record", "dlls", "device-code")):
        sys.exit(f"The wheel was misjudged: {statuses}")
    if peak > LIMIT_MB * 1e6:
        sys.exit(f"That is over the limit of {LIMIT_MB} MB.")


if __name__ == "__main__":
    main()
