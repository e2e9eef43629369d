"""Lists the DLLs that a PE file imports, without holding the file in memory."""

import contextlib
import mmap
import tempfile
from dataclasses import dataclass
from typing import IO

import pefile


@dataclass(frozen=True)
class Imports:
    at_load: tuple[str, ...] = ()
    delayed: tuple[str, ...] = ()
    unread: str = ""
    """Why the imports are unknown, if they are."""


class ImportReader:
    """pefile needs random access. Given a mapped temporary file, it touches only the pages it reads."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._trouble = ""

    def feed(self, chunk: bytes) -> None:
        if self._trouble:
            return
        try:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            self._file.write(chunk)
            self._file.flush()
        except OSError as error:
            self._trouble = f"no temporary copy could be made: {error.strerror}"

    def finish(self) -> Imports:
        if self._trouble or not self._file:
            return Imports(unread=self._trouble or "it is empty")
        tables = ("IMPORT", "DELAY_IMPORT")
        try:
            with mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
                image = pefile.PE(data=mapped, fast_load=True)
                image.parse_data_directories(
                    [pefile.DIRECTORY_ENTRY[f"IMAGE_DIRECTORY_ENTRY_{table}"] for table in tables],
                    import_dllnames_only=True,
                )
                at_load, delayed = (
                    tuple(e.dll.decode("latin-1") for e in getattr(image, f"DIRECTORY_ENTRY_{table}", ()))
                    for table in tables
                )
        except (pefile.PEFormatError, OSError) as error:
            return Imports(unread=str(error).strip("'."))
        return Imports(at_load, delayed)

    def close(self) -> None:
        if self._file:
            with contextlib.suppress(OSError):  # On a full disk, closing tries the failed write again.
                self._file.close()
