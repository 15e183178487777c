"""Turning a failed call into MIOpenError, with the text that MIOpen gives only on stderr."""

import os
import re
from typing import Any

from pymiopen.errors import MIOpenError
from pymiopen.native.library import load, lock

# A complaint of MIOpen's, and any compiler diagnostics that follow it.
_COMPLAINT = re.compile(
    rb"^MIOpen(?: Error|\(HIP\):(?: \S+)?? (?:Error|Warning|Fatal)).*\n?"
    rb"(?:(?:\S+:\d+:\d+: |In file included| +\d* \||\d+ (?:error|warning)s? |Error: |fatal error: ).*\n|\n)*",
    re.MULTILINE,
)
_SOURCE_POSITION = re.compile(r"MIOpen Error: (\S*:\d+: ?)?")


def call(name: str, *arguments: Any) -> None:
    """Makes a call that has been checked beforehand, and leaves stderr alone."""
    status = getattr(load().lib, name)(*arguments)
    if status:
        raise MIOpenError(name, status)


def explained_call(name: str, *arguments: Any) -> None:
    """Makes a planning or compiling call. If it fails, MIOpen's complaints go in the error; other output goes on."""
    function = getattr(load().lib, name)
    with lock, os.fdopen(os.memfd_create("stderr"), "w+b") as captured:
        original = os.dup(2)
        status = 0
        try:
            os.dup2(captured.fileno(), 2)
            status = function(*arguments)
        finally:
            os.dup2(original, 2)
            captured.seek(0)
            output = captured.read()
            with os.fdopen(original, "wb") as stderr:
                stderr.write(_COMPLAINT.sub(b"", output) if status else output)
    if status:
        text = _SOURCE_POSITION.sub("", b"".join(_COMPLAINT.findall(output)).decode(errors="replace"))
        raise MIOpenError(name, status, text.strip()[-3000:])
