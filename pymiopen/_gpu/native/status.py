"""Turning a failed call into MIOpenError, with the text that MIOpen gives only on stderr."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from pymiopen._core.interrupts import uninterrupted
from pymiopen._gpu.native.library import load, lock
from pymiopen._gpu.native.stderr import collected
from pymiopen.errors import MIOpenError

# A complaint of MIOpen's, and any compiler diagnostics that follow it.
_COMPLAINT = re.compile(
    rb"^MIOpen(?: Error|(?:\(HIP\))?:(?: \S+)?? (?:Error|Warning|Fatal)).*\n?"
    rb"(?:(?:\S+:\d+:\d+: |In file included| +\d* \||\d+ (?:error|warning)s? |Error: |fatal error: ).*\n|\n)*",
    re.MULTILINE,
)
_SOURCE_POSITION = re.compile(r"MIOpen Error: (\S*:\d+: ?)?")


def call(name: str, *arguments: object) -> None:
    """Makes a call that has been checked beforehand, and leaves stderr alone."""
    status = getattr(load().lib, name)(*arguments)
    if status:
        load().hip.hipGetLastError()  # it is sticky, and PyTorch would raise it later
        raise MIOpenError(name, status)


@contextmanager
def explained() -> Iterator[None]:
    """A block whose MIOpenError gets MIOpen's complaints as its text. Other output goes on to stderr."""
    failure, output = None, bytearray()
    with uninterrupted, lock:
        try:
            with collected() as output:
                yield
        except MIOpenError as error:
            failure = error
        finally:
            with os.fdopen(2, "wb", closefd=False) as stderr:
                stderr.write(_COMPLAINT.sub(b"", output) if failure else output)
    if failure:
        text = _SOURCE_POSITION.sub("", b"".join(_COMPLAINT.findall(output)).decode(errors="replace"))
        raise MIOpenError(failure.call, failure.status, failure.text or text.strip()[-3000:])


def explained_call(name: str, *arguments: object) -> None:
    """Makes a planning or compiling call."""
    with explained():
        call(name, *arguments)
