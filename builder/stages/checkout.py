"""checkout-torch, checkout-vision and checkout-audio: shallow checkouts through TheRock."""

from collections.abc import Sequence

from builder.engine.activity import Activity
from builder.engine.fingerprint import Inputs
from builder.engine.stage import Outcome
from builder.host.git import Repository
from builder.host.process import Command
from builder.host.secrets import without_credentials
from builder.sources import mending
from builder.sources.checkout import check_out
from builder.sources.objects import UPSTREAM, recorded
from builder.stages.context import Build, BuildStage
from builder.stages.layout import existing_layouts
from builder.stages.patch import prepare_sources
from builder.stages.pinning import pin_source


class Checkout(BuildStage):
    def __init__(self, build: Build, project: str) -> None:
        super().__init__(build)
        self.project = project
        self.name = f"checkout-{project}"
        self.needs = ("therock",) if project == "torch" else ("checkout-torch",)

    def skip_reason(self) -> str | None:
        return None if self.project in ("torch", *self.plan.companions) else "left out by the recipe"

    def inputs(self) -> Inputs:
        return {f"{self.project} commit": self.build.commit(self.project)[:12]}

    def commands(self) -> Sequence[Command]:
        build, project = self.build, self.project
        related = project != "torch" and build.named_source(project) is None
        origin = without_credentials(build.source(project).origin)
        torch = self.layout.source("torch") if related else None
        return [
            build.scripts.checkout(
                project, self.layout.source(project), origin, build.commit(project), torch, build.changes()
            )
        ]

    def run(self, activity: Activity) -> Outcome:
        tree = self.build.tree(self.project).telling(activity.notice)
        if self.project != "torch":
            pin_source(self.build, self.project, self.build.source(self.project), activity)
        others = [layout for layout in existing_layouts(self.plan.workspace) if layout != self.layout]
        siblings = [layout.source_tree(self.project, tree.changes) for layout in others]
        origin = without_credentials(self.build.source(self.project).origin)
        was_damaged = mending.damage(tree)
        mending.mend(tree)
        if not (was_damaged and self._is_checked_out()):
            check_out(tree, self.commands()[0], activity, origin, siblings)
        if self.project != "torch":
            prepare_sources(self.build, self.project, activity)
        return Outcome({}, [repository.git_dir for repository in tree.repositories()], self.inputs())

    def _is_checked_out(self) -> bool:
        tree = self.build.tree(self.project)
        is_at_commit = recorded(Repository(tree.root, {}), UPSTREAM) == self.build.commit(self.project)
        return is_at_commit and self.damage() is None

    def damage(self) -> str | None:
        if self.project not in self.build.lock.pins:
            return "its commit is not in the lock"
        tree = self.build.tree(self.project)
        if damaged := mending.damage(tree):
            return f"{damaged} is damaged"
        note = tree.note()
        if note.get("phase") != "ready":
            return "the record of its last checkout is missing or damaged"
        lost = [path for path in note.get("submodules", ()) if not (tree.root / path / ".git").exists()]
        return f"the submodule {lost[0]} is missing" if lost else None
