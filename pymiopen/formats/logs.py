"""Finding commands and keys in pasted text and in logs, a line at a time."""

import difflib
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Generic, TextIO, TypeVar

from pymiopen.errors import Error, ParseError
from pymiopen.formats.commands import COMMANDS, Command, NoConvolutionError, read_command
from pymiopen.formats.find_db import Record, records_in
from pymiopen.formats.keys import KEY, Key, read_key

Item = TypeVar("Item")
Build = Callable[[Command | Key], tuple[Item, ...]]
"""Makes the caller's values, which must not change, from fields. An Error that it raises marks the line as bad."""

MAX_LINE = 65536

_COLOUR = re.compile(r"(?:\x1b|\^\[|\\033|\\x1b|\\u001b)\[[0-9;?]*[A-Za-z]")
_DRIVER = re.compile(r"MIOpenDriver(?:\.exe)?\}?[:\"',]*\s+[\"']?(\w+)", re.IGNORECASE)
_BARE = re.compile(
    r"(?<![\w/.-])(?<!-m )(?<!--mode )(conv(?:b?fp|int|bf)?\d*|CB?AInfer\w*)"
    r"(?=[\"',]*\s+[\"']?[-\u2013\u2014]+[A-Za-z_!@#$%^])"
)
_LOGGED = re.compile(r"MIOpen\(HIP\)")
_CONTINUATION = re.compile(r"\s*--?[A-Za-z!@#$%^_]\w*\s+[\w$]")


@dataclass(frozen=True)
class Entry(Generic[Item]):
    """What one command or key gave. `calls` is 0 where MIOpen only searched; None for a key that a log mentions."""

    line: int
    text: str
    items: tuple[Item, ...] = ()
    calls: int | None = 1
    error: str = ""
    harmless: bool = False  # the error says only that there is no convolution here
    record: Record | None = None  # if the key is that of a find-db's line


def parse(text: str, build: Build[Item]) -> list[Item]:
    """Everything in the text, which must have no bad line. Keys that a log mentions count only if nothing else does."""
    entries = list(scan(io.StringIO(text, newline=""), build))
    for entry in entries:
        if entry.error and not entry.harmless:
            raise ParseError(f"Line {entry.line}: {entry.error}" if "\n" in text.strip() else entry.error)
    items = [item for entry in entries if entry.calls is not None for item in entry.items]
    items = items or [item for entry in entries for item in entry.items]
    if not items:
        raise nothing_found(entries[0].error if entries else "")
    return items


def nothing_found(cause: str) -> ParseError:
    return ParseError(
        cause
        or "Found no MIOpenDriver convolution command and no find-db key. "
        "To have a program log its commands on stderr, run it with MIOPEN_ENABLE_LOGGING_CMD=1."
    )


def scan(file: TextIO, build: Build[Item]) -> Iterator[Entry[Item]]:
    """The entries in a file opened with newline="". Memory does not grow with its length."""
    for number, line in _joined(_lines(file)):
        if line is None:
            yield Entry(number, "", error=f"The line is longer than the limit of {MAX_LINE:,} characters.")
        elif "\0M\0I\0O" in line or "\0c\0o\0n\0v" in line:
            yield Entry(number, "", error="The text is UTF-16. Save it as UTF-8.")
        else:
            yield from _entries(number, line, build)


def _lines(file: TextIO) -> Iterator[tuple[int, str | None]]:
    """Numbered lines, None for one too long. A progress bar's carriage return ends a line but is not counted."""
    number, skipping = 1, False
    while line := file.readline(MAX_LINE + 2):
        text = line.rstrip("\r\n")
        if not skipping and len(text) > MAX_LINE:
            yield number, None
        elif not skipping:
            yield number, _COLOUR.sub("", text) if "[" in text else text
        skipping = text == line
        if line.endswith("\n"):
            number += 1


def _joined(lines: Iterator[tuple[int, str | None]]) -> Iterator[tuple[int, str | None]]:
    """Rejoins a command that goes on over several lines, whether or not they end in backslashes."""
    start, held = 0, ""
    for number, line in lines:
        ending = held.rstrip()
        if held and line and len(held) < MAX_LINE and (ending.endswith("\\") or _continues(ending, line)):
            held = ending.removesuffix("\\") + " " + line
            continue
        if held:
            yield start, held if len(held) <= MAX_LINE else None
        start, held = number, line if line and ("onv" in line or "MIOpen" in line or "Infer" in line) else ""
        if not held:
            yield number, line
    if held:
        yield start, held if len(held) <= MAX_LINE else None


def _continues(command: str, line: str) -> bool:
    if "MIOpen" in line or ("[LogCmd" in command and " -t " in command):  # the latter is whole
        return False
    return bool(_CONTINUATION.match(line) or re.search(r"\s--?[A-Za-z]\w*$", command[-40:]))


def _entries(number: int, line: str, build: Build[Item]) -> Iterator[Entry[Item]]:
    starts = list(_DRIVER.finditer(line)) if "river" in line else []
    if not starts and ("conv" in line or "Infer" in line) and (bare := _BARE.search(line)):
        starts = [bare]
    for index, start in enumerate(starts):
        before = line[starts[index - 1].end() if index else 0 : start.start()]
        flags = line[start.end() : starts[index + 1].start() if index + 1 < len(starts) else None]
        if index + 1 < len(starts):  # drop the next command's log prefix and path
            flags = re.split(r"\S*MIOpen[(:]|\s\S*/$", re.sub(r"(\d)(?=MIOpen|\./)", r"\1 ", flags))[0]
        if start[1] not in COMMANDS and not flags.lstrip(" \t\"',").startswith("-"):
            continue  # prose about the driver
        logged = "[LogCmd" in before and bool(_LOGGED.search(before))
        items, error, harmless = _command(start[1], flags, logged, build)
        calls = 0 if "LogCmdFind" in before else 1
        yield Entry(number, (start[0] + flags).strip(), items, calls, error, harmless)
    if not starts and ("-N" in line or "-C" in line):
        records = records_in(line) if "=" in line else {}
        for key in KEY.findall(line):
            mention = bool(_LOGGED.search(line))
            try:
                yield Entry(
                    number,
                    key,
                    build(read_key(key)),
                    None if mention else 1,
                    record=None if mention else records.get(key),
                )
            except Error as failure:
                yield Entry(number, key, error=str(failure), harmless=mention)


@lru_cache(maxsize=4096)
def _command(name: str, flags: str, logged: bool, build: Build[Item]) -> tuple[tuple[Item, ...], str, bool]:
    if not difflib.get_close_matches(name.lower(), map(str.lower, COMMANDS), cutoff=0.72) and "conv" not in name:
        return (), f"MIOpenDriver {name:.40} is not a convolution command.", True
    try:
        return build(read_command(name, flags, logged=logged)), "", False
    except Error as error:
        return (), str(error), isinstance(error, NoConvolutionError)
