"""Tells the user when TheRock's script replaces a variable that they set."""

import re
from collections.abc import Callable, Mapping

from builder.host.environment import is_on
from builder.host.process import variable_key
from builder.host.secrets import MASK, is_secret_name
from builder.host.text import decode_output

_HEADING = b":: Env:"
_ASSIGNMENT = re.compile(r"  (\w+)=(.*)")
_SWITCH = re.compile(r"(?i)[01]|ON|OFF|YES|NO|TRUE|FALSE")


def _is_kept(wanted: str, used: str) -> bool:
    if _SWITCH.fullmatch(wanted) and _SWITCH.fullmatch(used):
        return is_on(wanted) == is_on(used)
    # The script may add flags to the user's.
    return f" {wanted.strip()} " in f" {used.strip()} "


class VariableWatcher:
    """Reads the list that the script prints before it starts a build, so it needs no list of its own."""

    def __init__(self, wanted: Mapping[str, str], notice: Callable[[str], None]) -> None:
        self._wanted = {variable_key(k): v for k, v in wanted.items() if not is_secret_name(k)}
        self._notice = notice
        self._in_list = False

    def __call__(self, output: bytes) -> None:
        if not self._in_list and _HEADING not in output:
            return
        for line in filter(None, decode_output(output).splitlines()):
            if self._in_list and (found := _ASSIGNMENT.fullmatch(line)):
                self._compare(variable_key(found[1]), found[2])
            else:
                self._in_list = line == _HEADING.decode()

    def _compare(self, name: str, used: str) -> None:
        wanted = self._wanted.get(name)
        if wanted is not None and MASK not in used and not _is_kept(wanted, used):
            del self._wanted[name]
            self._notice(f"Your {name}={wanted} has no effect here: TheRock's script sets {name}={used}.")
