"""Tells from a failed build's output whether the compiler cache was the cause."""

import re
from pathlib import Path


def _name(launcher: str) -> str:
    return re.escape(Path(launcher.partition(";")[0]).stem)


def blames_cache(launcher: str, output: str) -> bool:
    """The launcher complained or did not start."""
    name = _name(launcher)
    signs = [
        rf"\b{name}(\.exe)?: (error|fatal|encountered fatal|(command )?not found)",
        rf"'{name}' is not recognized",
        rf"CreateProcess failed\. Command attempted:\s+\S*{name}\b",
    ]
    return any(re.search(sign, output) for sign in signs)


def nothing_compiles(output: str) -> bool:
    """CMake's first test failed, so a retry has no object file to lose."""
    return "is not able to compile a simple test program" in output


def suspects_cache(launcher: str, output: str) -> bool:
    """Weaker signs, worth only a retry that loses no object file."""
    crash = r"(?:.*(?:Segmentation fault|Aborted|terminate called|what\(\)).*\n)*"
    signs = [
        # A compiler that fails says why.
        rf"FAILED: .*\n\s*\S*{_name(launcher)}\b.*\n{crash}\s*(?:\[\d+/\d+\]|ninja: )",
        # aotriton's file names, which ccache mangles on Windows.
        r"FAILED: .*FONLY__",
    ]
    return any(re.search(sign, output) for sign in signs)
