"""`lmstudio` on Windows binaries. One real build of the miniature llama.cpp serves most of the tests."""

import json
import shutil
from pathlib import Path

import pytest

from tests.e2e.driver import git
from tests.lmstudio_home import HIP_SYMBOLS, NAME, add_runtime, kernels, snapshot, write
from tests.synthetic_wheels import linked_pe_file
from tests.windows import provision, wine
from tests.windows.test_doctor import DISPLAY, registry
from tests.windows.wine import DRIVE

DATA = Path(__file__).with_name("lmstudio")
ROOT = DRIVE / "rb-lm"
SDK = ROOT / "Program Files" / "ROCm"
HOME = ROOT / "张 三" / ".lmstudio"
BUILT = ROOT / "built"
COPY = HOME / "extensions" / "backends" / f"{NAME}-2.47.100"
CLASH = "cannot overload __host__ __device__ function"
LISTS_ONE, LISTS_NOTHING = "*count = 1; return 0;", "return 100;"
CALL = """
import ctypes, os, sys
os.add_dll_directory(sys.argv[2])
print(ctypes.CDLL(sys.argv[1]).ggml_backend_init())
"""


def real_dll(name, code, *libraries):
    write(BUILT, {f"{name}.c": code})
    link = ["-nostdlib", "-shared", "-fuse-ld=lld-link", "-Wl,/noentry", "-o", BUILT / f"{name}.dll"]
    wine.run(SDK / "bin" / "clang.exe", BUILT / f"{name}.c", *libraries, *link)


def hip_runtime(counting):
    """A stand-in's source. The target's name lies where HIP 6 and 7 put it."""
    functions = [
        *(f"{name}(void) {{ return 0; }}" for name in HIP_SYMBOLS),
        f"hipGetDeviceCount(int *count) {{ {counting} }}",
        """hipGetDevicePropertiesR0600(char *properties, int index) {
            const char *name = "gfx1103:xnack-";
            for (int i = 0; name[i]; i++) properties[1160 + i] = name[i];
            return 0;
        }""",
    ]
    return "".join(f"__declspec(dllexport) int {function}" for function in functions)


def make_hip_sdk():
    """The HIP SDK's layout, with the compilers in bin, around the real clang and its real HIP headers."""
    shutil.copytree(DATA / "sdk", SDK)
    shutil.copytree(wine.SDK / "include", SDK / "include")
    shutil.copytree(wine.SDK / "lib" / "llvm", SDK, dirs_exist_ok=True)
    provision.launcher(SDK / "bin" / "clang.exe", f'{provision.CLANG} -B "@DIR@"')
    export = "__declspec(dllexport) int"
    real_dll("amdhip64_7", hip_runtime(LISTS_NOTHING))
    real_dll("listing", hip_runtime(LISTS_ONE))
    real_dll("crashing", hip_runtime("return *(volatile int *)0;"))
    real_dll("rocblas", f"{export} rocblas_create(void) {{ return 2; }}")
    blas = f"int rocblas_create(void); {export} hipblasCreate(void) {{ return rocblas_create(); }}"
    real_dll("libhipblas", blas, BUILT / "rocblas.lib")
    real_dll("ggml-base", (DATA / "llama.cpp" / "ggml" / "base.c").read_text())
    shutil.copy(BUILT / "amdhip64_7.lib", SDK / "lib" / "amdhip64.lib")
    shutil.copy(BUILT / "libhipblas.lib", SDK / "lib")
    write(SDK / "bin", {"rocblas.dll": (BUILT / "rocblas.dll").read_bytes(), **kernels("gfx1103", "gfx1150")})


@pytest.fixture(scope="module")
def notes(windows):
    """Makes the SDK and the origin. The origin has moved on since the runtime's revision."""
    make_hip_sdk()
    origin = shutil.copytree(DATA / "llama.cpp", ROOT / "origin")
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Release"], ["tag", "b100"]):
        git(origin, *step)
    write(origin, {"ggml/backend.cu": "#error This is not the runtime's revision.\n"})
    git(origin, "commit", "-qam", "Move on")
    pointer = (
        wine.unix_path(windows.python("import pathlib; print(pathlib.Path.home())"))
        / ".lmstudio-home-pointer"
    )
    pointer.write_text(wine.windows_path(HOME), encoding="utf-8")
    yield f"llama.cpp release b100 (commit {git(origin, 'rev-parse', '--short', 'b100')})"
    pointer.unlink()


def fresh_home(notes, **how):
    shutil.rmtree(HOME, ignore_errors=True)
    runtime, vendor = add_runtime(HOME, "2.47.0", notes=notes, **how)
    shutil.copy(BUILT / "ggml-base.dll", runtime)
    for name in ("amdhip64_7", "rocblas", "libhipblas"):
        shutil.copy(BUILT / f"{name}.dll", vendor)
    return runtime, vendor


def lmstudio(windows, *arguments, **how):
    """The home is found through the user's folder, and the SDK through HIP_PATH."""
    places = ["--origin", ROOT / "origin", "--workspace", ROOT / "w", "--log-dir", ROOT / "logs"]
    env = {"HIP_PATH": wine.windows_path(SDK) + "\\"}
    return windows.tool("lmstudio", "--target", "gfx1103,gfx1150", *places, *arguments, env=env, **how)


def test_the_cmath_clash_is_met_and_cured_and_the_sdk_is_not_edited(windows, notes):
    fresh_home(notes)
    sdk = snapshot(SDK)
    run = lmstudio(windows)
    log = run.log("build")
    assert (
        log.index(CLASH) < log.index("Applied the fixup hip-cmath") < log.index("Linking CXX shared module")
    )
    assert "--offload-arch=gfx1103 --offload-arch=gfx1150" in log and snapshot(SDK) == sdk
    assert f"lms runtime select {NAME}@2.47.100" in run.said and "Flash Attention" in run.said


@pytest.mark.parametrize(
    ("own", "sdks", "status", "words", "is_supplied"),
    [
        ("listing", "listing", "pass", "runtime lists gfx1103", False),
        ("amdhip64_7", "listing", "pass", "lists no GPU; the SDK's lists gfx1103", True),
        ("crashing", "amdhip64_7", "warn", "access violation", False),
    ],
)
def test_the_copy_gets_the_sdks_hip_runtime_only_if_that_finds_the_gpu(
    windows, notes, own, sdks, status, words, is_supplied
):
    _, vendor = fresh_home(notes)
    shutil.copy(BUILT / f"{own}.dll", vendor / "amdhip64_7.dll")
    write(
        SDK / "bin",
        {"amdhip64_7.dll": (BUILT / f"{sdks}.dll").read_bytes(), "amd_comgr.dll": linked_pe_file()},
    )
    gpu = [(DISPLAY, "MatchingDeviceId", "pci\\ven_1002&dev_15bf"), (DISPLAY, "DriverDesc", "Radeon 780M")]
    with registry(windows, *gpu):
        [check] = [check for check in lmstudio(windows).report["checks"] if check["id"] == "devices"]
    assert check["status"] == status
    assert words in check["detail"]
    assert [(COPY / name).exists() for name in ("amdhip64_7.dll", "amd_comgr.dll")] == [is_supplied] * 2
    assert windows.python(CALL, COPY / "ggml-hip.dll", vendor) == "42"


@pytest.mark.parametrize("manifest_version", ["2", "4"])
def test_the_copy_loads_and_remove_restores_every_byte(windows, notes, manifest_version):
    runtime, vendor = fresh_home(notes, manifest_version=manifest_version)
    before, stock = snapshot(HOME), json.loads((runtime / "backend-manifest.json").read_bytes())
    run = lmstudio(windows)
    assert run.having("cached") == {"source", "build"} and "install" in run.ran
    assert json.loads((COPY / "backend-manifest.json").read_text(encoding="ascii")) == {
        **stock,
        "version": "2.47.100",
        "gpu": {**stock["gpu"], "targets": ["gfx1103", "gfx1150"]},
    }
    assert all((COPY / name).is_file() for name in kernels("gfx1103", "gfx1150"))
    assert windows.python(CALL, COPY / "ggml-hip.dll", vendor) == "42"
    assert before.items() <= snapshot(HOME).items()
    lmstudio(windows, "--remove")
    assert snapshot(HOME) == before


@pytest.mark.parametrize(
    ("name", "content", "code", "expected"),
    [
        ("ggml-hip.dll", linked_pe_file({"amdhip64_6.dll": HIP_SYMBOLS}), 3, "is for HIP 7, but"),
        ("ggml-base.dll", linked_pe_file(exports=["ggml_other"]), 4, "ggml-base.dll lacks ggml_nelements"),
        ("backend-manifest.json", b'{"name": "llama', 2, "backend-manifest.json is damaged"),
    ],
    ids=["wrong HIP major", "missing ggml symbol", "damaged manifest"],
)
def test_a_refusal_changes_nothing(windows, notes, name, content, code, expected):
    write(fresh_home(notes)[0], {name: content})
    before = snapshot(HOME)
    assert expected in lmstudio(windows, expect=code).said
    assert snapshot(HOME) == before


def test_a_tag_that_is_not_the_runtimes_commit_is_refused(windows, notes):
    fresh_home("llama.cpp release b100 (commit 0000000)")
    assert "was built from 0000000" in lmstudio(windows, "--workspace", ROOT / "other", expect=2).said


def test_the_cmath_repair_goes_with_the_toolset_that_needed_it(windows, notes):
    fresh_home(notes)
    ledger = ROOT / "toolsets" / "lmstudio" / "2.47.0" / "fixups.json"
    lmstudio(windows, "--workspace", ROOT / "toolsets")
    assert "hip-cmath" in ledger.read_text()
    lmstudio(windows, "--workspace", ROOT / "toolsets", "--msvc-toolset", "v143")
    assert "hip-cmath" not in ledger.read_text()


def test_nothing_is_installed_while_lm_studio_runs(windows, notes):
    fresh_home(notes)
    before = snapshot(HOME)
    provision.launcher(ROOT / "LM Studio.exe", wine.windows_path(wine.PYTHON))
    with wine.start(ROOT / "LM Studio.exe", "-c", "import sys; print(flush=True); sys.stdin.read()") as app:
        app.stdout.readline()
        assert "LM Studio is running" in lmstudio(windows, expect=6).said
    assert snapshot(HOME) == before


def test_clean_frees_llama_cpp_but_keeps_hand_edits_and_the_copy(windows, notes):
    fresh_home(notes)
    lmstudio(windows)
    installed, folder = snapshot(HOME), ROOT / "w" / "lmstudio"
    [source] = folder.glob("src/*/ggml/backend.cu")
    source.write_text(source.read_text() + "// mine\n")

    def clean(*arguments, **how):
        return windows.tool("clean", "--workspace", ROOT / "w", *arguments, **how)

    assert "backend.cu. Nothing was deleted" in clean("--level", "all", expect=2).said
    assert (folder / "2.47.0" / "build").exists()
    clean()
    assert source.exists() and not (folder / "2.47.0" / "build").exists()
    clean("--level", "all", "--discard-edits")
    assert not folder.exists() and snapshot(HOME) == installed
