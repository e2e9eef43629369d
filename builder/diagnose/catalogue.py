"""The known kinds of failure, as listed in failures.toml."""

import functools
from pathlib import Path
from typing import Literal

from pydantic import Field, field_validator

from builder.config.schema import Model, load_rows
from builder.diagnose.phrases import Phrase

Retry = Literal["fewer-jobs", "once", "network"]
RANKS = ("cause", "symptom", "hint", "noise")


class Failure(Model):
    id: str = Field(pattern=r"^[a-z0-9-]+$")
    rank: Literal["cause", "symptom", "hint", "noise"] = "cause"
    match: tuple[str, ...] = Field(min_length=1)
    cause: str
    fix: str
    linux_cause: str | None = None
    linux_fix: str | None = None
    """These two replace `cause` and `fix` where those speak of Windows and the failure is not on Windows."""
    link: str = Field(pattern=r"^https://")
    retry: Retry | None = None

    @field_validator("match")
    @classmethod
    def _can_be_searched(cls, phrases: tuple[str, ...]) -> tuple[str, ...]:
        for phrase in phrases:
            Phrase(phrase)
        return phrases

    @property
    def is_error(self) -> bool:
        """Hints and noise also appear in builds that succeed."""
        return self.rank in ("cause", "symptom")


@functools.cache
def known_failures() -> dict[str, Failure]:
    return {row.id: row for row in load_rows(Failure, Path(__file__).with_name("failures.toml"))}
