"""Writes a stand-in LM Studio home, laid out as users have described the real one."""

import json

from tests.synthetic_wheels import linked_pe_file

NAME = "llama.cpp-win-x86_64-amd-rocm-avx2"
HIP_SYMBOLS = ["hipLaunchKernel", "__hipPopCallConfiguration"]
HIP_SYMBOLS += ["__hipRegisterFatBinary", "__hipRegisterFunction", "__hipUnregisterFatBinary"]


def write(folder, contents):
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def snapshot(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def kernels(*targets):
    names = [
        "TensileLibrary_lazy_{}.dat",
        "Kernels.so-000-{}-xnack-.hsaco",
        "TensileLibrary_Type_HH_fallback.dat",
    ]
    return {f"rocblas/library/{name.format(target)}": name for target in targets for name in names}


def add_runtime(home, version, manifest_version="4", notes="llama.cpp release b100", hip=7):
    """Returns the runtime's folder and the one with its vendor's DLLs."""
    backends, package = home / "extensions" / "backends", f"win-llama-rocm-vendor-v{manifest_version}"
    is_old = manifest_version == "2"
    manifest = {
        "name": NAME,
        "version": version,
        "engine": "llama.cpp",
        "gpu": {"make": "AMD", "framework": "ROCm", "targets": ["gfx1030", "gfx1100"]},
        "manifest_version": manifest_version,
        **({"vendor_lib_package_name": package} if is_old else {"vendor_lib_package_names": [package]}),
    }
    history = [
        {"version": "0.9.0", "releaseNotes": "- llama.cpp release b1 (commit 0000000)"},
        {"version": version, "releaseNotes": f"- 更快\n- {notes}"},
    ]
    runtime, vendor = (
        backends / f"{NAME}-{version}",
        backends / "vendor" / package / ("" if is_old else "bin"),
    )
    write(
        runtime,
        {
            "backend-manifest.json": json.dumps(manifest, indent=2),
            "display-data.json": json.dumps([["en", {"releaseNotes": history}]], ensure_ascii=False),
            "ggml-hip.dll": linked_pe_file({f"amdhip64_{hip}.dll": HIP_SYMBOLS}, ["ggml_backend_cuda_reg"]),
            "ggml-base.dll": linked_pe_file({"KERNEL32.dll": ["Sleep"]}, ["ggml_nelements"]),
            "llm_engine_rocm.node": linked_pe_file({"ggml-hip.dll": ["ggml_backend_cuda_reg"]}),
        },
    )
    write(
        vendor,
        {
            f"amdhip64_{hip}.dll": linked_pe_file(exports=HIP_SYMBOLS),
            "libhipblas.dll": linked_pe_file({"rocblas.dll": ["rocblas_create"]}, ["hipblasCreate"]),
            "rocblas.dll": linked_pe_file(exports=["rocblas_create"]),
            **kernels("gfx1030", "gfx1100", "gfx1150"),
        },
    )
    return runtime, vendor
