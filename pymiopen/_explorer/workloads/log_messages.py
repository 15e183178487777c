"""Collects a log's warnings, errors and chosen solvers, and attributes each to its layer."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache, lru_cache

from pymiopen._core.bounded import BoundedCache
from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.formats.log_lines import LogLine
from pymiopen._core.formats.logs import Entry, EntrySource
from pymiopen._core.messages.known import cues, explained_by, recognise
from pymiopen._explorer.workloads.workload import Message, Ran

MOST_KINDS, MOST_NAMED = 200, 10
_WORST_FIRST = ("fails", "slower", "unknown", "harmless")
_WARNING_LEVELS = ("Fatal", "Error", "Warning")
_VARYING = re.compile(r"[^\s/\\]*[/\\]\S+|0x[0-9a-f]+|\d+")
_SOLVER = re.compile(r"Solver <(\S{1,100})>,")
_TIME = r"(\d{1,20}\.?\d*(?:e[-+]?\d{1,2})?)"
_CHOSEN = re.compile(rf"(FW|BWD|BWrW) Chosen Algorithm: (\S{{1,100}}) , \d+, {_TIME}")
_IMMEDIATE = re.compile(r"Convolution(Forward|Backward|Wrw)Immediate\] solver_id = ([^\s,]{1,100}), workspace")
_DRIVER_SOLVER = re.compile(r"MIOpen (Forward|Backward Data|Backward Weights) Conv\. .*Solution: \d+/(\S{1,100})")
_DRIVER_TIME = re.compile(rf"GPU Kernel Time .* Conv\. Elapsed: {_TIME} ms")
_SETTING = re.compile(r"MIOPEN_FIND_MODE = ([\w<>]{1,40})|device name: (gfx\w{1,8})")
_FINDS = re.compile(r"\[(?:EvaluateInvokers|FindConv\w*|FindSolutions\w*)\]|Chosen Algorithm")
_NEAR = 4  # the lines of one failure lie within this many warnings or errors of the line that gives its cause
_DIRECTIONS = {
    "forward": ("FW", "Forward"),
    "backward_data": ("BWD", "Backward", "Backward Data"),
    "backward_weights": ("BWrW", "Wrw", "Backward Weights"),
}


@dataclass
class _ProcessState:
    """The state of one process that writes to the log: its current search and its latest call."""

    searched: tuple[Problem, ...] = ()  # the problems being searched; cleared when the search ends
    run: tuple[Problem, ...] = ()
    primitive: str = ""
    awaits_solver: bool = False  # whether the latest run's solver has yet to be named
    timed: bool = False  # whether this search has run solvers
    driver_choice: tuple[Problem | None, str] | None = None


class MessageReader:
    """Reads a log's entries and other lines in order, as a message belongs to the latest call of its process."""

    def __init__(self) -> None:
        self._messages: dict[str, Message] = {}
        self._ran: dict[Problem | None, dict[str, Ran]] = {}  # None where the log does not show the layer
        # Each kind's first and last position among the warnings and errors.
        self._spans: dict[str, tuple[int, int]] = {}
        self._warning_count = 0
        self.arch: str | None = None
        self.start("")

    def start(self, source: str) -> None:
        self._source, self._find_mode = source, ""
        self._settings, self._apis = set[str](), set[str]()
        self._processes: BoundedCache[str, _ProcessState] = BoundedCache(4096)

    def find_modes(self) -> set[str]:
        """Returns the find modes in the current log. Immediate mode logs MIOPEN_FIND_MODE too, but ignores it."""
        return {"immediate"} if self._apis == {"immediate"} else self._settings

    def messages(self) -> list[Message]:
        """Returns the messages, worst first, and otherwise in the log's order, where causes precede their effects."""
        kept = (message for kind, message in self._messages.items() if not self._is_explained(kind))
        return sorted(kept, key=lambda message: _WORST_FIRST.index(message.effect))

    def _is_explained(self, kind: str) -> bool:
        """Whether a general message's first and last lines are both near a message that gives its cause."""
        causes = [self._spans[cause] for cause in explained_by(kind) if cause in self._spans]
        return all(any(first - _NEAR <= at <= last + _NEAR for first, last in causes) for at in self._spans[kind])

    def ran(self, calls: Collection[Problem]) -> dict[Problem | None, list[Ran]]:
        """Returns the solvers that ran, by problem. A transposed layer's key is mapped to its command in `calls`."""
        by_key = {problem.db_key: problem for problem in calls} if self._ran else {}
        found: dict[Problem | None, dict[str, Ran]] = {}
        for problem, solvers in self._ran.items():
            layer = problem if problem is None or problem in calls else by_key.get(problem.db_key, problem)
            found.setdefault(layer, {}).update(solvers)
        return {problem: list(solvers.values()) for problem, solvers in found.items()}

    def _process(self, name: str) -> _ProcessState:
        return self._processes.get(name) or self._processes.remember(name, _ProcessState())

    def read_entry(self, entry: Entry[Problem]) -> None:
        process = self._process(entry.writer)
        if entry.api:
            self._apis.add(entry.api)
        if entry.calls:
            process.searched, process.run, process.primitive, process.awaits_solver = (
                (),
                entry.items,
                entry.primitive,
                True,
            )
            return
        # A key that MIOpen mentions must not displace the command that it came from, which has more detail.
        known = [problem.db_key for problem in process.searched]
        if entry.standing is not EntrySource.MENTIONED or any(problem.db_key not in known for problem in entry.items):
            process.searched = entry.items

    def read_remark(self, remark: LogLine) -> None:
        text = remark.text
        if remark.level and "find" not in self._apis and _FINDS.search(text):
            self._apis.add("find")
        if remark.level in _WARNING_LEVELS or _cue_pattern().search(text):
            self._read_warning(remark)
        if remark.level is None and " Conv. " in text:
            self._read_driver_result(self._process(""), text)
        elif remark.level == "Info":
            self._read_info(self._process(remark.writer), text)

    def _read_warning(self, remark: LogLine) -> None:
        text = remark.text[:2000]
        known = _recognise(text, self._find_mode)
        if known is None and remark.level not in _WARNING_LEVELS:
            return
        kind = known.kind if known else _VARYING.sub("#", text[:500])
        if not known and kind not in self._messages and len(self._messages) >= MOST_KINDS:
            kind, text = "", f"{text[:300]} (and any other unknown message, past {MOST_KINDS} kinds)"
        if kind not in self._messages:
            first = (text.strip()[:400], f"{self._source}:{remark.line}")
            if known:
                message = Message(known.kind, known.effect, *first, known.meaning, known.remedy, list(known.sources))
            else:
                message = Message("unknown", "unknown", *first)
            self._messages[kind] = message
        message, process = self._messages[kind], self._process(remark.writer)
        message.count += 1
        self._warning_count += 1
        self._spans[kind] = self._spans.get(kind, (self._warning_count,))[0], self._warning_count
        _add_names(message.solvers, _SOLVER.findall(text))
        if (known is None or known.of_layer) and len(message.layers) < MOST_NAMED:
            _add_names(
                message.layers, [_label(problem) for problem in process.searched or process.run] or [process.primitive]
            )

    def _read_info(self, process: _ProcessState, text: str) -> None:
        if "[EvaluateInvokers]" in text:
            process.timed = True
        elif match := _CHOSEN.search(text):
            basis = "measured" if process.timed else "recorded"
            if not process.timed and self._find_mode == "FAST":
                basis = "recorded or invented"
            self._record_solver(
                _in_direction(match[1], process.searched, plain=True), Ran(match[2], float(match[3]), basis)
            )
            process.searched, process.timed = (), False
        elif match := _IMMEDIATE.search(text):
            self._apis.add("immediate")
            self._record_solver(
                _in_direction(match[1], process.run if process.awaits_solver else (), plain=True), Ran(match[2])
            )
            process.awaits_solver = len(process.run) > 1  # a pasted command stands for all its directions
        elif match := _SETTING.search(text):
            self._find_mode, self.arch = match[1] or self._find_mode, match[2] or self.arch
            if match[1] and len(self._settings) < MOST_NAMED:
                self._settings.add(match[1])

    def _read_driver_result(self, process: _ProcessState, text: str) -> None:
        if match := _DRIVER_SOLVER.search(text):
            process.driver_choice = _in_direction(match[1], process.run, plain=False), match[2]
            if process.driver_choice[0]:
                self._record_solver(process.driver_choice[0], Ran(match[2]))
        elif (match := _DRIVER_TIME.search(text)) and process.driver_choice:
            problem, name = process.driver_choice
            if problem:
                self._record_solver(problem, Ran(name, float(match[1]), "measured by MIOpenDriver"))
            process.driver_choice = None

    def _record_solver(self, problem: Problem | None, ran: Ran) -> None:
        solvers = self._ran.setdefault(problem, {})
        if (ran.name in solvers and ran.time_ms is not None) or (ran.name not in solvers and len(solvers) < MOST_KINDS):
            solvers[ran.name] = ran


_recognise = lru_cache(maxsize=1024)(recognise)
_label = lru_cache(maxsize=1024)(Problem.__str__)


@cache
def _cue_pattern() -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, cues())))


def _add_names(names: list[str], new: list[str]) -> None:
    names += [name for name in new if name and name not in names][: MOST_NAMED - len(names)]


def _in_direction(word: str, problems: tuple[Problem, ...], *, plain: bool) -> Problem | None:
    """Returns the problem in the direction that `word` names. MIOpen logs a transposed layer's `plain` direction."""
    return next(
        (problem for problem in problems if word in _DIRECTIONS[(problem.plain if plain else problem).direction]), None
    )
