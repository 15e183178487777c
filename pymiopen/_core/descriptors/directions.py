"""The three directions of a convolution with their names in MIOpen, and MIOpen's algorithms."""

from dataclasses import dataclass

from pymiopen.errors import ArgumentError, suggestion

ALGORITHMS = {0: "GEMM", 1: "Direct", 2: "FFT", 3: "Winograd", 5: "ImplicitGEMM"}  # by miopenConvAlgorithm_t


@dataclass(frozen=True)
class Direction:
    name: str
    reads: tuple[str, str]  # which of x, w and y, in the order of the Python call
    writes: str
    labels: tuple[str, str]  # the operands' names in the Python call
    api: str  # as in miopenConvolutionBackwardData
    algorithm: str  # as in miopenConvolutionBwdDataAlgoGEMM
    letter: str  # in find-db keys
    mask: int  # for MIOpenDriver's -F
    transposed: str  # the direction that does this one's work for a transposed convolution


_ROWS = (
    Direction("forward", ("x", "w"), "y", ("x", "w"), "Forward", "Fwd", "F", 1, "backward_data"),
    Direction("backward_data", ("y", "w"), "x", ("dy", "w"), "BackwardData", "BwdData", "B", 2, "forward"),
    Direction(
        "backward_weights", ("y", "x"), "w", ("dy", "x"), "BackwardWeights", "BwdWeights", "W", 4, "backward_weights"
    ),
)
DIRECTIONS = {direction.name: direction for direction in _ROWS}


def as_direction(name: object) -> Direction:
    if not isinstance(name, str) or name not in DIRECTIONS:
        raise ArgumentError(
            f"direction is one of {', '.join(DIRECTIONS)}, not {name!r:.60}.{suggestion(name, DIRECTIONS)}"
        )
    return DIRECTIONS[name]
