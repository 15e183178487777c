"""Captures what is written to file descriptor 2, without losing the text if the process dies meanwhile.

A GPU fault prints its cause and aborts. So a watcher shell outlives this process, and prints any captured text.
"""

import contextlib
import ctypes
import fcntl
import os
import subprocess
from collections.abc import Iterator
from functools import cache

# The watcher's standard input closes when this process ends, and its standard output is the capture file.
_WATCH = "exec 3<&0 4<&1 >&2; (read line <&3; exec cat /dev/fd/4) &"
_MFD_CLOEXEC = 1

_watcher_pipes: dict[tuple[int, int], int] = {}  # the pipe to the watcher, by the device and inode of its stderr


@cache
def _capture_file() -> int:
    """Returns the in-memory file for captured text. It calls libc, as conda's and uv's Pythons lack os.memfd_create."""
    store: int = ctypes.CDLL(None, use_errno=True).memfd_create(b"stderr", _MFD_CLOEXEC)
    if store < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    fcntl.fcntl(store, fcntl.F_SETFL, os.O_APPEND)
    return store


def _dismiss_watcher() -> None:
    while _watcher_pipes:
        os.close(_watcher_pipes.popitem()[1])


os.register_at_fork(after_in_child=_dismiss_watcher)


def _watch() -> None:
    stderr = os.fstat(2)
    if (stderr.st_dev, stderr.st_ino) in _watcher_pipes or os.path.samestat(stderr, os.fstat(_capture_file())):
        return
    _dismiss_watcher()
    theirs, _watcher_pipes[stderr.st_dev, stderr.st_ino] = os.pipe()
    with contextlib.suppress(OSError):  # there is no shell
        subprocess.run(["/bin/sh", "-c", _WATCH], stdin=theirs, stdout=_capture_file(), cwd="/", start_new_session=True)
    os.close(theirs)


@contextlib.contextmanager
def captured_stderr() -> Iterator[bytearray]:
    """Captures stderr into the yielded buffer, which is filled on exit. Blocks may nest, but only on one thread."""
    _watch()
    store, text = _capture_file(), bytearray()
    start, original = os.fstat(store).st_size, os.dup(2)
    try:
        os.dup2(store, 2)
        yield text
    finally:
        os.dup2(original, 2)
        os.close(original)
        text += os.pread(store, os.fstat(store).st_size - start, start)
        os.ftruncate(store, start)
