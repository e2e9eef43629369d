"""A shallow checkout of one commit, for sources that the tool never changes."""

from pathlib import Path

from builder.engine.activity import Activity
from builder.host import files
from builder.host.git import Repository
from builder.host.process import Changes, Command
from builder.host.secrets import without_credentials


def plain_checkout_commands(folder: Path, origin: str, commit: str, changes: Changes) -> list[Command]:
    repository = Repository(folder, changes)
    return [
        repository.command("init", "--quiet"),
        repository.command("fetch", "--depth", "1", "--no-tags", "--", without_credentials(origin), commit),
        repository.command("checkout", "--quiet", "--detach", commit),
    ]


def plain_checkout(activity: Activity, folder: Path, origin: str, commit: str, changes: Changes) -> None:
    """Each commit has its own folder, which appears whole or not at all; an edit in it is kept."""
    if (folder / ".git").exists():
        repository = Repository(folder, changes)
        repository.remove_stale_locks()
        if deleted := repository.names("ls-files", "--deleted", "-z"):
            repository.git("checkout-index", "-z", "--stdin", paths=deleted)
        return
    staging = folder.with_name(f"{folder.name}.partial")
    files.remove(staging)
    staging.mkdir(parents=True)
    initialise, fetch, checkout = plain_checkout_commands(staging, origin, commit, changes)
    activity.execute(initialise)
    activity.retrying(lambda: activity.execute(fetch))
    activity.execute(checkout)
    files.remove(folder)
    files.replace(staging, folder)
