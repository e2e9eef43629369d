import sys
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from builder.engine.runner import Runner
from builder.engine.stage import Outcome, Stage
from builder.engine.state import State
from builder.errors import StageError
from builder.host.process import Command
from builder.host.secrets import Redactor


class Step(Stage):
    """Its value is its own setting plus the values of what it needs."""

    def __init__(self, name, needs, root, world):
        self.name, self.needs, self.output, self.world = name, needs, root / f"{name}.out", world

    def inputs(self):
        return {
            "own": str(self.world.settings[self.name]),
            **{n: self.world.state.values(n)["v"] for n in self.needs},
        }

    def run(self, activity):
        self.world.started.add(self.name)
        if self.name in self.world.failing:
            raise StageError("broken")
        self.output.write_text("made")
        return Outcome({"v": str(sorted(self.inputs().items()))}, [self.output])


class World:
    def __init__(self, root, graph):
        self.root, self.settings = root, dict.fromkeys(graph, 0)
        self.steps = [Step(name, needs, root, self) for name, needs in graph.items()]

    def run(self, failing=()):
        self.failing, self.started = failing, set()
        self.state = State(self.root / "state.json", self.root)
        return Runner(self.steps, self.state, self.root / "logs", jobs=2).run()


@st.composite
def graphs(draw):
    names = [f"s{n}" for n in range(draw(st.integers(1, 6)))]
    return {name: [need for need in names[:n] if draw(st.booleans())] for n, name in enumerate(names)}


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(graphs(), st.data())
def test_exactly_the_stale_stages_run(graph, data):
    some = st.sets(st.sampled_from(list(graph)))
    with tempfile.TemporaryDirectory() as folder:
        world = World(Path(folder), graph)
        assert world.run().error is None and world.started == set(graph)
        changed, deleted, failing = data.draw(some), data.draw(some), data.draw(some)
        for name in changed:
            world.settings[name] += 1
        for name in deleted:
            (world.root / f"{name}.out").unlink()
        for name, needs in graph.items():
            if changed.intersection(needs):
                changed.add(name)
        stale = changed | deleted

        report = world.run(failing)
        assert world.started <= stale and (report.error is not None) == bool(stale & failing)
        finished = world.started - failing
        assert world.run().error is None
        assert world.started == stale - finished
        world.run()
        assert world.started == set()


class Child(Stage):
    name = "child"

    def __init__(self, code):
        self.code = code

    def run(self, activity):
        activity.execute(Command([sys.executable, "-c", self.code]))
        return Outcome()


def run_child(tmp_path, code, **how):
    [result] = Runner([Child(code)], State(tmp_path / "state.json", tmp_path), tmp_path, **how).run().results
    return result


def test_a_log_keeps_raw_bytes_but_no_secret_even_one_written_in_pieces(tmp_path):
    code = (
        "import os, time; os.write(1, b'\\xb4\\xed\\xce\\xf3 tops'); time.sleep(0.2);"
        "os.write(1, b'ecret https://me:' + b'pw@host/x')"
    )
    log = run_child(tmp_path, code, redactor=Redactor({"MY_TOKEN": "topsecret"})).log.read_bytes()
    assert b"\xb4\xed\xce\xf3 **** https://****@host/x" in log


def test_a_bug_in_a_stage_puts_its_traceback_in_the_log(tmp_path):
    stage = Child("")
    stage.run = lambda activity: 1 / 0
    report = Runner([stage], State(tmp_path / "state.json", tmp_path), tmp_path).run()
    assert report.error.exit_code == 4 and "Traceback" not in report.error.message
    assert "Traceback" in report.results[0].log.read_text(encoding="utf-8")
