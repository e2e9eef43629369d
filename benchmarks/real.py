"""Times the product against the manual procedure on the real PyTorch. It needs the real tier's finished full form.

Run it as `python -m benchmarks.real`. It leaves the workspace and the origin as it found them.
"""

import contextlib
import shutil
import statistics
import subprocess
import time
import tomllib
from collections.abc import Iterator

from tests.real import origins, root
from tests.real.root import INSIDE, TIER, outside
from tests.real.tier import TOOL, RealBuild

BUILD = RealBuild("full")
EDITS = {
    "a .py file edited": ("torch/nn/modules/linear.py", "\nEDITED = True\n"),
    "a .cpp file edited": ("aten/src/ATen/native/Linear.cpp", "\nint edited_cpp = 1;\n"),
    "a .cu file edited": ("aten/src/ATen/native/cuda/Dropout.cu", "\nint edited_cu = 1;\n"),
}
UPSTREAM_CHANGE = ("aten/src/ATen/native/Pow.cpp", "\nint changed_upstream = 1;\n")
VISION_SOURCE = "torchvision/csrc/ops/cpu/nms_kernel.cpp"


def append(path, text: str) -> None:
    with outside(path).open("a") as source:
        source.write(text)


@contextlib.contextmanager
def put_back_afterwards() -> Iterator[None]:
    """With the notes, because the objects depend on the precompiled headers there."""
    folder, copy = outside(BUILD.folder), outside(TIER / "before-the-benchmark")
    commit = origins.git(origins.ORIGINS / "torch", "rev-parse", "HEAD")
    subprocess.run(["cp", "--archive", "--no-target-directory", folder, copy], check=True)
    try:
        yield
    finally:
        origins.git(origins.ORIGINS / "torch", "reset", "--hard", commit)
        shutil.rmtree(folder)
        copy.rename(folder)
        # Git would otherwise read every copied file again, in each later run.
        for project in ("torch", "vision", "audio"):
            origins.git(BUILD.tree / project, "status")


def timed(case: str, *options: str, code: int = 0) -> float:
    known, started = len(BUILD.compiled()), time.perf_counter()
    run = BUILD.command("resume", "--workspace", BUILD.workspace, *options, expect=code)
    seconds = time.perf_counter() - started
    objects = [entry.output.rpartition("/")[2] for entry in BUILD.compiled()[known:]]
    stages = ", ".join(f"{s['name']} {s['seconds']:.1f}" for s in run.report["stages"] if s["seconds"])
    print(f"{case}: {seconds:.2f} s; compiled {len(objects)} {objects[:5]}; {stages}", flush=True)
    return seconds


def product_cases() -> dict[str, float]:
    timed("settling")
    seconds = {"nothing changed": statistics.median(timed("nothing changed") for _ in range(5))}
    for case, (path, text) in EDITS.items():
        append(BUILD.tree / "torch" / path, text)
        seconds[case] = timed(case)

    append(origins.ORIGINS / "torch" / UPSTREAM_CHANGE[0], UPSTREAM_CHANGE[1])
    origins.git(origins.ORIGINS / "torch", "commit", "--all", "--message", "Change one file")
    seconds["a new upstream commit"] = timed("a new upstream commit", "--update")

    append(BUILD.tree / "vision" / VISION_SOURCE, "\nint edited_vision = 1")
    timed("vision fails", code=4)
    append(BUILD.tree / "vision" / VISION_SOURCE, ";\n")
    seconds["retry after vision failed"] = timed("retry after vision failed")
    return seconds


def manual_rebuild() -> float:
    """With nothing edited, so no case can take a person less time than this."""
    tree, venv, user_python = BUILD.tree, BUILD.tree / "venv", BUILD.folder / "user-venv/bin/python"
    [scripts] = outside(BUILD.workspace).glob("therock/*/external-builds/pytorch")
    sdk = root.call(venv / "bin/python", "-m", "rocm_sdk", "path", "--bin")
    cmake = root.call(TOOL.with_name("python"), "-c", "import cmake; print(cmake.CMAKE_BIN_DIR)")
    variables = tomllib.loads((INSIDE / "recipe.toml").read_text())["env"] | {
        "PATH": f"{BUILD.workspace}/tools:{cmake}:{venv}/bin:{sdk}:/usr/bin",
        "BUILD_TEST": "0",
        "USE_CCACHE": "OFF",
        "MAX_JOBS": "2",
        "CMAKE_GENERATOR": "Ninja",
        "REAL_TIER_NOTES": BUILD.notes,
    }
    wheels = TIER / "manual-wheels"
    shutil.rmtree(outside(wheels), ignore_errors=True)
    known, started = len(BUILD.compiled()), time.perf_counter()
    outside(tree / "torch/build/CMakeCache.txt").unlink()
    for project in ("vision", "audio"):
        shutil.rmtree(outside(tree / project / "build"))
    script = root.command(
        *(venv / "bin/python", "build_prod_wheels.py", "build", "--pytorch-rocm-arch", "gfx1150"),
        *("--pytorch-dir", tree / "torch", "--output-dir", wheels),
        *("--pytorch-vision-dir", tree / "vision", "--pytorch-audio-dir", tree / "audio"),
        cwd=f"/{scripts.relative_to(root.ROOT)}",
        **variables,
    )
    subprocess.run(script, check=True, capture_output=True)
    built = [wheels / path.name for path in outside(wheels).glob("*.whl")]
    root.call(user_python, "-m", "pip", "install", "--force-reinstall", "--no-deps", *built)
    root.call(user_python, "-c", "import torch, torchaudio, torchvision; torch.ones(2).sum()")
    seconds = time.perf_counter() - started
    in_torch = sum(entry.output.startswith(f"{tree}/torch/") for entry in BUILD.compiled()[known:])
    print(f"manual: {seconds:.1f} s; compiled {len(BUILD.compiled()) - known}, {in_torch} of them in torch")
    return seconds


def own_share_of_a_cold_build() -> str:
    """Every stage but the three compiles, against the first build's compiler time on two cores."""
    shutil.rmtree(outside(TIER / "cold"), ignore_errors=True)
    cold, started = RealBuild("cold"), time.perf_counter()
    cold.build("--time-limit", "5m", kill_when=outside(cold.folder / "logs/2.6/build-torch.log").exists)
    before = time.perf_counter() - started
    after = timed("bundle, install and smoke", "--from", "bundle")
    compiling = sum(entry.cpu_seconds for entry in BUILD.compiled("first-build.tsv")) / 2
    share = (before + after) / (before + after + compiling)
    return f"cold: {before:.1f} s before and {after:.1f} s after {compiling:.0f} s of compiling: {share:.1%}"


def main() -> None:
    with put_back_afterwards():
        product = product_cases()
        print(own_share_of_a_cold_build())
        manual = manual_rebuild()
    for case, seconds in product.items():
        print(f"| {case} | {seconds:.2f} s | {manual / seconds:.1f} |")


if __name__ == "__main__":
    main()
