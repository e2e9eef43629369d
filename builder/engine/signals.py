"""Turns Ctrl+C, a termination request and the time limit into a clean stop."""

import contextlib
import signal
import threading
from collections.abc import Iterator

from builder.engine.activity import Stop
from builder.errors import StoppedError, TimeLimitError


@contextlib.contextmanager
def stop_on_signals(time_limit: float | None = None) -> Iterator[Stop]:
    stop = Stop()
    names = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    # nohup asks for SIGHUP to be ignored.
    numbers = [n for n in numbers if n == signal.SIGINT or signal.getsignal(n) != signal.SIG_IGN]
    previous = {n: signal.signal(n, lambda *_: stop.request(StoppedError())) for n in numbers}
    timer = threading.Timer(time_limit or 0, stop.request, [TimeLimitError("The time limit was reached.")])
    if time_limit is not None:
        timer.start()
    try:
        yield stop
    finally:
        timer.cancel()
        for number, handler in previous.items():
            signal.signal(number, handler)
