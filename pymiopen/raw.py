"""MIOpen's C API with no guards: `ffi`, and `lib`, which loads the library on first use. Calls here can crash."""

from typing import Any

from pymiopen.native.library import ffi, load, pointer
from pymiopen.native.objects import tensor_descriptor

__all__ = ["ffi", "pointer", "tensor_descriptor"]


def __getattr__(name: str) -> Any:
    if name == "lib":
        return load().lib
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
