"""Reads MIOpen's logs, pasted commands and records, and Problems as a Workload."""

import io
from collections import Counter
from dataclasses import dataclass, field
from typing import TextIO

from pymiopen._core.descriptors.problem import Problem, problems_from
from pymiopen._core.formats.commands import TrainingNorm
from pymiopen._core.formats.logs import Entry, EntrySource, nothing_found, scan
from pymiopen._explorer.workloads.log_messages import MOST_KINDS, MessageReader
from pymiopen._explorer.workloads.log_sources import Logs, sources
from pymiopen._explorer.workloads.norms import BATCH_NORM, INSTANCE_NORM, Norm, leave_out_norms
from pymiopen._explorer.workloads.profiler_traces import is_trace
from pymiopen._explorer.workloads.profiles import nothing_in_the_trace, read_profile
from pymiopen._explorer.workloads.workload import BadLine, Workload
from pymiopen.errors import ArgumentError

BAD_LINES_KEPT = 100
_NO_CONVOLUTION = "it is no convolution"
_FIND_MODES = ("DYNAMIC_HYBRID", "HYBRID", "FAST", "NORMAL", "immediate")


@dataclass
class _EntryCounts:
    """The calls, bad lines and notes of one log's entries that have the same EntrySource."""

    calls: Counter[Problem] = field(default_factory=Counter)
    primitives: Counter[str] = field(default_factory=Counter)
    norms: Counter[TrainingNorm] = field(default_factory=Counter)
    bad_lines: list[BadLine] = field(default_factory=list)
    bad_count: int = 0
    notes: set[str] = field(default_factory=set)

    def add(self, source: str, entry: Entry[Problem]) -> None:
        for problem in entry.items:
            self.calls[problem] += entry.calls
        if entry.note and entry.items:
            self.notes.add(entry.note)
        if entry.norm:
            self.norms[entry.norm] += 1
        elif entry.primitive:
            has_room = entry.primitive in self.primitives or len(self.primitives) < MOST_KINDS
            self.primitives[entry.primitive if has_room else "others"] += 1
        elif entry.error and not entry.harmless:
            self.bad_count += 1
            if len(self.bad_lines) < BAD_LINES_KEPT:
                self.bad_lines.append(BadLine(source, entry.line, entry.text[:200], entry.error))


def _read_log(source: str, file: TextIO, found: Workload, reader: MessageReader, norms: Counter[TrainingNorm]) -> bool:
    """Adds one log to `found` and `norms`, and returns whether it has any call."""
    counts = {standing: _EntryCounts() for standing in EntrySource}
    reader.start(source)
    for event in scan(file, problems_from):
        if isinstance(event, Entry):
            counts[event.standing].add(source, event)
            reader.read_entry(event)
            if event.record:
                found.records[event.text] = event.record
        else:
            reader.read_remark(event)
    for count in counts.values():
        found.bad_count += count.bad_count
        found.bad_lines = (found.bad_lines + count.bad_lines)[:BAD_LINES_KEPT]
        if count.calls:
            found.calls.update(count.calls)
            found.notes += sorted(count.notes - set(found.notes))
            break
    given = counts[EntrySource.GIVEN]
    others = given if given.primitives or given.norms else counts[EntrySource.TRACED]
    norms.update(others.norms)
    for name, calls in others.primitives.items():
        found.leave_out(name, _NO_CONVOLUTION, calls=calls)
    return bool(others.primitives or others.norms) or any(count.calls for count in counts.values())


def _norms_by_kind(norms: Counter[TrainingNorm]) -> Counter[Norm]:
    """Counts norms by kind and shape. MIOpen sees instance norm as a batch norm of one image, with no averages kept."""
    averaged, calls = {norm.shape for norm in norms if norm.averages}, Counter[Norm]()
    for (shape, _), count in norms.items():
        calls[INSTANCE_NORM if shape[0] == 1 and shape not in averaged else BATCH_NORM, shape] += count
    return calls


def _set_find_mode(found: Workload, shown: set[str]) -> None:
    modes = " and ".join(sorted(shown))
    if modes in _FIND_MODES:
        found.find_mode = modes
    elif len(shown) > 1:
        found.notes.append(f"The logs show different find modes, {modes}, so none of them is followed.")
    elif shown:
        found.notes.append(f"The log shows MIOPEN_FIND_MODE={modes}, which pymiopen does not know, and so ignores.")


def read_logs(logs: Logs) -> Workload:
    """Reads logs, or one profiler's trace. A problem that was only searched for counts as one call."""
    found, reader, without_calls = Workload(), MessageReader(), []
    norms, modes = Counter[TrainingNorm](), set[str]()
    for name, source in sources(logs):
        if isinstance(source, Problem):
            found.calls[source] += 1
            found.sources += [] if name in found.sources else [name]
            continue
        found.sources.append(name)
        with source as file:
            buffer = getattr(file, "buffer", None)
            if isinstance(buffer, io.BufferedReader) and is_trace(buffer.peek()):
                if isinstance(logs, list | tuple) and len(logs) > 1:
                    raise ArgumentError(f"{name:.200} is a profiler's trace, so sweep it alone.")
                return read_profile(buffer, name)
            if not _read_log(name, file, found, reader, norms):
                without_calls.append(name)
            modes |= reader.find_modes()
    leave_out_norms(found, _norms_by_kind(norms))
    _set_find_mode(found, modes)
    if without_calls and found.calls:
        found.notes.append(f"There is no call in {', '.join(without_calls)}.")
    found.calls = Counter({problem: max(calls, 1) for problem, calls in found.calls.items()})
    found.messages, found.ran, found.arch = reader.messages(), reader.ran(found.calls), reader.arch
    return found


def read_convolutions(logs: Logs) -> Workload:
    """Reads logs as `read_logs` does. If they have no convolution, raises an error that says what they have."""
    found = read_logs(logs)
    if found.calls:
        return found
    if found.profile:
        raise nothing_in_the_trace(found)
    cause = ""
    if found.bad_lines:
        first = found.bad_lines[0]
        cause = f"{first.source}, line {first.line}: {first.error}"
    elif found.left_out:
        others = ", ".join(f"{left.what} ({left.calls:,})" for left in found.left_out)
        cause = f"There is no convolution, only calls of {others}."
    explained = (
        f"{message.meaning} {message.remedy}" if message.meaning else f"Unknown: {message.text}"
        for message in found.messages
    )
    raise nothing_found(cause, "".join(f"\n  {text}" for text in list(explained)[:10]))
