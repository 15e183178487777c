"""MIOpen's convolution solvers, which its C API knows only by number."""

import csv
import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Protocol, TypeAlias

from pymiopen._core.descriptors.directions import DIRECTIONS
from pymiopen._core.descriptors.sizes import SIZE_MAX, as_int
from pymiopen.errors import NoSolverError, suggestion

NAIVE = {"forward": 85, "backward_data": 86, "backward_weights": 87}
PARTS = {"ck": "Composable Kernel (CK)", "mlir": "MLIR", "assembly": "assembly kernels"}
_OFF = ("0", "no", "off", "false", "disable", "disabled")


@dataclass(frozen=True)
class Solver:
    id: int
    name: str
    algorithm: str = "unknown"
    directions: str = "FBW"  # find-db letters
    needs: str = ""  # a key of PARTS: what a build may lack
    dynamic: bool = False  # MIOpen's word: its kernels serve every size, and so its default search takes it
    name_confirmed: bool = False  # whether MIOpen is known to spell the name so
    newer_name: str = ""  # if later releases have renamed it

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name, self.newer_name) if self.newer_name else (self.name,)

    @property
    def calls_rocblas(self) -> bool:
        return self.algorithm == "GEMM" or "Multipass" in self.name or "MPBidirect" in self.name

    def is_for(self, direction: str) -> bool:
        """Whether the solver runs this direction of an untransposed convolution."""
        return DIRECTIONS[direction].letter in self.directions

    @property
    def algorithm_variable(self) -> str:
        """The variable that switches off every solver of its algorithm."""
        return "MIOPEN_DEBUG_CONV_" + ("IMPLICIT_GEMM" if self.algorithm == "ImplicitGEMM" else self.algorithm.upper())

    @property
    def switch(self) -> str | None:
        """The variable with which the user has switched the solver's algorithm off; None if it is on."""
        name = self.algorithm_variable
        return name if os.environ.get(name, "").lower() in _OFF else None

    @property
    def naive(self) -> bool:
        return self.id in NAIVE.values()


@cache
def solver_table() -> dict[int, Solver]:
    _, *rows = csv.reader(Path(__file__).with_name("table.csv").read_text().splitlines())
    return {
        int(number): Solver(int(number), name, algorithm, directions, needs, dynamic == "yes", sure == "yes", newer)
        for number, name, algorithm, directions, needs, dynamic, sure, newer in rows
    }


@cache
def _by_name() -> dict[str, Solver]:
    return {name.lower(): solver for solver in solver_table().values() for name in solver.names}


class HasId(Protocol):
    @property
    def id(self) -> int: ...


SolverLike: TypeAlias = str | int | HasId


def find_solver(wanted: object) -> Solver:
    """Returns the solver for a name, an id, or anything with an `id`. An id not in the table is named #<id>."""
    if isinstance(wanted, str):
        wanted = wanted.strip()
        if solver := _by_name().get(wanted.lower()):
            return solver
        if not (wanted.removeprefix("#").isdecimal() and len(wanted) < 19):
            names = (name for solver in solver_table().values() for name in solver.names)
            raise NoSolverError(f"{wanted!r:.80} is not a convolution solver.{suggestion(wanted, names)}")
        wanted = int(wanted.removeprefix("#"))
    number = as_int("A solver's id", getattr(wanted, "id", wanted), 1, SIZE_MAX, NoSolverError)
    return solver_table().get(number) or Solver(number, f"#{number}")


def solver_named(name: str) -> Solver:
    """Returns the solver for a name in a find-db record. An unknown name, such as a newer MIOpen's, gets id 0."""
    return _by_name().get(name.lower()) or Solver(0, name)
