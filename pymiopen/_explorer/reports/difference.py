"""mi.diff: what changed between two sweeps."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace

from pymiopen._core.descriptors.sizes import as_float, count
from pymiopen._explorer.reports.display import Block, Displayed, Paragraph, Table
from pymiopen._explorer.reports.layer import Layer
from pymiopen._explorer.reports.regressions import is_slower, regression
from pymiopen._explorer.reports.report import Report
from pymiopen._explorer.reports.tables import setup_lines, size_text
from pymiopen._ops.solvers.results import Setup
from pymiopen.errors import ArgumentError


@dataclass(frozen=True)
class Change:
    """A layer that differs between two reports.

    Args:
        problem: the layer, in words.
        db_key: its find-db key.
        before: the expected solver, its workspace and its time in the first report.
        after: the same facts in the second report.
        regression: why this is a regression, or empty if it is none.
        gained: the solvers that apply only in the second report.
        lost: the solvers that apply only in the first report.
    """

    problem: str
    db_key: str
    before: str
    after: str
    regression: str
    gained: tuple[str, ...] = ()
    lost: tuple[str, ...] = ()


@dataclass(frozen=True, repr=False)
class Difference(Displayed):
    """The changes between two reports, as `mi.diff` returns them.

    Args:
        setups: the Setup of the first report, and of the second.
        changes: the layers that differ, regressions first.
        shared: the number of layers in both reports.
        untimed: the number of shared layers whose times cannot be compared.
    """

    setups: tuple[Setup, Setup]
    changes: list[Change]
    shared: int
    untimed: int

    @property
    def regressions(self) -> list[Change]:
        """The changes for the worse."""
        return [change for change in self.changes if change.regression]

    def blocks(self) -> list[Block]:
        rows = [
            [change.problem, change.before, change.after, ", ".join(change.gained), change.regression]
            for change in self.changes
        ]
        return [
            *(
                Paragraph(f"{name}\n{setup_lines(setup)}", "context")
                for name, setup in zip(("Before", "After"), self.setups, strict=True)
            ),
            Table(
                ["layer", "before", "after", "solvers gained", "regression"],
                rows,
                ["bad" if change.regression else "" for change in self.changes],
            ),
            Paragraph(
                f"{self._in_brief()}. "
                f"{self.untimed} of {count(self.shared, 'shared layer')} lack a GPU time in one report or both."
            ),
        ]

    def _in_brief(self) -> str:
        return f"{count(len(self.changes), 'change')}, {count(len(self.regressions), 'regression')}"


def _state(layer: Layer | None) -> str:
    if layer is None:
        return "not in this report"
    expected = layer.expected
    facts = [expected.name, size_text(expected.workspace_size), expected.time_text] if expected else ["unknown"]
    if layer.pick is None:
        facts.append("no solver here")
    if layer.failure:
        facts.append(layer.failure.partition(":")[0])
    return ", ".join(facts)


def _only_in(layer: Layer, other: Layer) -> tuple[str, ...]:
    """Returns the names of the solvers that apply to `layer` and not to `other`."""
    others = {solution.id for solution in other.solutions.ranked}
    return tuple(solution.name for solution in layer.solutions.ranked if solution.id not in others)


def _regressions(old: Layer, new: Layer, tolerance: float) -> Iterator[str]:
    """Yields each regression of the layer as a whole, and then each regression of one of its solvers."""
    before, after = old.expected, new.expected
    if before and before.time_ms and after and after.time_ms:
        if is_slower(before, after, tolerance):
            yield f"{after.time_ms / before.time_ms - 1:.0%} slower"
    elif before and new.naive and not old.naive:
        yield "fell to the naive solver"
    if old.pick and not new.pick:
        yield "lost its solver"
    if new.tuning and new.tuning.failed and not (old.tuning and old.tuning.failed):
        yield new.failure
    if lost := _only_in(old, new):
        yield f"lost {', '.join(lost)}"
    for solution in new.solutions.ranked:
        if worse := regression(old.solutions.without_estimate(solution), solution, tolerance):
            yield f"{solution.name} {worse}"


def diff(
    before: Report | str | os.PathLike[str], after: Report | str | os.PathLike[str], *, tolerance: float = 0.1
) -> Difference:
    """Says what changed between two sweeps, and which changes are regressions.

    Args:
        before: a Report, or the path of one saved as JSON.
        after: the Report to compare with `before`, or its path.
        tolerance: how much slower a layer may get, as a fraction.

    A layer regresses if any solver stops applying to it, if it gets slower by more than `tolerance` or newly fails a
    check or, with no times to go by, if it falls to the naive solver. An estimate is slower only if its whole range is.

    Returns:
        A Difference, with `changes` and `regressions`.

    Raises:
        ArgumentError: if the reports have no layer in common.

    Examples:
        >>> report = mi.sweep("MIOpenDriver conv -n 2 -c 8 -k 8 -F 1", target="gfx1100")
        >>> mi.diff(report, report)
        <Difference: 0 changes, 0 regressions>
    """
    if as_float("tolerance", tolerance) < 0:
        raise ArgumentError(f"tolerance is a fraction, such as 0.1, and cannot be {tolerance}.")
    first, second = (report if isinstance(report, Report) else Report.load(report) for report in (before, after))
    olds, news = ({layer.problem: layer for layer in report.layers} for report in (first, second))
    shared, changes, untimed = len(olds.keys() & news.keys()), [], 0
    if not shared:
        raise ArgumentError(
            "The two reports have no layer in common, so there is nothing to compare. Sweep the same log twice."
        )
    for problem in olds | news:
        old, new = olds.get(problem), news.get(problem)
        change = Change(str(problem), problem.db_key, _state(old), _state(new), "")
        if old and new:
            untimed += not (old.time_ms and new.time_ms)
            worse = "; ".join(_regressions(old, new, tolerance))
            change = replace(change, regression=worse, gained=_only_in(new, old), lost=_only_in(old, new))
        if change.regression or change.gained or change.before != change.after:
            changes.append(change)
    return Difference(
        (first.setup, second.setup), sorted(changes, key=lambda change: not change.regression), shared, untimed
    )
