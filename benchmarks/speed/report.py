"""The results, as Markdown."""

import os
import platform
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from statistics import median

import psutil

from benchmarks.speed.cases import CASES, Measurements
from benchmarks.speed.commands import JOBS, run


def _table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (heading, *rows)]
    return "\n".join([lines[0], "|---" * len(heading) + "|", *lines[1:]])


def _verdict(met: bool) -> str:
    return "met" if met else "missed"


def _processor() -> str:
    details = Path("/proc/cpuinfo")
    lines = details.read_text().splitlines() if details.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())


def machine() -> str:
    compiler = run(os.environ.get("CXX", "c++"), "--version").splitlines()[0]
    return (
        f"Machine: {_processor()}, {JOBS} cores, {psutil.virtual_memory().total / 2**30:.0f} GiB, "
        f"{platform.system()}, Python {platform.python_version()}, {compiler}."
    )


def comparison(measured: Measurements, cases: Collection[str]) -> str:
    rows = []
    for name, case in CASES.items():
        if name in cases:
            manual, product = median(measured.manual[name]), median(measured.product[name])
            ratio = manual / product
            figures = [f"{figure:.2f}" for figure in (manual, product, ratio)]
            rows.append([case.title, *figures, case.target, _verdict(ratio >= case.least_ratio)])
    notes = [
        f"Medians; rounds: {len(measured.compile_seconds)}. The ratio is the manual time over the product's.",
        f"Compiling took {median(measured.compile_seconds):.1f} s of the cold manual run.",
    ]
    if measured.fetch_shares:
        notes.append(f"Fetching took {median(measured.fetch_shares):.0%} of the throttled manual run.")
    if measured.hit_rates:
        notes.append(f"The warm compiler cache had a hit rate of {median(measured.hit_rates):.0%}.")
    elif "warm-cache" in cases:
        notes.append("The product used no compiler cache.")
    return "\n".join(
        [_table(["Case", "Manual s", "Product s", "Ratio", "Target", "Result"], rows), "", *notes]
    )


def overheads(results: Iterable[tuple[str, str, str, bool]]) -> str:
    rows = [[case, measured, target, _verdict(met)] for case, measured, target, met in results]
    return _table(["Case", "Measured", "Target", "Result"], rows)
