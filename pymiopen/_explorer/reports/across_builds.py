"""Two builds of MIOpen side by side: a row for each solver of each problem."""

import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.descriptors.sizes import count, milliseconds
from pymiopen._core.extras import optional
from pymiopen._explorer.reports.display import Block, Displayed, Paragraph, Table
from pymiopen._explorer.reports.tables import VIRTUAL_TIMES, size_text
from pymiopen._ops.solvers.results import Setup
from pymiopen._ops.solvers.solution import Solution
from pymiopen._ops.solvers.time import TimeSource

if TYPE_CHECKING:
    from pandas import DataFrame

_COLUMNS: dict[str, Callable[[Solution], Any]] = {
    "applies": lambda solution: solution.applicable,
    "compiles": lambda solution: solution.compilation and solution.compilation.status,
    "is_right": lambda solution: solution.verification and solution.verification.verdict,
    "workspace": lambda solution: solution.workspace_size if solution.applicable else None,
    "time": lambda solution: solution.timing and solution.timing.median_ms,
}
_HEADINGS = {"is_right": "correct"}
_FORMATTERS: dict[str, Callable[[Any], str]] = {
    "applies": {True: "yes", False: "no"}.__getitem__,
    "compiles": lambda status: "yes" if status == "compiled" else status,
    "is_right": lambda verdict: "yes" if verdict == "right" else verdict,
    "workspace": size_text,
    "time": lambda time: f"{milliseconds(time)} ms",
}


@dataclass(frozen=True)
class SolverChange:
    """One solver for one problem, in two builds.

    Args:
        before: the solver's Solution in the first build, with the results of whatever was run.
        after: its Solution in the second build.
        regression: why the second build is worse; empty if it is not.
    """

    before: Solution
    after: Solution
    regression: str

    @property
    def problem(self) -> Problem:
        """The convolution."""
        return self.before.problem

    @property
    def solver(self) -> str:
        """The solver's name."""
        return self.before.name

    @property
    def differs(self) -> bool:
        """Whether the row is a regression, or the builds differ in anything but the time."""
        facts = (fact for name, fact in _COLUMNS.items() if name != "time")
        return bool(self.regression) or any(fact(self.before) != fact(self.after) for fact in facts)


def _cell(name: str, row: SolverChange) -> str:
    """Formats one column of a row: a single value, or "before -> after" if the builds differ."""
    values = _COLUMNS[name](row.before), _COLUMNS[name](row.after)
    words = dict.fromkeys("-" if value is None else _FORMATTERS[name](value) for value in values)
    if name == "workspace" and len(words) == 1 and values[0] != values[1]:
        return f"{values[0]:,} -> {values[1]:,} B"
    return "" if values == (None, None) else " -> ".join(words)


@dataclass(frozen=True, repr=False)
class BuildComparison(Displayed):
    """The result of `mi.compare_builds`. It prints as a table, with "before -> after" where the builds differ.

    Args:
        setups: the Setup of the first build, and of the second.
        problems: the problems that were compared.
        rows: a SolverChange for each solver that applies to a problem in either build.
        notes: what was not compared.
    """

    setups: tuple[Setup, Setup]
    problems: list[Problem]
    rows: list[SolverChange]
    notes: list[str]

    @property
    def changes(self) -> list[SolverChange]:
        """The rows in which the builds differ."""
        return [row for row in self.rows if row.differs]

    @property
    def regressions(self) -> list[SolverChange]:
        """The rows in which the second build is worse."""
        return [row for row in self.rows if row.regression]

    def to_records(self) -> list[dict[str, object]]:
        """Returns a flat dict for each row, with keys such as "applies_before" and "is_right_after"."""
        return [
            {"problem": str(row.problem), "db_key": row.problem.db_key, "solver": row.solver}
            | {
                f"{name}_{side}": fact(solution)
                for name, fact in _COLUMNS.items()
                for side, solution in (("before", row.before), ("after", row.after))
            }
            | {"regression": row.regression}
            for row in self.rows
        ]

    def to_pandas(self) -> "DataFrame":
        """Returns the rows of `to_records` as a DataFrame."""
        return optional("pandas", "notebook").DataFrame(self.to_records())

    def blocks(self, *, changes_only: bool = False) -> list[Block]:
        """Returns the paragraphs and tables to display. `changes_only` leaves out the rows that do not differ."""
        rows = self.changes if changes_only else self.rows
        firsts = [at == 0 or row.problem != rows[at - 1].problem for at, row in enumerate(rows)]
        cells = [
            [str(row.problem) if first else "", row.solver, *(_cell(name, row) for name in _COLUMNS), row.regression]
            for row, first in zip(rows, firsts, strict=True)
        ]
        styles = ["bad" if row.regression else "picked" if row.differs else "" for row in rows]
        timed_on_cpu = any(row.after.time_source is TimeSource.VIRTUAL for row in rows)
        return [
            *(
                Paragraph(f"{name}\n{setup}", "context")
                for name, setup in zip(("Before", "After"), self.setups, strict=True)
            ),
            Table(
                ["problem", "solver", *(_HEADINGS.get(name, name) for name in _COLUMNS), "regression"], cells, styles
            ),
            *(Paragraph(line, "finding") for line in _solver_sentences(self.rows)),
            Paragraph(" ".join([f"{self._in_brief()}.", *self.notes, *([VIRTUAL_TIMES] if timed_on_cpu else [])])),
        ]

    def _in_brief(self) -> str:
        changed, worse = count(len(self.changes), "change"), count(len(self.regressions), "regression")
        return f"{count(len(self.problems), 'problem')}, {count(len(self.rows), 'row')}, {changed}, {worse}"


def _solver_sentences(rows: Sequence[SolverChange]) -> Iterator[str]:
    """Yields a sentence for each solver and kind of regression, and then for each solver that began to apply."""
    groups: dict[tuple[str, str], list[Solution]] = {}
    for row in sorted(rows, key=lambda row: not row.regression):
        if row.regression or not row.before.applicable:
            groups.setdefault((row.solver, row.regression or "began to apply"), []).append(row.after)
    for (solver, what), (first, *others) in groups.items():
        results = (first.compilation, first.verification) if what != "began to apply" else ()
        message = next((result.message for result in results if result and not result.ok), "")
        yield f"{solver} {what} for {count(len(others) + 1, 'problem')}. {textwrap.shorten(message, 200)}".strip()
