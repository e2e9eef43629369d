"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from builder.ui.output import output


def text_option(name: str, metavar: str, description: str) -> Any:
    return Annotated[str | None, typer.Option(name, metavar=metavar, help=description)]


def switch(name: str, description: str) -> Any:
    return Annotated[bool, typer.Option(name, help=description)]


def _choose_output(as_json: bool) -> bool:
    output.as_json = as_json
    return as_json


Json = Annotated[
    bool,
    typer.Option(
        "--json",
        callback=_choose_output,
        is_eager=True,
        help="Print one JSON object; all else goes to stderr.",
    ),
]
AllowStandIn = Annotated[
    bool, typer.Option("--allow-stand-in", help="Install a rehearsal's wheels all the same.")
]
Verbose = Annotated[bool, typer.Option("--verbose", "-v", help="Stream the raw output.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would be done; fetch and write nothing.")]
Workspace = Annotated[
    str | None, typer.Option("--workspace", metavar="DIR", help="Where sources and objects live.")
]
LogDir = Annotated[
    str, typer.Option("--log-dir", metavar="DIR", envvar="ROCM_BUILD_LOG_DIR", help="Where the log goes.")
]
Junit = Annotated[str | None, typer.Option("--junit", metavar="FILE", help="Write a JUnit XML report.")]

_BUILD_OPTIONS: dict[str, Any] = {
    "target": Annotated[
        list[str] | None,
        typer.Option(
            "--target", metavar="GFX", help="GPU target or name; several with commas. Default: detected."
        ),
    ],
    "torch": text_option("--torch", "REF", "torch branch, tag or commit. Default: release/2.10."),
    "recipe": text_option("--recipe", "NAME|FILE", "A shipped recipe, or a TOML file."),
    "python": text_option("--python", "PATH|3.N", "The Python to build for. Default: this one."),
    "workspace": Workspace,
    "output_dir": text_option("--output-dir", "DIR", "Where bundles go. Default: ./wheelhouse."),
    "log_dir": text_option("--log-dir", "DIR", "Where logs go. Default: ./logs."),
    "therock": text_option("--therock", "URL|PATH", "TheRock's origin, or a clone of it."),
    "therock_ref": text_option("--therock-ref", "REF", "Default: the one that goes with --torch."),
    "torch_origin": text_option("--torch-origin", "URL|PATH", "torch's origin."),
    "index_url": text_option("--index-url", "URL", "The index of the ROCm packages."),
    "find_links": text_option("--find-links", "URL|DIR", "A flat list of the ROCm packages."),
    "rocm_version": text_option("--rocm-version", "VERSION", "Such as 7.14.0 or '>=10.1'."),
    "msvc_toolset": text_option("--msvc-toolset", "TOOLSET", "Such as 14.44, v143 or v145."),
    "jobs": text_option("--jobs", "N", "Compilers at once. Default: by cores and memory."),
    "update": switch("--update", "Move refs and the SDK version to today's."),
    "published": text_option(
        "--published", "URL|DIR", "With --update, end at once if this index is up to date."
    ),
    "junit": Junit,
    "lock": text_option("--lock", "FILE", "Build from the commits and SDK in this lock."),
    "from_": text_option("--from", "STAGE", "Run this stage and all that follows from it again."),
    "until": text_option("--until", "STAGE", "Stop after this stage."),
    "time_limit": text_option("--time-limit", "TIME", "Stop cleanly after, say, 90s or 5h30m (exit 75)."),
    "install_into": text_option("--install-into", "PYTHON", "Install there once the tests pass."),
    "allow_stand_in": AllowStandIn,
    "require_gpu": switch("--require-gpu", "Fail unless the tests ran on a GPU."),
    "discard_edits": switch("--discard-edits", "Drop hand edits in the source trees."),
}


def with_build_options(*names: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Adds the named build options, or all, and hands the command their values as its first argument."""
    chosen = {name: _BUILD_OPTIONS[name] for name in names or _BUILD_OPTIONS}

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def wrapper(**values: object) -> None:
            given = {name.rstrip("_"): values.pop(name) for name in chosen}
            command(given, **values)

        keyword = inspect.Parameter.KEYWORD_ONLY
        parameters = [
            inspect.Parameter(
                name, keyword, annotation=kind, default=False if kind.__origin__ is bool else None
            )
            for name, kind in chosen.items()
        ]
        parameters += [
            p.replace(kind=keyword) for p in list(inspect.signature(command).parameters.values())[1:]
        ]
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return wrapper

    return decorate
