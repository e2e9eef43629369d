import io

import pytest

from builder.engine.activity import Activity, Stop
from builder.engine.events import Output, Started
from builder.host.secrets import Redactor
from builder.monitoring.time_left import TimeLeftWatcher
from builder.ui.progress import Tracker

CXX = [f"cpu/{n}.cpp.o" for n in range(300)]
HIP = [f"gpu/{n}.hip.o" for n in range(50)]


class Compile:
    """Plays Ninja's part: it makes the files, writes the log and prints the counts."""

    def __init__(self, folder, steps, earlier=None):
        self.folder, self.time = folder, 0.0
        self.write_manifest(steps)
        self.tracker = Tracker(lambda: 0, lambda: self.time)
        self.tracker(Started("build", "new", last_seconds=5))
        activity = Activity("build", io.BytesIO(), self.tracker, Stop(), Redactor({}))
        self.watcher = TimeLeftWatcher(activity, folder, earlier or {}, lambda: self.time)
        self.progress = self.tracker.running["build"]

    def write_manifest(self, steps):
        edges = "".join(f"build {step}: cc\n" for step in [*steps, "never/built.cpp.o"])
        (self.folder / "build.ninja").write_text(
            f"rule cc\n  command = cc\n{edges}build install: phony {' '.join(steps)}\n"
        )

    def prints(self, done, total, seconds):
        self.time += seconds
        line = f"[{done}/{total}] Building\n".encode()
        self.tracker(Output("build", line))
        self.watcher(line)

    def run(self, durations, total):
        for done, (step, seconds) in enumerate(durations.items(), 1):
            (self.folder / step).parent.mkdir(exist_ok=True)
            (self.folder / step).touch()
            with (self.folder / ".ninja_log").open("a") as log:
                log.write(f"0\t{int(seconds * 1000)}\t{self.time + seconds}\t{step}\thash\n")
            self.prints(done, total, seconds)

    @property
    def left(self):
        return self.progress.remaining(self.time)


def test_a_first_build_expects_the_hip_files_at_its_end_to_be_slow(tmp_path):
    compile = Compile(tmp_path, CXX + HIP)
    compile.run(dict.fromkeys(CXX, 10), total=350)
    assert compile.left > 3 * len(HIP) * 10


def test_the_first_files_of_a_kind_correct_the_table(tmp_path):
    compile = Compile(tmp_path, CXX + HIP)
    compile.run(dict.fromkeys(CXX[:50], 10) | dict.fromkeys(HIP[:40], 200), total=350)
    assert compile.left == pytest.approx(250 * 10 + 10 * 200, rel=0.25)


def test_the_last_builds_timings_are_scaled_to_todays_speed(tmp_path):
    earlier = dict.fromkeys(CXX, 5) | {CXX[-1]: 2000}
    compile = Compile(tmp_path, CXX, earlier)
    compile.run(dict.fromkeys(CXX[:20], 10), total=300)
    assert compile.left == pytest.approx(279 * 10 + 4000, rel=0.02)


def test_a_rebuild_counts_only_what_ninja_will_repeat(tmp_path):
    Compile(tmp_path, CXX).run(dict.fromkeys(CXX, 10), total=300)
    again = Compile(tmp_path, CXX)
    again.time = 10_000
    again.run(dict.fromkeys(CXX[:5], 10), total=55)
    assert again.left == pytest.approx(500, rel=0.05)


def test_the_code_generators_before_the_build_give_no_estimate(tmp_path):
    compile = Compile(tmp_path, CXX)
    for done in (1, 2, 3):
        compile.prints(done, 4, seconds=3)
    assert compile.progress.describe(compile.time) == "new"
    compile.run(dict.fromkeys(CXX[:5], 10), total=300)
    assert compile.progress.describe(compile.time).startswith("5/300, about")


def test_the_count_goes_on_when_ninja_starts_a_second_time(tmp_path):
    compile = Compile(tmp_path, CXX[:10])
    compile.run(dict.fromkeys(CXX[:10], 10), total=10)
    compile.write_manifest(CXX[10:30])
    compile.run(dict.fromkeys(CXX[10:15], 10), total=20)
    assert compile.progress.describe(compile.time).startswith("15/30, about 2m3")
