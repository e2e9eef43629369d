"""What the workflows must be like to work on GitHub's runners. tests/e2e/test_nightly.py plays their steps."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import yaml

from builder.config.versions import pairings
from tests.e2e.servers import serving
from tests.e2e.workflow import WORKFLOWS
from tests.synthetic_bundles import write_test_bundle
from tests.synthetic_wheels import write_wheel
from tests.unit.test_publish import PASSED


def job_of(workflow, name):
    return yaml.safe_load((WORKFLOWS / workflow).read_text())["jobs"][name]


@pytest.mark.parametrize(("workflow", "name"), [("wheels-build.yml", "build"), ("wheels-bundle.yml", "gpu")])
def test_a_self_hosted_job_needs_no_administrator_and_no_powershell(workflow, name):
    job = job_of(workflow, name)
    assert job["defaults"]["run"]["shell"] == "${{ fromJSON(inputs.job).shell }}"
    assert not any("setup-python" in step.get("uses", "") or "shell" in step for step in job["steps"])
    lines = [step["run"] for step in job["steps"] if "run" in step]
    assert [line for line in lines if not re.fullmatch(r"[\w ./-]+", line)] == []


@pytest.mark.parametrize(("workflow", "name"), [("tests.yml", "test"), ("real-build.yml", "real")])
def test_the_tests_get_the_released_commit_and_all_of_therock(workflow, name):
    job = job_of(workflow, name)
    assert job["steps"][0]["with"]["fetch-depth"] == 0
    [clone] = [step["run"] for step in job["steps"] if "TheRock.git" in step.get("run", "")]
    assert "--depth" not in clone
    [tests] = [step for step in job["steps"] if "pytest" in step.get("run", "")]
    assert "ROCM_BUILD_TEST_THEROCK" in {**job.get("env", {}), **tests.get("env", {})}


def test_the_weekly_commands_make_a_plan_for_every_row_of_the_version_table(cli, monkeypatch):
    refs = cli("ci", "refs", "--json").json["refs"]
    assert all(set(row.refs) & set(refs) for row in pairings())
    job = job_of("upstream.yml", "start")
    monkeypatch.setenv("ROCM_BUILD_TARGET", job["env"]["ROCM_BUILD_TARGET"])
    lines = [step["run"] for step in job["steps"] if step.get("id") in ("canary", "patch")]
    assert len(lines) == 2
    for ref in refs:
        monkeypatch.setenv("ROCM_BUILD_TORCH", ref)
        assert [cli(*shlex.split(line)[1:], "--workspace", "w", "--dry-run").code for line in lines] == [0, 0]


def test_releases_are_deleted_only_once_the_new_index_is_served(cli, tmp_path):
    [prune] = [step for step in job_of("wheels.yml", "publish")["steps"] if "$REMOVED" in step.get("run", "")]
    assert prune["if"] == "steps.served.outcome == 'success'"

    def publish(night):
        wheel = write_wheel(tmp_path, f"torch-2.10.{night}-py3-none-any", {})
        cli(
            "publish",
            write_test_bundle(Path(f"b{night}"), {"built": wheel}, targets=("gfx1150",), tests=PASSED),
        )

    publish(1)
    shutil.copytree("site", "stale")
    publish(2)
    shutil.copytree("site", "damaged")
    Path("damaged/published.json").write_text("<html>")
    with serving(tmp_path) as (url, _):
        codes = {
            name: cli("ci", "served", "site", f"{url}/{name}", "--wait", "0.01s").code
            for name in ("site", "stale", "damaged", "absent")
        }
        assert codes == {"site": 0, "stale": 4, "damaged": 4, "absent": 4}
        assert cli("ci", "served", "absent", f"{url}/absent").code == 2
