"""Chooses the view of a run, and keeps it alive while nothing happens."""

import contextlib
import threading
from collections.abc import Iterator, Sequence

from builder.engine.events import Listener
from builder.host.machine import children_cpu_seconds
from builder.ui.actions import fold_logs
from builder.ui.output import on_actions, output
from builder.ui.plain import PlainView, heartbeat_lines
from builder.ui.progress import Tracker

_HEARTBEAT_SECONDS = 60


def _terminal_view(stages: Sequence[str], tracker: Tracker, cleanup: contextlib.ExitStack) -> Listener | None:
    from rich.console import Console

    from builder.ui.live import LiveView

    console = Console(file=output.stream)
    if console.is_dumb_terminal:
        return None
    view = LiveView(stages, tracker, console)
    cleanup.enter_context(view.display)
    return view


@contextlib.contextmanager
def watching(stages: Sequence[str], verbose: bool) -> Iterator[list[Listener]]:
    tracker, over = Tracker(children_cpu_seconds), threading.Event()
    with contextlib.ExitStack() as cleanup:
        live = _terminal_view(stages, tracker, cleanup) if output.stream.isatty() and not verbose else None
        view = live or PlainView(verbose)

        def beat() -> None:
            while not over.wait(_HEARTBEAT_SECONDS):
                for line in () if live else heartbeat_lines(tracker):
                    output.say(line)
                for notice in tracker.newly_stalled():
                    view(notice)

        threading.Thread(target=beat, daemon=True).start()
        cleanup.callback(over.set)
        yield [tracker, view, *([fold_logs] if on_actions() and not verbose else [])]
