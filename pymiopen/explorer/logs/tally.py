"""The distinct problems in a model's logs, with their call counts."""

import io
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO, TypeAlias

from pymiopen.errors import ArgumentError
from pymiopen.formats.find_db import Record
from pymiopen.formats.logs import nothing_found, scan
from pymiopen.spec.problem import Problem, problems_from

BAD_LINES_KEPT = 100

Logs: TypeAlias = "str | os.PathLike[str] | TextIO | Problem | Iterable[Logs]"


@dataclass(frozen=True)
class BadLine:
    """A line of a log that could not be read.

    Args:
        source: the log's name.
        line: the line's number, from 1.
        text: the start of the command or key on it.
        error: what is wrong with it.
    """

    source: str
    line: int
    text: str
    error: str


@dataclass
class LeftOut:
    """Calls that a report has no layer for.

    Args:
        what: the operation.
        reason: why it is left out.
        calls: how often it is called.
        names: the modules that call it, if a model was traced.
    """

    what: str
    reason: str
    calls: int = 0
    names: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return f"{self.what}: {self.reason}"


@dataclass
class Tally:
    sources: list[str] = field(default_factory=list)
    calls: Counter[Problem] = field(default_factory=Counter)
    bad_lines: list[BadLine] = field(default_factory=list)  # the first few
    bad_count: int = 0
    records: dict[str, Record] = field(default_factory=dict)  # lines of a find-db, by key
    names: dict[Problem, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    _left_out: dict[tuple[str, str], LeftOut] = field(default_factory=dict)

    @property
    def left_out(self) -> list[LeftOut]:
        return list(self._left_out.values())

    def add(self, problem: Problem, calls: int, name: str) -> None:
        self.calls[problem] += calls
        if name not in self.names.setdefault(problem, []):
            self.names[problem].append(name)

    def leave_out(self, what: str, reason: str, name: str | None = None) -> None:
        entry = self._left_out.setdefault((what, reason), LeftOut(what, reason))
        entry.calls += 1
        if name is not None and name not in entry.names:
            entry.names.append(name)


def _opened(logs: Logs) -> Iterator[tuple[str, TextIO | Problem]]:
    if isinstance(logs, Problem):
        yield "problems", logs
    elif isinstance(logs, str) and ("\n" in logs or " -" in logs) and not os.path.exists(logs):  # noqa: PTH110 (Path's raises on a long name)
        yield "text", io.StringIO(logs, newline="")
    elif isinstance(logs, str | os.PathLike):
        try:
            with Path(logs).open(encoding="utf-8-sig", errors="replace", newline="") as file:
                yield os.fsencode(logs).decode(errors="replace"), file
        except OSError as error:
            raise ArgumentError(f"Cannot read {logs!s:.200}: {error.strerror}.") from None
    elif isinstance(logs, io.TextIOBase):
        yield str(getattr(logs, "name", "text")), logs  # type: ignore[misc]
    elif isinstance(logs, Iterable) and not isinstance(logs, bytes | io.IOBase) and not hasattr(logs, "shape"):
        for each in logs:
            yield from _opened(each)
    else:
        raise ArgumentError(
            f"A sweep takes a model, Problems, or logs as paths, text or open text files; not a {type(logs).__name__}."
        )


def tally(logs: Logs) -> Tally:
    """A problem that was only searched for counts as one call. Keys in a log count only if it has no commands."""
    found, mentioned, remark = Tally(), Counter[Problem](), ""
    for source, file in _opened(logs):
        if isinstance(file, Problem):
            found.calls[file] += 1
            found.sources += [] if source in found.sources else [source]
            continue
        found.sources.append(source)
        for entry in scan(file, problems_from):
            for problem in entry.items:
                (mentioned if entry.calls is None else found.calls)[problem] += entry.calls or 0
            if entry.record:
                found.records[entry.text] = entry.record
            if entry.harmless:
                remark = remark or entry.error
            elif entry.error:
                found.bad_count += 1
                if len(found.bad_lines) < BAD_LINES_KEPT:
                    found.bad_lines.append(BadLine(source, entry.line, entry.text[:200], entry.error))
    found.calls = Counter({problem: max(calls, 1) for problem, calls in (found.calls or mentioned).items()})
    if not found.calls:
        first = found.bad_lines[0] if found.bad_lines else None
        raise nothing_found(f"{first.source}, line {first.line}: {first.error}" if first else remark)
    return found
