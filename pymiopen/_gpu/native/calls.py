"""A launching call of MIOpen's, written down once with blanks for the pointers that change."""

from dataclasses import dataclass

from pymiopen._gpu.native.library import ffi

ONE, ZERO = ffi.new("float *", 1), ffi.new("float *", 0)  # the alpha and beta of a plain result
SCRATCH = object()  # stands for the workspace


@dataclass(frozen=True)
class At:
    """Stands for the array at this position in a launch."""

    position: int


class Call:
    """An argument that is an `Owned` is passed as its C object, and kept alive."""

    def __init__(self, name: str, *arguments: object) -> None:
        self.name, self.arguments = name, arguments
