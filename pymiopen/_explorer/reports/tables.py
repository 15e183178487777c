"""Lays out one problem's solutions as tables and flat rows."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.descriptors.sizes import count, format_bytes, milliseconds, roughly
from pymiopen._explorer.advice.findings import Finding
from pymiopen._explorer.forecast.carrying import MODELLED_ARCHS
from pymiopen._explorer.listing.fetching import published_for
from pymiopen._explorer.listing.listing import Listing
from pymiopen._explorer.reports.display import Block, Paragraph, Table
from pymiopen._ops.solvers import find_modes
from pymiopen._ops.solvers.results import Compilation, Setup, Verification
from pymiopen._ops.solvers.solution import Solution
from pymiopen._ops.solvers.time import TimeSource
from pymiopen._virtual.targets import TARGETS
from pymiopen.errors import ParseError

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
_SHORT_NAMES = {
    "Naive": "naive",
    "Fury": "Winograd Fury",
    "Rage": "Winograd Rage",
    "Wino": "Winograd",
    "Group": "CK",
    "AsmImplicitGemm": "assembly GEMM",
    "Mlir": "MLIR",
    "Igemm": "implicit GEMM",
    "ImplicitGemm": "implicit GEMM",
    "Gemm": "GEMM",
}
_LONGEST_NOTE = 240
VIRTUAL_TIMES = 'Times marked "virtual" are CPU times, and no guide to a GPU.'


def device_and_build(setup: Setup) -> str:
    return (
        f"{setup.device.partition(' (')[0]}; {setup.package or f'MIOpen {setup.version}'}, "
        f"{'with' if setup.has_ck else 'without'} CK"
    )


def gpu_and_release(setup: Setup) -> str:
    """Names the GPU, library and find mode that `expected` is about, as in "MI300X with ROCm 7.2"."""
    mode = "" if setup.find_mode == find_modes.DEFAULT else f" and {find_modes.in_words(setup.find_mode)}"
    return (f"{setup.gpu} with ROCm {setup.rocm}" if setup.virtual else f"{setup.device} with your MIOpen") + mode


def setup_lines(setup: Setup, *, here: bool = True) -> str:
    """Describes the GPU, database and library behind the results. `here=False` omits the virtual device's library."""
    if not setup.virtual:
        return str(setup)
    lacks = f": it has no {setup.lacks}" if setup.lacks else ""
    gpu = f"GPU: {setup.arch}, {setup.units} compute units, {format_bytes(setup.memory)}. Database: {setup.records}."
    library = f'"Here" is {setup.device}, on {setup.package or setup.library}; not AMD\'s own build{lacks}.'
    return f"{gpu}\n{library}" if here else gpu


def size_text(nbytes: int | None) -> str:
    return "" if nbytes is None else format_bytes(nbytes)


def driver_command(problem: Problem) -> str:
    try:
        return problem.driver_command
    except ParseError as error:
        return str(error)


def noteworthy(solution: Solution) -> bool:
    """Whether a rejected solver gets a row: it applies, or it has a time or the result of a run."""
    was_run = solution.compilation or solution.verification or solution.timing
    return bool(solution.applicable or solution.time_ms is not None or was_run)


def solution_row(solution: Solution) -> dict[str, object]:
    return {name: getattr(solution, name) for name in _PLAIN} | {
        "spread_ms": solution.timing and solution.timing.spread_ms,
        "compiled": solution.compilation and solution.compilation.status,
        "verdict": solution.verification and solution.verification.verdict,
        "error": solution.verification and solution.verification.error,
    }


def problem_row(listing: Listing) -> dict[str, Any]:
    """Returns one flat row for a problem: its expected solver, the picks, the best record and the setup."""
    problem, pick, best = listing.problem, listing.pick, listing.best_recorded
    expected = listing.expected
    low, high = (expected and expected.time_range) or (None, None)
    return {
        "direction": problem.direction,
        "layout": problem.layout or "mixed",
        "dtype": problem.x.dtype.name,
        "expected": expected and expected.name,
        "expected_ms": expected and expected.time_ms,
        "expected_source": expected.time_source if expected else "none",
        "expected_low_ms": low,
        "expected_high_ms": high,
        "expected_workspace_size": expected and expected.workspace_size,
        "solver": pick and pick.name,
        "workspace_size": pick and pick.workspace_size,
        "time_ms": pick and pick.time_ms,
        "time_source": pick.time_source if pick else "none",
        "miopen_pick": listing.miopen_pick and listing.miopen_pick.name,
        "best_recorded": best and best.name,
        "best_recorded_ms": best and best.recorded_ms,
        "db_key": problem.db_key,
        "arch": listing.setup.arch,
        "build": device_and_build(listing.setup),
        "database": listing.setup.database,
    }


def _same_solver(first: Solution | None, second: Solution) -> bool:
    """Whether two solutions have one solver. A record may use a newer name for it, or a name that has no id here."""
    return first is not None and first.solver == second.solver


def _on_users_rocm(solution: Solution, listing: Listing) -> Solution | None:
    timed = (*listing.by_time, *listing.outlook.passed_over)
    return next((other for other in timed if _same_solver(other, solution)), None)


def frame_rows(listing: Listing, *, rejected: bool) -> list[dict[str, object]]:
    """Returns a DataFrame's flat row for each solver, in the order of the printed table."""
    expected, rows = listing.expected, []
    for solution in dict.fromkeys([*in_table_order(listing), *(listing.rejected if rejected else ())]):
        row = solution_row(solution) | {"expected": _same_solver(expected, solution)}
        if solution.workspace_size is None and (on_rocm := _on_users_rocm(solution, listing)):
            row["workspace_size"] = on_rocm.workspace_size
        rows.append(row)
    return rows


def in_table_order(listing: Listing) -> list[Solution]:
    """Returns the expected solution, then the others in the order of the user's ROCm, and then the rest."""
    on_rocm = [solution for solution in (listing.expected, *listing.by_time, *listing.outlook.passed_over) if solution]
    first = [listing[solution] if solution.id else solution for solution in on_rocm]
    return list(dict.fromkeys([*first, *listing, *filter(noteworthy, listing.rejected)]))


def _only_debian_lacks(solution: Solution, listing: Listing) -> bool:
    """Whether a solver is unavailable only in the virtual device's build of MIOpen, and not on the user's ROCm."""
    newly_applies = not solution.applicable and _on_users_rocm(solution, listing) is not None
    return listing.setup.virtual and (not solution.in_build or newly_applies)


def _runs_here(solution: Solution, listing: Listing) -> str:
    if _only_debian_lacks(solution, listing):
        return "no"
    picks = {"MIOpen": listing.miopen_pick, "pymiopen": listing.pick}
    if pickers := [name for name, pick in picks.items() if _same_solver(pick, solution)]:
        return f"{' and '.join(pickers)}'s pick"
    return "yes" if solution.usable else ""


def _note(solution: Solution, listing: Listing) -> str:
    results = (solution.compilation, solution.verification, solution.timing)
    trouble = next((result.message for result in results if result and result.message), "")
    passed_over = next((each.reason for each in listing.outlook.passed_over if _same_solver(each, solution)), "")
    return _clip(
        solution.known_wrong
        or passed_over
        or ("" if _only_debian_lacks(solution, listing) else solution.reason)
        or trouble
    )


def _cells(solution: Solution, listing: Listing) -> dict[str, str]:
    timing, compilation, verification = solution.timing, solution.compilation, solution.verification
    on_rocm = _on_users_rocm(solution, listing)
    time, source = solution.time_ms, solution.time_source.value
    if on_rocm and on_rocm.time_ms is not None and solution.time_source in (TimeSource.NONE, TimeSource.DATABASE):
        time, source = on_rocm.time_ms, on_rocm.basis
    return {
        "solver": (on_rocm or solution).name,
        ">id": str(solution.id or ""),
        "algorithm": solution.algorithm,
        ">workspace": size_text((on_rocm or solution).workspace_size),
        ">ms": roughly(time) if time and source.startswith("estimated") else milliseconds(time),
        ">spread ms": milliseconds(timing.spread_ms) if timing and timing.runs > 1 else "",
        "source": "" if time is None else source,
        ">recorded ms": milliseconds(solution.recorded_ms) if timing and timing.runs else "",
        "runs here": _runs_here(solution, listing),
        "compilation": f"{compilation.status} ({compilation.seconds:.1f} s)" if compilation else "",
        "verdict": verification.verdict if verification else "",
        "note": _note(solution, listing),
    }


def _style(solution: Solution, listing: Listing) -> str:
    if solution.known_wrong or (solution.verification and solution.verification.failed):
        return "bad"
    if _same_solver(listing.expected, solution):
        return "picked"
    return "" if solution.usable or _on_users_rocm(solution, listing) else "muted"


def estimate_notes(estimate: Solution, setup: Setup) -> list[str]:
    """Returns sentences on the source of estimates, unless they rest on the GPU's own records alone."""
    notes = []
    is_modelled = setup.arch.startswith(MODELLED_ARCHS) and not (estimate.carried_from or setup.database)
    if is_modelled:
        notes.append(
            "Estimates are from a model of each algorithm, fitted to times that users reported for RDNA3 and RDNA4. "
            "No report covers CK, groups or channels-last."
        )
    elif estimate.carried_from:
        notes.append(f"Estimates are carried over from the {estimate.carried_from}'s records, by the data sheets.")
    from_elsewhere = estimate.carried_from and not estimate.carried_from.startswith(_products_of(setup.arch))
    if (is_modelled or from_elsewhere) and published_for(setup.arch):
        notes.append(f"`pymiopen db fetch --target {setup.arch}` gets AMD's records for {setup.arch}.")
    if estimate.corrected_by:
        notes.append(f"Your own {estimate.corrected_by:,} measurements have corrected the estimates.")
    return notes


def _products_of(arch: str) -> tuple[str, ...]:
    return (arch, *(target.product for target in TARGETS if target.arch == arch))


def _headline(listing: Listing) -> list[Block]:
    expected, why, where = listing.expected, listing.why_no_time, gpu_and_release(listing.setup)
    if expected is None:
        why = why or "none that is known fits the workspace limit"
        return [Paragraph(f"On {where}, no solver can be named: {why}.", "verdict")]
    workspace = f"workspace {size_text(expected.workspace_size)}"
    text = f"On {where}, expect {expected.name}: {expected.time_text}, {expected.basis}; {workspace}."
    if expected.time_ms is None:
        unless = ", unless the search finds a faster one" if len(listing.searched) > 1 else ""
        text = f"On {where}, expect {expected.name}{unless}; {workspace}. There is no time: {why}."
    blocks: list[Block] = [Paragraph(text, "verdict")]
    if listing.searched:
        blocks.append(Paragraph(_search_text(listing)))
    if expected.time_range:
        after = "That is the time after MIOpen's search, and the" if listing.searched else "The"
        notes = [f"{after} range holds 80% of real times."]
        notes += estimate_notes(expected, listing.setup)
        if expected.nearest:
            notes.append(f"The nearest records{f' of the {expected.carried_from}' if expected.carried_from else ''}:")
        nearest = "".join(f"\n{key}: {name}, {milliseconds(time)} ms" for key, name, time in expected.nearest)
        blocks.append(Paragraph(" ".join(notes) + nearest, "context"))
    return blocks


def _search_text(listing: Listing) -> str:
    assert listing.first_call
    runs = ", ".join(f"{trial.name} ({count(trial.runs, 'run')})" for trial in listing.first_call.trials)
    price = f", in about {roughly(listing.search_ms)} ms" if listing.search_ms else ""
    who = "Each process's first call" if listing.first_call.repeats else "The first call"
    workspace = size_text(listing.workspace_size)
    return f"{who} searches{price}, and PyTorch allocates {workspace} of workspace for that: {runs}."


def _clip(text: str) -> str:
    return text if len(text) <= _LONGEST_NOTE else text[: _LONGEST_NOTE - 1] + "\u2026"


def solution_blocks(listing: Listing, findings: Sequence[Finding]) -> list[Block]:
    shown = in_table_order(listing)
    styles = [_style(solution, listing) for solution in shown]
    reasons = Counter(solution.reason.partition(":")[0] for solution in listing.rejected)
    blocks: list[Block] = [Paragraph(str(listing.problem), "title"), *_headline(listing)]
    blocks.append(Table.from_dicts([_cells(solution, listing) for solution in shown], styles=styles))
    blocks += [Paragraph(str(finding), "finding") for finding in findings]
    notes = []
    if not listing.ranked:
        notes.append("No solver applies here.")
    if any(solution.time_source is TimeSource.VIRTUAL for solution in shown):
        notes.append(VIRTUAL_TIMES)
    if reasons:
        notes.append(
            "Rejected here: " + ", ".join(f"{number} {reason}" for reason, number in reasons.most_common()) + "."
        )
    lines = [" ".join(notes), driver_command(listing.problem), f"Key: {listing.problem.db_key}"]
    lines.append(setup_lines(listing.setup))
    return [*blocks, Paragraph("\n".join(filter(None, lines)), "context")]


def short_name(solver: str) -> str:
    """Abbreviates a solver's name to a word or two, for a table with many columns."""
    return next((word for part, word in _SHORT_NAMES.items() if part in solver), solver.removeprefix("Conv"))


def time_text(solution: Solution | None) -> str:
    if solution is None or solution.time_ms is None:
        return ""
    return roughly(solution.time_ms) if solution.time_range else milliseconds(solution.time_ms)


def expected_blocks(listing: Listing, findings: Sequence[Finding]) -> list[Block]:
    """Lays out a problem's solvers on the user's ROCm, without any result from the virtual device."""
    notes = [(each, "") for each in listing.by_time] + [(each, each.reason) for each in listing.outlook.passed_over]
    rows = [
        [each.name, size_text(each.workspace_size), time_text(each), each.basis, each.known_wrong or note]
        for each, note in notes
    ]
    return [
        *_headline(listing),
        Table(["solver", ">workspace", ">ms", "source", "note"], rows),
        *(Paragraph(str(finding), "finding") for finding in findings),
        Paragraph(driver_command(listing.problem), "code"),
    ]


def outcome_blocks(problem: Problem, setup: Setup, results: Sequence[object]) -> list[Block]:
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
    table = Table(["solver", "applicable", "compilation", ">seconds", "verdict", ">error", "message"], rows, styles)
    return [
        Paragraph(str(problem), "title"),
        Paragraph(str(setup), "context"),
        table if rows else Paragraph("No solver applies."),
    ]
