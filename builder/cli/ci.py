"""ci: the steps of a nightly workflow that are not a build."""

from pathlib import Path
from typing import Annotated

import typer

from builder.cli.options import Json, Workspace
from builder.ui.output import output, size

app = typer.Typer(help="Steps of the nightly workflow.", rich_markup_mode=None)
Archive = Annotated[str, typer.Argument(metavar="ARCHIVE")]


@app.command()
def matrix(
    file: Annotated[str, typer.Argument(metavar="[FILE]")] = "nightly.toml", as_json: Json = False
) -> None:
    """Turn the list of targets, refs and Pythons into jobs."""
    import json

    from builder.nightly.matrix import expand
    from builder.ui import actions

    jobs, left_out = expand(Path(file))
    lines = [*(job.name for job in jobs), *(f"Left out {name}: {why}" for name, why in left_out.items())]
    output.say("\n".join(lines))
    document = {"include": [vars(job) for job in jobs]}
    actions.set_outputs(matrix=json.dumps(document))
    actions.add_to_summary(f"- {actions.markdown_text(line)}" for line in lines)
    output.answer({"ok": True, "matrix": document, "left_out": left_out})


@app.command()
def pack(archive: Archive, workspace: Workspace = None, as_json: Json = False) -> None:
    """Save a workspace for the next job."""
    from builder.config.options import workspace_of
    from builder.nightly import handover

    handover.pack(workspace_of(workspace), path := Path(archive).absolute())
    output.say(f"Packed {size(path.stat().st_size)} into {path}")
    output.answer({"ok": True, "archive": path})


@app.command()
def unpack(archive: Archive, workspace: Workspace = None, as_json: Json = False) -> None:
    """Restore a saved workspace, for resume."""
    from builder.config.options import workspace_of
    from builder.nightly import handover

    handover.unpack(Path(archive), root := workspace_of(workspace))
    output.say(f"Restored {root}")
    output.answer({"ok": True, "workspace": root})
