"""Writes PE files, offload bundles and wheels with chosen contents, on any platform."""

import base64
import hashlib
import struct
import zipfile


def pe_file(imports=(), delayed=(), padding=0):
    """A 64-bit DLL of one section, which goes on for `padding` bytes that the caller appends."""
    rva, delay_at, thunks_at, symbol_at, names_at = 0x1000, 0x200, 0x400, 0x410, 0x420
    section = bytearray(0x800)
    struct.pack_into("<Q", section, thunks_at, rva + symbol_at)
    section[symbol_at + 2 : symbol_at + 5] = b"run"
    for index, dll in enumerate([*imports, *delayed]):
        at = names_at + 48 * index
        section[at : at + len(dll)] = dll.encode()
        thunks = rva + thunks_at
        if index < len(imports):
            struct.pack_into("<5I", section, 20 * index, thunks, 0, 0, rva + at, thunks)
        else:
            struct.pack_into(
                "<5I", section, delay_at + 32 * (index - len(imports)), 1, rva + at, 0, thunks, thunks
            )
    size = len(section) + padding
    header = bytearray(0x200)
    struct.pack_into("<2s58xI4sHH12xHH", header, 0, b"MZ", 64, b"PE", 0x8664, 1, 240, 0x2022)
    struct.pack_into(
        "<H22xQII16xII44xI", header, 88, 0x20B, 0x180000000, 0x1000, 0x200, rva + size, 0x200, 16
    )
    struct.pack_into("<II", header, 200 + 8, rva, 20 * (len(imports) + 1))
    if delayed:
        struct.pack_into("<II", header, 200 + 8 * 13, rva + delay_at, 32 * (len(delayed) + 1))
    struct.pack_into("<8s4I12xI", header, 328, b".rdata", size, rva, size, 0x200, 0x40000040)
    return bytes(header + section)


def linked_pe_file(imports=None, exports=()):
    """A DLL that imports symbols, given by DLL name, and exports others."""
    rva, imports, body = 0x1000, imports or {}, bytearray(0x200)

    def put(data):
        body.extend(bytes(-len(body) % 8) + data)
        return rva + len(body) - len(data)

    def table(code, values):
        return put(struct.pack(f"<{len(values)}{code}", *values))

    for index, (dll, symbols) in enumerate(imports.items()):
        thunks = table("Q", [*(put(f"\0\0{symbol}\0".encode()) for symbol in symbols), 0])
        struct.pack_into("<5I", body, 20 * index, thunks, 0, 0, put(f"{dll}\0".encode()), thunks)
    count, names = len(exports), [put(f"{symbol}\0".encode()) for symbol in sorted(exports)]
    tables = table("I", [rva + 0x1F0] * count), table("I", names), table("H", range(count))
    directory = put(struct.pack("<12x7I", put(b"self.dll\0"), 1, count, count, *tables))
    body.extend(bytes(0x800 - len(body)))
    header = bytearray(pe_file()[:0x200])
    struct.pack_into("<4I", header, 200, directory, 40, rva, 20 * (len(imports) + 1))
    return bytes(header + body)


def offload_bundle(*targets):
    ids = [b"host-x86_64-unknown-linux--", *(f"hipv4-amdgcn-amd-amdhsa--{t}".encode() for t in targets)]
    entries = b"".join(struct.pack("<3Q", 4096, 1, len(entry)) + entry for entry in ids)
    return b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(ids)) + entries


def write_wheel(folder, name, members, requires=(), metadata=""):
    """`name` is the file's name without .whl. A member is bytes, or an iterator of them."""
    project, version, tag = name.split("-", 2)
    info = f"{project}-{version}.dist-info"
    headers = f"Metadata-Version: 2.4\nName: {project}\nVersion: {version}\n{metadata}"
    headers += "".join(f"Requires-Dist: {requirement}\n" for requirement in requires)
    layout = f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n"
    described = {f"{info}/METADATA": headers.encode(), f"{info}/WHEEL": layout.encode()}
    path, record = folder / f"{name}.whl", f"{info}/RECORD,,\n"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=0) as archive:
        for member, content in (described | members).items():
            hasher, size = hashlib.sha256(), 0
            with archive.open(member, "w", force_zip64=True) as stream:
                for chunk in [content] if isinstance(content, bytes) else content:
                    hasher.update(chunk)
                    size += stream.write(chunk)
            record += (
                f"{member},sha256={base64.urlsafe_b64encode(hasher.digest()).decode().rstrip('=')},{size}\n"
            )
        archive.writestr(f"{info}/RECORD", record)
    return path
