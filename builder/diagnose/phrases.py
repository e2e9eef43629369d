"""Finds many phrases at once, whatever the letter case, the spacing and the line wraps."""

import re
from collections.abc import Iterable, Iterator

_BLANKS = b" \t\x0b\x0c"
_LOWER = bytes(range(256)).lower()
_WORD = 8
# Any text this long holds one whole aligned word, wherever it starts.
_LONG_ANCHOR = 2 * _WORD - 1
_SHORTEST_ANCHOR = 7
_LONGEST_GAP = 240


def squeeze(data: bytes, *, keep_lines: bool = False) -> bytes:
    """Without white space a wrapped line reads the same as a whole one."""
    return data.translate(_LOWER, _BLANKS if keep_lines else _BLANKS + b"\n")


def _words(data: bytes) -> memoryview:
    return memoryview(data)[: len(data) - len(data) % _WORD].cast("Q")


class Phrase:
    """Literal text in which ` ... ` stands for a path, a name or a few lines."""

    def __init__(self, text: str) -> None:
        parts = [squeeze(part.encode()) for part in text.split(" ... ")]
        self.anchor = max(parts, key=len)
        if len(self.anchor) < _SHORTEST_ANCHOR:
            raise ValueError(f"'{text}' needs a part of {_SHORTEST_ANCHOR} characters or more")
        self.alignments = [frozenset(_words(self.anchor[shift:])) for shift in range(_WORD)]
        at = parts.index(self.anchor)
        self._before, self._after = parts[:at][::-1], parts[at + 1 :]

    def starts(self, squeezed: bytes, start: int, end: int) -> Iterator[int]:
        """Where the anchor, the longest part, is found with the other parts around it."""
        for found in re.finditer(re.escape(self.anchor), squeezed):
            if start <= found.start() < end and self._is_whole(squeezed, *found.span()):
                yield found.start()

    def _is_whole(self, squeezed: bytes, left: int, right: int) -> bool:
        for part in self._before:
            if (left := squeezed.rfind(part, max(0, left - _LONGEST_GAP - len(part)), left)) < 0:
                return False
        for part in self._after:
            if (right := squeezed.find(part, right, right + _LONGEST_GAP + len(part))) < 0:
                return False
            right += len(part)
        return True


class PhraseSet:
    """One pass over a text's eight-byte words rules out nearly every phrase; a search each is far slower."""

    def __init__(self, phrases: Iterable[tuple[str, str]]) -> None:
        every = [(name, Phrase(text)) for name, text in phrases]
        self._long = [(name, p) for name, p in every if len(p.anchor) >= _LONG_ANCHOR]
        self._words = frozenset(word for _, p in self._long for words in p.alignments for word in words)
        # Most short phrases are error codes, for which one search does.
        short = [(name, p) for name, p in every if len(p.anchor) < _LONG_ANCHOR]
        self._codes = [(name, p) for name, p in short if p.anchor.partition(b"error")[2]]
        self._foreign = [(name, p) for name, p in short if not p.anchor.isascii()]
        self._others = [entry for entry in short if entry not in self._codes + self._foreign]
        endings = b"|".join(re.escape(p.anchor.partition(b"error")[2]) for _, p in self._codes)
        self._any_code = re.compile(b"error(?:" + endings + b")")

    def candidates(self, squeezed: bytes) -> Iterator[tuple[str, Phrase]]:
        seen = self._words.intersection(_words(squeezed))
        possible = [(name, p) for name, p in self._long if any(map(seen.issuperset, p.alignments))]
        possible += self._others + (self._codes if self._any_code.search(squeezed) else [])
        possible += [] if squeezed.isascii() else self._foreign
        return ((name, phrase) for name, phrase in possible if phrase.anchor in squeezed)
