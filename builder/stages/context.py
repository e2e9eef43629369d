"""What the stages of one build share."""

import os
from functools import cached_property
from pathlib import Path

from builder.config.lock import ROCM, Lock
from builder.config.plan import Plan, Source
from builder.config.toolchains import toolchain_of
from builder.engine.fingerprint import short_id
from builder.engine.stage import Stage
from builder.errors import UsageError
from builder.fixups.ledger import Ledger
from builder.host import environment
from builder.host.compiler_cache import Tally
from builder.host.machine import default_jobs
from builder.host.process import WINDOWS, Changes
from builder.host.python import Venv
from builder.host.secrets import Redactor, without_credentials
from builder.host.toolchain import Toolchain
from builder.sources.refs import is_commit
from builder.sources.tree import SourceTree
from builder.stages import sdk_content
from builder.stages.layout import PROJECTS, Layout
from builder.stages.recorded import read_state
from builder.therock.related_commits import related_commit
from builder.therock.scripts import Scripts
from builder.wheels.downloads import Downloads

_UPSTREAM = {
    "vision": "https://github.com/pytorch/vision.git",
    "audio": "https://github.com/pytorch/audio.git",
}


class Build:
    """Before a stage has run, what it would find out reads as a <placeholder>, for dry runs."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        """Preflight replaces it when torch's version.txt chooses a row of the version table."""
        self.recipe = plan.recipe
        self.layout = Layout(plan.workspace, plan.tree_name)
        self.state = read_state(self.layout)
        self.lock = Lock(self.layout.lock, plan.target_names, plan.given_lock, plan.update)
        self.venv = Venv(self.layout.venv, plan.python)
        self.test_venv = Venv(self.layout.test_venv, plan.python)
        self.pypi_downloads = Downloads(self.layout.downloads / f"pypi-{plan.python.tag}")
        self.cache_tally: Tally | None = None
        """Of this run; None until torch is compiled through a cache."""

    @cached_property
    def toolchain(self) -> Toolchain:
        return toolchain_of(self.plan)

    @cached_property
    def jobs(self) -> int:
        return self.recipe.jobs or default_jobs()

    @property
    def origins(self) -> list[str]:
        recipe = self.recipe
        listed = [
            self.plan.torch.origin,
            recipe.therock,
            recipe.libuv_origin,
            recipe.vision_origin,
            recipe.audio_origin,
        ]
        return [origin for origin in listed if origin]

    @cached_property
    def redactor(self) -> Redactor:
        indexes = [self.plan.index_url, self.recipe.find_links, self.recipe.pypi_url]
        return Redactor({**os.environ, **self.recipe.env}, [*self.origins, *filter(None, indexes)])

    def named_source(self, project: str) -> Source | None:
        """Vision's or audio's source where the plan names it; otherwise torch's related_commits does."""
        plan = self.plan
        branch = plan.torch.ref if plan.is_in_table else plan.pairing.refs[0]
        ref = getattr(self.recipe, f"{project}_ref") or (branch if plan.pairing.moving else None)
        return Source(getattr(self.recipe, f"{project}_origin") or _UPSTREAM[project], ref) if ref else None

    def source(self, name: str) -> Source:
        if name not in _UPSTREAM:
            source: Source = getattr(self.plan, name)
            return source
        if named := self.named_source(name):
            return named
        origin = getattr(self.recipe, f"{name}_origin")
        if not (self.layout.source("torch") / ".git").exists():
            return Source(origin or "<origin in related_commits>", "related_commits")
        if related := related_commit(self.layout.source("torch"), name):
            return Source(origin or related[0], related[1])
        raise UsageError(
            f"torch {self.plan.torch.ref} names no commit for torch{name} in related_commits.",
            f"In a recipe, set {name}_ref, or leave it out with {name} = false.",
        )

    def commit(self, name: str) -> str:
        source = self.source(name)
        pin = self.lock.get(name, source.origin, source.ref)
        return pin.resolved if pin else source.ref if is_commit(source.ref) else f"<commit of {source.ref}>"

    @property
    def rocm_origin(self) -> str:
        return without_credentials(self.plan.index_url or self.recipe.find_links or "")

    @property
    def rocm_version(self) -> str:
        pin = self.lock.get(ROCM, self.rocm_origin, self.plan.rocm_version)
        exact = self.plan.rocm_version.removeprefix("==")
        return pin.resolved if pin else exact if exact.replace(".", "").isalnum() else "<version>"

    @property
    def rocm_downloads(self) -> Downloads:
        return Downloads(self.layout.downloads / f"rocm-{self.rocm_version}-{short_id(self.rocm_origin)}")

    @property
    def sdk_identity(self) -> str:
        """The version, and the content of the packages that a compile uses."""
        content = sdk_content.compiled_against(self.state.values("sdk"))
        return f"{self.rocm_version}, content {content}" if content else self.rocm_version

    @property
    def sdk_package_inputs(self) -> dict[str, str]:
        """The content of every ROCm package, for the fingerprint of what holds them all."""
        content = sdk_content.bundled(self.state.values("sdk"))
        return {"content of the ROCm packages": content} if content else {}

    def sdk_path(self, kind: str = "root") -> Path:
        """`root` or `bin`."""
        found = self.state.values("sdk").get(kind)
        return self.plan.workspace / found if found else Path(f"<rocm_sdk path --{kind}>")

    @property
    def scripts(self) -> Scripts:
        return Scripts(self.layout.shared_checkout("therock", self.commit("therock")))

    @property
    def libuv_root(self) -> Path | None:
        if self.plan.libuv is None:
            return self.plan.libuv_root
        checkout = self.layout.shared_checkout("libuv", self.commit("libuv"))
        return checkout.with_name(f"{checkout.name}-install")

    @property
    def ledger(self) -> Ledger:
        layout = self.layout
        roots = {
            "torch": [layout.source("torch")],
            "build": [layout.canary / "build", *(layout.source(project) / "build" for project in PROJECTS)],
            "sdk": [self.sdk_path()] if self.sdk_path().is_relative_to(layout.tree) else [],
        }
        values = {"license_id": self.recipe.license_id, "ninja_folder": str(layout.ninja_folder)}
        if self.libuv_root:
            values["libuv_root"] = str(self.libuv_root)
        return Ledger(layout.tree, roots, values, [name.lower() for name in self.recipe.disable_fixups])

    def changes(self) -> Changes:
        """For every child."""
        changes = environment.base_changes()
        changes |= environment.git_changes(self.origins, allow_local=self.plan.torch.is_local)
        if WINDOWS:
            changes["PATH"] = environment.users_path({})  # so that checkouts and compiles run the same git
        if self.recipe.pypi_url:
            changes |= {"PIP_INDEX_URL": self.recipe.pypi_url, "PIP_EXTRA_INDEX_URL": self.recipe.pypi_url}
        return {**changes, **self.ledger.variables()}

    def tree(self, project: str) -> SourceTree:
        return self.layout.source_tree(project, self.changes())


class BuildStage(Stage):
    def __init__(self, build: Build) -> None:
        self.build = build
        self.layout = build.layout

    @property
    def plan(self) -> Plan:
        return self.build.plan
