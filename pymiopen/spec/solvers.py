"""MIOpen's convolution solvers, which its C API knows only by number."""

import csv
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Protocol, TypeAlias

from pymiopen.errors import NoSolverError, suggestion
from pymiopen.spec.sizes import SIZE_MAX, whole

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


class HasId(Protocol):
    @property
    def id(self) -> int: ...


SolverLike: TypeAlias = str | int | HasId


def find_solver(wanted: object) -> Solver:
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
