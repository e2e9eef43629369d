"""Local git origins for the miniature torch, vision, audio, libuv and TheRock."""

import json
from collections.abc import Mapping
from pathlib import Path

from builder.host.environment import base_changes, git_changes
from builder.host.git import Repository
from builder.rehearsal.templates import Files, read_template
from builder.therock.revisions import known_revisions

# By torch ref: its version, vision's, audio's, and the templates that give it its shape.
_RELEASES = {
    "release/2.10": ("2.10.0", "0.25.0", "2.10.0", ["torch-setuptools", "torch-licence-scan"]),
    "release/2.11": ("2.11.0", "0.26.0", "2.11.0", ["torch-setuptools", "torch-licence-scan"]),
    "release/2.12": ("2.12.0", "0.27.0", "2.11.0", ["torch-setuptools", "torch-licence-scan"]),
    "release/2.13": ("2.13.0", "0.28.0", "2.11.0", ["torch-setuptools", "torch-hip-language"]),
    "release/2.14": ("2.14.0", "0.29.0", "2.11.0", ["torch-scikit-build", "torch-hip-language"]),
    "nightly": ("2.16.0a0", "0.31.0a0", "2.11.0a0", ["torch-scikit-build", "torch-hip-language"]),
}
_KINETO = "third_party/kineto"


def _make_origin(
    folder: Path, refs: Mapping[str, Files], submodule_commit: str | None = None
) -> dict[str, str]:
    """One commit per ref, with fixed dates so that the ids are the same everywhere."""
    stream = bytearray()
    for ref, content in refs.items():
        stream += f"commit {ref}\ncommitter rocm-build <rocm-build@localhost> 1767225600 +0000\n".encode()
        stream += b"data 10\nMiniature\n"
        for path, data in content.items():
            stream += f"M 100644 inline {path}\ndata {len(data)}\n".encode() + data + b"\n"
        if submodule_commit:
            stream += f"M 160000 {submodule_commit} {_KINETO}\n".encode()
    folder.mkdir(parents=True)
    origin = Repository(folder, {**base_changes(), **git_changes()})
    origin.git(
        "init", "--quiet", "--bare", "--template=", "--initial-branch", next(iter(refs)).split("/", 2)[2]
    )
    origin.command("--git-dir=.", "fast-import", "--quiet").output(stdin=bytes(stream))
    return dict(zip(refs, origin.git("--git-dir=.", "rev-parse", *refs).split(), strict=True))


def _companion(name: str, version: str) -> Files:
    content = {
        path.replace("package/", f"{name}/"): data.replace(b"@NAME@", name.encode())
        for path, data in read_template("companion").items()
    }
    return {**content, "version.txt": f"{version}\n".encode()}


def _therock(flags: Mapping[str, str]) -> Files:
    content = {**read_template("therock"), "flags.json": json.dumps(flags, indent=1).encode()}
    for script in {key.split()[0] for key in flags}:
        content[script] = f'import stand_in\n\nstand_in.main("{script}")\n'.encode()
    return {
        ".gitignore": b"__pycache__/\n",
        **{f"external-builds/pytorch/{n}": content[n] for n in sorted(content)},
    }


def make_origins(folder: Path) -> None:
    [kineto] = _make_origin(folder / "kineto.git", {"refs/heads/main": read_template("kineto")}).values()
    _make_origin(
        folder / "libuv.git", dict.fromkeys(["refs/heads/main", "refs/tags/v1.47.0"], read_template("libuv"))
    )
    therock = {f"refs/tags/{revision.name}": _therock(revision.flags) for revision in known_revisions()}
    _make_origin(folder / "therock.git", {"refs/heads/main": [*therock.values()][-1], **therock})
    commits = {
        project: _make_origin(
            folder / f"{project}.git",
            {
                f"refs/heads/{ref}": _companion(f"torch{project}", str(row[column]))
                for ref, row in _RELEASES.items()
            },
        )
        for column, project in ((1, "vision"), (2, "audio"))
    }
    torch = {}
    for ref, (version, _, _, shape) in _RELEASES.items():
        content = torch[f"refs/heads/{ref}"] = read_template("torch", *shape)
        content["version.txt"] = f"{version}\n".encode()
        content[".gitmodules"] = (
            f'[submodule "{_KINETO}"]\n\tpath = {_KINETO}\n\turl = ../kineto.git\n'.encode()
        )
        if ref != "nightly":
            content["related_commits"] = "".join(
                f"ubuntu|pytorch|torch{name}|{ref}|{ids[f'refs/heads/{ref}']}|../../rehearsal/origins/{name}.git\n"
                for name, ids in commits.items()
            ).encode()
    _make_origin(folder / "torch.git", torch, kineto)
