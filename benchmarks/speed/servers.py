"""A git server and a package index on loopback, each behind a rate limit of its own."""

import contextlib
import socketserver
import subprocess
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from http.server import SimpleHTTPRequestHandler
from pathlib import Path
from typing import Any

from benchmarks.speed.commands import environment
from benchmarks.speed.miniature import Miniature, Remotes

_CHUNK = 64 * 1024


class Link:
    """One rate, shared by all of a server's connections."""

    def __init__(self, bytes_per_second: float) -> None:
        self.bytes_sent = 0
        self.busy_seconds = 0.0
        self._bytes_per_second = bytes_per_second
        self._lock = threading.Lock()
        self._free_at = 0.0
        self._counted_until = 0.0

    def carry(self, source: Any, destination: Any) -> None:
        started = time.monotonic()
        with contextlib.suppress(ConnectionError):
            while chunk := source.read1(_CHUNK):
                with self._lock:
                    self.bytes_sent += len(chunk)
                    due = max(self._free_at, time.monotonic()) + len(chunk) / self._bytes_per_second
                    self._free_at = due
                time.sleep(max(0, due - time.monotonic()))
                destination.write(chunk)
        with self._lock:
            ended = time.monotonic()
            self.busy_seconds += ended - max(started, self._counted_until)
            self._counted_until = ended


@dataclass(frozen=True)
class Throttled:
    remotes: Remotes
    git: Link
    index: Link


def _git_handler(origins: Path, link: Link) -> type[socketserver.BaseRequestHandler]:
    class Handler(socketserver.StreamRequestHandler):
        disable_nagle_algorithm = True

        def handle(self) -> None:
            daemon = ["git", "daemon", "--inetd", "--export-all", "--log-destination=none"]
            with subprocess.Popen(
                [*daemon, f"--base-path={origins}"],
                stdin=self.connection.fileno(),
                stdout=subprocess.PIPE,
                env=environment({}),
            ) as child:
                link.carry(child.stdout, self.wfile)

    return Handler


def _index_handler(index: Path, link: Link) -> type[socketserver.BaseRequestHandler]:
    class Handler(SimpleHTTPRequestHandler):
        disable_nagle_algorithm = True

        def __init__(self, *connection: Any) -> None:
            super().__init__(*connection, directory=str(index))

        def end_headers(self) -> None:
            # As from a real index, so that pip's cache spares a second download.
            self.send_header("Cache-Control", "public, max-age=86400")
            super().end_headers()

        def copyfile(self, source: Any, outputfile: Any) -> None:
            link.carry(source, outputfile)

        def log_message(self, format: str, *args: Any) -> None:
            pass

    return Handler


@contextlib.contextmanager
def _serving(handler: type[socketserver.BaseRequestHandler]) -> Iterator[str]:
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


@contextlib.contextmanager
def throttled(miniature: Miniature, bytes_per_second: float) -> Iterator[Throttled]:
    """PyPI stays local: its build tools are nothing beside the real SDK, but would rival the ballast."""
    git, index = Link(bytes_per_second), Link(bytes_per_second)
    with (
        _serving(_git_handler(miniature.origins, git)) as git_address,
        _serving(_index_handler(miniature.rocm_index, index)) as index_address,
    ):
        remotes = replace(miniature.local, git=f"git://{git_address}", rocm_index=f"http://{index_address}/")
        yield Throttled(remotes, git, index)
