#!/usr/bin/python3 -SE
"""Stands in front of clang++ and hipcc, so that PyTorch compiles on two cores within the hour.

It turns optimisation off, shares precompiled headers, and records each object that it finishes.
torch puts its own -O2 after every flag that can be set, so only this place can lower it.
"""

import fcntl
import hashlib
import os
import re
import resource
import subprocess
import sys
import time
from pathlib import Path

LLVM = "/usr/lib/llvm-21/bin"
REAL = {"clang++": "/usr/bin/clang++-21", "hipcc": "/usr/bin/hipcc.real"}
CORE = [
    "ATen/core/ATen_pch.h",
    "ATen/ATen.h",
    "torch/library.h",
    "torch/csrc/jit/ir/ir.h",
    "torch/csrc/jit/api/module.h",
    "torch/csrc/autograd/function.h",
]
BINDINGS = ["torch/csrc/utils/pybind.h", "torch/csrc/jit/python/pybind_utils.h"]
HEADERS_BY_OBJECT = {
    r"/torch_cpu\.dir/": CORE,
    r"/torch_hip\.dir/": [*CORE, "ATen/hip/HIPContext.h"],
    r"/torch_python\.dir/": ["torch/csrc/python_headers.h", *CORE, *BINDINGS],
    r"/vision/build/|/libtorchaudio\.dir/": ["torch/script.h", "torch/types.h", "torch/autograd.h"],
}
KERNELS = [
    "ATen/core/Tensor.h",
    "ATen/Dispatch.h",
    "ATen/AccumulateType.h",
    "ATen/native/TensorIterator.h",
    "ATen/hip/HIPContext.h",
    "ATen/native/hip/Loops.cuh",
    "ATen/native/hip/JitLoops.cuh",
    "ATen/hip/Atomic.cuh",
]
SOURCES = (".cpp", ".cc", ".hip")
USES_BEFORE_PRECOMPILING = 3
NOTES = Path(os.environ.get("REAL_TIER_NOTES", "/tier/notes"))


def shared_flags(command):
    """The command without what names this one file."""
    flags, words = [], iter(command)
    for word in words:
        if word in ("-MT", "-MF", "-o"):
            next(words)
        elif word not in ("-MD", "-MMD", "-c") and not word.endswith(SOURCES):
            flags.append(word)
    return flags


def precompiled(flags, headers, emit):
    """The shared header for these flags, once enough files have asked for it."""
    header = NOTES / (hashlib.sha1(" ".join([*flags, *emit]).encode()).hexdigest()[:10] + ".h")
    result = header.with_suffix(".pch")
    with header.with_suffix(".uses").open("a") as uses:
        fcntl.flock(uses, fcntl.LOCK_EX)
        print(end=".", file=uses, flush=True)
        if not header.exists() and Path(uses.name).stat().st_size >= USES_BEFORE_PRECOMPILING:
            staged = header.with_suffix(".new")
            header.write_text("".join(f"#include <{name}>\n" for name in headers))
            # Or Ninja would find the objects that came first older than their header.
            os.utime(header, (0, 0))
            precompile = [*flags, *emit, header, "-fpch-instantiate-templates", "-o", staged]
            if subprocess.run(precompile, capture_output=True).returncode == 0:
                os.utime(staged, (0, 0))
                staged.replace(result)
    return result if result.exists() else None


def compile_with(command, options, headers):
    """A file that cannot use the shared headers is compiled without them."""
    if headers and all(headers):
        tried = subprocess.run([*command, *options], capture_output=True)
        if tried.returncode == 0:
            return 0
        if b"since the precompiled header" in tried.stderr:
            for header in headers:
                header.unlink(missing_ok=True)
                header.with_suffix(".h").unlink(missing_ok=True)
    return subprocess.call(command)


def compile_cxx(command, output):
    headers = next((h for pattern, h in HEADERS_BY_OBJECT.items() if re.search(pattern, output)), None)
    header = headers and precompiled(shared_flags(command), headers, ["-x", "c++-header"])
    return compile_with(command, ["-include-pch", header], [header])


def compile_hip(command, output):
    """A HIP file is parsed twice, for the CPU and for the GPU, and each side needs its own header."""
    if "/torch_hip.dir/" not in output:
        return subprocess.call(command)
    flags = [f"{LLVM}/clang++", *shared_flags(command)[1:]]
    options, headers = [], []
    for side in ("host", "device"):
        emit = [f"--offload-{side}-only", "-S", "-Xclang", "-emit-pch", "-x", "hip"]
        headers.append(precompiled(flags, KERNELS, emit))
        options += [f"-Xarch_{side}", f"-Wp,-include-pch,{headers[-1]}"]
    return compile_with(command, options, headers)


def main():
    name = Path(sys.argv[0]).name
    command = [REAL[name], *sys.argv[1:]]
    # A precompiled header is refused unless the compiler is found by the same path.
    os.environ["HIP_CLANG_PATH"] = LLVM
    if name == "hipcc" and "-M" in command:
        # FindHIP lists each file's headers in a pass of its own, and one side shows them all.
        command.append("--offload-host-only")
    if "-c" not in command or "-o" not in command:
        os.execv(command[0], command)
    output = os.path.normpath(Path(command[command.index("-o") + 1]).absolute())
    NOTES.mkdir(parents=True, exist_ok=True)
    started = time.time()
    if name == "hipcc":
        code = compile_hip([*command, "-O0", "-w", "--offload-compress"], output)
    else:
        code = compile_cxx([*command, "-O0", "-w"], output)
    if code == 0:
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        fields = [started, time.time(), used.ru_utime + used.ru_stime, used.ru_maxrss * 1024, name, output]
        with (NOTES / "compiled.tsv").open("a") as record:
            record.write("\t".join(map(str, fields)) + "\n")
    return code if code >= 0 else 128 - code


sys.exit(main())
