"""Decodes text as people and Windows programs really save it."""

import codecs
import locale
import re

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_TERMINAL_CODES = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))|[\x00-\x08\x0e-\x1f]"
)


def detect_encoding(data: bytes) -> str:
    """An encoding that reads `data` and writes it back byte for byte, byte-order mark included."""
    candidates = [encoding for mark, encoding in _MARKS if data.startswith(mark)]
    head = data[:200]
    if head.count(0) * 4 > len(head):
        candidates.append("utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be")
    candidates.append("utf-8")
    system = locale.getencoding()
    # Single-byte code pages accept anything, so they come after those that can say no.
    candidates += [system, "gbk"] if system in ("cp932", "cp949", "cp950") else ["gbk", system]
    for encoding in [*candidates, "cp1252"]:
        try:
            if data.decode(encoding).encode(encoding) == data:
                return encoding
        except (UnicodeError, LookupError):
            continue
    return "latin-1"


def decode(data: bytes) -> str:
    return data.decode(detect_encoding(data)).removeprefix("\ufeff")


def decode_output(data: bytes) -> str:
    """A child's output for display. Each tool in a build picks its own encoding, so go by line."""
    try:
        text = data.decode()
    except UnicodeDecodeError:
        text = "\n".join(decode(line) for line in data.split(b"\n"))
    return plain(text).replace("\r\n", "\n")


def plain(text: str) -> str:
    """Drops colour codes and control characters."""
    return _TERMINAL_CODES.sub("", text)
