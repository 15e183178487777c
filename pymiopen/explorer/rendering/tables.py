"""How one problem's solutions are laid out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Protocol

from pymiopen.errors import ParseError
from pymiopen.explorer.rendering.display import Block, Paragraph, Table, milliseconds
from pymiopen.explorer.results import Compilation, Finding, Setup, Verification
from pymiopen.explorer.solution import Solution
from pymiopen.spec.problem import Problem
from pymiopen.spec.sizes import format_bytes

_PLAIN = (
    "name",
    "id",
    "algorithm",
    "applicable",
    "reason",
    "workspace_size",
    "time_ms",
    "time_source",
    "recorded_ms",
    "known_wrong",
)
FLAT_COLUMNS = (*_PLAIN, "spread_ms", "compiled", "verdict", "error")
VIRTUAL_TIMES = 'Times marked "virtual" are CPU times, and no guide to a GPU.'


class Ranking(Protocol):
    """What the table needs of a problem's Solutions."""

    problem: Problem
    setup: Setup
    ranked: list[Solution]
    findings: list[Finding]

    @property
    def rejected(self) -> list[Solution]: ...

    @property
    def pick(self) -> Solution | None: ...

    @property
    def miopen_pick(self) -> Solution | None: ...

    def __iter__(self) -> Iterator[Solution]: ...


def brief(setup: Setup) -> str:
    return (
        f"{setup.device.partition(' (')[0]}; {setup.package or f'MIOpen {setup.version}'}, "
        f"{'with' if setup.has_ck else 'without'} CK"
    )


def size(nbytes: int | None) -> str:
    return "" if nbytes is None else format_bytes(nbytes)


def command(problem: Problem) -> str:
    try:
        return problem.driver_command
    except ParseError as error:
        return str(error)


def noteworthy(solution: Solution) -> bool:
    """Whether a rejected solver deserves a row."""
    return any(
        (
            solution.applicable,
            solution.time_ms is not None,
            solution.compilation,
            solution.verification,
            solution.timing,
        )
    )


def flat(solution: Solution) -> dict[str, object]:
    return {name: getattr(solution, name) for name in _PLAIN} | {
        "spread_ms": solution.timing and solution.timing.spread_ms,
        "compiled": solution.compilation and solution.compilation.status,
        "verdict": solution.verification and solution.verification.verdict,
        "error": solution.verification and solution.verification.error,
    }


def _row(solution: Solution, family: Ranking) -> list[str]:
    pickers = [name for name, pick in (("MIOpen", family.miopen_pick), ("pymiopen", family.pick)) if pick is solution]
    timing, compilation, verification = solution.timing, solution.compilation, solution.verification
    trouble = [result.message for result in (compilation, verification, timing) if result and result.message]
    return [
        solution.name,
        str(solution.id),
        solution.algorithm,
        size(solution.workspace_size),
        milliseconds(solution.time_ms),
        milliseconds(timing.spread_ms) if timing and timing.runs > 1 else "",
        solution.time_source,
        milliseconds(solution.recorded_ms) if timing and timing.runs else "",
        ", ".join(pickers),
        f"{compilation.status} ({compilation.seconds:.1f} s)" if compilation else "",
        verification.verdict if verification else "",
        _clip(solution.reason or "".join(trouble[:1])),
    ]


def _style(solution: Solution, pick: Solution | None) -> str:
    if solution.known_wrong or (solution.verification and solution.verification.failed):
        return "bad"
    if solution is pick:
        return "picked"
    return "" if solution.usable else "muted"


def _clip(text: str, length: int = 240) -> str:
    return text if len(text) <= length else text[: length - 1] + "\u2026"


def solutions(family: Ranking, *, with_setup: bool = True) -> list[Block]:
    shown = [*family, *sorted(filter(noteworthy, family.rejected), key=lambda each: each.time_ms or 0)]
    columns = [
        "solver",
        ">id",
        "algorithm",
        ">workspace",
        ">ms",
        ">spread",
        "source",
        ">AMD's ms",
        "picked by",
        "compile",
        "verdict",
        "note",
    ]
    styles = [_style(each, family.pick) for each in shown]
    reasons = Counter(each.reason.partition(":")[0] for each in family.rejected)
    context = [command(family.problem), f"Key: {family.problem.db_key}"]
    if with_setup:
        context.append(str(family.setup))
    blocks: list[Block] = [Paragraph(str(family.problem), "title"), Paragraph("\n".join(context), "context")]
    blocks.append(Table(columns, [_row(each, family) for each in shown], styles))
    notes = []
    if not family.ranked:
        notes.append("No solver applies.")
    if any(each.time_source == "virtual" for each in shown):
        notes.append(VIRTUAL_TIMES)
    if with_setup and reasons:
        notes.append("Rejected: " + ", ".join(f"{number} {reason}" for reason, number in reasons.most_common()) + ".")
    if notes:
        blocks.append(Paragraph(" ".join(notes), "context"))
    return blocks + [Paragraph(str(finding), "finding") for finding in family.findings]


def outcomes(problem: Problem, setup: Setup, results: Sequence[object]) -> list[Block]:
    rows, styles = [], []
    for result in results:
        if isinstance(result, Compilation):
            applicable = {True: "yes", False: "no", None: "unknown"}[result.applicable]
            rows.append(
                [result.solver, applicable, result.status, f"{result.seconds:.2f}", "", "", _clip(result.message)]
            )
            styles.append("" if result.ok else "muted")
        elif isinstance(result, Verification):
            error = "" if result.error is None else f"{result.error:.1e}"
            rows.append([result.solver, "", "", "", result.verdict, error, _clip(result.message)])
            styles.append("bad" if result.failed else "" if result.ok else "muted")
    table = Table(["solver", "applicable", "outcome", ">seconds", "verdict", ">error", "message"], rows, styles)
    return [
        Paragraph(str(problem), "title"),
        Paragraph(str(setup), "context"),
        table if rows else Paragraph("No solver applies."),
    ]
