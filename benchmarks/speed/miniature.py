"""The rehearsal's inputs, scaled up: sources that take time to compile, and ballast to fetch."""

import os
import random
import shutil
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.speed.commands import JOBS, run
from builder.rehearsal.packages import serve_rocm

TARGET = "gfx1150"
TORCH_REF = "release/2.10"
THEROCK_REF = "therock-7.14"
ROCM_VERSION = "7.14.0"
# Each project's share of the compile time, and the optimisation level that its build uses.
_COMPILES = {"torch": (0.84, "-O3"), "vision": (0.08, "-O2"), "audio": (0.08, "-O2")}
_BALLAST_MEGABYTES = {"sdk": 20, "torch": 10, "kineto": 7, "vision": 2, "audio": 1}
_CALIBRATION_FUNCTIONS = 60
_SOURCE = """\
#include <cstdint>

#include "mini.h"

namespace {{
template <int Seed>
[[gnu::noinline]] std::uint64_t mix(const std::uint64_t* values, int count) {{
  std::uint64_t state = Seed;
  for (int i = 0; i < count; ++i)
    for (int j = 0; j < 4; ++j) {{
      state = (state ^ values[i + j]) * (2 * Seed + 1) + (state >> (Seed % 31 + 1));
      if (state % (Seed + 3) == 1) state += values[j];
    }}
  return state;
}}

template <int First, int Many>
std::uint64_t mix_all(const std::uint64_t* values, int count) {{
  if constexpr (Many == 1) return mix<First>(values, count);
  else return mix_all<First, Many / 2>(values, count) ^ mix_all<First + Many / 2, Many - Many / 2>(values, count);
}}
}}

MINI_API std::uint64_t generated_{number}(const std::uint64_t* values, int count) {{
  return mix_all<{first_seed}, {functions}>(values, count);
}}
"""


@dataclass(frozen=True)
class Remotes:
    """Where one run fetches from."""

    git: str
    rocm_index: str
    pypi_index: str

    def origin(self, name: str) -> str:
        return f"{self.git}/{name}.git"


@dataclass(frozen=True)
class Miniature:
    inputs: Path

    @property
    def origins(self) -> Path:
        return self.inputs / "origins"

    @property
    def rocm_index(self) -> Path:
        return self.inputs / "indexes" / "rocm"

    @property
    def local(self) -> Remotes:
        return Remotes(str(self.origins), self.rocm_index.as_uri(), self.recipe()["pypi_url"])

    def recipe(self) -> dict[str, Any]:
        return tomllib.loads((self.inputs / "recipe.toml").read_text(encoding="utf-8"))

    def bytes_to_fetch(self) -> int:
        packages = [*self.origins.glob("*/objects/pack/*.pack"), *self.rocm_index.glob("*/*.whl")]
        return sum(path.stat().st_size for path in packages)


def _seconds_per_function(level: str, scratch: Path) -> float:
    """Processor time, which other work on the machine disturbs less than wall time."""
    source = scratch / "calibration.cpp"
    source.write_text(_SOURCE.format(number=0, first_seed=1000, functions=_CALIBRATION_FUNCTIONS))
    headers = scratch / "torch" / "torch" / "include"
    before = os.times()
    run(os.environ.get("CXX", "c++"), level, "-fPIC", f"-I{headers}", "-c", source, cwd=scratch)
    after = os.times()
    spent = after.children_user + after.children_system - before.children_user - before.children_system
    return spent / _CALIBRATION_FUNCTIONS


def _add_sources(tree: Path, processor_seconds: float, seconds_per_function: float, first_seed: int) -> None:
    """About a second each; at least three, so that there is a middle one to break."""
    count = max(3, round(processor_seconds))
    functions = max(1, round(processor_seconds / count / seconds_per_function))
    for number in range(count):
        source = _SOURCE.format(
            number=number, first_seed=first_seed + number * functions, functions=functions
        )
        (tree / "csrc" / f"generated_{number:04}.cpp").write_text(source)


def _ballast(name: str) -> dict[str, bytes]:
    noise = random.Random(name)
    return {f"ballast/{n}.bin": noise.randbytes(250_000) for n in range(4 * _BALLAST_MEGABYTES[name])}


def _push_with_ballast(tree: Path, origin: Path) -> str:
    (tree / "ballast").mkdir()
    for name, data in _ballast(tree.name).items():
        (tree / name).write_bytes(data)
    run("git", "add", "--all", "--", ".", ":!third_party/kineto", cwd=tree)
    run("git", "commit", "--no-gpg-sign", "--message", "Scale up", cwd=tree)
    run("git", "push", "origin", "HEAD", cwd=tree)
    # A real server has its objects packed, and does not compress them for each client.
    run("git", f"--git-dir={origin}", "repack", "-a", "-d")
    return run("git", "rev-parse", "HEAD", cwd=tree)


def make_miniature(folder: Path, compile_seconds: float, therock: Path | None) -> Miniature:
    run(sys.executable, "-m", "builder", "rehearse", "--workspace", folder, "--until", "preflight")
    miniature, trees = Miniature(folder / "rehearsal"), folder / "trees"
    origins = {name: miniature.origins / f"{name}.git" for name in ("kineto", *_COMPILES)}
    for name, origin in origins.items():
        run("git", "clone", "--branch", "main" if name == "kineto" else TORCH_REF, origin, trees / name)

    costs = {
        level: _seconds_per_function(level, trees) for level in {level for _, level in _COMPILES.values()}
    }
    for place, (name, (share, level)) in enumerate(_COMPILES.items(), start=1):
        # No two files are alike, so a cold compiler cache has nothing to hit.
        _add_sources(trees / name, compile_seconds * JOBS * share, costs[level], place * 1_000_000)

    torch = trees / "torch"
    kineto = _push_with_ballast(trees / "kineto", origins["kineto"])
    run("git", "update-index", "--cacheinfo", f"160000,{kineto},third_party/kineto", cwd=torch)
    related = (torch / "related_commits").read_text()
    for name in ("vision", "audio"):
        unscaled = run("git", "rev-parse", "HEAD", cwd=trees / name)
        related = related.replace(unscaled, _push_with_ballast(trees / name, origins[name]))
    (torch / "related_commits").write_text(related)
    _push_with_ballast(torch, origins["torch"])

    shutil.rmtree(miniature.rocm_index)
    serve_rocm(miniature.rocm_index, ROCM_VERSION, _ballast("sdk"))
    if therock:
        origin = miniature.origins / "therock.git"
        shutil.rmtree(origin)
        run("git", "clone", "--bare", "--depth", "1", "--branch", THEROCK_REF, therock.as_uri(), origin)
    return miniature
