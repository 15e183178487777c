"""Workspace: the scratch memory that solvers need."""

from typing import Any

from pymiopen._closing import Closing
from pymiopen.device.array import DeviceArray
from pymiopen.device.exchange import accept, choose_stream, device_of
from pymiopen.device.memory import Memory, allocate
from pymiopen.device.streams import Stream
from pymiopen.errors import ArgumentError, OutOfMemoryError, StateError, WorkspaceError
from pymiopen.native.library import lock, pointer
from pymiopen.spec.sizes import exact_bytes, format_bytes, parse_bytes

_ALIGNMENT = 256


class Workspace(Closing):
    """Scratch memory that is allocated on first need, grows, and can serve many plans and streams.

    `limit` is bytes or text such as "1 GiB". `buffer` is a device array of the caller's to use instead.
    """

    def __init__(self, limit: int | str | None = None, *, buffer: Any = None) -> None:
        self._limit = None if limit is None else parse_bytes("limit", limit)
        self._memory: Memory | None = None
        self._start = self._size = self._peak = 0
        self._pointer = pointer(0)
        self._closed = False
        self._buffer = buffer
        self._unusual = buffer is not None  # whether calls must check more: that it is open, and overlaps no operand
        if buffer is not None:
            self._adopt(buffer)

    def _adopt(self, buffer: Any) -> None:
        if device_of(buffer, "buffer") is None:
            raise ArgumentError('buffer must be a device array, such as mi.empty(mi.TensorSpec((nbytes,), "uint8")).')
        stream = choose_stream([buffer], None)
        with stream.active():
            array = accept(buffer, "buffer", stream, write=True)
        if not isinstance(array, DeviceArray) or not array.spec.packed:
            raise ArgumentError("buffer must be one contiguous block of memory.")
        start = -(-array._start // _ALIGNMENT) * _ALIGNMENT
        self._hold(array._memory, start, max(array._end - start, 0))
        self._limit = self._size if self._limit is None else min(self._limit, self._size)

    def _hold(self, memory: Memory | None, start: int, size: int) -> None:
        self._memory, self._start, self._size, self._pointer = memory, start, size, pointer(start)
        self._peak = max(self._peak, size)

    @property
    def size(self) -> int:
        """The bytes held now."""
        return self._size

    @property
    def peak(self) -> int:
        """The most bytes ever held."""
        return self._peak

    @property
    def limit(self) -> int | None:
        return self._limit

    @property
    def ptr(self) -> int:
        """The address of the memory held now; 0 if there is none."""
        return self._start

    def release(self) -> None:
        """Frees the memory once queued work is done with it. The next need allocates again. A `buffer` is kept."""
        with lock:
            if self._buffer is None:
                self._hold(None, 0, 0)

    def close(self) -> None:
        with lock:
            self._buffer, self._closed, self._unusual = None, True, True
            self.release()

    def _require_open(self) -> None:
        if self._closed:
            raise StateError("This Workspace has been closed.")

    def _take(self, nbytes: int, stream: Stream) -> Any:
        """The C pointer to `nbytes` for work on the active `stream`, which is ordered after all earlier users."""
        memory = self._memory
        if memory is not None and nbytes <= self._size and memory.sole is stream:
            return self._pointer
        self._require_open()
        if memory is not None and memory.writer.device != stream.device:
            raise ArgumentError(
                f"This Workspace is on device {memory.writer.device}; device {stream.device} needs its own."
            )
        if memory is not None and nbytes <= self._size:
            memory.write(stream)
            return self._pointer
        if self._limit is not None and nbytes > self._limit:
            raise WorkspaceError(
                f"{exact_bytes(nbytes)} of workspace are needed, over the limit of {exact_bytes(self._limit)}."
            )
        try:
            memory = allocate(nbytes, stream)
        except OutOfMemoryError as error:
            raise WorkspaceOutOfMemoryError(
                f"The workspace cannot grow from {exact_bytes(self._size)}. {error}"
            ) from None
        self._hold(memory, memory.address, nbytes)
        return self._pointer

    def __repr__(self) -> str:
        limit = "no limit" if self._limit is None else f"limit {format_bytes(self._limit)}"
        return (
            f"<Workspace {format_bytes(self._size)}, peak {format_bytes(self._peak)}, "
            f"{limit}{', closed' * self._closed}>"
        )


class WorkspaceOutOfMemoryError(WorkspaceError, MemoryError):
    """Device memory ran out while a workspace grew."""


def as_workspace(workspace: Any) -> Workspace:
    if workspace is None:
        return Workspace()
    if not isinstance(workspace, Workspace):
        raise ArgumentError(f'workspace must be a Workspace, as in mi.Workspace(limit="1 GiB"), not {workspace!r:.60}.')
    workspace._require_open()
    return workspace
