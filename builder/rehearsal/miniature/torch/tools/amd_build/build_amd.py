"""The miniature's hipify. Like torch's, it opens files in the system's code page, and is not idempotent."""

import glob
import os


def translate(source: str, destination: str) -> None:
    with open(source) as reader:
        text = reader.read().replace("cuda", "hip").replace("HIP_PLATFORM_HCC", "HIP_PLATFORM_AMD")
    text = text.replace("<THC/", "<THC/hip/")
    if os.path.exists(destination):
        with open(destination) as reader:
            if reader.read() == text:
                return
    with open(destination, "w") as writer:
        writer.write(text)
    print(f"{source} -> {destination}")


os.makedirs("aten/hip", exist_ok=True)
for kernel in sorted(glob.glob("aten/cuda/*.cu")):
    translate(kernel, os.path.join("aten/hip", os.path.basename(kernel).removesuffix(".cu") + ".hip"))
for in_place in ("csrc/runtime.cpp", "third_party/kineto/libkineto/CMakeLists.txt"):
    translate(in_place, in_place)
