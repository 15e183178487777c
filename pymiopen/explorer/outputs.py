"""Writing results without destroying anything else."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from pymiopen.errors import ArgumentError

# How each kind of output begins, or for a plot what it has somewhere.
_MARKS = {
    "JSON report": re.compile(rb'\A\s*\{\s*"format":\s*"pymiopen sweep"'),
    "CSV report": re.compile(rb"\A(?:\xef\xbb\xbf)?problem,calls,"),
    "HTML report": re.compile(rb"\A<!doctype html>.{0,300}<title>pymiopen sweep", re.DOTALL),
    "plot": re.compile(rb"[Mm]atplotlib"),
}
_MOST_READ = 1 << 22


def require_replaceable(path: Path, kind: str) -> None:
    """An existing file may be replaced only if it is empty, or an earlier output of this kind."""
    try:
        if path.is_dir() or not os.access(path if path.exists() else path.resolve().parent, os.W_OK):
            raise ArgumentError(f"Cannot write {path}.")
        if path.is_file():
            with path.open("rb") as file:
                start = file.read(_MOST_READ)
            if start and not _MARKS[kind].search(start):
                raise ArgumentError(
                    f"{path} exists and is not a {kind}, so it is left alone. Name another, or delete it."
                )
    except OSError as error:
        raise ArgumentError(f"Cannot write {path}: {error.strerror}.") from None


def write_output(path: Path, kind: str, content: bytes) -> None:
    require_replaceable(path, kind)
    try:
        if path.exists() and not path.is_file():  # a device or a pipe
            path.write_bytes(content)
        else:
            replace_file(path, content)
    except OSError as error:
        raise ArgumentError(f"Cannot write {path}: {error.strerror}.") from None


def replace_file(path: Path, content: bytes) -> None:
    """In one step, so that a failure leaves the old one whole."""
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        draft.write_bytes(content)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def attempt_all(steps: Iterable[Callable[[], object]]) -> None:
    """One output that fails does not stop the others."""
    failures = []
    for step in steps:
        try:
            step()
        except ArgumentError as error:
            failures.append(str(error))
    if failures:
        raise ArgumentError(" ".join(failures))
