"""Runs the real Linux git for the stand-in git.exe, over loopback."""

import contextlib
import os
import re
import secrets
import socketserver
import struct
import subprocess
import threading


def to_unix(text, prefix):
    def mapped(found):
        return f"{found['url'] or ''}{(prefix / 'dosdevices' / (found['drive'].lower() + ':')).resolve()}/".replace(
            "=//", "=/"
        )

    if not re.search(r"(?<![A-Za-z])[A-Za-z]:[\\/]", text):
        return text
    return re.sub(
        r"(?:(?P<url>file://)/)?(?<![A-Za-z])(?P<drive>[A-Za-z]):/", mapped, text.replace("\\", "/")
    )


class Handler(socketserver.StreamRequestHandler):
    def field(self):
        return self.rfile.read(struct.unpack("<i", self.rfile.read(4))[0])

    def handle(self):
        def text(data):
            return to_unix(data.decode("utf-16-le"), self.server.prefix)

        folder = text(self.field())
        arguments = [text(self.field()) for _ in range(struct.unpack("<i", self.field())[0] - 1)]
        variables = dict(text(entry).partition("=")[::2] for entry in iter(self.field, b""))
        stdin = b"".join(iter(self.field, b""))
        if variables.get("BRIDGE_WORD") != self.server.word:
            return
        env = {name: value for name, value in variables.items() if name.startswith("GIT_")}
        # No global configuration, so no identity: a new Windows machine.
        env |= {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        done = subprocess.run(["git", *arguments], cwd=folder, env=env, input=stdin, capture_output=True)
        with contextlib.suppress(OSError):
            self.wfile.write(
                b"".join(struct.pack("<i", len(out)) + out for out in (done.stdout, done.stderr))
            )
            self.wfile.write(struct.pack("<i", done.returncode))


@contextlib.contextmanager
def git_bridge(prefix):
    """Yields the variables that git.exe needs."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.prefix, server.word = prefix, secrets.token_hex(8)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield {"BRIDGE_PORT": str(server.server_address[1]), "BRIDGE_WORD": server.word}
        finally:
            server.shutdown()
