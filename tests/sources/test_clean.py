"""`clean` refuses over the user's work, and saves whatever it cannot prove that it made."""

import subprocess

import pytest

from builder.host.documents import write_document
from tests.sources.bench import lose_the_network
from tests.sources.upstream import BRANCH, KINETO

CORE = "csrc/core.cpp"


def test_a_tree_without_edits_goes_and_comes_back(built):
    wheel = built.wheel
    assert built.clean().error is None
    assert not built.torch.exists()
    assert "ELF" not in built.saved() and "@generated" not in built.saved() and "line 1" not in built.saved()
    built.ok()
    assert built.wheel == wheel


@pytest.mark.parametrize("folder", ["", KINETO])
@pytest.mark.parametrize("kind", ["branch", "stash"])
def test_branches_and_stashes_are_guarded_and_then_saved(built, kind, folder):
    built.edit(f"{KINETO}/libkineto/kineto.cpp" if folder else CORE, "line 1", "line one")
    on_a_branch = [("switch", "-c", "mine"), ("commit", "-am", "Mine"), ("switch", "--detach", "HEAD~")]
    for step in on_a_branch if kind == "branch" else [("stash",)]:
        built.git(*step, folder=folder)
    assert "a branch or a stash" in built.clean().error.message
    assert built.clean(discard=True).error is None
    [copy] = [path for path in built.named_folders() if path.suffix == ".git"]
    assert b"line one" in subprocess.check_output(
        ["git", "--git-dir", copy, "show", "mine" if kind == "branch" else "stash"]
    )


def test_edits_are_guarded_after_a_failed_checkout(built):
    built.edit(CORE, "line 1", "on the shelf")
    built.upstream.edit(CORE, "line 7", "line seven")
    built.build(update=True, fetch=lose_the_network)
    assert "1 file(s) were edited" in built.clean().error.message
    built.edit("torch/nn.py", "line 1", "in the tree")
    assert "2 file(s) were edited" in built.clean(dry_run=True).error.message
    built.said = ""
    built.clean(discard=True)
    assert "on the shelf" in built.saved() and "in the tree" in built.saved()


def test_an_edit_in_therocks_checkout_is_guarded_and_then_saved(built):
    checkout = built.workspace / "therock/0123456789ab"
    built.git("clone", "--depth", "1", "--branch", BRANCH, built.upstream.origin.as_uri(), checkout)
    assert built.clean(dry_run=True).error is None
    (checkout / CORE).write_text("my change")
    assert str(checkout / CORE) in built.clean().error.message
    built.clean(discard=True)
    assert not checkout.exists()
    assert "my change" in built.saved()


def test_files_of_unknown_origin_and_earlier_copies_outlive_it(bench):
    bench.ok(link=lambda: bench.write("notes.txt", "during the build"))
    bench.write("local.cfg", "ignored by git")
    bench.edit(CORE, "line 1", "discarded earlier")
    bench.ok(discard=True)
    bench.write("torch/lib.so", "\x7fELF of my own")
    assert bench.clean().error is None
    assert all(
        text in bench.saved()
        for text in ("during the build", "ignored by git", "discarded earlier", "of my own")
    )


def test_a_tree_that_git_cannot_read_is_saved_whole(built):
    built.edit(CORE, "line 1", "line one")
    built.write(".git/config", "[broken")
    assert "cannot be read" in built.clean().error.message
    built.clean(discard=True)
    assert "line one" in built.saved()


@pytest.mark.parametrize("place", ["2.10/torch", "downloads/out"])
def test_logs_and_bundles_are_no_edits_and_are_never_deleted(built, place):
    built.upstream.edit(".gitignore", "*.log\n", "")
    built.ok(update=True)
    built.logs, bundle = built.workspace / place / "logs", built.workspace / place / "wheelhouse/torch-2.10"
    write_document(bundle / "manifest.json", {"id": "a", "pins": {}})
    (bundle / "torch.whl").write_text("a wheel")
    assert built.ok().ran == set()
    assert built.clean().error is None
    assert (bundle / "torch.whl").exists() and (built.logs / "therock.log").exists()
    assert not (built.torch / CORE).exists()
    assert built.ok().hand_edits == []


def test_a_repository_of_the_users_inside_the_tree_outlives_an_update_and_is_saved(built):
    built.write("mine/notes.txt", "my project")
    built.git("init", folder="mine")
    built.upstream.edit(CORE, "line 7", "line seven")
    built.ok(update=True)
    assert "mine" in built.clean().error.message
    built.clean(discard=True)
    assert "my project" in built.saved()
