"""The groups of solvers that work alike, for each of which the forecast gives one time."""

import re
from enum import IntEnum
from functools import cache


class Algorithm(IntEnum):
    """A group of similar solvers, finer than MIOpen's algorithms. On a tie in time, the lower value is expected."""

    MATRIX_WINOGRAD = 0
    IMPLICIT_GEMM = 1
    MLIR = 2
    GEMM = 3
    WINOGRAD = 4
    DIRECT = 5
    NAIVE = 6

    @property
    def uses_matrix_units(self) -> bool:
        return self < Algorithm.WINOGRAD


_NAMES = {
    Algorithm.NAIVE: "Naive",
    Algorithm.MLIR: "Mlir",
    Algorithm.MATRIX_WINOGRAD: "WinoFury|WinoRage",
    Algorithm.WINOGRAD: "Wino",
    Algorithm.GEMM: "^Gemm",
    Algorithm.IMPLICIT_GEMM: "ImplicitGemm|Igemm|ConvHipConv",
}


@cache
def algorithm_of(solver: str) -> Algorithm:
    return next((algorithm for algorithm, name in _NAMES.items() if re.search(name, solver)), Algorithm.DIRECT)
