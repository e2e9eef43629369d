"""Times the product against the manual procedure, in turn, on a scaled miniature."""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Collection
from pathlib import Path

from benchmarks.speed import report
from benchmarks.speed.cases import CASES, Measurements, measure_round
from benchmarks.speed.commands import BenchmarkError
from benchmarks.speed.miniature import THEROCK_REF, make_miniature


def parse_options() -> argparse.Namespace:
    everything = [*CASES, "overheads"]
    parser = argparse.ArgumentParser("python -m benchmarks.speed", description=__doc__)
    parser.add_argument(
        "--therock", type=Path, metavar="CLONE", help=f"with the tag {THEROCK_REF}; default: the stand-in"
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--compile-seconds", type=float, default=120, help="wall time, on all cores")
    parser.add_argument("--only", nargs="+", choices=everything, default=everything)
    options = parser.parse_args()
    if options.rounds < 1 or options.compile_seconds <= 0:
        parser.error("--rounds and --compile-seconds must be above 0")
    if options.therock and not options.therock.is_dir():
        parser.error(f"{options.therock} is not a folder")
    if sys.platform == "win32":
        parser.error("the manual procedure is scripted for Linux")
    return options


def compare(cases: Collection[str], rounds: int, compile_seconds: float, therock: Path | None) -> str:
    measured = Measurements()
    with tempfile.TemporaryDirectory(prefix="speed-") as scratch:
        miniature = make_miniature(Path(scratch, "miniature"), compile_seconds, therock)
        for number in range(1, rounds + 1):
            print(f"Round {number} of {rounds}", flush=True)
            folder = Path(scratch, f"round-{number}")
            measure_round(miniature, folder, cases, measured)
            shutil.rmtree(folder)
    scripts = f"TheRock's own, at {THEROCK_REF}" if therock else "the rehearsal's stand-ins"
    return f"{report.comparison(measured, cases)}\nScripts: {scripts}.\n{report.machine()}"


def main() -> None:
    options = parse_options()
    if cases := CASES.keys() & options.only:
        therock = options.therock.resolve() if options.therock else None
        print(f"\n{compare(cases, options.rounds, options.compile_seconds, therock)}\n", flush=True)
    if "overheads" in options.only:
        from benchmarks.speed import overheads

        print(report.overheads(overheads.measure()), flush=True)


if __name__ == "__main__":
    try:
        main()
    except BenchmarkError as error:
        sys.exit(str(error))
