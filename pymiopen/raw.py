"""MIOpen's C API with no guards, so calls here can crash.

`lib` has the functions and constants as C has them, and loads the library on first use. `checked` has the same
functions, but raises MIOpenError for a status. `create` and `own` give objects that free themselves.
"""

import string
from collections.abc import Callable
from functools import cache
from typing import Any

from pymiopen._core.descriptors.tensor import TensorSpec
from pymiopen._gpu.device.array import DeviceArray
from pymiopen._gpu.native._prototypes import PROTOTYPES
from pymiopen._gpu.native.library import NULL, CData, ffi, load, pointer
from pymiopen._gpu.native.objects import Owned, tensor_descriptor
from pymiopen._gpu.native.status import explained_call
from pymiopen._gpu.runtime.handle import Handle
from pymiopen.errors import ArgumentError, suggestion

__all__ = ["checked", "create", "ffi", "own", "pointer", "tensor_descriptor"]

_FREE_THEMSELVES = (Owned, Handle, TensorSpec)  # a TensorSpec becomes an Owned descriptor


def __getattr__(name: str) -> Any:
    if name == "lib":
        return load().lib
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def _as_c(argument: object, kept: list[Owned]) -> object:
    """Converts an argument for cffi. Descriptors created for the call are added to `kept`, to keep them alive."""
    if isinstance(argument, TensorSpec):
        kept.append(argument := tensor_descriptor(argument))
    if isinstance(argument, Owned):
        return argument.handle
    if isinstance(argument, Handle):
        return argument.raw
    if isinstance(argument, DeviceArray):
        return pointer(argument.ptr)
    if isinstance(argument, list | tuple):
        return [_as_c(item, kept) for item in argument]
    return NULL if argument is None else argument


def _checked(name: str) -> Callable[..., Any]:
    prototype = PROTOTYPES[name]

    def function(*arguments: object) -> Any:
        if name.startswith("miopenDestroy") and any(isinstance(argument, _FREE_THEMSELVES) for argument in arguments):
            raise ArgumentError(f"This object frees itself, and {name} would free it twice.")
        kept: list[Owned] = []
        given = [_as_c(argument, kept) for argument in arguments]
        try:
            if not prototype.startswith("miopenStatus_t"):
                return getattr(load().lib, name)(*given)
            return explained_call(name, *given)
        except (TypeError, OverflowError) as error:
            raise ArgumentError(f"{error}\n  {prototype}") from None

    function.__name__ = function.__qualname__ = name
    function.__doc__ = prototype
    return function


class _Checked:
    """MIOpen's functions, each with its prototype as its help. A failed call raises MIOpenError, with MIOpen's text.

    They also take a Handle, an object from `create` or `own`, a DeviceArray for its address, a TensorSpec for a tensor
    descriptor, None for NULL, and a list for an array of those. Nothing orders them after work on another stream.
    """

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in PROTOTYPES:
            raise AttributeError(f"MIOpen has no function {name}.{suggestion(name, PROTOTYPES)}")
        function = vars(self)[name] = _checked(name)
        return function

    def __dir__(self) -> list[str]:
        return list(PROTOTYPES)


checked = _Checked()


def _first_parameter(name: str) -> CData:
    declaration = PROTOTYPES[name].partition("(")[2].partition(",")[0]
    return ffi.typeof(declaration.rstrip(")").rstrip(string.ascii_letters + string.digits + "_"))


@cache
def _destroyers() -> dict[CData, str]:
    """Returns the names of the miopenDestroy functions, by the C type that each frees."""
    return {_first_parameter(name): name for name in PROTOTYPES if name.startswith("miopenDestroy")}


def own(handle: CData) -> Owned:
    """An object that frees a C object of MIOpen's after its last reference goes, and has it as `handle`.

    Args:
        handle: one that MIOpen has just made, such as a miopenSolution_t, and that nothing else frees.
    """
    destroyer = _destroyers().get(ffi.typeof(handle)) if isinstance(handle, ffi.CData) else None
    if destroyer is None or handle == NULL:
        raise ArgumentError(f"MIOpen has no function that frees {handle!r:.80}.")
    return Owned(destroyer.removeprefix("miopenDestroy") or "Handle", handle, destroyer)


def create(kind: str, *arguments: object) -> Owned:
    """Calls miopenCreate and this kind, such as "RNNDescriptor", and gives the result as `own` does.

    Args:
        kind: the rest of the function's name.
        arguments: those after the first, as `checked` takes them.
    """
    name = f"miopenCreate{kind}"
    if name not in PROTOTYPES:
        raise ArgumentError(f"MIOpen has no function {name:.80}.{suggestion(name, PROTOTYPES)}")
    result_type = _first_parameter(name)
    if result_type.item not in _destroyers():
        raise ArgumentError(f"MIOpen has no function that frees what {name} makes. Call it through mi.raw.checked.")
    result = ffi.new(result_type)
    getattr(checked, name)(result, *arguments)
    return own(result[0])
