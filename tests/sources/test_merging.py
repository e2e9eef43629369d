"""`--update` keeps each kind of edit, or stops on it as a clash."""

import os
import shutil

import pytest

from tests.sources.bench import lose_the_network
from tests.sources.upstream import KINETO, lines

CORE, TABLE = "csrc/core.cpp", "csrc/table.bin"


def test_links_modes_deletions_and_odd_names_are_kept(built):
    odd = os.fsdecode(b'csrc/"\xd5\xc5 \n.cpp')
    (built.torch / "csrc/link").symlink_to("nowhere")
    (built.torch / "csrc/folder").symlink_to("../torch")
    (built.torch / CORE).chmod(0o755)
    (built.torch / TABLE).unlink()
    built.write(odd, "mine")
    built.upstream.edit(CORE, "line 7", "line seven")
    assert "back in place" in built.ok(update=True).said
    assert str((built.torch / "csrc/link").readlink()) == "nowhere"
    assert str((built.torch / "csrc/folder").readlink()) == "../torch"
    assert os.access(built.torch / CORE, os.X_OK) and "line seven" in built.read(CORE)
    assert not (built.torch / TABLE).exists()
    assert built.read(odd) == "mine"


def test_an_edit_follows_a_file_that_upstream_renames(built):
    built.edit(CORE, "line 1", "line one")
    built.upstream.push({CORE: None, "csrc/kernel.cpp": lines("core")})
    assert built.ok(update=True).hand_edits == ["csrc/kernel.cpp"]
    assert "line one" in built.wheel["csrc/kernel.cpp"]


def test_edits_merge_where_git_converts_line_ends(bench, monkeypatch, tmp_path):
    (tmp_path / "config").write_text("[core]\nautocrlf = true\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    assert bench.ok().hand_edits == []
    (core := bench.torch / CORE).write_bytes(core.read_bytes().replace(b"line 1", b"line one"))
    bench.upstream.edit(CORE, "line 7", "line seven")
    assert bench.ok(update=True).compiled == {CORE}
    assert b"line one cudaCall\r\n" in core.read_bytes() and b"line seven cudaCall\r\n" in core.read_bytes()


CLASHES = {
    "text": (
        {CORE: "mine\n"},
        {CORE: b"theirs\n"},
        {CORE: "<<<<<<< upstream\ntheirs\n=======\nmine\n>>>>>>> your edit\n"},
    ),
    "binary": ({TABLE: "\0mine"}, {TABLE: b"\0theirs"}, {TABLE: "\0mine", f"{TABLE}~upstream": "\0theirs"}),
    "deleted by the user": ({CORE: None}, {CORE: b"theirs"}, {f"{CORE}~upstream": "theirs"}),
    "deleted upstream": ({CORE: "mine"}, {CORE: None}, {f"{CORE}~yours": "mine"}),
    "in an ignored folder": (
        {"aten/hip/scale.hip": "mine"},
        {"aten/cuda/scale.cu": None},
        {"aten/hip/scale.hip~yours": "mine"},
    ),
    "upstream's folder": (
        {"csrc/x": "mine"},
        {"csrc/x/a": b"theirs"},
        {"csrc/x~yours": "mine", "csrc/x/a": "theirs"},
    ),
    "upstream's file": (
        {"csrc/x/a": "mine"},
        {"csrc/x": b"theirs"},
        {"csrc/x/a": "mine", "csrc/x~upstream": "theirs"},
    ),
}


@pytest.mark.parametrize("kind", CLASHES)
def test_a_clash_stops_every_run_and_shows_both_sides_until_it_is_settled(built, kind):
    mine, theirs, shown = CLASHES[kind]
    for path, text in mine.items():
        built.write(path, text) if text else (built.torch / path).unlink()
    built.upstream.push(theirs)
    for run in (built.build(update=True), built.build()):
        assert "clashes with upstream" in run.error.message
        assert "back in place" not in run.said
    assert {path: built.read(path) for path in shown} == shown
    assert built.ok(discard=True).hand_edits == []
    assert {path: built.wheel.get(path) for path in theirs} == {
        p: t and t.decode() for p, t in theirs.items()
    }


def test_deleting_the_other_side_settles_a_clash(built):
    built.write(TABLE, "\0mine")
    built.upstream.push({TABLE: b"\0theirs"})
    assert "~upstream" in built.build(update=True).error.hint
    (built.torch / f"{TABLE}~upstream").unlink()
    built.ok()
    assert built.wheel[TABLE] == "\0mine"


def test_discarding_takes_the_shelved_edits_too(built):
    built.edit(CORE, "line 1", "line one")
    built.upstream.edit(CORE, "line 7", "line seven")
    assert built.build(update=True, fetch=lose_the_network).error
    built.said = ""
    assert built.ok(discard=True).hand_edits == []
    assert "line one" in built.saved()


def test_an_ignored_file_in_the_way_of_upstreams_is_saved(built):
    built.write("csrc/local.h", "my settings")
    built.upstream.push({"csrc/local.h": b"theirs"})
    built.ok(update=True)
    assert "my settings" in built.saved()


def test_a_product_in_the_way_of_upstreams_file_does_not_stick(built):
    built.upstream.push({"csrc/made.cpp": b"theirs"})
    built.build(update=True, until="patch")
    built.ok(until="patch")
    assert built.read("csrc/made.cpp") == "theirs"


def test_commits_and_staged_versions_stay_reachable(built):
    built.edit(CORE, "line 1", "committed")
    built.git("commit", "-am", "Mine")
    built.edit(CORE, "line 2", "staged")
    built.git("add", CORE)
    built.edit(CORE, "staged", "line 2")
    built.upstream.edit(CORE, "line 7", "line seven")
    assert built.ok(update=True).hand_edits == [CORE]
    assert "committed" in built.wheel[CORE]
    assert b"staged" in built.git("log", "-p", "--glob=refs/rocm-build/user")


def test_edits_in_a_submodule_that_upstream_drops_are_saved(built):
    script = "tools/amd_build/build_amd.py"
    built.edit(f"{KINETO}/libkineto/kineto.cpp", "line 1", "line one")
    built.upstream.edit(script, f', "{KINETO}/libkineto/CMakeLists.txt"', ",")
    built.upstream.push({path: None for path in built.upstream.content if path.startswith(KINETO)})
    assert "will not return" in built.ok(update=True).said
    assert not (built.torch / KINETO).exists()
    assert "line one" in built.saved()


def test_a_deleted_submodule_returns_with_its_branches(built):
    built.git("branch", "mine", folder=KINETO)
    shutil.rmtree(built.torch / KINETO)
    assert built.ok().hand_edits == []
    assert "HIP_PLATFORM_AMD" in built.read(f"{KINETO}/libkineto/CMakeLists.txt")
    assert b"mine" in built.git("branch", folder=KINETO)
