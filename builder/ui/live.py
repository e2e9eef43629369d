"""The view for a terminal: a table of the stages, redrawn in place."""

from collections.abc import Sequence

from rich.console import Console, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from builder.engine.events import Event, Notice, Result
from builder.ui.output import duration
from builder.ui.progress import Tracker

_STYLES = {"ran": "green", "cached": "cyan", "failed": "bold red", "running": "yellow"}
_BAR_CELLS = 20
_NARROWEST_WITH_A_BAR = 76


class LiveView:
    def __init__(self, stages: Sequence[str], tracker: Tracker, console: Console) -> None:
        self._stages = stages
        self._tracker = tracker
        self._console = console
        self._results: dict[str, Result] = {}
        self.display = Live(console=console, get_renderable=self.render, refresh_per_second=4)

    def __call__(self, event: Event) -> None:
        match event:
            case Notice(stage, message):
                # Text, so that nothing from a log is read as markup.
                self._console.print(Text.assemble((f"{stage}: ", "bold"), message))
            case Result(stage):
                self._results[stage] = event

    def _row(self, stage: str) -> tuple[str, str, str]:
        """State, time and detail."""
        if result := self._results.get(stage):
            return (
                result.status,
                duration(result.seconds) if result.seconds else "",
                result.reason.partition("\n")[0],
            )
        if (progress := self._tracker.running.get(stage)) is None:
            return "pending", "", ""
        now, fraction = self._tracker.now(), progress.fraction
        detail = progress.describe(now)
        if fraction is not None and self._console.width >= _NARROWEST_WITH_A_BAR:
            detail = f"[{'#' * int(fraction * _BAR_CELLS):-<{_BAR_CELLS}}] {detail}"
        return "running", duration(now - progress.started), detail

    def render(self) -> RenderableType:
        table = Table.grid()
        table.add_column(no_wrap=True, overflow="crop")
        for stage in self._stages:
            state, time, detail = self._row(stage)
            style = _STYLES.get(state, "dim")
            table.add_row(
                Text.assemble(
                    f"{stage:<16}",
                    (f"{state:<8}", style),
                    f"{time:>6}  ",
                    (detail, "" if state == "running" else "dim"),
                )
            )
        return table
