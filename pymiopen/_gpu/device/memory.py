"""Tracks which streams use a block of device memory, and when the block can be released."""

from collections.abc import Callable
from functools import partial

from pymiopen._gpu.device.runtime import DeviceGuard, call
from pymiopen._gpu.device.streams import Stream, defer_release, side_stream
from pymiopen._gpu.native.lifetimes import on_drop


class Lease:
    """A token that every user of a block holds. When it is collected, the block returns to its allocator."""

    __slots__ = ("__weakref__",)


class Memory:
    """A block of device memory and the streams that use it. Call `read` or `write` before queueing work on it.

    Both methods update the fields in an order that is safe under Ctrl-C: at worst, a later call waits again.
    """

    __slots__ = ("address", "only_stream", "streams", "untracked", "writer")

    def __init__(self, address: int, stream: Stream) -> None:
        self.address = address
        self.reset_streams(stream)

    def reset_streams(self, stream: Stream) -> None:
        """Resets the tracking to `stream` alone. No queued work may be using the memory."""
        self.writer = stream
        self.streams = {stream}  # the streams that are ordered after the last write
        self.only_stream: Stream | None = stream  # None if several streams use the memory
        self.untracked = False  # True once a graph or a stream that cannot be tracked has used it

    def read(self, stream: Stream) -> None:
        if stream not in self.streams:
            self.only_stream = None
            stream.wait_for(self.writer)
            self.streams.add(stream)

    def write(self, stream: Stream) -> None:
        if self.only_stream is not stream:
            self.only_stream = None
            for other in self.streams - {stream}:
                stream.wait_for(other)
            self.writer, self.streams, self.only_stream = stream, {stream}, stream


def external_memory(address: int, stream: Stream, release: Callable[[], object]) -> tuple[Memory, Lease]:
    """Wraps memory from outside the pool. `release` is called once the lease is gone and no queued work uses it."""
    memory, lease = Memory(address, stream), Lease()
    on_drop(lease, partial(_release_external, memory, release))
    return memory, lease


def _release_external(memory: Memory, release: Callable[[], object]) -> None:
    device = memory.writer.device
    last = side_stream(device) if memory.writer.borrowed else memory.writer
    memory.write(last)
    with DeviceGuard(device):
        if memory.untracked:
            call("hipDeviceSynchronize")
        defer_release(last, release)
