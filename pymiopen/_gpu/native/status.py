"""Turns a failed call into MIOpenError, with the error text that MIOpen prints only to stderr."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from pymiopen._core.interrupts import uninterrupted
from pymiopen._gpu.native.library import load, lock
from pymiopen._gpu.native.stderr import captured_stderr
from pymiopen.errors import MIOpenError

# An error or warning line of MIOpen's, and any compiler diagnostics that follow it.
_ERROR_MESSAGE = re.compile(
    rb"^MIOpen(?: Error|(?:\(HIP\))?:(?: \S+)?? (?:Error|Warning|Fatal)).*\n?"
    rb"(?:(?:\S+:\d+:\d+: |In file included| +\d* \||\d+ (?:error|warning)s? |Error: |fatal error: ).*\n|\n)*",
    re.MULTILINE,
)
_SOURCE_POSITION = re.compile(r"MIOpen Error: (\S*:\d+: ?)?")


def call(name: str, *arguments: object) -> None:
    """Calls a MIOpen function without capturing stderr, and raises MIOpenError if it fails."""
    status = getattr(load().lib, name)(*arguments)
    if status:
        load().hip.hipGetLastError()  # clears the sticky error, which PyTorch would raise later
        raise MIOpenError(name, status)


@contextmanager
def explained() -> Iterator[None]:
    """Captures stderr, and adds MIOpen's messages to any MIOpenError from the block. Other output is passed on."""
    failure, output = None, bytearray()
    with uninterrupted, lock:
        try:
            with captured_stderr() as output:
                yield
        except MIOpenError as error:
            failure = error
        finally:
            with os.fdopen(2, "wb", closefd=False) as stderr:
                stderr.write(_ERROR_MESSAGE.sub(b"", output) if failure else output)
    if failure:
        text = _SOURCE_POSITION.sub("", b"".join(_ERROR_MESSAGE.findall(output)).decode(errors="replace"))
        raise MIOpenError(failure.call, failure.status, failure.text or text.strip()[-3000:])


def explained_call(name: str, *arguments: object) -> None:
    """Like `call`, but an error carries MIOpen's messages from stderr. This suits planning and compiling calls."""
    with explained():
        call(name, *arguments)
