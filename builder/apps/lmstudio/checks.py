"""Whether a new ggml-hip.dll will work in a runtime, and what the SDK must add for that. Writes nothing."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from builder.apps.lmstudio.home import BACKEND, Runtime
from builder.apps.lmstudio.sdk import Sdk
from builder.diagnose.check import Check, Finding
from builder.errors import UsageError
from builder.host.process import WINDOWS
from builder.host.windows_path import system_folders
from builder.wheels.dll_imports import is_system_dll
from builder.wheels.findings import gravest, some
from builder.wheels.offload import BundleScanner
from builder.wheels.pe import read_linkage

_HIP_RUNTIME = re.compile(r"amdhip64(?:_(\d+))?\.dll")
_TARGET = re.compile(r"gfx[0-9a-f]+")
_KERNELS = "rocblas/library"
_SAME_REVISION = "Build the llama.cpp revision that this runtime was made from: check --ref and --origin."


def hip_major(dll: Path) -> int:
    for name in read_linkage(dll).imports:
        if found := _HIP_RUNTIME.fullmatch(name):
            return int(found[1] or 5)  # The name has had a number since HIP 6.
    raise UsageError(
        f"{dll} imports no HIP runtime.", "Download the runtime again, or pass another --runtime."
    )


def same_hip(stock: Runtime, major: int, what: str) -> Finding:
    if (wanted := hip_major(stock.folder / BACKEND)) == major:
        return "pass", f"both use HIP {major}", ""
    fix = f"Pass --sdk with a HIP {wanted} SDK, or --runtime with a HIP {major} runtime."
    return "fail", f"{what} is for HIP {major}, but {stock.label} uses HIP {wanted}", fix


def _by_name(folders: Iterable[Path]) -> dict[str, Path]:
    """The first folder wins."""
    return {path.name.lower(): path for folder in reversed(list(folders)) for path in folder.glob("*")}


def _lacking(library: Path, targets: Sequence[str]) -> list[str]:
    """rocBLAS starts from a target's index; loose kernels without it are never found."""
    indexes = [path.name.lower() for path in library.rglob("*") if path.is_file()]
    pattern = re.compile(r"tensilelibrary_(?:lazy_)?(gfx[0-9a-f]+)(?:-xnack[+-])?\.(?:dat|yaml).*")
    held = {found[1] for name in indexes if (found := pattern.fullmatch(name))}
    return [target for target in targets if target not in held]


def rocblas_kernels(stock: Runtime, sdk: Sdk, targets: Sequence[str]) -> tuple[Finding, dict[str, Path]]:
    """Also the SDK's files to add, by their place in the copy.

    rocBLAS reads the kernels beside its own DLL, and only those of its own release, so the two go together.
    """
    own = _by_name(stock.library_folders()).get("rocblas.dll")
    if not (missing := _lacking(own.parent / _KERNELS, targets) if own else targets):
        return ("pass", f"LM Studio's rocBLAS has kernels for {', '.join(targets)}", ""), {}
    library, rocblas = sdk.bin / _KERNELS, sdk.bin / "rocblas.dll"
    detail = f"LM Studio's rocBLAS has no kernels for {', '.join(missing)}"
    if absent := _lacking(library, targets) if rocblas.is_file() else targets:
        index = library / f"TensileLibrary_lazy_{absent[0]}.dat"
        fix = f"Pass --sdk with an SDK that has them, such as TheRock's for {', '.join(targets)}."
        return ("fail", f"{detail}, and the SDK lacks {index if rocblas.is_file() else rocblas}", fix), {}
    # Files that name no target, such as the fallbacks, serve all of them.
    kernels = [
        path
        for path in sorted(library.rglob("*"))
        if path.is_file() and set(_TARGET.findall(path.relative_to(library).as_posix())) <= set(targets)
    ]
    supplied = {path.relative_to(sdk.bin).as_posix(): path for path in [rocblas, *kernels]}
    return ("pass", f"{detail}; the copy gets the SDK's rocBLAS and kernels", ""), supplied


def _device_code(dll: Path, targets: Sequence[str]) -> Finding:
    scanner = BundleScanner()
    with dll.open("rb") as stream:
        while chunk := stream.read(1 << 24):
            scanner.feed(chunk)
    scanner.finish()
    if not (missing := sorted(set(targets) - scanner.targets)):
        return "pass", f"{BACKEND} has code for {', '.join(targets)}", ""
    if scanner.unread or not scanner.targets:
        return "not-run", f"the GPU code in {BACKEND} cannot be read", ""
    return "fail", f"{BACKEND} has no code for {', '.join(missing)}", "Look for GPU_TARGETS in the build log."


class Examination:
    """Follows the imports as Windows will in the copy: its own folder, the vendor's, then the system's."""

    def __init__(self, dll: Path, stock: Runtime, sdk: Sdk, targets: Sequence[str]) -> None:
        self._dll, self._stock, self._sdk = dll, stock, sdk
        kernels, self.supplied = rocblas_kernels(stock, sdk, targets)
        self._unresolved: list[Finding] = []
        self._unmatched: list[Finding] = []
        self._follow_imports()
        self._check_exports()
        self.checks = [
            Check("hip-major", *same_hip(stock, hip_major(dll), f"The new {BACKEND}")),
            Check("imports", *gravest(self._unresolved, "every DLL is there")),
            Check("symbols", *gravest(self._unmatched, "every symbol resolves, in both directions")),
            Check("rocblas-kernels", *kernels),
            Check("device-code", *_device_code(dll, targets)),
        ]

    def _follow_imports(self) -> None:
        present = {**_by_name(self._stock.library_folders()), **self.supplied, BACKEND: self._dll}
        system, spare = _by_name(system_folders()[:1] if WINDOWS else []), _by_name([self._sdk.bin])
        linked = {self._dll: read_linkage(self._dll)}
        waiting = [self._dll]
        while waiting:
            importer = waiting.pop()
            for name, symbols in linked[importer].imports.items():
                if is_system_dll(name) or (name in system and name not in present):
                    continue
                # TheRock names some libraries differently. A second HIP runtime or ggml is never added.
                if name not in present and name in spare and not name.startswith(("amdhip64", "ggml")):
                    present[name] = self.supplied[name] = spare[name]
                if not (provider := present.get(name)):
                    detail = (
                        f"{importer.name} needs {name}, which is not in the runtime or its vendor package."
                    )
                    fix = "Update the GPU driver, or pass --sdk with the ROCm release that the runtime uses."
                    self._unresolved.append(("fail", detail, _SAME_REVISION if "ggml" in name else fix))
                    continue
                if provider not in linked:
                    linked[provider] = read_linkage(provider)
                    waiting.append(provider)
                self._require(importer, symbols - linked[provider].exports, name)
        if self.supplied and (self._sdk.root / ".kpack").is_dir():
            detail = (
                "This SDK keeps some GPU code in .kpack, where its libraries may not find it from the copy."
            )
            self._unresolved.append(("warn", detail, "If a model fails to load, build with the HIP SDK."))

    def _check_exports(self) -> None:
        exports = read_linkage(self._dll).exports
        for name, sibling in _by_name([self._stock.folder]).items():
            if name.endswith((".dll", ".exe", ".node")) and name != BACKEND:
                self._require(sibling, read_linkage(sibling).imports.get(BACKEND, set()) - exports, BACKEND)

    def _require(self, importer: Path, missing: set[str], provider: str) -> None:
        if missing:
            detail = f"{provider} lacks {some(sorted(missing))}, which {importer.name} needs."
            fix = _SAME_REVISION if "ggml" in provider else "Pass --sdk with the runtime's ROCm release."
            self._unmatched.append(("fail", detail, fix))
