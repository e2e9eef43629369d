"""A torch of a dozen lines with one submodule, as real git origins that a test can move."""

import subprocess

from builder.rehearsal.templates import read_template

BRANCH = "release/2.10"
KINETO = "third_party/kineto"
SCRIPT = "tools/amd_build/build_amd.py"


def lines(name):
    """Enough for edits to merge, and for git to recognise the file under another name."""
    return "".join(f"// {name} line {number} cudaCall\n" for number in range(9)).encode()


TORCH = {
    ".gitignore": b"/build/\n/aten/hip/\n*.log\n*.so\nlocal.*\n",
    "CMakeLists.txt": b"configure_file(template.h csrc/configured.h)\n",
    SCRIPT: read_template("torch")[SCRIPT],
    "aten/cuda/scale.cu": lines("scale"),
    "aten/cuda/shift.cu": lines("shift"),
    "csrc/core.cpp": lines("core"),
    "csrc/runtime.cpp": b"#include <THC/streams.h>\n" + lines("runtime"),
    "csrc/table.bin": b"\0table\n",
    "torch/nn.py": lines("nn"),
    f"{KINETO}/libkineto/CMakeLists.txt": b"HIP_PLATFORM_HCC\n" + lines("project"),
    f"{KINETO}/libkineto/kineto.cpp": lines("kineto"),
}


def hipified(content):
    """What one run of the script makes of these sources."""

    def translated(text):
        return text.replace(b"cuda", b"hip").replace(b"_HCC", b"_AMD").replace(b"<THC/", b"<THC/hip/")

    kernels = {
        f"aten/hip/{p[10:-3]}.hip": p for p in content if p.startswith("aten/cuda/") and p.endswith(".cu")
    }
    in_place = {path: path for path in ("csrc/runtime.cpp", f"{KINETO}/libkineto/CMakeLists.txt")}
    return content | {output: translated(content[source]) for output, source in (kernels | in_place).items()}


class Upstream:
    def __init__(self, folder):
        self.folder, self.origin = folder, folder / "torch.git"
        self.content, self.history, self._kineto = dict(TORCH), {}, None
        for name in ("torch.git", "kineto.git"):
            subprocess.run(
                ["git", "init", "-q", "--bare", "--template=", "-b", BRANCH, folder / name], check=True
            )
        self._commit(with_kineto=True)

    def push(self, changes):
        """New content by path; None deletes."""
        self.content = {path: data for path, data in (self.content | changes).items() if data is not None}
        self._commit(with_kineto=any(path.startswith(KINETO) for path in changes))

    def edit(self, path, old, new):
        assert old.encode() in self.content[path]
        self.push({path: self.content[path].replace(old.encode(), new.encode(), 1)})

    def _import(self, name, content, extra=""):
        stream = f"commit refs/heads/{BRANCH}\nmark :1\ncommitter a <a@localhost> 0 +0000\ndata 6\nChange\n"
        stream += f"from refs/heads/{BRANCH}^0\n" if self.history else ""
        data = f"{stream}deleteall\n{extra}".encode()
        for path, text in content.items():
            data += f"M 100644 inline {path}\ndata {len(text)}\n".encode() + text + b"\n"
        importer = ["git", "--git-dir", self.folder / name, "fast-import", "--quiet"]
        return subprocess.check_output(importer, input=data + b"\nget-mark :1\n").decode().strip()

    def _commit(self, with_kineto):
        inner = {
            p.removeprefix(f"{KINETO}/"): data for p, data in self.content.items() if p.startswith(KINETO)
        }
        if with_kineto:
            self._kineto = self._import("kineto.git", inner)
        top = {path: data for path, data in self.content.items() if not path.startswith(KINETO)}
        link = f"M 160000 {self._kineto} {KINETO}\n" if inner else ""
        if inner:
            top[".gitmodules"] = (
                f'[submodule "{KINETO}"]\n\tpath = {KINETO}\n\turl = ../kineto.git\n'.encode()
            )
        self.history[self._import("torch.git", top, link)] = dict(self.content)
