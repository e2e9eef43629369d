"""Lets checks share a child while all goes well, because importing torch takes longer than any of them."""

import contextlib
from typing import Any

from builder.verify.child import Child, Conversation, HangError, ProbeError


def _has_failed(answer: Any) -> bool:
    return isinstance(answer, list) and answer[0] == "fail"


class SharedChild:
    """A failure ends the process, and is tried again in a new one. So no check is blamed for another."""

    def __init__(self) -> None:
        self._cleanup = contextlib.ExitStack()
        self._running: tuple[Child, Conversation] | None = None

    def close(self) -> None:
        self._running = None
        self._cleanup.close()

    def ask(self, child: Child, file: str, function: str, *arguments: object) -> Any:
        """As `child.ask`."""
        if self._running is None or self._running[0] != child:
            self.close()
            return self._once(child, file, function, *arguments)
        try:
            answer = self._once(child, file, function, *arguments)
        except HangError:
            raise  # A second try would double the wait.
        except ProbeError as error:
            trouble = str(error)
        else:
            if not _has_failed(answer):
                return answer
            trouble = answer[1]
        if _has_failed(alone := self._once(child, file, function, *arguments)):
            return alone
        # Real programs do many things in one process too.
        raise ProbeError(f"works alone, but not after the checks before it: {trouble}")

    def _once(self, child: Child, file: str, function: str, *arguments: object) -> Any:
        if self._running is None:
            self._running = child, self._cleanup.enter_context(child.started())
        try:
            answer = self._running[1].ask(file, function, *arguments)
        except ProbeError:
            self.close()
            raise
        if _has_failed(answer):
            self.close()
        return answer
