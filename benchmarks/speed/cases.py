"""The cases, their targets, and one round of measurements."""

import statistics
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.speed.manual import Manual
from benchmarks.speed.miniature import Miniature
from benchmarks.speed.product import Product, Run
from benchmarks.speed.servers import Throttled, throttled

_FETCH_SHARE = 1 / 3
_UNCHANGED_RUNS = 5


@dataclass(frozen=True)
class Case:
    title: str
    target: str
    least_ratio: float
    """Manual time over the product's."""


CASES = {
    "unchanged": Case("nothing changed", "50 times faster", 50),
    "retry": Case("retry after vision failed", "4 times faster", 4),
    "warm-cache": Case("new workspace, warm compiler cache", "2.5 times faster", 2.5),
    "throttled": Case("cold, throttled sources and index", "1.2 times faster", 1.2),
    "cold": Case("cold, local sources", "at most 10% slower", 1 / 1.1),
}


@dataclass
class Measurements:
    """Each list has one entry for each round."""

    manual: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    product: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    compile_seconds: list[float] = field(default_factory=list)
    fetch_shares: list[float] = field(default_factory=list)
    hit_rates: list[float] = field(default_factory=list)

    def add_manual(self, cases: Collection[str], seconds: float, detail: str) -> None:
        for case in cases:
            self.manual[case].append(seconds)
        print(f"  manual,  {' and '.join(cases)}: {seconds:.2f} s ({detail})", flush=True)

    def add_product(self, case: str, run: Run, *details: str) -> None:
        self.product[case].append(run.seconds)
        hits = [] if run.hit_rate is None else [f"hit rate {run.hit_rate:.0%}"]
        stages = ", ".join(f"{name} {seconds:.1f}" for name, seconds in run.stage_seconds.items())
        print(f"  product, {case}: {run.seconds:.2f} s ({'; '.join([*details, *hits, stages])})", flush=True)


def _traffic(servers: Throttled) -> str:
    return f"{servers.git.bytes_sent / 1e6:.1f} MB from git, {servers.index.bytes_sent / 1e6:.1f} MB from the index"


def _measure_local(miniature: Miniature, folder: Path, cases: Collection[str], into: Measurements) -> None:
    product, cache = Product(folder / "product", miniature, miniature.local), folder / "cache"
    into.add_product("cold", product.time_first_build(cache))
    if "unchanged" in cases:
        runs = {run.seconds: run for run in (product.time_unchanged(cache) for _ in range(_UNCHANGED_RUNS))}
        into.add_product("unchanged", runs[statistics.median_high(runs)], f"median of {_UNCHANGED_RUNS}")
    if "retry" in cases:
        into.add_product("retry", product.time_retry(folder / "retry-cache"))
    if "warm-cache" in cases:
        run = Product(folder / "product-warm", miniature, miniature.local).time_first_build(cache)
        into.add_product("warm-cache", run)
        if run.hit_rate is not None:
            into.hit_rates.append(run.hit_rate)


def _measure_throttled(miniature: Miniature, folder: Path, local_seconds: float, into: Measurements) -> None:
    # The manual procedure fetches one thing at a time, so the time on the wire adds to its local time.
    rate = miniature.bytes_to_fetch() / (local_seconds * _FETCH_SHARE / (1 - _FETCH_SHARE))
    with throttled(miniature, rate) as servers:
        seconds = Manual(folder / "manual-throttled", servers.remotes).time_first_build()
    share = (servers.git.busy_seconds + servers.index.busy_seconds) / seconds
    into.fetch_shares.append(share)
    into.add_manual(
        ["throttled"], seconds, f"{_traffic(servers)} at {rate / 1e6:.2f} MB/s; fetching {share:.0%}"
    )
    with throttled(miniature, rate) as servers:
        product = Product(folder / "product-throttled", miniature, servers.remotes)
        run = product.time_first_build(folder / "throttled-cache")
    into.add_product("throttled", run, _traffic(servers))


def measure_round(miniature: Miniature, folder: Path, cases: Collection[str], into: Measurements) -> None:
    manual = Manual(folder / "manual", miniature.local)
    local_seconds = manual.time_first_build()
    into.compile_seconds.append(manual.compile_seconds())
    into.add_manual(["cold", "warm-cache"], local_seconds, f"compiling {into.compile_seconds[-1]:.1f} s")
    if "unchanged" in cases or "retry" in cases:
        into.add_manual(["unchanged", "retry"], manual.time_rebuild(), "the commands are the same for both")
    if set(cases) - {"throttled"}:
        _measure_local(miniature, folder, cases, into)
    if "throttled" in cases:
        _measure_throttled(miniature, folder, local_seconds, into)
