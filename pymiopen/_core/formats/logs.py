"""Finding commands, traced calls and keys in pasted text and in logs, a line at a time."""

import difflib
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import lru_cache, partial
from typing import Generic, TextIO, TypeVar

from pymiopen._core.formats.api_traces import TracedCall, TraceReader
from pymiopen._core.formats.commands import (
    COMMANDS,
    Command,
    NoConvolutionError,
    TrainingNorm,
    read_command,
    read_training_norm,
)
from pymiopen._core.formats.conv_tests import TEST_COMMAND, as_driver_command
from pymiopen._core.formats.find_db import Record, records_in
from pymiopen._core.formats.keys import KEY, Key, read_key
from pymiopen._core.formats.log_lines import PREFIX, LogLine, logged_in, writer_of
from pymiopen._core.formats.perf_keys import PERF_KEY, read_perf_key
from pymiopen._core.messages.known import advice
from pymiopen.errors import Error, ParseError

Item = TypeVar("Item")
Build = Callable[[Command | Key], tuple[Item, ...]]
"""Converts parsed fields to the caller's immutable items. Raising Error marks the line as bad."""

MAX_LINE = 65536

_COLOUR = re.compile(r"(?:\x1b|\^\[|\\033|\\x1b|\\u001b)\[[0-9;?]*[A-Za-z]")
# What web pages and chat programs put into pasted text.
_SPACE, _INVISIBLE = re.compile(r"[\xa0\u2000-\u200a\u202f\u205f\u3000]"), re.compile(r"[\xad\u200b-\u200f\u2060]")
_DRIVER = re.compile(r"MIOpenDriver(?:\.exe)?\}?[:\"',]*\s+[\"']?(\w+)", re.IGNORECASE)
_BARE = re.compile(
    r"(?<![\w/.-])(?<!-m )(?<!--mode )(conv(?:b?fp|int|bf)?\d*|CB?AInfer\w*)"
    r"(?=[\"',]*\s+[\"']?[-\u2013\u2014]+[A-Za-z_!@#$%^])"
)
_FLAGS_ALONE = re.compile(r"[\s\ufeff\"'`]*[-\u2013\u2014]+[A-Za-z_]+[\s=]+\w")
# Flags with no command are a convolution's only if they have a size, channels and filters.
_REQUIRED_FLAGS = [
    re.compile(rf"(?<!\w)[-\u2013\u2014]+(?:{names})[\s=]+\d")
    for names in ("H|W|in_h|in_w", "c|in_channels", "k|out_channels")
]
_NO_NAME = (
    "Flags with no command are taken as those of `conv`, in float32. For another type, put convfp16 or the like first."
)
_NO_TYPE = "The API trace lacks the calls that set some tensors' types, so those are taken to be float32."
_SOLVER_ID = re.compile(r" -S \d")
_CONTINUATION = re.compile(r"\s*--?[A-Za-z!@#$%^_]\w*\s+[\w$]")


class EntrySource(IntEnum):
    """The form in which a log shows a call. One call may appear in all three, so only the lowest present is counted."""

    GIVEN = 0  # a command, or a key or record on its own
    TRACED = 1  # a call in an API trace
    MENTIONED = 2  # a key within one of MIOpen's lines


@dataclass(frozen=True)
class Entry(Generic[Item]):
    """The result of parsing one command, traced call or key. `calls` is 0 if MIOpen only queried or searched."""

    line: int
    text: str
    items: tuple[Item, ...] = ()
    calls: int = 1
    error: str = ""
    harmless: bool = False  # the error says only that there is no convolution here
    record: Record | None = None  # set if the key came with a find-db record
    standing: EntrySource = EntrySource.GIVEN
    writer: str = ""
    primitive: str = ""  # the operation's name, if it is not a convolution
    norm: TrainingNorm | None = None  # set if the operation is batch norm in training
    api: str = ""  # "find" for a search, and "immediate" for a call that MIOpen has logged with its solver
    note: str = ""  # an assumption that parsing had to make


def parse(text: str, build: Build[Item]) -> list[Item]:
    """Returns the items of every command, traced call or key in the text. Raises ParseError for a bad line."""
    entries = [event for event in scan(io.StringIO(text, newline=""), build) if isinstance(event, Entry)]
    standing = min((entry.standing for entry in entries if entry.items), default=EntrySource.MENTIONED)
    for entry in entries:
        if entry.error and not entry.harmless and entry.standing <= standing:
            raise ParseError(f"Line {entry.line}: {entry.error}" if "\n" in text.strip() else entry.error)
    items = [item for entry in entries if entry.standing == standing for item in entry.items]
    if not items:
        raise nothing_found(entries[0].error if entries else "", advice(text, harmless_too=True))
    return items


def nothing_found(cause: str, explained: str) -> ParseError:
    """Returns the error for text with no convolution. `explained` is the advice for any MIOpen messages in the text."""
    cause = cause or (
        "Found no MIOpenDriver convolution command and no find-db key. "
        "To have a program log its commands on stderr, run it with MIOPEN_ENABLE_LOGGING_CMD=1."
    )
    if explained:
        return ParseError(
            f"{cause}\nThe text has MIOpen's messages, of which `pymiopen diagnose` says more:{explained}"
        )
    return ParseError(cause)


def scan(file: TextIO, build: Build[Item]) -> Iterator[Entry[Item] | LogLine]:
    """Yields the entries and other lines of a file opened with newline="", in order and in constant memory."""
    traces = TraceReader()
    for number, line in _join_continued_lines(_lines(file)):
        if line is None:
            yield Entry(number, "", error=f"The line is longer than the limit of {MAX_LINE:,} characters.")
        elif "\0M\0I\0O" in line or "\0c\0o\0n\0v" in line:
            yield Entry(number, "", error="The text is UTF-16. Save it as UTF-8.")
        elif commands := list(_commands(number, line, build)):
            yield from commands
            if "Error" in line or "Warning" in line:  # from another process, in the same line
                yield from (logged for logged in logged_in(number, line) if logged.level in ("Error", "Warning"))
        else:
            parts = logged_in(number, line) if "MIOpen" in line else []
            yield from _keys(number, line, parts, build)
            for logged in parts:
                if logged.level:
                    yield logged
                elif call := traces.read(logged):
                    yield from _traced(call, traces, logged.writer, build)
            if not any(logged.level for logged in parts):
                yield LogLine(number, "", None, line)
    for call in traces.unfinished():
        yield from _traced(call, traces, "", build)


def _lines(file: TextIO) -> Iterator[tuple[int, str | None]]:
    """Yields (number, line), with None for an overlong line. A progress bar's carriage return keeps the number."""
    number, skipping = 1, False
    while line := file.readline(MAX_LINE + 2):
        text = line.rstrip("\r\n")
        if not skipping and len(text) > MAX_LINE:
            yield number, None
        elif not skipping:
            plain = text if text.isascii() else _INVISIBLE.sub("", _SPACE.sub(" ", text))
            yield number, _COLOUR.sub("", plain) if "[" in plain else plain
        skipping = text == line
        if line.endswith("\n"):
            number += 1


def _join_continued_lines(lines: Iterator[tuple[int, str | None]]) -> Iterator[tuple[int, str | None]]:
    """Rejoins a command that goes on over several lines, whether or not they end in backslashes."""
    start, held = 0, ""
    for number, line in lines:
        ending = held.rstrip()
        if held and line and len(held) < MAX_LINE and (ending.endswith("\\") or _continues(ending, line)):
            held = ending.removesuffix("\\") + " " + line
            continue
        if held:
            yield start, held if len(held) <= MAX_LINE else None
        start, held = number, line if line and _may_have_command(line) else ""
        if not held:
            yield number, line
    if held:
        yield start, held if len(held) <= MAX_LINE else None


def _may_have_command(line: str) -> bool:
    return "onv" in line or "MIOpen" in line or "Infer" in line or bool(_FLAGS_ALONE.match(line))


def _continues(command: str, line: str) -> bool:
    if "MIOpen" in line or ("[LogCmd" in command and " -t " in command):  # a logged command ends at -t
        return False
    return bool(_CONTINUATION.match(line) or re.search(r"\s--?[A-Za-z]\w*$", command[-40:]))


def _commands(number: int, line: str, build: Build[Item]) -> Iterator[Entry[Item]]:
    if "test_" in line and (test := TEST_COMMAND.search(line)):
        try:
            items, error, _ = _command(*as_driver_command(int(test[1]), line[test.end() :]), False, build)
        except ParseError as failure:
            items, error = (), str(failure)
        yield Entry(number, line.strip(), items, error=error)
        return
    starts = list(_DRIVER.finditer(line)) if "river" in line else []
    if not starts and ("conv" in line or "Infer" in line) and (bare := _BARE.search(line)):
        starts = [bare]
    if not starts and _FLAGS_ALONE.match(line) and all(flag.search(line) for flag in _REQUIRED_FLAGS):
        items, error, _ = _command("conv", line, False, build)
        yield Entry(number, line.strip(), items, error=error, note=_NO_NAME)
    for index, start in enumerate(starts):
        before = line[starts[index - 1].end() if index else 0 : start.start()]
        flags = line[start.end() : starts[index + 1].start() if index + 1 < len(starts) else None]
        if index + 1 < len(starts) or "MIOpen" in flags:  # drop what follows: a log prefix, or a command's path
            flags = re.split(r"\S*MIOpen[(: ]|\s\S*/$", re.sub(r"(\d)(?=MIOpen|\./)", r"\1 ", flags))[0]
        if start[1] not in COMMANDS and not flags.lstrip(" \t\"',").startswith("-"):
            continue  # prose about the driver
        prefix = PREFIX.search(before) if "[LogCmd" in before else None
        items, error, harmless = _command(start[1], flags, prefix is not None, build)
        searches, immediate = "LogCmdFind" in before, "[LogCmd" in before and _SOLVER_ID.search(flags)
        yield Entry(
            number,
            (start[0] + flags).strip(),
            items,
            0 if searches else 1,
            error,
            harmless,
            writer=writer_of(before[: prefix.start()]) if prefix else "",
            primitive=start[1][:40] if harmless else "",
            norm=_norm(start[1], flags) if harmless else None,
            api="find" if searches else "immediate" if immediate else "",
        )


def _keys(number: int, line: str, logged: list[LogLine], build: Build[Item]) -> Iterator[Entry[Item]]:
    readers: list[tuple[str, Callable[[], Key]]] = []
    if "-N" in line or "-C" in line:
        readers += [(key, partial(read_key, key)) for key in KEY.findall(line)]
    if "xN" in line:
        readers += [(match[0], partial(read_perf_key, match)) for match in PERF_KEY.finditer(line)]
    records = records_in(line) if readers and not logged and "=" in line else {}
    for text, read in readers:
        entry: Entry[Item] = Entry(number, text, record=records.get(text))
        if logged:
            entry = Entry(number, text, calls=0, harmless=True, standing=EntrySource.MENTIONED, writer=logged[0].writer)
        try:
            yield replace(entry, items=build(read()), harmless=False)
        except Error as failure:
            yield replace(entry, error=str(failure), record=None)


def _traced(call: TracedCall, traces: TraceReader, writer: str, build: Build[Item]) -> Iterator[Entry[Item]]:
    entry: Entry[Item] = Entry(
        call.line, call.function, calls=int(call.runs), standing=EntrySource.TRACED, writer=writer
    )
    if call.is_convolution:
        entry = replace(entry, api=next((api for api in ("find", "immediate") if api in call.function.lower()), ""))
        try:
            command, typed = traces.command(call)
            yield replace(entry, items=build(command), note="" if typed else _NO_TYPE)
        except Error as failure:
            yield replace(entry, error=str(failure))
    elif call.runs:
        error = f"{call.function:.60} is not a convolution."
        yield replace(entry, error=error, harmless=True, primitive=call.function[:60], norm=call.training_norm)


_norm = lru_cache(maxsize=4096)(read_training_norm)


@lru_cache(maxsize=4096)
def _command(name: str, flags: str, logged: bool, build: Build[Item]) -> tuple[tuple[Item, ...], str, bool]:
    if not difflib.get_close_matches(name.lower(), map(str.lower, COMMANDS), cutoff=0.72) and "conv" not in name:
        return (), f"MIOpenDriver {name:.40} is not a convolution command.", True
    try:
        return build(read_command(name, flags, logged=logged)), "", False
    except Error as error:
        return (), str(error), isinstance(error, NoConvolutionError)
