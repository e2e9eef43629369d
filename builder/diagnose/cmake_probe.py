"""Finds the real error behind CMake's "The HIP compiler identification is unknown"."""

import re
from pathlib import Path

from builder.host.text import decode_output

_MOST_LINES = 3


def hip_probe_error(build_folder: Path) -> str | None:
    """None when HIP was identified, or never tried."""
    recorded = sorted(
        build_folder.glob("CMakeFiles/*/CMakeHIPCompiler.cmake"), key=lambda path: path.stat().st_mtime
    )
    log = build_folder / "CMakeFiles" / "CMakeConfigureLog.yaml"
    if not log.is_file() or (recorded and b'set(CMAKE_HIP_COMPILER_ID "")' not in recorded[-1].read_bytes()):
        return None
    events = decode_output(log.read_bytes()).split("\n  -\n")
    failed = [event for event in events if re.search(r'"CMakeHIPCompilerId\.hip" failed', event)]
    if not failed:
        return None
    output = failed[-1].partition("The output was:")[2].replace("\\\\", "\\")
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    errors = [line for line in lines if re.search(r"\berror\b", line, re.IGNORECASE)]
    return "\n".join(errors[:_MOST_LINES] or lines[-_MOST_LINES:])
