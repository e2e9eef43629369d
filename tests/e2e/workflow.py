"""Plays the `run` steps of the nightly workflow as they are written, with a stand-in for GitHub."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import yaml

from tests.e2e.driver import git

WORKFLOWS = Path(__file__).parents[2] / ".github" / "workflows"
_GH = """#!/bin/bash
# A release is a folder, served where its assets would be.
case $2 in
  */pages/deployments)
    # Like Pages, it wants a commit of the repository, and ignores one that it has had before.
    commit=${6#pages_build_version=}
    [ "$4 $8" = "artifact_id=7 oidc_token=identity" ] && git -C "$GITHUB/origin.git" cat-file -e "$commit" || exit 1
    if mkdir "$GITHUB/deployed-$commit"; then rm -rf "$PAGES" && cp -r site "$PAGES"; fi ;;
  view) test -d "$RELEASES/$3" && echo false ;;
  create) mkdir -p "$RELEASES/$3" && cp "${@:7}" "$RELEASES/$3" ;;
  delete) rm -r "${RELEASES:?}/$3" ;;
esac
"""


@dataclass
class Step:
    code: int
    said: str
    outputs: dict
    summary: str


def _find(step_id):
    for path in sorted(WORKFLOWS.glob("wheels*.yml")):
        for job in yaml.safe_load(path.read_text())["jobs"].values():
            for step in job.get("steps", ()):
                if step.get("id") == step_id:
                    return step, {**job.get("env", {}), **step.get("env", {})}
    raise LookupError(step_id)


class Repository:
    """`web` is what GitHub would serve: Pages under /pages, and release assets under /o/r."""

    def __init__(self, folder, web, url, nightly):
        self.folder, self.web, self.site_url = folder, web, f"{url}/pages"
        (folder / "bin").mkdir(parents=True)
        (folder / "bin" / "gh").write_text(_GH)
        (folder / "bin" / "gh").chmod(0o755)
        git(folder, "init", "--quiet", "--bare", "origin.git")
        (web / "token").write_text('{"value": "identity"}')
        self.checkout = folder / "checkout"
        self.values = {
            "inputs.config": "nightly.toml",
            "inputs.target": "",
            "inputs.keep": "2",
            "inputs.site-url": self.site_url,
            "needs.plan.outputs.site-url": self.site_url,
            "steps.pages.outputs.artifact_id": "7",
            # No Python is downloaded.
            "fromJSON(inputs.job).hosted && 'system' || 'only-managed'": "only-system",
            "secrets.cache-user": "",
            "secrets.cache-password": "",
            "github.server_url": url,
            "github.repository": "o/r",
            "github.token": "not-a-token",
        }
        self.new_job()
        (self.checkout / "nightly.toml").write_text(nightly)
        [self.job] = json.loads(self.play("matrix").outputs["matrix"])["include"]
        self.values |= {f"fromJSON(inputs.job).{key}": value for key, value in self.job.items()}
        self.play("python")

    def new_job(self):
        shutil.rmtree(self.checkout, ignore_errors=True)
        self.checkout.mkdir()

    def play(self, step_id, expect=0, more="", env=None):
        step, variables = _find(step_id)
        with tempfile.TemporaryDirectory() as scratch:
            outputs, summary = Path(scratch, "outputs"), Path(scratch, "summary")
            outputs.touch()
            summary.touch()
            environment = {
                **os.environ,
                **{
                    k: re.sub(r"\$\{\{ (.*?) }}", lambda m: self.values[m[1]], v)
                    for k, v in variables.items()
                },
                "PATH": f"{self.folder / 'bin'}:{Path(sys.executable).parent}:{os.environ['PATH']}",
                "RELEASES": str(self.web / "o/r/releases/download"),
                "GITHUB": str(self.folder),
                "PAGES": str(self.web / "pages"),
                "ACTIONS_ID_TOKEN_REQUEST_URL": self.site_url.replace("/pages", "/token"),
                "no_proxy": "127.0.0.1",
                "UV_OFFLINE": "1",
                "GITHUB_ACTIONS": "true",
                "GITHUB_OUTPUT": str(outputs),
                "GITHUB_STEP_SUMMARY": str(summary),
                **(env or {}),
            }
            done = subprocess.run(
                ["bash", "-e", "-c", step["run"] + more],
                cwd=self.checkout / step.get("working-directory", ""),
                env=environment,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            assert done.returncode == expect and "Unexpected" not in done.stdout, done.stdout[-5000:]
            written = {
                m[1]: m[3] for m in re.finditer(r"(?ms)^(\w+)<<(\w+)\n(.*?)\n\2$", outputs.read_text())
            }
            self.values |= {f"steps.{step_id}.outputs.{name}": value for name, value in written.items()}
            return Step(done.returncode, done.stdout, written, summary.read_text())

    def publish(self, bundle, expect=0):
        artifact = shutil.move(bundle, self.folder / "artifact")
        self.new_job()
        shutil.move(artifact, self.checkout / "bundles")
        git(self.checkout, "clone", "--quiet", (self.folder / "origin.git").as_uri(), "site")
        self.play("open")
        published = self.play("publish", expect, " --allow-stand-in")
        if published.outputs.get("published"):
            self.play("upload")
            self.play("deploy")
            self.play("served", more=" --wait 1s")
            self.play("prune")
        self.play("python")  # for the next night's build
        return published
