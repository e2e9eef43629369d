import hashlib
import html
import re
import shutil
from urllib.parse import unquote

import pytest

from builder.diagnose.check import Check
from builder.wheels.bundle import Bundle
from tests.synthetic_bundles import write_test_bundle
from tests.synthetic_wheels import write_wheel

PASSED = (Check("imports", "pass", "<script>alert(1)</script>"),)


@pytest.fixture
def bundle(tmp_path):
    def make(night, target="gfx1150", rocm="7.14.0", tests=PASSED, **fields):
        (parts := tmp_path / "parts").mkdir(exist_ok=True)
        torch = f"torch-2.10.0+rocm.{night}-cp312-cp312-win_amd64"
        core = parts / f"rocm_sdk_core-{rocm}-py3-none-any.whl"
        paths = {
            "built": write_wheel(
                parts, torch, {"torch/a": target.encode()}, metadata="Requires-Python: >=3.10\n"
            ),
            "rocm": core if core.exists() else write_wheel(parts, core.stem, {}),
        }
        fields = {"id": f"{night:010}", "created": f"2026-01-{night:02}", "tests": tests, **fields}
        folder = tmp_path / "wheelhouse" / f"{target}-{night}"
        return write_test_bundle(folder, paths, commit=f"{night:040}", rocm=rocm, targets=(target,), **fields)

    return make


def links(site, project, target="gfx1150"):
    page = site / target / "2.10" / "simple" / project / "index.html"
    found = re.findall(r'href="(.*?)#sha256=(\w+)"', page.read_text())
    return {(page.parent / unquote(html.unescape(href))).resolve(): content for href, content in found}


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name[0] != "."}


def test_links_carry_hashes_and_metadata_and_targets_share_only_the_sdk(cli, bundle, tmp_path):
    bundle(1), bundle(1, "gfx1201", tests=(Check("gpu-timing", "pass", ""),))
    assert cli("publish", "wheelhouse").code == 0
    site = tmp_path / "site"
    [(wheel, content)] = links(site, "torch").items()
    assert hashlib.sha256(wheel.read_bytes()).hexdigest() == content
    metadata = hashlib.sha256(wheel.with_name(f"{wheel.name}.metadata").read_bytes()).hexdigest()
    page = (site / "gfx1150/2.10/simple/torch/index.html").read_text()
    assert (
        f'data-requires-python="&gt;=3.10" data-core-metadata="sha256={metadata}"' in page
        and "%2Brocm" in page
    )
    assert wheel not in links(site, "torch", "gfx1201")
    assert links(site, "rocm-sdk-core") == links(site, "rocm-sdk-core", "gfx1201")
    assert (
        "Not tested on a GPU" in (people := (site / "gfx1150/index.html").read_text())
        and "<script>al" not in people
    )
    assert "Not tested" not in (site / "gfx1201/index.html").read_text()


def test_old_bundles_go_with_their_sdk_but_outlive_the_page_that_named_them(cli, bundle, tmp_path):
    site = tmp_path / "site"
    cli("publish", bundle(1, rocm="7.1.0"), bundle(1, "gfx1201"), bundle(2))
    named = [*links(site, "torch"), *links(site, "rocm-sdk-core")]
    for third in [bundle(3)] * 2:
        cli("publish", third, "--keep", "2")
        assert len(links(site, "torch")) == 2 and len(links(site, "rocm-sdk-core")) == 1
        assert all(path.exists() for path in named)
    assert len(cli("publish", bundle(4), "--keep", "2", "--json").json["removed"]) == 2
    assert [path.exists() for path in named] == [True, False, True, False]
    assert all(path.exists() for path in links(site, "torch", "gfx1201"))


def test_a_publish_that_fails_half_way_leaves_the_pages_as_they_were(cli, bundle, tmp_path, monkeypatch):
    cli("publish", bundle(1))
    before, second = snapshot(tmp_path / "site"), bundle(2)

    def full_disk(*_, **__):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(shutil, "copy2", full_disk)
        assert cli("publish", second).code == 4
    assert before.items() <= snapshot(tmp_path / "site").items()
    assert cli("publish", second).code == 0 and len(links(tmp_path / "site", "torch")) == 2


@pytest.mark.parametrize(
    ("fields", "code", "words"),
    [
        ({"tests": (Check("imports", "fail", ""),)}, 5, "failed its tests: imports"),
        ({"tests": None}, 5, "has not been through"),
        ({"stand_in": True}, 2, "not PyTorch"),
    ],
)
def test_a_bad_bundle_is_refused_with_all_beside_it(cli, bundle, tmp_path, fields, code, words):
    answer = cli("publish", bundle(1), bundle(2, **fields))
    assert (answer.code, words in answer.err, (tmp_path / "site").exists()) == (code, True, False)


def test_a_foreign_folder_a_newer_index_and_a_path_in_a_manifest_are_refused(cli, bundle, tmp_path):
    good = bundle(1)
    assert "holds other files" in cli("publish", good, "--to", "parts").err
    assert cli("publish", Bundle.open(bundle(2)).updated(id="../../up").folder).code == 2
    cli("publish", good)
    (tmp_path / "site/published.json").write_text('{"format": 2}')
    assert "Upgrade rocm-build" in cli("publish", good).err
