"""Tells type checkers that a result is on the host or the GPU as the first operand is. It has no effect at run time."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Concatenate, ParamSpec, Protocol, TypeAlias, TypeVar, cast, overload

from pymiopen._gpu.device.array import DeviceArray
from pymiopen._gpu.device.typing import Array, HostArray

Result: TypeAlias = DeviceArray | HostArray
"""A DeviceArray if any operand is on the GPU, and otherwise a NumPy array; or `out`, if that was given."""

Rest = ParamSpec("Rest")
Owner = TypeVar("Owner")

if TYPE_CHECKING:

    class ArrayFunction(Protocol[Rest]):
        @overload
        def __call__(self, x: DeviceArray, /, *arguments: Rest.args, **keywords: Rest.kwargs) -> DeviceArray: ...
        @overload
        def __call__(self, x: HostArray, /, *arguments: Rest.args, **keywords: Rest.kwargs) -> HostArray: ...
        @overload
        def __call__(self, x: Array, /, *arguments: Rest.args, **keywords: Rest.kwargs) -> Result: ...

    class ArrayMethod(Protocol[Rest]):
        def __get__(self, instance: object, owner: type) -> ArrayFunction[Rest]: ...


def array_function(function: Callable[Concatenate[Array, Rest], Result]) -> "ArrayFunction[Rest]":
    return cast("ArrayFunction[Rest]", function)


def array_method(method: Callable[Concatenate[Owner, Array, Rest], Result]) -> "ArrayMethod[Rest]":
    return cast("ArrayMethod[Rest]", method)
