"""mi.diagnose: explains a log's MIOpen warnings and errors, and the solvers that ran."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec

from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.descriptors.sizes import count
from pymiopen._explorer.advice.changing_sizes import changing_sizes
from pymiopen._explorer.explore import explore_all, with_input_settings
from pymiopen._explorer.listing.databases import Database
from pymiopen._explorer.listing.query import QueryOptions
from pymiopen._explorer.reports import log_sections
from pymiopen._explorer.reports.display import Block, Displayed, Paragraph
from pymiopen._explorer.reports.first_run import NewSizeCost, new_size
from pymiopen._explorer.reports.stored import expected_to_dict
from pymiopen._explorer.sweep import report_on
from pymiopen._explorer.workloads.log_messages import MOST_NAMED
from pymiopen._explorer.workloads.log_sources import Logs
from pymiopen._explorer.workloads.logs import read_logs
from pymiopen._explorer.workloads.workload import Message, Workload
from pymiopen._ops.solvers import find_modes
from pymiopen._ops.solvers.solution import Solution
from pymiopen._ops.solvers.table import solver_named

_BAD_LINES_SHOWN = 10
_IM2COL_SUFFIXES = ("Rest", "Universal")  # suffixes of the GEMM solvers that use im2col
_IF_SLOW_SWEEP = (
    "If the program is slow, `pymiopen sweep` of this same input says where the time goes and what to change."
)
_IF_SLOW_PROFILE = (
    "If the program is slow, profile a step after a warm-up with torch.profiler.profile(record_shapes=True), save it "
    'with export_chrome_trace("step.json"), and run `pymiopen sweep step.json`. Or sweep a log made with '
    "MIOPEN_ENABLE_LOGGING_CMD=1."
)


@dataclass(repr=False, kw_only=True)
class Diagnosis(Displayed, Workload):
    """The result of `mi.diagnose`: a log's messages, convolutions and solvers.

    Attributes:
        sources: the names of the logs.
        messages: each kind of warning or error, the worst first.
        calls: how often each convolution is called.
        ran: the solvers that ran, by problem. The key is None where the log does not show the layer.
        expected: the solution that the target is expected to run, for each problem in `ran`.
        names, records, arch, find_mode, measured_ms, profile, other_multiply_adds: as in a Report.
        left_out: the calls of other primitives.
        bad_lines: the first 100 lines that could not be read.
        bad_count: the number of all such lines.
        notes: the assumptions that were made, and how to get a more telling log.
    """

    expected: dict[Problem | None, Solution | None]

    def to_dict(self) -> dict[str, Any]:
        """Returns the diagnosis as plain data for JSON."""
        data = {
            "sources": self.sources,
            "messages": [vars(message) | {"matters": message.matters} for message in self.messages],
            "layers": [
                {
                    "problem": problem and str(problem),
                    "db_key": problem and problem.db_key,
                    "calls": self.calls.get(problem) if problem else None,
                    "ran": self.ran.get(problem, []),
                    "expected": expected_to_dict(self.expected.get(problem)),
                }
                for problem in dict.fromkeys([*self.calls, *self.ran])
            ],
            "left_out": self.left_out,
            "bad_count": self.bad_count,
            "bad_lines": self.bad_lines,
            "notes": self.notes,
            "profile": self.profile,
        }
        return dict(msgspec.to_builtins(data))

    def _in_brief(self) -> str:
        mattering = sum(message.matters for message in self.messages)
        return f"{count(len(self.messages), 'kind')} of message, {mattering} to act on"

    def blocks(self) -> list[Block]:
        layers, calls = count(len(self.calls), "distinct convolution"), count(sum(self.calls.values()), "call")
        blocks: list[Block] = [
            Paragraph(", ".join(self.sources) + (f": {layers}, {calls}" if self.calls else ""), "title")
        ]
        if not self.messages:
            blocks.append(Paragraph("There is no warning or error of MIOpen's.", "verdict"))
        rows = [
            (str(problem or "not shown in the log"), ran, self.expected.get(problem))
            for problem, solvers in self.ran.items()
            for ran in solvers
        ]
        blocks += [
            *log_sections.message_blocks(self.messages),
            *log_sections.profile_blocks(self.profile),
            *log_sections.ran_blocks(rows, compared=bool(self.expected)),
        ]
        blocks += log_sections.left_out_blocks(self.left_out)
        blocks += log_sections.bad_line_blocks(self.bad_lines, self.bad_count, _BAD_LINES_SHOWN)
        return blocks + [Paragraph(note, "context") for note in self.notes]


def diagnose(logs: Logs, *, target: str | None = None, database: Database = None, rocm: str | None = None) -> Diagnosis:
    """Explains MIOpen's warnings and errors in a log, and says which solvers ran. It needs no GPU and no MIOpen.

    Args:
        logs: a path, an open file or text, or a list of those.
        target: an architecture or a product, to show what is expected there beside each solver that ran.
        database: with a target, a find-db or a folder of them, as for `mi.explore`.
        rocm: with a target, the release to answer for, such as "7.2"; by default the current one.

    Returns:
        A Diagnosis, whose `messages` have each kind once, the worst first.

    Raises:
        ArgumentError: if a file cannot be read.

    Examples:
        >>> log = "MIOpen Error: a.cpp:526: No invoker was registered for convolution forward."
        >>> mi.diagnose(log).messages[0].effect
        'fails'
    """
    workload = read_logs(logs)
    options = with_input_settings(QueryOptions.checked(target, None, database, rocm), workload)
    diagnosis, problems = Diagnosis(**vars(workload), expected={}), [problem for problem in workload.ran if problem]
    found = [*_changing_size_messages(workload, options), *_untimed_choice_messages(workload)]
    failures = sum(message.effect == "fails" for message in workload.messages)
    diagnosis.messages[failures:failures] = found
    if target is not None:
        diagnosis.expected |= {solutions.problem: solutions.expected for solutions in explore_all(problems, options)}
    elif problems:
        example = workload.arch or "MI300X"
        diagnosis.notes.append(f"With a target, such as {example}, this shows the expected solvers too.")
    needs_action = any(message.matters for message in workload.messages)
    if None in workload.ran or (not workload.calls and needs_action):
        diagnosis.notes.append(
            "A run with MIOPEN_ENABLE_LOGGING_CMD=1 shows the layers, and MIOPEN_LOG_LEVEL=5 their solvers."
        )
    if not needs_action:
        diagnosis.notes.append(_IF_SLOW_SWEEP if workload.calls else _IF_SLOW_PROFILE)
    return diagnosis


def _changing_size_messages(workload: Workload, options: QueryOptions) -> Iterator[Message]:
    """Yields a message if layers come in many sizes and MIOpen searches each size. A target adds the cost."""
    changing = changing_sizes(workload.calls)
    if changing is None or workload.find_mode in find_modes.NEVER_SEARCH:
        return
    found = new_size(report_on(workload, options).layers) if options.target else NewSizeCost(changing, None, None, None)
    if found:
        meaning = found.cost + ("" if options.target else " With a target, this gives the price.")
        yield Message(
            "new_sizes", "slower", str(changing), workload.sources[0], meaning, found.remedies, count=changing.sizes
        )


def _untimed_choice_messages(workload: Workload) -> Iterator[Message]:
    """Yields a message if FAST or immediate mode picked the naive solver or im2col GEMM without timing it."""
    ran = [(problem, solver_named(each.name)) for problem, solvers in workload.ran.items() for each in solvers]
    guessed = [(problem, solver) for problem, solver in ran if solver.naive or solver.name.endswith(_IM2COL_SUFFIXES)]
    if workload.find_mode in find_modes.NEVER_SEARCH and guessed:
        yield Message(
            "untimed_choice",
            "slower",
            find_modes.in_words(workload.find_mode),
            workload.sources[0],
            "In this mode MIOpen makes no search. With no record it guesses, and its guess puts GEMM before Composable "
            "Kernel's solvers, which are often twice as fast.",
            f"If the sizes do not keep changing, have it search: `{find_modes.code_to_switch(workload.find_mode)}`. "
            "`pymiopen sweep` of this log estimates the gain. mi.torch.enable() measures in any mode.",
            count=len(guessed),
            layers=list(dict.fromkeys(str(problem) for problem, _ in guessed if problem))[:MOST_NAMED],
            solvers=list(dict.fromkeys(solver.name for _, solver in guessed)),
        )
