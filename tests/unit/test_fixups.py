import os
import runpy
import subprocess
import sys

import pytest

from builder.errors import DamagedFileError
from builder.fixups.catalogue import known_fixups
from builder.fixups.ledger import Ledger
from builder.rehearsal.templates import read_template

HIPIFY = "torch/tools/amd_build/build_amd.py"
SCAN = "torch/third_party/build_bundled.py"
MINIATURE = read_template("torch", "torch-licence-scan")
# File, its defective text, a failure that calls for the fixup, the cure, and a change that is drift.
CASES = {
    "build-amd-utf8": (
        HIPIFY,
        MINIATURE[HIPIFY[6:]].decode(),
        None,
        'open(destination, "w", encoding="utf-8")',
        ("with open(source) as reader:", "for reader in [open(source)]:"),
    ),
    "license-fallback": (
        SCAN,
        MINIATURE[SCAN[6:]].decode(),
        None,
        'return "NOASSERTION"',
        ("unknown license", "no idea"),
    ),
    "hip-compiler-slashes": (
        "build/CMakeFiles/4.0.0/CMakeHIPCompiler.cmake",
        'set(CMAKE_HIP_COMPILER_ROCM_ROOT "C:\\Users\\me")\nset(CMAKE_HIP_COMPILER_ROCM_LIB "C:\\Users\\me/lib")\n',
        "CMake Error at build/CMakeFiles/4.0.0/CMakeHIPCompiler.cmake:26 (set):\n  Invalid character escape '\\U'.",
        'ROCM_LIB "C:/Users/me/lib"',
        ('ROOT "', 'ROOT  "'),
    ),
    "llvm-lib-qc": (
        "build/CMakeFiles/rules.ninja",
        'rule HIP_STATIC_LIBRARY_LINKER__gloo\n  command = cmd.exe /C "C:\\llvm-lib.exe qc $TARGET_FILE $in"\n',
        "qc: no such file or directory",
        "llvm-lib.exe /out:$TARGET_FILE",
        ("qc $TARGET_FILE", "qcs $out"),
    ),
}


def ledger_in(folder, disabled=(), **values):
    roots = {"torch": [folder / "torch"], "build": [folder / "build"], "sdk": [folder / "sdk"]}
    return Ledger(folder, roots, {"license_id": "NOASSERTION", **values}, disabled)


def put(folder, name, content):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(content)
    return folder / name


def apply(ledger, name):
    if failure := CASES[name][2]:
        list(ledger.repair(failure))
    else:
        ledger.sync_sources()


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize(
    ("encoding", "line_end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("gbk", "\r\n"), ("utf-16", "\r\n")]
)
def test_an_edit_applies_once_keeps_the_files_form_and_reverts(tmp_path, name, encoding, line_end):
    file, text, _, cure, _ = CASES[name]
    original = (text + "# 注释\n").replace("\n", line_end).encode(encoding)
    path, ledger, fixup = put(tmp_path, file, original), ledger_in(tmp_path), known_fixups()[name]
    apply(ledger, name)
    cured, written = path.read_bytes().decode(encoding), path.stat().st_mtime_ns
    assert cure in cured and "注释" in cured and cured.count("\n") == cured.count(line_end)
    assert ledger.report(fixup).state == "applied"
    apply(ledger, name)
    assert path.stat().st_mtime_ns == written
    assert ledger.revert(fixup).state == "not applied"
    assert path.read_bytes() == original and (fixup.trigger is None or fixup not in ledger.in_force())


@pytest.mark.parametrize("name", CASES)
def test_drift_is_reported_and_nothing_is_changed(tmp_path, name):
    file, text, _, _, drift = CASES[name]
    path, ledger = put(tmp_path, file, drifted := text.replace(*drift).encode()), ledger_in(tmp_path)
    apply(ledger, name)
    assert path.read_bytes() == drifted
    assert ledger.report(known_fixups()[name]).state == "drifted"


def test_a_revert_keeps_the_users_own_lines(tmp_path):
    path, ledger = put(tmp_path, HIPIFY, MINIATURE[HIPIFY[6:]]), ledger_in(tmp_path)
    ledger.sync_sources()
    path.write_bytes(path.read_bytes() + b"# mine\n")
    ledger.revert(known_fixups()["build-amd-utf8"])
    assert path.read_bytes() == MINIATURE[HIPIFY[6:]] + b"# mine\n"


def test_upstreams_own_fix_and_an_absent_file_need_nothing(tmp_path):
    put(tmp_path, HIPIFY, b'with open(name, encoding="utf-8") as f:\n    pass\n')
    states = {report.id: report.state for report in ledger_in(tmp_path).reports()}
    assert (states["build-amd-utf8"], states["license-fallback"]) == ("already fixed", "not applicable")


@pytest.mark.parametrize("cure", ["edit", "variable"])
def test_hipify_fails_outside_utf8_and_either_cure_mends_it(tmp_path, cure):
    for name, content in MINIATURE.items():
        put(tmp_path, f"torch/{name}", content)
    # This character's bytes are refused by ASCII, cp1252 and GBK alike.
    put(tmp_path, "torch/third_party/kineto/libkineto/CMakeLists.txt", "# ” \n".encode())
    legacy = {**os.environ, "LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}

    def hipify(env):
        return subprocess.run(
            [sys.executable, tmp_path / HIPIFY], cwd=tmp_path / "torch", env=env, capture_output=True
        )

    assert b"UnicodeDecodeError" in hipify(legacy).stderr
    ledger = ledger_in(tmp_path)
    if cure == "edit":
        ledger.sync_sources()
    assert hipify({**legacy, **(ledger.variables() if cure == "variable" else {})}).returncode == 0


def test_the_licence_scan_fails_and_the_fixup_mends_it(tmp_path, monkeypatch, capsys):
    for name, content in MINIATURE.items():
        put(tmp_path, f"torch/{name}", content)
    monkeypatch.chdir(tmp_path / "torch")
    with pytest.raises(ValueError, match="could not identify license file"):
        runpy.run_path(str(tmp_path / SCAN))["bundle"]()
    ledger_in(tmp_path).sync_sources()
    assert "oddity: NOASSERTION" in runpy.run_path(str(tmp_path / SCAN))["bundle"]()
    assert "unknown licence in" in capsys.readouterr().out


@pytest.mark.parametrize(("name", "value"), [("ninja-pin", "ninja_folder"), ("libuv-path", "libuv_root")])
def test_a_path_fixup_takes_effect_notices_a_lost_folder_and_turns_off(tmp_path, name, value):
    folder, fixup = tmp_path / "provided", known_fixups()[name]

    def effect(ledger):
        return [*map(str, ledger.leading_folders()), *filter(None, [ledger.variables().get("libuv_ROOT")])]

    folder.mkdir()
    ledger = ledger_in(tmp_path, **{value: str(folder)})
    for _ in range(2):
        ledger.sync_sources()
        assert effect(ledger) == [str(folder)] and ledger.report(fixup).state == "applied"
    assert list(tmp_path.iterdir()) == [folder]
    assert effect(ledger_in(tmp_path, [name], **{value: str(folder)})) == []
    assert "disable_fixups" in ledger.revert(fixup).detail
    folder.rmdir()
    assert ledger.report(fixup).state == "drifted"


def test_a_repair_belongs_to_the_toolchain_that_needed_it(tmp_path):
    ledger = ledger_in(tmp_path)
    next(ledger.repair("__device__ function 'isgreater' cannot overload", "new"))
    assert ledger.repairs_not_for(["new"]) == []
    assert [fixup.id for fixup in ledger.repairs_not_for(["old", None])] == ["hip-cmath"]


@pytest.mark.parametrize("content", ['{"format": 1, "fixups": []}', '{"format": 1, "fix'])
def test_a_damaged_ledger_is_not_taken_for_an_empty_one(tmp_path, content):
    (tmp_path / "fixups.json").write_text(content)
    with pytest.raises(DamagedFileError, match=r"fixups\.json is damaged"):
        ledger_in(tmp_path).reports()
