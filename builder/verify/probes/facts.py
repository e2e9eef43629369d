"""What torch says about itself and the devices."""

import importlib
import importlib.util
from typing import Any


def versions(torch: Any, required: list[str], optional: list[str]) -> dict[str, str]:
    names = ["torch", *required, *filter(importlib.util.find_spec, optional)]
    return {name: str(getattr(importlib.import_module(name), "__version__", "")) for name in names}


def build(torch: Any) -> dict[str, Any]:
    # get_arch_list() is empty on a machine with no GPU, whatever was compiled.
    flags = getattr(torch._C, "_cuda_getArchFlags", lambda: "")() or ""
    return {
        "version": str(torch.__version__),
        "hip": torch.version.hip,
        "cuda": torch.version.cuda,
        "targets": [flag.partition(":")[0] for flag in flags.replace(";", " ").split()],
    }


def devices(torch: Any) -> dict[str, Any]:
    listed = []
    for index in range(torch.cuda.device_count() if torch.cuda.is_available() else 0):
        found = torch.cuda.get_device_properties(index)
        target = (
            found.gcnArchName.partition(":")[0] if torch.version.hip else f"sm_{found.major}{found.minor}"
        )
        listed.append({"index": index, "name": found.name, "target": target, "memory": found.total_memory})
    return {"devices": listed, "targets": build(torch)["targets"]}
