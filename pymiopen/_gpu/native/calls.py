"""Describes a launching call of MIOpen's once, with placeholders for the pointers that change between launches."""

from dataclasses import dataclass

from pymiopen._gpu.native.library import ffi

ONE, ZERO = ffi.new("float *", 1), ffi.new("float *", 0)  # the alpha and beta of a plain result
SCRATCH = object()  # the placeholder for the workspace's pointer


@dataclass(frozen=True)
class ArrayAt:
    """The placeholder for the array at this position among a launch's arrays."""

    position: int


class Call:
    """A MIOpen function's name and arguments. An `Owned` argument is passed as its C object, and kept alive."""

    def __init__(self, name: str, *arguments: object) -> None:
        self.name, self.arguments = name, arguments
