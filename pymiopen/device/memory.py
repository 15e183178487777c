"""A block of device memory, which knows the streams that use it and is freed only behind all of them."""

from collections.abc import Callable
from functools import partial
from typing import Any

from pymiopen.device.runtime import Current, call, free_memory
from pymiopen.device.streams import Stream, collect, retire, side_stream, synchronize
from pymiopen.errors import ArgumentError, OutOfMemoryError
from pymiopen.native.library import may_release
from pymiopen.spec.sizes import exact_bytes, whole

Allocate = Callable[[int, int, int], int]
Free = Callable[[int], object]
_allocator: tuple[Allocate, Free] | None = None


def set_allocator(allocate: Allocate | None, free: Free | None = None) -> None:
    """Takes device memory from `allocate(nbytes, device, stream)`, which returns an address; None restores HIP's.

    `free(address)` is called once no queued work uses the memory. For PyTorch:
    `mi.set_allocator(torch.cuda.caching_allocator_alloc, torch.cuda.caching_allocator_delete)`
    """
    global _allocator
    if allocate is None and free is None:
        _allocator = None
    elif callable(allocate) and callable(free):
        _allocator = (allocate, free)
    else:
        raise ArgumentError("set_allocator takes allocate(nbytes, device, stream) and free(address), or None.")


# What each block needs in order to be freed. Held by the block alone, the cycle collector might finalise it first.
_needs: dict[int, object] = {}


class Memory:
    """Call `read` or `write` before putting work on a stream. `release` frees memory not from HIP's pool."""

    __slots__ = ("_release", "address", "escaped", "sole", "streams", "writer")

    def __init__(self, address: int, stream: Stream, release: Callable[[], object] | None) -> None:
        self.address, self._release = address, release
        self.writer = stream
        self.streams = {stream}  # those ordered after the last write
        self.sole: Stream | None = stream  # the only one, if there is only one
        self.escaped = False  # exported to a stream that cannot be followed
        _needs[id(self)] = (self.streams, release)

    def read(self, stream: Stream) -> None:
        if stream not in self.streams:
            stream.wait_for(self.writer)
            self.streams.add(stream)
            self.sole = None

    def write(self, stream: Stream) -> None:
        if self.sole is not stream:
            for other in self.streams - {stream}:
                stream.wait_for(other)
            self.writer = self.sole = stream
            self.streams.clear()
            self.streams.add(stream)

    def __del__(self, may_release: Any = may_release) -> None:
        if not may_release():
            return
        device = self.writer.device
        last = side_stream(device) if self.writer.borrowed else self.writer
        self.write(last)
        with Current(device):
            if self.escaped:
                call("hipDeviceSynchronize")
            if self._release:
                retire(last, self._release)
            else:
                call("hipFreeAsync", self.address, last.ptr)
        del _needs[id(self)]


def allocate(nbytes: int, stream: Stream) -> Memory:
    """New memory, ready for work on `stream`, which must be active."""
    nbytes = max(nbytes, 1)
    try:
        return _allocate(nbytes, stream)
    except OutOfMemoryError:
        synchronize(stream.device)  # frees may be waiting behind queued work
        return _allocate(nbytes, stream)


def _allocate(nbytes: int, stream: Stream) -> Memory:
    try:
        if _allocator is None:
            return Memory(int(call("hipMallocAsync", nbytes, stream.ptr)), stream, None)
        collect()
        take, give_back = _allocator
        if address := take(nbytes, stream.device, stream.ptr):
            address = whole("The allocator's result", address, 1, 2**64)
            return Memory(address, stream, partial(give_back, address))
    except Exception as error:
        if not isinstance(error, MemoryError) and "OutOfMemory" not in type(error).__name__:  # PyTorch's is neither
            raise
    raise OutOfMemoryError(
        f"Cannot allocate {exact_bytes(nbytes)} on device {stream.device}, "
        f"which has {exact_bytes(free_memory(stream.device))} free."
    )
