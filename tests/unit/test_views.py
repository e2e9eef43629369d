import io

import pytest
from rich.console import Console

from builder.engine.events import Notice, Output, Result, Started
from builder.ui.live import LiveView
from builder.ui.plain import heartbeat_lines
from builder.ui.progress import SILENCE_SECONDS, Tracker


class Machine:
    time = cpu = 0.0

    def __init__(self):
        self.tracker = Tracker(lambda: self.cpu, lambda: self.time)

    def at(self, time, event):
        self.time = time
        self.tracker(event)


def test_the_estimate_comes_from_the_last_build_and_then_from_ninjas_rate():
    machine = Machine()
    machine.at(0, Started("build-torch", "new", last_seconds=1800))
    machine.at(60, Output("build-torch", b"[1/1000] Building a.o\n"))
    assert heartbeat_lines(machine.tracker)[0].endswith("1m00s, 1/1000, about 29m00s left")
    machine.at(
        360,
        Output("build-torch", b"[249/1000] Building b.o\r\n[250/1000] Building c.o\r\nwarning: x[1/2] \n"),
    )
    assert heartbeat_lines(machine.tracker)[0].endswith("250/1000, about 15m00s left")
    machine.at(400, Result("build-torch", "ran", "new"))
    assert heartbeat_lines(machine.tracker) == []


def test_a_download_counts_bytes():
    machine = Machine()
    machine.at(0, Started("sdk", "new"))
    machine.at(1, Output("sdk", b"Progress 500000000 of 2000000000\r\n"))
    assert "500.0 MB of 2.0 GB" in heartbeat_lines(machine.tracker)[0]


def test_silence_is_reported_once_and_only_when_the_processor_is_idle_too():
    machine = Machine()
    machine.at(0, Started("build-torch", "new"))
    machine.time, machine.cpu = SILENCE_SECONDS, 500
    assert machine.tracker.newly_stalled() == []
    machine.time *= 2
    assert [notice.stage for notice in machine.tracker.newly_stalled()] == ["build-torch"]
    assert machine.tracker.newly_stalled() == []


@pytest.mark.parametrize("width", [50, 120])
def test_the_table_fits_and_reads_no_markup(width):
    machine, screen = Machine(), io.StringIO()
    console = Console(file=screen, width=width, legacy_windows=False)
    view = LiveView(["sdk", "build-torch", "smoke"], machine.tracker, console)
    machine.at(0, Started("build-torch", "new"))
    machine.at(1, Output("build-torch", b"[5/10] x\n"))
    view(Result("sdk", "failed", "[/bold] " + "long " * 40, 2))
    view(Notice("sdk", "[red]kept[/red]"))
    console.print(view.render())
    lines = screen.getvalue().splitlines()
    assert len(lines) == 4 and max(map(len, lines)) <= width
    assert "[red]kept[/red]" in lines[0] and "[/bold]" in lines[1] and "5/10" in lines[2]
    assert ("[##########----------]" in lines[2]) == (width == 120)
