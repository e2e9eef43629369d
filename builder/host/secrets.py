"""Keeps credentials out of logs, locks and messages."""

import re
from collections.abc import Iterable, Mapping
from urllib.parse import unquote

MASK = "****"
_SECRET_NAME = re.compile(
    r"TOKEN(?!IZ)|SECRET|PASSW|CREDENTIAL|(?:API|ACCESS|PRIVATE)_?KEY|_KEY$|_PAT$", re.I
)
_USER_INFO = re.compile(r"(?<=://)(?!git@)[^/\s'\"]+@")
_SIGNED_QUERY = re.compile(r"[?&][\w-]*(?:token|signature|sig|key|secret|password)=([^&\s'\"]+)", re.I)
_USER_INFO_BYTES = re.compile(rb"://(?!git@)[^/\s'\"]+@")
# Shorter values, such as "true", would mask ordinary words.
_SHORTEST_SECRET = 6


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def without_credentials(url: str) -> str:
    return _SIGNED_QUERY.sub("", _USER_INFO.sub("", url))


class Redactor:
    """Masks the user part of any URL, and the secrets found in `variables` and `urls`."""

    def __init__(self, variables: Mapping[str, str], urls: Iterable[str] = ()) -> None:
        found = {value for name, value in variables.items() if is_secret_name(name)}
        for value in [*urls, *variables.values()]:
            found.update(_SIGNED_QUERY.findall(value))
            for user_info in _USER_INFO.findall(value):
                password = user_info[:-1].partition(":")[2]
                found.update((password, unquote(password)))
        secrets = [secret for secret in found if len(secret) >= _SHORTEST_SECRET]
        self._secrets = [secret.encode(errors="replace") for secret in sorted(secrets, key=len, reverse=True)]

    def raw(self, data: bytes) -> bytes:
        if b"@" in data:
            data = _USER_INFO_BYTES.sub(f"://{MASK}@".encode(), data)
        for secret in self._secrets:
            data = data.replace(secret, MASK.encode())
        return data

    def text(self, text: str) -> str:
        return self.raw(text.encode(errors="replace")).decode(errors="replace")
