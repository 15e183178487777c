"""Choosing the solver for one direction of a convolution."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from pymiopen._core.descriptors.sizes import INT_MAX, format_bytes
from pymiopen._ops.solvers.ranking import Ranking
from pymiopen._ops.solvers.solution import Solution
from pymiopen._ops.solvers.table import PARTS, Solver, find_solver
from pymiopen.errors import Error, MIOpenError, NoSolverError, WorkspaceError


def choose(
    ranking: Ranking,
    limit: int | None,
    pinned: Solver | None,
    timings: Mapping[int, float] = {},
    failed: Mapping[str, str] = {},
) -> Solution:
    """Returns the best solution that compiles within the workspace limit; or, if one is pinned, only that one.

    `timings` has the milliseconds from a search at this size. `failed` says why each earlier choice could not run.
    """
    fastest = sorted(timings, key=timings.__getitem__)
    passed_over, too_large = dict(failed), []
    if pinned and not ranking.applies(pinned):
        raise _not_applicable_error(pinned, ranking)
    for solver in [pinned] if pinned else ranking.solvers(fastest):
        if solver.name in passed_over:
            continue
        listed = ranking.solution(solver)
        solution = replace(listed, in_build=True)  # only compiling shows for sure whether the build lacks it
        if objection := solution.objection(limit):
            if solution.over(limit):
                too_large.append(solution.workspace_size or 0)
            passed_over[solver.name] = objection
            continue
        try:
            objection = ranking.compile(solver)
        except MIOpenError as error:
            if pinned:
                raise
            if listed.in_build:
                passed_over[solver.name] = f"it does not compile: {error.text or error}"
            else:
                passed_over[solver.name] = f"this build of MIOpen has no {PARTS[solver.needs]}"
        else:
            if objection:
                passed_over[solver.name] = objection
                continue
            by_name = {find_solver(timed).name: timings[timed] for timed in fastest}
            return replace(solution, passed_over=passed_over, timings=by_name)
    raise _no_solver_error(ranking, pinned, passed_over, too_large)


def _not_applicable_error(pinned: Solver, ranking: Ranking) -> NoSolverError:
    if ranking.worker_failure:
        unknown = f"MIOpen does not offer {pinned.name} for {ranking.problem}, so a worker must tell if it applies."
        return NoSolverError(f"{unknown} {ranking.worker_failure}")
    names = ", ".join(solver.name for solver in ranking.solvers())
    why = f", as {pinned.switch} switches it off" if pinned.switch else ""
    return NoSolverError(f"{pinned.name} does not apply to {ranking.problem}{why}. These do: {names or 'none'}.")


def alternatives(ranking: Ranking, below: int, passed_over: Collection[str]) -> str:
    """Returns a sentence that lists the usable solvers that need less than `below` bytes of workspace."""
    smaller = [
        f"{solution.name} ({format_bytes(solution.workspace_size or 0)})"
        for solution in ranking.solutions()
        if solution.usable and not solution.over(below - 1) and solution.name not in passed_over
    ]
    return f"Solvers that need less: {', '.join(smaller)}." if smaller else "No usable solver needs less."


def _no_solver_error(
    ranking: Ranking, pinned: Solver | None, passed_over: Mapping[str, str], too_large: list[int]
) -> Error:
    problem, reasons = ranking.problem, "".join(f"\n  {name}: {why}" for name, why in passed_over.items())
    if too_large:
        least = min(too_large)
        return WorkspaceError(
            f"The workspace limit is too low for {problem}:{reasons}\n"
            f"  Raise it, as in mi.Workspace(limit={least}). {alternatives(ranking, least, passed_over)}"
        )
    if ranking.worker_failure:
        reasons += f"\n  Only the solvers that MIOpen offers were tried. {ranking.worker_failure}"
    if max(length for role in "xwy" for length in problem.tensor(role).shape) > INT_MAX:
        reasons += "\n  MIOpen's kernels take no axis longer than INT_MAX. Split the tensor."
    return NoSolverError(f"{'The solver named cannot' if pinned else 'No solver can'} run {problem}.{reasons}")
