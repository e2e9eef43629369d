"""Finds why a build failed, from its log."""

import functools
import io
import itertools
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from builder.diagnose import error_lines, log_reader
from builder.diagnose.catalogue import RANKS, Retry, known_failures
from builder.diagnose.error_lines import OWN, Weight
from builder.diagnose.phrases import PhraseSet
from builder.diagnose.window import MARGIN, Window
from builder.errors import UsageError
from builder.host.process import WINDOWS
from builder.host.secrets import Redactor
from builder.host.text import plain

_RETRY_NOTICE = re.compile(rb"\[rocm-build\] [^\n]{0,1000}(?i:trying again)\b[^\n]*\n?")
_FAILED_STEP = re.compile(rb"FAILED: ")
_Cut = Literal["retry", "failed step"]
_NINJA_STEP = re.compile(rb"(?m)^\[\d+/\d+\] ")
_WINDOWS_SIGN = re.compile(r"(?i)\b[a-z]:[\\/](?!/)|\.(?:exe|dll|obj)\b|MSVC")
_HINT = "Give the text file that holds the build's output."


@dataclass(frozen=True)
class Finding:
    id: str
    cause: str
    fix: str
    line: int
    text: str
    link: str
    retry: Retry | None


@dataclass(frozen=True)
class FirstError:
    line: int
    text: str
    context: tuple[str, ...]


@dataclass(frozen=True)
class Explanation:
    findings: tuple[Finding, ...]
    """The most likely cause comes first."""
    first_error: FirstError | None


def explain_file(path: Path) -> Explanation:
    if path.is_dir():
        raise UsageError(f"{path} is a folder, not a log.", _HINT)
    try:
        with path.open("rb") as stream:
            # Programs and archives begin with padded headers, which would read as UTF-16.
            has_header = bytes(4) in stream.peek(64)[:64]
            blocks = itertools.chain(log_reader.blocks(stream), [b""])
            head = next(blocks)
            if has_header or log_reader.is_binary(head):
                raise UsageError(f"{path} is a binary file, not a log.", f"{_HINT} Unpack an archive first.")
            following = next(blocks, b"")
            if not (head.strip() or following):
                raise UsageError(f"{path} is empty.", f"{_HINT} Save errors too: COMMAND > build.log 2>&1")
            return _explain(itertools.chain([head, following], blocks))
    except FileNotFoundError as error:
        raise UsageError(f"{path} does not exist.", "Check the path.") from error
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.", "Check the path.") from error


def explain_text(text: str) -> Explanation:
    return _explain(log_reader.blocks(io.BytesIO(text.encode(errors="replace"))))


@functools.cache
def _phrases() -> PhraseSet:
    return PhraseSet((row.id, phrase) for row in known_failures().values() for phrase in row.match)


@dataclass
class _Attempt:
    """The first sight of each known failure, and of each weight of error, in one run of a command."""

    known: dict[str, FirstError] = field(default_factory=dict)
    errors: dict[Weight, FirstError] = field(default_factory=dict)
    first_step_line: int | None = None
    """Where Ninja began."""
    before_failed_step: "_Attempt | None" = None

    def at_failed_step(self) -> "_Attempt":
        """Goes on from Ninja's first `FAILED:` with nothing seen yet."""
        return self if self.before_failed_step else _Attempt(before_failed_step=self)

    def whole(self) -> "_Attempt":
        """A step that passed can print errors too. They are left out when the failed step has its own."""
        if (before := self.before_failed_step) is None:
            return self
        own, wrap_up = self.first_error(), self.errors.get(Weight.WRAP_UP)
        is_real = bool(self.known_errors()) or Weight.ERROR in self.errors
        if before.first_step_line and own and is_real and (wrap_up is None or own.line < wrap_up.line):
            kept = {name: seen for name, seen in before.known.items() if seen.line < before.first_step_line}
            return _Attempt(self.known | kept, self.errors)
        return _Attempt(self.known | before.known, self.errors | before.errors)

    def scan(self, window: Window) -> None:
        def sighting(line: int, text: str) -> FirstError:
            return FirstError(line, text, window.around(line, before=3, after=6))

        for name, phrase in _phrases().candidates(window.squeezed):
            if name in self.known and self.known[name].line < window.line:
                continue
            for line, text in window.lines_at(phrase.starts(window.squeezed, window.start, window.end)):
                if text.startswith(OWN) or error_lines.is_quotation(text):
                    continue
                if known_failures()[name].is_error and error_lines.is_warning(text):
                    continue
                if name not in self.known or line < self.known[name].line:
                    self.known[name] = sighting(line, text)
                break
        if Weight.ERROR in self.errors:
            return
        offsets = error_lines.marker_offsets(window.squeezed, window.start, window.end)
        for line, text in window.lines_at(offsets):
            weight = error_lines.weigh(text)
            if weight is not None and weight not in self.errors:
                self.errors[weight] = sighting(line, text)
                if weight is Weight.ERROR:
                    return

    def add_final_message(self, message: bytes, line: int) -> None:
        """Of rocm-build's own lines only the last can report a failure."""
        text = message.decode(errors="replace")
        if error_lines.is_own_command(text):
            return
        if not self.known_errors():
            alone = _Attempt()
            alone.scan(Window(b"", message[len(OWN) :], b"", line))
            self.known.update(alone.known)
        if error_lines.is_own_failure(text):
            self.errors[Weight.OWN_MESSAGE] = FirstError(line, text, (text,))

    def known_errors(self) -> list[FirstError]:
        return [seen for name, seen in self.known.items() if known_failures()[name].is_error]

    def first_error(self) -> FirstError | None:
        real = self.known_errors() + [seen for w, seen in self.errors.items() if w is Weight.ERROR]
        if real:
            return min(real, key=lambda seen: seen.line)
        return self.errors[min(self.errors)] if self.errors else None


def _sections(blocks: Iterable[bytes]) -> Iterator[tuple[bytes, _Cut | None]]:
    """Blocks, cut after each notice of a retry and before each failed step, with what they end at."""
    for block in blocks:
        cuts: list[tuple[int, _Cut]] = [(notice.end(), "retry") for notice in _RETRY_NOTICE.finditer(block)]
        failed = (found.start() for found in _FAILED_STEP.finditer(block))
        cuts += [(at, "failed step") for at in failed if block[at - 1 : at] in (b"\n", b"")]
        start = 0
        for end, cut in sorted(cuts, key=lambda entry: entry[0]):
            yield block[start:end], cut
            start = end
        if start < len(block):
            yield block[start:], None


def _explain(blocks: Iterable[bytes]) -> Explanation:
    earlier, attempt = _Attempt(), _Attempt()
    line, before = 1, b""
    sections = itertools.chain(_sections(blocks), [(b"", None)])
    for (block, cut), (after, _) in itertools.pairwise(sections):
        attempt.scan(Window(before, block, after[:MARGIN], line))
        if attempt.first_step_line is None and (step := _NINJA_STEP.search(block)):
            attempt.first_step_line = line + block.count(b"\n", 0, step.start())
        line += block.count(b"\n")
        before = (before + block[-MARGIN:])[-MARGIN:]
        if cut == "retry":
            earlier, attempt = attempt.whole(), _Attempt()
        elif cut == "failed step":
            attempt = attempt.at_failed_step()
    attempt = attempt.whole()
    tail = before.rstrip()
    last_line, last = line - before.count(b"\n", len(tail)), tail.rpartition(b"\n")[2]
    if _RETRY_NOTICE.match(last):
        attempt = earlier
    elif last.startswith(OWN.encode()):
        attempt.add_final_message(last, last_line)
    ends_well = error_lines.ends_well(tail.decode(errors="replace"))
    return _conclude(attempt, ends_well and Weight.OWN_MESSAGE not in attempt.errors)


def _conclude(attempt: _Attempt, ends_well: bool) -> Explanation:
    redactor = Redactor(os.environ)

    def shown(text: str) -> str:
        return redactor.text(plain(text)).rstrip()

    first = attempt.first_error()
    if ends_well and not first:
        return Explanation((), None)
    rows = [known_failures()[name] for name in attempt.known]
    if not attempt.known_errors() and min(attempt.errors, default=Weight.WRAP_UP) < Weight.WRAP_UP:
        # A hint or noise at the head of the list would pass for the cause of an unknown error.
        rows = []
    order = list(known_failures())
    rows.sort(key=lambda row: (RANKS.index(row.rank), attempt.known[row.id].line, order.index(row.id)))
    findings = []
    for row in rows:
        seen = attempt.known[row.id]
        text = shown(seen.text).strip()
        cause, fix = row.cause, row.fix
        if not (WINDOWS or any(map(_WINDOWS_SIGN.search, seen.context))):
            cause, fix = row.linux_cause or cause, row.linux_fix or fix
        findings.append(Finding(row.id, cause, fix, seen.line, text, row.link, row.retry))
    if first:
        first = FirstError(first.line, shown(first.text).strip(), tuple(map(shown, first.context)))
    return Explanation(tuple(findings), first)
