"""Kills a rehearsal at seeded random moments, and checks what the next run makes of it (Linux).

The long form: python -m tests.e2e.torture --rounds 100
"""

import argparse
import json
import random
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

from builder.wheels.archive import Wheel
from tests.e2e.driver import Workspace

SIGNALS = ("SIGKILL", "SIGKILL", "SIGTERM", "SIGINT")


def contents(run):
    return [Wheel(Path(wheel)).record for wheel in run.report["wheels"]]


def working_in(workspace):
    marker = str(workspace.root)
    processes = psutil.process_iter(["cmdline", "cwd"])
    return [p for p in processes if marker in " ".join([*(p.info["cmdline"] or ()), p.info["cwd"] or ""])]


def finished_stages(workspace):
    state = workspace.tree / "state.json"
    stages = json.loads(state.read_text())["stages"] if state.exists() else {}
    return {name for name, record in stages.items() if record["phase"] == "done"} - {"preflight"}


def finished_objects(workspace):
    logs = workspace.tree.glob("*/build/.ninja_log")
    outputs = [log.parent / line.split("\t")[3] for log in logs for line in log.read_text().splitlines()[1:]]
    return {path: path.stat().st_mtime_ns for path in outputs if path.suffix in (".o", ".obj")}


def kill_during(workspace, stage, delay, name):
    argv = [sys.executable, "-m", "builder", "rehearse", "--workspace", workspace.root]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as tool:
        next(line for line in tool.stdout if line.split()[:2] == [stage, "started"])
        try:
            tool.wait(delay)
        except subprocess.TimeoutExpired:
            tool.send_signal(getattr(signal, name))
        said = tool.communicate(timeout=60)[0]
    assert tool.returncode in (0, -getattr(signal, name), 130) and "Traceback" not in said, said


class Torture:
    def __init__(self, folder):
        self.workspace = Workspace(folder / "w")
        undisturbed = self.workspace.rehearse()
        self.expected = contents(undisturbed)
        self.seconds = {s["name"]: s["seconds"] for s in undisturbed.report["stages"] if s["status"] == "ran"}

    def round(self, seed):
        """Every stage is as likely as any other, however short it is."""
        workspace, dice = self.workspace, random.Random(seed)
        stage, name = dice.choice(sorted(self.seconds)), dice.choice(SIGNALS)
        for folder in workspace.root.iterdir():
            if folder.is_dir() and folder != workspace.inputs:
                shutil.rmtree(folder)
        kill_during(workspace, stage, dice.random() * self.seconds[stage], name)
        assert psutil.wait_procs(working_in(workspace), timeout=5)[1] == [], "an orphan is still running"
        stages, objects = finished_stages(workspace), finished_objects(workspace)
        run = workspace.rehearse()
        assert not run.ran & stages, f"finished stages ran again: {run.ran & stages}"
        assert objects.items() <= finished_objects(workspace).items(), "a finished object was compiled again"
        assert contents(run) == self.expected, "the wheels differ from an undisturbed run's"
        blamed = [stage["reason"] for stage in run.report["stages"] if "hand edit" in stage["reason"]]
        blamed += json.loads(Path(run.report["bundle"], "manifest.json").read_text())["hand_edits"]
        assert not blamed, f"taken for hand edits: {blamed}"
        return f"{name} in {stage}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    failed = 0
    with tempfile.TemporaryDirectory() as folder:
        torture = Torture(Path(folder))
        for seed in range(options.first_seed, options.first_seed + options.rounds):
            try:
                print(f"seed {seed}: survived {torture.round(seed)}", flush=True)
            except AssertionError as error:
                failed += 1
                print(f"seed {seed}: FAILED {error}", flush=True)
    print(f"{options.rounds - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
