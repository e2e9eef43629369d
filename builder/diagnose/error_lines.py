"""Tells errors from the many lines that only look like them, with no knowledge of their causes."""

import enum
import re
from collections.abc import Iterator

OWN = "[rocm-build] "


class Weight(enum.IntEnum):
    """Lower says more about what went wrong."""

    ERROR = 0
    FAILED_STEP = 1
    WRAP_UP = 2
    OWN_MESSAGE = 3


# For squeezed text. Each starts with a literal, which keeps the search at the speed of memory.
_MARKERS = tuple(
    map(
        re.compile,
        (
            rb"error(?:(?<![-_]error)(?<!-werror)(?::(?!:)|[a-z]{1,4}\d{3,4}:|\])|(?<=cmakeerror)|(?<=assertionerror)|compiling|in[\w-]{1,40}setupcommand)",
            rb"fa(?:tal(?::|exception|python)|iled(?::|with|\(exit|(?<=commandfailed)))",
            rb"ex(?:ception(?::(?!:)|code)|it(?:edwith|code))",
            rb"not(?:recognizedas|found(?<=commandnotfound))",
            rb"undefinedreference",
            rb"segmentationfault",
            rb":\*\*\*",
        ),
    )
)
_NOT_A_MESSAGE = re.compile(
    r"\s*\d*\s\|(?:\s|$)|\s+(?:raise|except|assert|return|throw|print|if|class|def|#\s*[a-z]+)\b"
    r"|\s*(?:copying|adding|creating|Compiling|byte-compiling|Note: including) |\s*(?://|/\*)"
)
_SEVERITY = re.compile(r"(?i)(?<![\w/\\-])(?:(\w*warning|note|remark)|\w*error|fatal)(?: [A-Z]+\d+)? ?:")
_STATUS = re.compile(r"\s*-- |\[\s*\d+(?:/\d+|%)\] (?:Building|Linking|Generating) (?!.*error:)")
_HARMLESS = re.compile(
    r"(?i)pip's dependency resolver|'charmap' codec can't encode|\(ignored\)|error: ?(?:0|none)\s*$"
    r"|fatal: (?:not a git repository|no names found|no tag exactly|no tags can)|'nvcc' is not recognized"
)
_WRAP_UP = re.compile(
    r"ninja: build stopped|CalledProcessError|make(?:\.exe)?(?:\[\d+\])?: \*\*\*|subprocess-exited-with-error"
    r"|Process completed with exit code|(?i:error:? (?:failed building|failed to build|backend subprocess))"
    r"|builder\.errors\.CommandError|Error compiling objects|metadata-generation-failed|error MSB(?:8066|6006|3073)"
    r"|(?i:command .*failed with exit)"
)
_ERROR = re.compile(
    r"(?<![\w/\\.=:-])(?:(?:error|ERROR|Error|fatal|FATAL)(?: [A-Z]+\d+ ?)?:(?!:)|error [A-Z]+\d{3})"
    r"|(?:^|[\]:] )\s*(?:[\w.]+(?:Error|Exception)|Exception):(?!:)|CMake Error|##\[error\]|\[ERROR\]"
    r"|\w:error:|: error :|^error in "
    r"|(?i:fatal exception)|Exception Code:|is not recognized as|: command not found"
    r"|^AssertionError$|undefined reference to|Segmentation fault"
)
_OWN_FAILURE = re.compile(r"(?i)\b(?:failed|exited with|cannot|could not|unexpected)\b|error: ")
_SUCCESS = re.compile(
    r"(?i)successfully (?:built|installed)|found built wheel|build (?:succeeded|completed?|finished)"
    r"|\[(\d+)/\1\] |\[100%\] built target|finished (?:building|processing)|\.whl\b"
)


def marker_offsets(squeezed: bytes, start: int, end: int) -> Iterator[int]:
    """Places worth a look, in order."""
    found = (match.start() for marker in _MARKERS for match in marker.finditer(squeezed, start))
    return iter(sorted(offset for offset in found if offset < end))


def is_quotation(line: str) -> bool:
    """Source code or a file name, in which an error's words mean nothing."""
    return bool(_NOT_A_MESSAGE.match(line))


def is_warning(line: str) -> bool:
    severity = _SEVERITY.search(line)
    return bool(severity and severity[1])


def is_own_command(line: str) -> bool:
    return line.startswith(f"{OWN}$ ")


def is_own_failure(line: str) -> bool:
    return bool(_OWN_FAILURE.search(line))


def weigh(line: str) -> Weight | None:
    if line.startswith(OWN):
        return None
    if is_quotation(line) or _STATUS.match(line) or is_warning(line) or _HARMLESS.search(line):
        return None
    if _WRAP_UP.search(line):
        return Weight.WRAP_UP
    if "FAILED: " in line:
        return Weight.FAILED_STEP
    return Weight.ERROR if _ERROR.search(line) else None


def ends_well(tail: str) -> bool:
    return any(_SUCCESS.search(line) for line in tail.rstrip().splitlines()[-12:])
