"""A block of device memory, which knows the streams that use it."""

from collections.abc import Callable
from functools import partial

from pymiopen._gpu.device.runtime import Current, call
from pymiopen._gpu.device.streams import Stream, retire, side_stream
from pymiopen._gpu.native.lifetimes import on_drop


class Lease:
    """Held by all that use a block. Once it is gone, the block goes back to where it came from."""

    __slots__ = ("__weakref__",)


class Memory:
    """Call `read` or `write` before putting work on a stream.

    Both change their fields in an order that is safe to interrupt: at worst, a later call waits again.
    """

    __slots__ = ("address", "escaped", "sole", "streams", "writer")

    def __init__(self, address: int, stream: Stream) -> None:
        self.address = address
        self.start_afresh(stream)

    def start_afresh(self, stream: Stream) -> None:
        """Forgets its streams, for memory that no queued work uses."""
        self.writer = stream
        self.streams = {stream}  # those ordered after the last write
        self.sole: Stream | None = stream  # the only one, if there is only one
        self.escaped = False  # used by a stream or a graph that cannot be followed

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
    """Another's memory. `release` is called once the lease is gone and no queued work uses the memory."""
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
