"""Tracks which streams use a block of device memory, and when the block can be released."""

from collections.abc import Callable
from functools import partial

from pymiopen._gpu.device.runtime import Current, call
from pymiopen._gpu.device.streams import Stream, retire, side_stream
from pymiopen._gpu.native.lifetimes import on_drop


class Lease:
    """A token that every user of a block holds. When it is collected, the block returns to its allocator."""

    __slots__ = ("__weakref__",)


class Memory:
    """A block of device memory and the streams that use it. Call `read` or `write` before queueing work on it.

    Both methods update the fields in an order that is safe under Ctrl-C: at worst, a later call waits again.
    """

    __slots__ = ("address", "escaped", "sole", "streams", "writer")

    def __init__(self, address: int, stream: Stream) -> None:
        self.address = address
        self.start_afresh(stream)

    def start_afresh(self, stream: Stream) -> None:
        """Resets the tracking to `stream` alone. No queued work may be using the memory."""
        self.writer = stream
        self.streams = {stream}  # the streams that are ordered after the last write
        self.sole: Stream | None = stream  # None if several streams use the memory
        self.escaped = False  # True once a graph or a stream that cannot be tracked has used it

    def read(self, stream: Stream) -> None:
        if stream not in self.streams:
            self.sole = None
            stream.wait_for(self.writer)
            self.streams.add(stream)

    def write(self, stream: Stream) -> None:
        if self.sole is not stream:
            self.sole = None
            for other in self.streams - {stream}:
                stream.wait_for(other)
            self.writer, self.streams, self.sole = stream, {stream}, stream


def lent(address: int, stream: Stream, release: Callable[[], object]) -> tuple[Memory, Lease]:
    """Wraps memory from outside the pool. `release` is called once the lease is gone and no queued work uses it."""
    memory, lease = Memory(address, stream), Lease()
    on_drop(lease, partial(_give_back, memory, release))
    return memory, lease


def _give_back(memory: Memory, release: Callable[[], object]) -> None:
    device = memory.writer.device
    last = side_stream(device) if memory.writer.borrowed else memory.writer
    memory.write(last)
    with Current(device):
        if memory.escaped:
            call("hipDeviceSynchronize")
        retire(last, release)
