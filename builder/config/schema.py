"""Reads TOML, and turns what is wrong with it into plain messages."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from builder.errors import UsageError, did_you_mean
from builder.host import text
from builder.host.documents import refuse_newer

_BACKSLASH_HINT = (
    "In double quotes a backslash starts an escape. Write a Windows path in single quotes ('C:\\tools') "
    "or with forward slashes."
)
_DRIVE_PATH_IN_DOUBLE_QUOTES = re.compile(r'^[^#\'\n]*"[A-Za-z]:\\(?!\\)', re.MULTILINE)


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


M = TypeVar("M", bound=Model)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        content = re.sub(r"\r+\n?", "\n", text.decode(path.read_bytes())).rstrip("\x1a\0")
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.", "Check the path.") from error
    # "C:\new\tools" is valid TOML, but never what was meant.
    if found := _DRIVE_PATH_IN_DOUBLE_QUOTES.search(content):
        line = content.count("\n", 0, found.start()) + 1
        raise UsageError(f"{path}, line {line}: a path has an unescaped backslash.", _BACKSLASH_HINT)
    try:
        table = tomllib.loads(content)
    except tomllib.TOMLDecodeError as error:
        if re.search(r"Unescaped|hex value|Escaped character", str(error)):
            raise UsageError(f"{path} has an unescaped backslash: {error}.", _BACKSLASH_HINT) from error
        hint = 'Each line should read like: key = "value", with straight quotes around text.'
        raise UsageError(f"{path} is not valid TOML: {error}.", hint) from error
    refuse_newer(table.get("format"), path)
    return table


def validate(model: type[M], data: Mapping[str, Any], source: object, hint: str = "") -> M:
    """Reports every problem at once."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            key = ".".join(map(str, problem["loc"]))
            if problem["type"] == "extra_forbidden":
                problems.append(f"unknown key '{key}'. {did_you_mean(key, model.model_fields)}".strip())
            else:
                problems.append(f"{key}: {problem['msg'].removeprefix('Value error, ')}.")
        raise UsageError(f"{source}: " + "\n".join(problems), hint) from error


def load_rows(model: type[M], path: Path) -> tuple[M, ...]:
    return tuple(validate(model, row, path) for row in read_toml(path)["rows"])
