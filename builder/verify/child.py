"""Runs one probe in the Python under test, and turns a crash or a hang into words."""

import json
import signal
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from builder.host.process import Changes, Command

PROBES = Path(__file__).with_name("probes")
_MARKER = "rocm-build-answer:"
_WINDOWS_CRASHES = {
    0xC0000005: "access violation",
    0xC000001D: "illegal instruction",
    0xC00000FD: "stack overflow",
    0xC0000135: "a DLL was not found",
    0xC0000139: "a DLL lacks an entry point",
    0xC0000374: "heap corruption",
    0xC0000409: "aborted",
}


class ProbeError(Exception):
    """The probe gave no answer; the text says why."""


def describe_exit(code: int) -> str:
    if -signal.NSIG < code < 0:
        return f"crashed with {next((s.name for s in signal.Signals if s == -code), f'signal {-code}')}"
    if (status := code & 0xFFFFFFFF) >= 0x80000000:
        meaning = _WINDOWS_CRASHES.get(status)
        return f"crashed with 0x{status:08X}" + (f" ({meaning})" if meaning else "")
    return f"exited {code} without an answer"


def _one_line(text: str) -> str:
    return " ".join(text.split())[:500]


@dataclass(frozen=True)
class Child:
    python: Path
    changes: Changes
    timeout: float

    def ask(self, file: str, function: str, *arguments: object) -> Any:
        probe: list[str | Path] = [PROBES / f"{file}.py", function, json.dumps(arguments)]
        with tempfile.TemporaryDirectory(prefix="rocm-build-", ignore_cleanup_errors=True) as folder:
            command = Command(
                [self.python, PROBES / "launch.py", _MARKER, *probe], Path(folder), self.changes
            )
            result = command.capture(timeout=self.timeout)
        if result.timed_out:
            raise ProbeError(f"hung: {result.complaint}")
        answers = [line for line in result.text.splitlines() if line.startswith(_MARKER)]
        if not answers:
            last_words = _one_line(result.complaint.rpartition("\n")[2])
            raise ProbeError(describe_exit(result.returncode) + (f": {last_words}" if last_words else ""))
        # A native library may have printed on the same line.
        answer = json.JSONDecoder().raw_decode(answers[-1].removeprefix(_MARKER))[0]
        if "error" in answer:
            raise ProbeError(_one_line(answer["error"]))
        return answer["value"]
