"""The pages of an index: PEP 503 for pip, and one for people for each target."""

from collections.abc import Iterable, Iterator, Sequence
from html import escape
from urllib.parse import quote

from packaging.version import Version

from builder.publishing.catalogue import Catalogue, Entry, PublishedFile
from builder.therock.sdk import install_rank
from builder.wheels.archive import name_and_version

_STYLE = """<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">
<style>
:root { color-scheme: light dark }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 52rem; margin: 2rem auto; padding: 0 1rem }
pre { background: #8882; padding: .8rem; white-space: pre-wrap; overflow-wrap: anywhere; user-select: all }
td { padding: 0 1rem 0 0; vertical-align: top } td:not(:last-child) { white-space: nowrap }
.warning { border-left: 4px solid #d80; padding-left: .6rem }
</style>"""
_OWN_ADDRESS = """<script>
for (const part of document.querySelectorAll(".site")) part.textContent = new URL("..", location).href
</script>"""


def _page(title: str, body: Iterable[str], head: str) -> str:
    start = f'<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8"><title>{escape(title)}</title>'
    return "\n".join([start, head, "</head><body>", *body, "</body></html>\n"])


def _simple_page(title: str, links: Iterable[str]) -> str:
    return _page(
        title, (f"{link}<br>" for link in links), '<meta name="pypi:repository-version" content="1.0">'
    )


def _file_link(file: PublishedFile, files_url: str | None, *, is_yanked: bool) -> str:
    base = (files_url or "../../../../files").rstrip("/")
    attributes = {
        "href": f"{base}/{quote(file.folder)}/{quote(file.name)}#sha256={file.sha256}",
        "data-requires-python": file.requires_python,
        "data-yanked": "An earlier build was published again in its place." if is_yanked else None,
        # PEP 714 renamed PEP 658's attribute; older installers know only the second.
        **dict.fromkeys(
            ("data-core-metadata", "data-dist-info-metadata"),
            file.metadata_sha256 and f"sha256={file.metadata_sha256}",
        ),
    }
    listed = " ".join(f'{name}="{escape(value)}"' for name, value in attributes.items() if value)
    return f"<a {listed}>{escape(file.name)}</a>"


def index_path(entry: Entry) -> str:
    """An index for each torch ref, so that an upgrade never pairs one ref's torch with another's vision."""
    return f"{entry.target}/{entry.channel}/simple/"


def _built_versions(entry: Entry) -> dict[str, tuple[str, Version]]:
    """Project and version by file name."""
    parsed = {file.name: name_and_version(file.name) for file in entry.files if file.role == "built"}
    return {name: (project, Version(version)) for name, (project, version) in parsed.items()}


def _withdrawn(entries: Sequence[Entry]) -> set[str]:
    """The files that pip would prefer to those published last. Yanked, they still install when pinned."""
    current = {entry.line: dict(_built_versions(entry).values()) for entry in reversed(entries)}
    return {
        name
        for entry in entries
        for name, (project, version) in _built_versions(entry).items()
        if version > current[entry.line].get(project, version)
    }


def _index_pages(entries: Sequence[Entry], files_url: str | None) -> Iterator[tuple[str, str]]:
    projects: dict[str, dict[str, PublishedFile]] = {}
    for file in (file for entry in entries for file in entry.files):
        projects.setdefault(name_and_version(file.name)[0], {}).setdefault(file.name, file)
    root, withdrawn = index_path(entries[0]), _withdrawn(entries)
    for name in sorted(projects, key=lambda name: install_rank(name) or -1):
        links = [_file_link(f, files_url, is_yanked=f.name in withdrawn) for f in projects[name].values()]
        yield f"{root}{name}/index.html", _simple_page(f"Links for {name}", links)
    yield f"{root}index.html", _simple_page("Packages", (f'<a href="{n}/">{n}</a>' for n in sorted(projects)))


def _install_commands(entry: Entry, site: str) -> list[str]:
    versions = dict(name_and_version(file.name) for file in entry.files)
    built = [name_and_version(file.name)[0] for file in entry.files if file.role == "built"]
    devices = [name.removeprefix("rocm-sdk-") for name in versions if name.startswith("rocm-sdk-device-")]
    rocm = [f'"rocm[{",".join(devices)}]"'] if devices else []
    pre = " --pre" if any(Version(version).is_prerelease for version in versions.values()) else ""
    start = f"pip install{pre} --index-url {site}{index_path(entry)}"
    return [
        f"<pre>{start} {escape(' '.join([*(f'{name}=={versions[name]}' for name in built), *rocm]))}</pre>",
        "<p>Later, to move to the newest:</p>",
        f"<pre>{start} --upgrade {escape(' '.join([*built, *rocm]))}</pre>",
    ]


def _table(summary: str, rows: Iterable[Sequence[str]]) -> str:
    cells = "".join(f"<tr>{''.join(f'<td>{escape(cell)}</td>' for cell in row)}</tr>" for row in rows)
    return f"<details><summary>{escape(summary)}</summary><table>{cells}</table></details>"


def _section(entry: Entry, site: str) -> list[str]:
    warnings = {
        "Not tested on a GPU.": not entry.tested_on_gpu,
        "These wheels are stand-ins from a rehearsal. They are not PyTorch.": entry.stand_in,
        f"Built with hand edits to {', '.join(entry.hand_edits)}.": entry.hand_edits,
    }
    statuses = [check.status for check in entry.tests]
    counts = ", ".join(f"{statuses.count(s)} {s}" for s in ("pass", "warn", "not-run") if s in statuses)
    return [
        f"<h2>torch {escape(f'{entry.channel}, Python {entry.python}, {entry.platform}')}</h2>",
        f"<p>Built on {escape(entry.created[:10])}.{' Tested on a GPU.' * entry.tested_on_gpu}</p>",
        *(f'<p class="warning">{escape(text)}</p>' for text, applies in warnings.items() if applies),
        *_install_commands(entry, site),
        _table(f"Last tests: {counts}", ((check.status, check.id, check.detail) for check in entry.tests)),
        _table("Sources", ((name, pin.resolved) for name, pin in entry.pins.items())),
    ]


def render(catalogue: Catalogue) -> Iterator[tuple[str, str]]:
    """Path and content, each page after those that it leads to."""
    for path in sorted({index_path(entry) for entry in catalogue.bundles}):
        yield from _index_pages([e for e in catalogue.bundles if index_path(e) == path], catalogue.files_url)
    site = (
        f"{escape(catalogue.site_url.rstrip('/'))}/"
        if catalogue.site_url
        else '<span class="site">THIS-SITE/</span>'
    )
    targets = sorted({entry.target for entry in catalogue.bundles})
    for target in targets:
        lines = sorted({entry.line for entry in catalogue.bundles if entry.target == target})
        sections = [
            part for entry in filter(None, map(catalogue.newest, lines)) for part in _section(entry, site)
        ]
        title = f"PyTorch for ROCm on {target}"
        script = [] if catalogue.site_url else [_OWN_ADDRESS]
        yield f"{target}/index.html", _page(title, [f"<h1>{title}</h1>", *sections, *script], _STYLE)
    links = (f'<li><a href="{target}/">{target}</a></li>' for target in targets)
    yield "index.html", _page("PyTorch for ROCm", ["<h1>PyTorch for ROCm</h1><ul>", *links, "</ul>"], _STYLE)
