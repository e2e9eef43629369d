"""What the tool itself costs: its start, `status` on a large tree, and the memory to log a gigabyte.

python -m benchmarks.speed.overheads
"""

import contextlib
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import psutil

from builder.cli.app import app

Row = tuple[str, str, str, bool]
"""Case, measured, target, met."""
Words = Sequence[str | Path]

TRACKED_FILES = 200_000
FILES_PER_FOLDER = 25
PRINTED_BYTES = 10**9
TORCH_BRANCH = "release/2.10"

BARE_TYPER = f"""
import typer

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode={app.rich_markup_mode!r},
    context_settings={app.info.context_settings!r},
)


@app.command()
def main() -> None:
    pass


app()
"""
COMPILER_LINE = b"c10/util/Half.h(120,9): warning: unused variable 'status' [-Wunused-variable]\n"
PRINTER = f"""
import sys

block, printed = {COMPILER_LINE!r} * 10_000, 0
while printed < {PRINTED_BYTES}:
    printed += sys.stdout.buffer.write(block)
"""


def rocm_build(*arguments: str | Path) -> Words:
    program = shutil.which("rocm-build", path=sysconfig.get_path("scripts"))
    assert program, f"rocm-build is not installed for {sys.executable}"
    return [program, *arguments]


def run(command: Words, folder: Path, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
    result = subprocess.run(command, cwd=folder, input=stdin, env=env, capture_output=True)
    assert result.returncode == 0, f"{command}: {(result.stdout + result.stderr).decode(errors='replace')}"
    return result.stdout


def compare(case: str, ours: Words, theirs: Words, folder: Path, *, rounds: int, limit: float) -> Row:
    # Both sides run from bytecode, as after `pip install`, even if this shell forbids writing it.
    with tempfile.TemporaryDirectory() as bytecode:
        env = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": bytecode}

        def seconds(command: Words) -> float:
            start = time.perf_counter()
            run(command, folder, env=env)
            return time.perf_counter() - start

        # The first round only warms the caches.
        pairs = [(seconds(ours), seconds(theirs)) for _ in range(1 + rounds)][1:]
    own, reference = (statistics.median(times) for times in zip(*pairs, strict=True))
    measured = f"{own / reference:.2f} times ({own:.3f} s against {reference:.3f} s)"
    return case, measured, f"at most {limit:g} times", own <= limit * reference


def help_time(folder: Path) -> Row:
    bare = folder / "bare_typer.py"
    bare.write_text(BARE_TYPER)
    ours, theirs = rocm_build("--help"), [sys.executable, str(bare), "--help"]
    return compare("`--help` against a bare Typer app", ours, theirs, folder, rounds=21, limit=1.5)


def grow_torch(origin: Path) -> None:
    """One more commit on the branch, which brings it to TRACKED_FILES."""
    git = ["git", "--git-dir=."]
    present = run([*git, "ls-tree", "-r", "-z", TORCH_BRANCH], origin).count(b"\0")
    lines = [
        "blob\nmark :1\ndata 13\n#pragma once\n",
        f"commit refs/heads/{TORCH_BRANCH}",
        "committer benchmark <benchmark@localhost> 1767225600 +0000",
        "data 5\nGrow",
        f"from refs/heads/{TORCH_BRANCH}^0",
    ]
    for number in range(TRACKED_FILES - present):
        library, part = divmod(number // FILES_PER_FOLDER, 100)
        lines.append(f"M 100644 :1 third_party/library{library}/part{part}/header{number}.h")
    run([*git, "fast-import", "--quiet"], origin, "\n".join([*lines, ""]).encode())


def build_command(recipe: Path, workspace: Path, *options: str) -> Words:
    return rocm_build("--recipe", recipe, "--workspace", workspace, "--torch", TORCH_BRANCH, *options)


def status_time(workspace: Path) -> Row:
    [torch] = workspace.glob("*/torch")
    assert run(["git", "ls-files", "-z"], torch).count(b"\0") >= TRACKED_FILES
    # git reads every file that is as new as the index. The build took seconds, so a new index is later.
    run(["git", "update-index", "--refresh", "--force-write-index"], torch)
    ours = rocm_build("status", "--workspace", workspace)
    assert json.loads(run([*ours, "--json"], torch))["up_to_date"]
    case = f"`status` on {TRACKED_FILES:,} files against `git status`"
    return compare(case, ours, ["git", "status"], torch, rounds=9, limit=2)


def peak_memory(command: Words, folder: Path) -> int:
    """Of the tool alone. wait4 would give the largest of the tool and all its children."""
    child, peak = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL), 0
    while child.poll() is None:
        with contextlib.suppress(psutil.Error, OSError):
            peak = max(peak, high_water_mark(child))
        time.sleep(0.01)
    assert child.returncode == 0, f"{command} exited with code {child.returncode}"
    return peak


def high_water_mark(process: psutil.Process) -> int:
    """The kernel's own record, which misses no spike between two samples."""
    if sys.platform == "win32":
        # The command is a launcher, whose child is the venv's launcher, whose child is the tool.
        family = [process, *process.children(recursive=True)]
        words = process.cmdline()[1:]
        return max(int(p.memory_info().peak_wset) for p in family if p.cmdline()[-len(words) :] == words)
    else:
        found = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{process.pid}/status").read_text())
        return int(found[1]) * 1024 if found else 0


def logging_memory(recipe: Path, workspace: Path) -> Row:
    folder = workspace.parent
    printer, loud = folder / "printer.py", recipe.with_name("loud.toml")
    printer.write_text(PRINTER)
    kept = [line for line in recipe.read_text("utf-8").splitlines() if not line.startswith("smoke_scripts")]
    loud.write_text("\n".join([f"smoke_scripts = [{json.dumps(str(printer))}]", *kept]), "utf-8")
    peaks = []
    for _ in range(3):
        peaks.append(peak_memory(build_command(loud, workspace, "--from", "smoke"), folder))
        [log] = folder.glob("logs/*/smoke.log")
        with log.open("rb") as stream:
            blocks = iter(lambda: stream.read(1 << 22) + stream.readline(), b"")
            assert sum(block.count(COMPILER_LINE) for block in blocks) * len(COMPILER_LINE) >= PRINTED_BYTES
        log.unlink()
    megabytes = statistics.median(peaks) / 1e6
    return "a stage that prints 1 GB", f"{megabytes:.0f} MB of memory", "under 150 MB", 0 < megabytes < 150


def measure() -> list[Row]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder = Path(name)
        start = help_time(folder)
        workspace = folder / "workspace"
        recipe = workspace / "rehearsal" / "recipe.toml"
        run(rocm_build("rehearse", "--workspace", workspace, "--until", "therock"), folder)
        grow_torch(recipe.with_name("origins") / "torch.git")
        run(build_command(recipe, workspace, "--update"), folder)
        run(build_command(recipe, workspace), folder)
        return [start, status_time(workspace), logging_memory(recipe, workspace)]


if __name__ == "__main__":
    for case, measured, target, met in measure():
        print(f"{case}: {measured}; target {target}: {'met' if met else 'missed'}")
