"""Where words go: with --json, stdout holds one object and everything else goes to stderr."""

import io
import json
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TextIO

from builder.errors import RocmBuildError


@dataclass
class Output:
    as_json: bool = False
    has_answered: bool = False

    @property
    def stream(self) -> TextIO:
        return sys.stderr if self.as_json else sys.stdout

    def say(self, text: str = "") -> None:
        print(text, file=self.stream, flush=True)

    def answer(self, document: Mapping[str, object]) -> None:
        if self.as_json and not self.has_answered:
            self.has_answered = True
            print(json.dumps(document, indent=2, default=str), flush=True)


def error_document(error: RocmBuildError) -> dict[str, object]:
    return {"message": error.message, "hint": error.hint, "exit_code": error.exit_code}


def survive_any_code_page() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m{rest:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"


def size(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"


output = Output()
"""This process's one pair of streams."""
