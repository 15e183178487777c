"""Opens logs that are given as paths, text or open files."""

import io
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any, BinaryIO, TextIO, TypeAlias

from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.formats.keys import KEY
from pymiopen._core.formats.perf_keys import PERF_KEY
from pymiopen._core.formats.text_files import opened_text
from pymiopen.errors import ArgumentError

Logs: TypeAlias = "str | os.PathLike[str] | TextIO | BinaryIO | Problem | Iterable[Logs]"

_MESSAGE_PREFIXES = ("miopenStatus", "naive_conv_", "Im2d2Col", "Im3d2Col", "Col2Im")
_LIKE_A_PATH = re.compile(r"[^\n:=\[]*\.[A-Za-z]\w{0,4}|[~.]*/[^\n:=\[]*|[\w./+@-]*")


def is_text(given: str) -> bool:
    """Whether a string is a log's text and not a path. A path to a missing file is a path, so the error names it."""
    if os.path.lexists(given):
        return False
    if "\n" in given or " -" in given or KEY.match(given) or PERF_KEY.match(given):
        return True
    return not _LIKE_A_PATH.fullmatch(given) or given.startswith(_MESSAGE_PREFIXES)


def sources(logs: Logs) -> Iterator[tuple[str, AbstractContextManager[TextIO] | Problem]]:
    """Yields each log or Problem with its name."""
    if isinstance(logs, Problem):
        yield "problems", logs
    elif isinstance(logs, str) and is_text(logs):
        yield "text", io.StringIO(logs, newline="")
    elif isinstance(logs, str | os.PathLike):
        name = os.fsencode(logs).decode(errors="replace")
        yield name, opened_text(logs, name)
    elif isinstance(logs, io.IOBase):
        name = str(getattr(logs, "name", "text"))
        file: Any = logs
        yield name, nullcontext(file) if isinstance(logs, io.TextIOBase) else opened_text(file, name)
    elif isinstance(logs, Iterable) and not isinstance(logs, bytes) and not hasattr(logs, "shape"):
        several: Iterable[Any] = logs
        for log in several:
            yield from sources(log)
    else:
        raise ArgumentError(f"A log is a path, text or an open file, not a {type(logs).__name__}.")
