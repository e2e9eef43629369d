"""Damaged records and interrupted work."""

import shutil

import pytest

from tests.sources.bench import lose_the_network
from tests.sources.death import fuse
from tests.sources.upstream import KINETO

CORE, INNER = "csrc/core.cpp", f"{KINETO}/libkineto/kineto.cpp"


@pytest.fixture
def edited(bench):
    bench.ok(until="patch")
    for path in (CORE, INNER):
        bench.edit(path, "line 1", "line one")
    bench.ok()
    return bench


def test_gits_own_files_are_mended_without_the_network_or_a_compile(edited):
    names = ("index", "HEAD", "refs/rocm-build/baseline", "refs/rocm-build/upstream")
    paths = [f"{folder}/{name}" for folder in (".git", f".git/modules/{KINETO}") for name in names]
    before = edited.times()
    for path, size in [*((path, 0) for path in paths), (".git/index", 100), (f"{KINETO}/.git", 0)]:
        (edited.torch / path).write_bytes((edited.torch / path).read_bytes()[:size])
        assert edited.ok(fetch=lose_the_network).ran == {"checkout-torch"}, path
    assert edited.times() == before


@pytest.mark.parametrize(
    "text", ['{"format": 1, "pha', '{"format": 1, "submodules": 1, "build_products": []}']
)
def test_the_record_of_the_checkout_can_be_lost(edited, text):
    (edited.records / "checkout.json").write_text(text)
    assert edited.ok().ran == set()
    (edited.records / "checkout.backup.json").write_text(text)
    assert edited.ok().hand_edits == [CORE, INNER]
    assert edited.last.compiled == set()


def test_a_shelf_outlives_the_loss_of_its_ref_and_every_record(edited):
    edited.upstream.edit(CORE, "line 7", "line seven")
    edited.build(update=True, fetch=lose_the_network)
    for path in [edited.torch / ".git/refs/rocm-build/shelf", *edited.records.glob("*.json")]:
        path.write_text("")
    edited.ok()
    assert "line one" in edited.wheel[CORE] and "line seven" in edited.wheel[CORE]


def test_half_a_checkout_is_undone_and_a_later_edit_is_kept(edited):
    def write_half_and_die():
        edited.write(CORE, "// core li")
        edited.write("csrc/new.cpp", "theirs")
        edited.write(".git/index.lock", "")
        fuse.blow()

    edited.upstream.push({"csrc/new.cpp": b"theirs"})
    edited.upstream.edit(CORE, "line 7", "line seven")
    edited.build(update=True, fetched=write_half_and_die)
    edited.edit("torch/nn.py", "line 1", "line one")
    assert edited.ok().hand_edits == [CORE, INNER, "torch/nn.py"]
    assert "line one" in edited.wheel[CORE] and "line seven" in edited.wheel[CORE]


def test_a_tree_that_has_lost_its_git_folder_is_saved_before_it_is_replaced(edited):
    shutil.rmtree(edited.torch / ".git")
    edited.ok()
    assert "core line one" in edited.saved() and "kineto line one" in edited.saved()


def test_a_damaged_journal_stops_the_run_until_the_user_decides(edited):
    (edited.records / "journal").mkdir()
    (edited.records / "journal/journal.json").write_text('{"format": 1, "edi')
    assert "--discard-edits" in edited.build().error.hint
    edited.ok(discard=True)
    assert "line one" in edited.saved()


@pytest.mark.parametrize("path", [".git/config", f".git/modules/{KINETO}/config", ".git/refs/tags/emptied"])
def test_an_update_goes_past_other_emptied_files_of_gits(edited, path):
    edited.write(path, "")
    edited.upstream.edit(INNER, "line 7", "line seven")
    assert edited.ok(update=True).compiled == {INNER}
    assert "line one" in edited.wheel[INNER]


def test_a_clash_straight_after_a_killed_build_is_not_taken_for_its_product(edited):
    edited.build(again="build-torch", link=fuse.blow)
    edited.upstream.push({CORE: None})
    assert f"{CORE}~yours" in edited.build(update=True).error.message
