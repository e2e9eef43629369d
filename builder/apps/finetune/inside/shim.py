"""Lets training libraries import on a torch that was built without distributed.

`rocm-build finetune` copies this file into site-packages, where a .pth file calls `watch` as Python starts.
"""

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_CLASSES = {"fsdp": "FullyShardedDataParallel", "tensor": "DTensor"}


def _refuse(cls: type, *arguments: object, **options: object) -> None:
    raise RuntimeError(
        f"{cls.__name__} needs torch.distributed, which this torch was built without. "
        "Train on one GPU, without FSDP or DeepSpeed."
    )


def _supply(distributed: Any) -> None:
    """Names that libraries only ask about. Collectives stay absent, so nothing can seem to be shared."""
    if distributed.is_available():
        return
    for child, name in _CLASSES.items():
        module = ModuleType(f"torch.distributed.{child}")
        module.__spec__ = ModuleSpec(module.__name__, None, is_package=True)
        module.__path__ = []
        setattr(module, name, type(name, (), {"__new__": _refuse, "__module__": module.__name__}))
        sys.modules[module.__name__] = module
        setattr(distributed, child, module)
    if not hasattr(distributed, "is_initialized"):
        distributed.is_initialized = lambda: False


class _Watcher:
    """Acts once `import torch` has finished, so other programs pay nothing and torch starts as it would."""

    searching = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> Any:
        if name != "torch" or self.searching:
            return None
        from importlib.util import find_spec

        self.searching = True
        try:
            spec: Any = find_spec(name)
        finally:
            self.searching = False
        if spec is None or spec.loader is None:
            return spec
        execute = spec.loader.exec_module

        def execute_and_supply(module: ModuleType) -> None:
            execute(module)
            if module.__name__ == "torch" and "torch.distributed" in sys.modules:
                _supply(sys.modules["torch.distributed"])

        spec.loader.exec_module = execute_and_supply
        return spec


def watch() -> None:
    if not any(isinstance(finder, _Watcher) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Watcher())
