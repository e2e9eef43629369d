"""A stage takes over the jobs of a neighbour that has ended, with the real Ninja."""

import io
import sys
import time
from pathlib import Path

from builder.engine.activity import Activity, Stop
from builder.engine.runner import Runner
from builder.engine.stage import Outcome, Stage
from builder.engine.state import State
from builder.host.process import Command
from builder.host.secrets import Redactor
from builder.host.toolchain import own_ninja

# Each step marks its start, and then says whether the named file came while it waited.
STEP = """import pathlib, sys, time
name, awaited, patience = sys.argv[1:]
pathlib.Path(name + ".started").touch()
deadline = time.monotonic() + float(patience)
while not pathlib.Path(awaited).exists() and time.monotonic() < deadline:
    time.sleep(0.02)
pathlib.Path(name).write_text(str(pathlib.Path(awaited).exists()))
"""


def ninja_project(folder, edges):
    (folder / "step.py").write_text(STEP)
    python = Path(sys.executable).name
    (folder / "build.ninja").write_text(f"rule step\n  command = {python} step.py $out $args\n{edges}")


def two_steps_that_wait_for_each_other(patience, after=""):
    return (
        f"build a: step {after}\n  args = b.started {patience}\n"
        f"build b: step {after}\n  args = a.started {patience}\n"
    )


def ran_side_by_side(folder):
    return {(folder / name).read_text() for name in "ab"} == {"True"}


def run_ninja(activity, folder):
    with activity.growing_jobs() as pool:
        activity.execute(Command([own_ninja()], folder, {**pool, "PATH": str(Path(sys.executable).parent)}))


def activity_with(jobs):
    return Activity("build", io.BytesIO(), lambda _: None, Stop(), Redactor({}), jobs)


def test_ninja_keeps_to_the_stages_share(tmp_path):
    ninja_project(tmp_path, two_steps_that_wait_for_each_other(patience=1))
    run_ninja(activity_with(jobs=1), tmp_path)
    assert not ran_side_by_side(tmp_path)


def test_a_running_ninja_gets_the_jobs_of_a_stage_that_ended(tmp_path):
    first = "build first: step\n  args = jobs-rose 60\n"
    ninja_project(tmp_path, first + two_steps_that_wait_for_each_other(patience=20, after="first"))
    shares = {}

    def wait_for(condition):
        deadline = time.monotonic() + 60
        while not condition() and time.monotonic() < deadline:
            time.sleep(0.02)

    class Long(Stage):
        name, compiles = "long", True

        def run(self, activity):
            shares.update(at_start=activity.jobs, activity=activity)
            run_ninja(activity, tmp_path)
            return Outcome()

    class Short(Stage):
        name, compiles = "short", True

        def run(self, activity):
            wait_for((tmp_path / "first.started").exists)
            return Outcome()

    class Signal(Stage):
        name, needs = "signal", ("short",)

        def run(self, activity):
            wait_for(lambda: shares["activity"].jobs == 2)
            (tmp_path / "jobs-rose").touch()
            return Outcome()

    state = State(tmp_path / "state.json", tmp_path)
    report = Runner([Long(), Short(), Signal()], state, tmp_path / "logs", jobs=2).run()
    assert report.error is None
    assert shares["at_start"] == 1
    assert ran_side_by_side(tmp_path)


def test_jobs_that_were_halved_for_memory_do_not_rise_again():
    activity = activity_with(jobs=4)
    activity.halve_jobs()
    activity.offer_jobs(8)
    assert activity.jobs == 2
