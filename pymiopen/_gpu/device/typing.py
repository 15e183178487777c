"""The kinds of array and stream that calls take, for type checkers."""

from typing import Any, Protocol, SupportsInt, TypeAlias

import numpy as np

from pymiopen._core.descriptors.tensor import TensorSpec

HostArray: TypeAlias = np.ndarray[Any, Any]


class Array(Protocol):
    """A NumPy array, a PyTorch tensor, a DeviceArray, or any other array that supports DLPack."""

    def __dlpack_device__(self) -> tuple[int, int]: ...


class TorchStream(Protocol):
    @property
    def cuda_stream(self) -> int: ...


class StreamWithAddress(Protocol):
    """A stream of pymiopen's or CuPy's."""

    @property
    def ptr(self) -> int: ...


ArrayOrSpec: TypeAlias = Array | TensorSpec
StreamLike: TypeAlias = StreamWithAddress | TorchStream | SupportsInt
