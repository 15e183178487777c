"""MIOpen's convolution solvers, which its C API knows only by number, and the sizes at which some are wrong."""

import csv
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from pymiopen.errors import NoSolverError, suggestion
from pymiopen.spec.problem import Problem
from pymiopen.spec.sizes import INT_MAX, SIZE_MAX, whole

ALGORITHMS = {0: "GEMM", 1: "Direct", 2: "FFT", 3: "Winograd", 5: "ImplicitGEMM"}
NAIVE = {"forward": 85, "backward_data": 86, "backward_weights": 87}
PARTS = {"ck": "Composable Kernel (CK)", "mlir": "MLIR", "assembly": "assembly kernels"}


@dataclass(frozen=True)
class Solver:
    id: int
    name: str
    algorithm: str = "unknown"
    directions: str = "FBW"  # find-db letters
    needs: str = ""  # a key of PARTS: what a build may lack
    name_confirmed: bool = False  # whether MIOpen is known to spell the name so

    @property
    def naive(self) -> bool:
        return self.id in NAIVE.values()


@cache
def solver_table() -> dict[int, Solver]:
    _, *rows = csv.reader(Path(__file__).with_name("solvers.csv").read_text().splitlines())
    return {int(row[0]): Solver(int(row[0]), row[1], row[2], row[3], row[4], row[5] == "yes") for row in rows}


def find_solver(wanted: Any) -> Solver:
    """The solver for a name, an id, or anything with an `id`. An id that the table lacks is named by its number."""
    if isinstance(wanted, str):
        wanted = wanted.strip()
        for solver in solver_table().values():
            if solver.name.lower() == wanted.lower():
                return solver
        if not (wanted.removeprefix("#").isdecimal() and len(wanted) < 19):
            names = (solver.name for solver in solver_table().values())
            raise NoSolverError(f"{wanted!r:.80} is not a convolution solver.{suggestion(wanted, names)}")
        wanted = int(wanted.removeprefix("#"))
    number = whole("A solver's id", getattr(wanted, "id", wanted), 1, SIZE_MAX, NoSolverError)
    return solver_table().get(number) or Solver(number, f"#{number}")


def unranked_order(solvers: Iterable[int]) -> list[int]:
    """For those that MIOpen did not rank: GEMM, which needs no tuning, then the rest by id, and the naive one last."""
    return sorted(solvers, key=lambda id: (find_solver(id).naive, find_solver(id).algorithm != "GEMM", id))


@cache
def _reports() -> list[dict[str, Any]]:
    return list(tomllib.loads(Path(__file__).with_name("known_wrong.toml").read_text())["entry"])


def known_wrong(solver: Solver, problem: Problem, arch: str) -> str | None:
    """Why this solver's result cannot be trusted for this problem, with the source; None if no fault is known."""
    for entry in _reports():
        if (
            solver.id in entry["solvers"]
            and getattr(problem, entry["measure"]) > entry["above"]
            and problem.x.dtype == entry.get("dtype", problem.x.dtype)
            and arch.startswith(entry.get("arch", ""))
            and not (entry.get("int_strides") and max(problem.tensor(role).strides[0] for role in "xwy") > INT_MAX)
        ):
            return f"known to be wrong with {entry['what']} ({entry['source']})"
    return None
