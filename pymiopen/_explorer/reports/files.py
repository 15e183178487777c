"""Writes reports and plots to files, and refuses to overwrite any other kind of file."""

import contextlib
import os
import re
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from pymiopen._core.files import replace_file
from pymiopen.errors import ArgumentError

# The first bytes of each kind of output. A plot is a PNG, SVG, PDF or PostScript file that names Matplotlib.
_SIGNATURES = {
    "JSON report": re.compile(rb'\A\s*\{\s*"format":\s*"pymiopen sweep"'),
    "CSV report": re.compile(rb"\A(?:\xef\xbb\xbf)?problem,calls,"),
    "HTML report": re.compile(rb"\A<!doctype html>.{0,300}<title>pymiopen sweep", re.DOTALL),
    "plot": re.compile(rb"\A(?:\x89PNG|<\?xml.{0,300}<svg|%PDF|%!PS).*Matplotlib v", re.DOTALL),
}
_MOST_READ = 1 << 22


def open_descriptor(path: Path) -> int | None:
    """Returns the open file descriptor behind a path (/dev/stdout, /dev/fd/3, a shell's redirection), or None."""
    if path.name.isdecimal() and path.parent.resolve() == Path("/dev/fd").resolve():
        return int(path.name)
    for descriptor in (1, 2):
        with contextlib.suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return descriptor
    return None


def require_replaceable(path: Path, kind: str) -> None:
    """Raises ArgumentError unless the path is writable, and is new, empty or an earlier output of this kind."""
    if open_descriptor(path) is not None:  # writing to a descriptor replaces no file
        return
    try:
        if path.is_dir() or not os.access(path if path.exists() else path.resolve().parent, os.W_OK):
            raise ArgumentError(f"Cannot write {path}.")
        if path.is_file():
            with path.open("rb") as file:
                start = file.read(_MOST_READ)
            if start and not _SIGNATURES[kind].search(start):
                raise ArgumentError(
                    f"{path} exists and is not a {kind}, so it is left alone. Name another, or delete it."
                )
    except OSError as error:
        raise ArgumentError(f"Cannot write {path}: {error.strerror}.") from None


def require_distinct(outputs: Iterable[Path | None], inputs: Iterable[str | Path | None]) -> None:
    """Raises ArgumentError if an output is the same file as an input or as another output."""
    taken = {os.path.realpath(path) for path in inputs if path}
    for path in filter(None, outputs):
        if os.path.realpath(path) in taken and not path.is_char_device():
            raise ArgumentError(f"{path} is named twice, and would be overwritten.")
        taken.add(os.path.realpath(path))


def write_output(path: Path, kind: str, content: bytes) -> None:
    require_replaceable(path, kind)
    try:
        if (descriptor := open_descriptor(path)) is not None:  # opening it anew would undo the shell's >>
            sys.stdout.flush()
            with os.fdopen(descriptor, "wb", closefd=False) as file:
                file.write(content)
        elif path.exists() and not path.is_file():  # a device or a pipe
            path.write_bytes(content)
        else:
            replace_file(path, content)
    except OSError as error:
        raise ArgumentError(f"Cannot write {path}: {error.strerror}.") from None


def attempt_all(steps: Iterable[Callable[[], object]]) -> None:
    """Runs every step even if some fail, and then raises their ArgumentErrors as one."""
    failures = []
    for step in steps:
        try:
            step()
        except ArgumentError as error:
            failures.append(str(error))
    if failures:
        raise ArgumentError(" ".join(failures))
