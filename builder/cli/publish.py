"""publish."""

from typing import Annotated

import typer

from builder.cli.options import Json
from builder.errors import UsageError


def publish(
    bundles: Annotated[list[str], typer.Argument(metavar="BUNDLE...", help="Bundles, or folders of them.")],
    to: Annotated[str, typer.Option("--to", metavar="DIR", help="The index's folder.")] = "site",
    keep: Annotated[
        int, typer.Option(metavar="N", min=1, help="Bundles to keep for each target, torch ref and Python.")
    ] = 3,
    site_url: Annotated[
        str | None, typer.Option(metavar="URL", help="Where the folder is served, for the install command.")
    ] = None,
    files_url: Annotated[
        str | None, typer.Option(metavar="URL", help="Where the packages are served, if elsewhere.")
    ] = None,
    files_dir: Annotated[
        str | None, typer.Option(metavar="DIR", help="Where new packages go, to be uploaded to --files-url.")
    ] = None,
    allow_stand_in: Annotated[
        bool, typer.Option("--allow-stand-in", help="Publish a rehearsal's wheels, marked as such.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Add tested bundles to a static pip index."""
    import re
    from pathlib import Path

    from builder.host.secrets import without_credentials
    from builder.publishing import site
    from builder.publishing.pages import index_path
    from builder.ui import actions
    from builder.ui.output import output

    for url in filter(None, (site_url, files_url)):
        if not re.fullmatch(r"https?://[^\s?#]+", url) or without_credentials(url) != url:
            raise UsageError(f"'{url}' is not a public base URL.", "Give a plain http or https address.")
    if files_dir and not files_url:
        raise UsageError("--files-dir needs --files-url.", "Say where that folder will be served.")
    folder = Path(to).expanduser().absolute()
    opened = [bundle for path in bundles for bundle in site.find_bundles(Path(path).expanduser().absolute())]
    for bundle in opened:
        site.check_publishable(bundle, allow_stand_in)
    storage = Path(files_dir).expanduser().absolute() if files_dir else folder / "files"
    result = site.publish(opened, site.Destination(folder, storage, site_url, files_url, keep))
    lines = [
        f"Published {entry.name} in {index_path(entry)}{'' if entry.tested_on_gpu else ' (not tested on a GPU)'}"
        for entry in result.entries
    ] or ["Nothing was added: the index holds newer bundles."]
    output.say("\n".join([*lines, f"The index is in {folder}"]))
    actions.add_to_summary(f"- {actions.markdown_text(line)}" for line in lines)
    actions.set_outputs(added=" ".join(result.added), removed=" ".join(result.removed))
    published = [
        {"name": e.name, "index": index_path(e), "tested_on_gpu": e.tested_on_gpu} for e in result.entries
    ]
    output.answer({"ok": True, "published": published, "added": result.added, "removed": result.removed})
