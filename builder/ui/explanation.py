"""An explanation as plain lines and as a JSON document."""

import re

from builder.diagnose.catalogue import known_failures
from builder.diagnose.explain import Explanation
from builder.host.text import plain

_OTHER_CONTROLS = re.compile(r"[\n\r\x0b\x0c\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_LABELS = {"hint": "Possibly related", "noise": "Harmless to the build"}


def explanation_lines(explanation: Explanation) -> list[str]:
    first, catalogue = explanation.first_error, known_failures()
    errors = [f for f in explanation.findings if f.id not in catalogue or catalogue[f.id].is_error]
    lines: list[str] = []
    if first is None:
        lines += ["No error was found in this log.", ""]
    elif not errors:
        lines += [f"rocm-build does not know this failure. The first error is on line {first.line}:"]
        lines += [f"  {first.text}", "", "In context:", *(f"  | {line}" for line in first.context), ""]
    for finding in explanation.findings:
        if finding in errors:
            label = "Cause" if finding is errors[0] else "Also found"
        else:
            label = _LABELS[catalogue[finding.id].rank]
        lines += [f"{label} ({finding.id}): {finding.cause}", f"  Line {finding.line}: {finding.text}"]
        lines += [f"  Fix: {finding.fix}", f"  See: {finding.link}", ""]
    if first and errors and all(first.line != finding.line for finding in errors):
        lines += [f"The first error is on line {first.line}: {first.text}", ""]
    return [_OTHER_CONTROLS.sub("", plain(line)) for line in lines[:-1]]


def explanation_document(explanation: Explanation) -> dict[str, object]:
    first, keys = explanation.first_error, ("id", "cause", "fix", "line", "text", "link")
    return {
        "findings": [{key: getattr(finding, key) for key in keys} for finding in explanation.findings],
        "first_error": {"line": first.line, "text": first.text} if first else None,
    }
