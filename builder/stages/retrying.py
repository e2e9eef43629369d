"""Tries a compile again when its failure is of a kind that another try can cure."""

from collections.abc import Callable

from builder.diagnose.explain import explain_text
from builder.engine.activity import Activity
from builder.errors import CommandError


def with_retries(activity: Activity, attempt: Callable[[], None]) -> None:
    """`attempt` reads `activity.jobs` each time."""
    retried: set[str] = set()
    while True:
        try:
            attempt()
            return
        except CommandError as error:
            cause = next(iter(explain_text(error.output).findings), None)
            if cause and cause.retry == "fewer-jobs" and activity.jobs > 1:
                activity.jobs //= 2
                activity.notice(f"The compiler ran out of memory. With {activity.jobs} job(s), trying again.")
            elif cause and cause.retry == "once" and cause.id not in retried:
                retried.add(cause.id)
                activity.notice(f"This failure ({cause.id}) often passes by itself; trying again.")
            else:
                raise
