"""The checks of an installed torch, in order."""

import functools
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path

from builder.diagnose.check import Check, Finding
from builder.host import gpus
from builder.host.process import Changes, changed_environment
from builder.verify.child import Child, ProbeError
from builder.verify.devices import Gpu, Inventory
from builder.verify.probes.arithmetic import OPERATIONS

DEFAULT_TIMEOUT = 300.0
"""Seconds for each child; a first convolution compiles its kernels."""

_COMPANIONS = ("torchvision", "torchaudio")
_LISTING_IDS = ("devices", "device-targets", "device-order", "native-bf16")
_ON_CPU_IDS = ("distributed", *(f"cpu-{name}" for name in OPERATIONS), *_COMPANIONS)
_ON_GPU_IDS = (*(f"gpu-{name}" for name in OPERATIONS), "gpu-torchvision", "gpu-timing")
CHECK_IDS: tuple[str, ...] = ("imports", "hip-build", *_LISTING_IDS, *_ON_CPU_IDS, *_ON_GPU_IDS, "gpu-tested")
DEVICE_CHECK_IDS: tuple[str, ...] = (*_LISTING_IDS, *_ON_GPU_IDS, "gpu-tested")

_LEFT_OUT: Finding = ("not-run", "left out by the recipe", "")
_NO_DISTRIBUTED = "Programs that need it will fail. Build with distributed on; on Windows that needs libuv."
_REINSTALL = "Install torch, its companions and the ROCm packages from one build."
_DRIVER = "Update AMD's driver and try again; if it still fails, do not use this torch on this GPU."


@dataclass(frozen=True)
class Request:
    python: Path
    changes: Changes
    only: Collection[str] | None = None
    use_gpu: bool = True
    require_gpu: bool = False
    targets: tuple[str, ...] = ()
    """The built targets. Empty means torch's own list."""
    companions: tuple[str, ...] | None = None
    """Of "vision" and "audio", those that must import. None means those that are installed."""


@dataclass(frozen=True)
class Verification:
    checks: list[Check]
    present_targets: tuple[str, ...]
    """Of the devices that torch sees and has code for. Empty if no check listed the devices."""
    tested_on_gpu: bool


def ran_on_gpu(checks: Collection[Check]) -> bool:
    return any(check.id in _ON_GPU_IDS and check.status == "pass" for check in checks)


class _Examination:
    def __init__(self, request: Request, timeout: float) -> None:
        self.request = request
        self.child = Child(request.python, request.changes, timeout)
        self.required = [f"torch{name}" for name in request.companions or ()]
        self.absent = set() if request.companions is None else set(_COMPANIONS) - set(self.required)
        self.checks: list[Check] = []
        self.torch_imports = True
        self.inventory: Inventory | None = None
        self.listing_failed = False

    @property
    def tested_on_gpu(self) -> bool:
        return ran_on_gpu(self.checks)

    def finding(self, name: str) -> Finding:
        request = self.request
        if name == "gpu-tested" and request.require_gpu:
            return self._gpu_tested()
        if request.only is not None and name not in request.only:
            return _LEFT_OUT
        if name in DEVICE_CHECK_IDS and not request.use_gpu:
            return _LEFT_OUT
        if not self.torch_imports:
            return "not-run", "torch does not import", ""
        package = name.removeprefix("gpu-")
        if package in self.absent:
            return (
                "not-run",
                f"{package} {'is not installed' if request.companions is None else 'was not built'}",
                "",
            )
        own = {"imports": self._imports, "hip-build": self._hip_build, "gpu-tested": self._gpu_tested}
        general = self._with_devices if name in DEVICE_CHECK_IDS else self._on_cpu
        try:
            status, detail, fix = own.get(name, functools.partial(general, name))()
        except ProbeError as error:
            status, detail, fix = "fail", str(error), ""
        if status == "fail" and not fix:
            fix = _DRIVER if name in DEVICE_CHECK_IDS else _REINSTALL
        return status, detail, fix

    def _imports(self) -> Finding:
        optional = _COMPANIONS if self.request.companions is None else ()
        try:
            versions = self.child.ask("facts", "versions", self.required, optional)
        except ProbeError:
            # If only a companion is broken, the other checks still have something to say.
            self.torch_imports = False
            if self.required or optional:
                self.child.ask("facts", "versions", [], [])
                self.torch_imports = True
            raise
        self.absent = set(_COMPANIONS) - set(versions)
        return "pass", ", ".join(f"{name} {version}".strip() for name, version in versions.items()), ""

    def _hip_build(self) -> Finding:
        build = self.child.ask("facts", "build")
        if build["hip"]:
            return "pass", f"HIP {build['hip']}, for {', '.join(build['targets']) or 'unlisted targets'}", ""
        kind = f"CUDA {build['cuda']}" if build["cuda"] else "CPU"
        return "fail", f"torch {build['version']} is a {kind} build", "Install a ROCm build in its place."

    def _on_cpu(self, name: str) -> Finding:
        if name.startswith("cpu-"):
            status, detail = self.child.ask("arithmetic", "against_known_values", name.removeprefix("cpu-"))
        else:
            status, detail = self.child.ask("features", name, *(["cpu"] if name == "torchvision" else []))
        return status, detail, _NO_DISTRIBUTED if (name, status) == ("distributed", "warn") else ""

    def _with_devices(self, name: str) -> Finding:
        if self.listing_failed:
            return "not-run", "torch could not list the devices", ""
        inventory = self.inventory = self.inventory or self._list_devices()
        if name in _LISTING_IDS:
            judges: dict[str, Callable[[], Finding]] = {
                "devices": lambda: inventory.listing(gpus.find_devices()),
                "device-targets": inventory.targets,
                "device-order": inventory.order,
                "native-bf16": inventory.native_bf16,
            }
            return judges[name]()
        if (gpu := inventory.chosen) is None:
            return "not-run", inventory.why_none, ""
        child = self.child
        if gpu.index:
            # As the advice says to: the runtime can fail on a device that it merely sees.
            child = replace(child, changes={**child.changes, "HIP_VISIBLE_DEVICES": inventory.selector(gpu)})
        probe = {"gpu-timing": ("arithmetic", "timing"), "gpu-torchvision": ("features", "torchvision")}
        words = probe.get(name) or ("arithmetic", "against_cpu", name.removeprefix("gpu-"))
        status, detail = child.ask(*words, "cuda:0")
        return status, detail, ""

    def _list_devices(self) -> Inventory:
        try:
            found = self.child.ask("facts", "devices")
        except ProbeError:
            self.listing_failed = True
            raise
        listed = [Gpu(**device) for device in found["devices"]]
        return Inventory(
            listed, found["targets"], self.request.targets, changed_environment(self.child.changes)
        )

    def _gpu_tested(self) -> Finding:
        if self.tested_on_gpu and self.inventory:
            return "pass", f"tested on {self.inventory.chosen}", ""
        if self.request.require_gpu:
            hint = "Run this on a machine with the GPU, and leave a gpu- check switched on."
            return "fail", "a GPU is required, and no check passed on one", hint
        return "not-run", "no check passed on a GPU", ""


def verify(
    request: Request,
    on_check: Callable[[Check], None] = lambda check: None,
    *,
    timeout: float = DEFAULT_TIMEOUT,
) -> Verification:
    """One check for each of CHECK_IDS. `on_check` hears of each in turn, and stops the rest by raising."""
    examination = _Examination(request, timeout)
    for name in CHECK_IDS:
        check = Check(name, *examination.finding(name))
        examination.checks.append(check)
        on_check(check)
    usable = examination.inventory.usable if examination.inventory else []
    present = tuple(dict.fromkeys(gpu.target for gpu in usable))
    return Verification(examination.checks, present, examination.tested_on_gpu)
