"""Runs the container, and turns its end into the tool's answer."""

import contextlib
import json
import subprocess
from collections.abc import Sequence

from builder.apps.container.engines import run_attached
from builder.errors import NotReadyError, RocmBuildError
from builder.ui.output import error_document, output

_ENGINE_FAILED = 125
_STDERR = 2


def run_container(argv: Sequence[str], *, verify: bool) -> None:
    elsewhere = subprocess.PIPE if verify else _STDERR
    code, printed = run_attached(argv, elsewhere if output.as_json else None)
    answer: dict[str, object] = {"ok": code == 0, "command": argv, "ran": True, "exit_code": code}
    # An image's entry point may print a banner first.
    with contextlib.suppress(ValueError):
        report = json.JSONDecoder().raw_decode(
            printed[printed.rindex(b'{\n  "ok"') :].decode(errors="replace")
        )
        answer = {**report[0], **answer}
    if code == 0:
        output.answer(answer)
        return
    if code == _ENGINE_FAILED:
        error: RocmBuildError = NotReadyError(
            f"{argv[0]} could not start the container.",
            "Its reason is above. Check --image and any --option.",
        )
    else:
        error = RocmBuildError(f"The container ended with exit code {code}.", "Its output is above.")
        error.exit_code = code
    output.answer({**answer, "error": error_document(error)})
    raise error
