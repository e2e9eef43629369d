"""The list of commands."""

from typing import Annotated

import typer

from builder.cli import building, ci, doctor, explain, install, publish, verify, workspace
from builder.resources import tool_version

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"rocm-build {tool_version()}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Build PyTorch for ROCm, from checkout to tested wheels:

    \b
      rocm-build --target gfx1150 --torch release/2.10
    """


for _command in (
    building.build,
    building.resume,
    building.rehearse,
    doctor.doctor,
    explain.explain,
    install.install,
    verify.verify,
    workspace.status,
    workspace.patches,
    workspace.clean,
    publish.publish,
):
    app.command()(_command)
app.add_typer(ci.app, name="ci")
