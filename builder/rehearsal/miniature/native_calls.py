"""The rehearsal's smoke script: calls into each native library that was built."""

import importlib
import importlib.util

import torch

assert torch.native.mini_add(2, 3) != 0, "torch's library did not answer"
assert torch.native_text("mini_targets").startswith("gfx"), "the target did not reach the compiler"
assert torch.native_text("mini_kernel").startswith("hip"), "the kernel was not hipified"
assert torch.native.mini_found_blas(), "the SDK's bin was not on the build's PATH"
for name in filter(importlib.util.find_spec, ("torchvision", "torchaudio")):
    compiled_against = importlib.import_module(name).native.mini_torch_sum()
    assert compiled_against == torch.native.mini_add(20, 22), f"{name} was compiled against another torch"
print("native calls passed; built for", torch.native_text("mini_targets"))
