"""Reads TOML, and turns what is wrong with it into plain messages."""

import re
import tomllib
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from builder.errors import UsageError
from builder.host import documents, text

_BACKSLASH_HINT = (
    "In double quotes a backslash starts an escape. Write a Windows path in single quotes ('C:\\tools') "
    "or with forward slashes."
)
_DRIVE_PATH_IN_DOUBLE_QUOTES = re.compile(r'^[^#\'\n]*"[A-Za-z]:\\(?!\\)', re.MULTILINE)
# tomllib's time and memory grow with the square of a key's parts, so this one is caught before it.
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_DEEP_DOTTED_KEY = re.compile(rf"(?:^|[\[{{,])(?:{_KEY_PART}\.){{{documents.DEEPEST}}}", re.MULTILINE)
_WRONG_FILE_HINT = "Check that it is the right file. A real one has a few short lines."


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


M = TypeVar("M", bound=Model)


def _odd_character(content: str, error: ValueError) -> str:
    """What a web page or a word processor put there may look like a plain space or quote."""
    place = re.search(r"at line (\d+), column (\d+)", str(error))
    found = content.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1] if place else ""
    return "" if found.isascii() else f" That character is: {unicodedata.name(found, ascii(found)).lower()}."


def read_toml(path: Path) -> dict[str, Any]:
    """A file that a user wrote."""
    try:
        data = documents.read_limited(path, documents.LARGEST_BY_HAND, _WRONG_FILE_HINT)
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.", "Check the path.") from error
    content = re.sub(r"\r++\n?", "\n", text.decode(data, path)).rstrip("\x1a\0")
    # "C:\new\tools" is valid TOML, but never what was meant.
    if found := _DRIVE_PATH_IN_DOUBLE_QUOTES.search(content):
        line = content.count("\n", 0, found.start()) + 1
        raise UsageError(f"{path}, line {line}: a path has an unescaped backslash.", _BACKSLASH_HINT)
    if _DEEP_DOTTED_KEY.search(content):
        raise documents.too_deep(path, _WRONG_FILE_HINT)
    try:
        table = tomllib.loads(content)
    except RecursionError:
        raise documents.too_deep(path, _WRONG_FILE_HINT) from None
    except ValueError as error:
        if re.search(r"Unescaped|hex value|Escaped character", str(error)):
            raise UsageError(f"{path} has an unescaped backslash: {error}.", _BACKSLASH_HINT) from error
        hint = 'Each line should read like: key = "value", with straight quotes around text.'
        raise UsageError(
            f"{path} is not valid TOML: {error}.{_odd_character(content, error)}", hint
        ) from error
    documents.check_depth(table, path, _WRONG_FILE_HINT)
    documents.refuse_newer(table.get("format"), path)
    return table


def read_shipped(path: Path) -> dict[str, Any]:
    """One of the tool's own TOML files, which are UTF-8."""
    with path.open("rb") as stream:
        return tomllib.load(stream)


def validate(model: type[M], data: Mapping[str, Any], source: object, hint: str = "") -> M:
    """Reports every problem at once."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise UsageError(f"{source}: {documents.describe_problems(error, model)}", hint) from error


def load_rows(model: type[M], path: Path) -> tuple[M, ...]:
    return tuple(validate(model, row, path) for row in read_shipped(path)["rows"])
