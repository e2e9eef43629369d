"""Replays the real tier's first build of torch through the estimate of the time left, with no earlier timings.

Run it as `python -m benchmarks.time_left`. Each step takes the processor time that was recorded for it, on two
cores, so the result does not depend on what else the machine did.
"""

import statistics
from collections import defaultdict

from builder.monitoring.step_costs import StepCosts, kind_of
from tests.real.root import outside
from tests.real.tier import RealBuild

JOBS = 2
SECONDS_BETWEEN_LOOKS = 10


def seconds_after(build: RealBuild, last_object: float) -> float:
    """From the last object to the end of the stage: linking, packaging and installing."""
    lines = map(str.split, outside(build.notes / "transcript.txt").read_text().splitlines())
    return next(float(line[0]) for line in lines if line[1:3] == ["build-torch", "ran"]) - last_object


def errors(steps: dict[str, float], tail: float) -> tuple[list[float], list[float]]:
    """The relative errors from a tenth of the time on: of the estimate, and of one from step counts alone."""
    whole, elapsed, next_look = sum(steps.values()) / JOBS + tail, 0.0, 0.0
    finished: dict[str, float] = {}
    weighed, counted = [], []
    for step, seconds in list(steps.items())[:-1]:
        finished[step] = seconds
        elapsed += seconds / JOBS
        if elapsed >= max(whole / 10, next_look):
            next_look = elapsed + SECONDS_BETWEEN_LOOKS
            costs, pending = StepCosts({}, finished), steps.keys() - finished.keys()
            weighed.append(costs.seconds_left(dict.fromkeys(pending, 1.0), JOBS) / (whole - elapsed) - 1)
            counted.append(elapsed * len(pending) / len(finished) / (whole - elapsed) - 1)
    return weighed, counted


def main() -> None:
    build = RealBuild("full")
    folder = f"{build.tree}/torch/build/"
    compiled = [entry for entry in build.compiled("first-build.tsv") if entry.output.startswith(folder)]
    by_kind = defaultdict(list)
    for entry in compiled:
        by_kind[kind_of(entry.output.removeprefix(folder)).id].append(entry)
    for kind, entries in by_kind.items():
        mean, peak = statistics.mean(e.cpu_seconds for e in entries), max(e.peak_bytes for e in entries)
        print(f"{kind}: {len(entries)} files, {mean:.1f} s each, at most {peak / 2**30:.2f} GiB")
    steps = {entry.output.removeprefix(folder): entry.cpu_seconds for entry in compiled}
    tail = seconds_after(build, compiled[-1].ended)
    for name, found in zip(("weighed", "step counts"), errors(steps, tail), strict=True):
        within = sum(abs(error) <= 0.25 for error in found) / len(found)
        print(
            f"{name}: {within:.0%} of {len(found)} looks within 25%; {min(found):+.0%} to {max(found):+.0%}"
        )


if __name__ == "__main__":
    main()
