"""Kills the product inside this process: from some moment on, nothing that it does reaches the disk."""

import contextlib
import os
import sys

_CHANGES = {"os.rename", "os.remove", "os.rmdir", "os.link", "os.symlink", "os.utime", "subprocess.Popen"}


class Killed(BaseException):
    pass


class _Fuse:
    def __init__(self):
        self.steps_left, self.taken = None, 0
        sys.addaudithook(self._hear)

    @property
    def is_blown(self):
        return self.steps_left is not None and self.steps_left < 0

    def _hear(self, event, arguments):
        if self.steps_left is None:
            return
        if event in _CHANGES or (
            event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR) and not _is_pipe(arguments)
        ):
            self.steps_left -= 1
            self.taken += 1
            if self.is_blown:
                raise Killed

    def blow(self):
        self.steps_left = -1
        raise Killed

    @contextlib.contextmanager
    def paused(self):
        """For what the user does while the product runs."""
        steps_left, self.steps_left = self.steps_left, None
        try:
            yield
        finally:
            self.steps_left = steps_left

    @contextlib.contextmanager
    def lit(self, steps):
        """A step is a change to a file, or the start of a program."""
        self.steps_left, self.taken = sys.maxsize if steps is None else steps, 0
        try:
            with contextlib.suppress(Killed):
                yield
        finally:
            self.steps_left = None


def _is_pipe(arguments):
    return isinstance(arguments[0], int)


fuse = _Fuse()
