"""Workspace: the scratch memory that solvers need."""

from collections.abc import Container
from itertools import filterfalse

from pymiopen._core.bounded import BoundedCache
from pymiopen._core.closing import Closing
from pymiopen._core.descriptors.sizes import exact_bytes, format_bytes, parse_bytes, round_up
from pymiopen._core.descriptors.tensor import TensorSpec
from pymiopen._core.interrupts import uninterrupted
from pymiopen._gpu.device.array import DeviceArray, new_array, view_of
from pymiopen._gpu.device.capture import GraphLifetime, refuse_during_capture
from pymiopen._gpu.device.exchange import accept, choose_stream, device_of
from pymiopen._gpu.device.memory import Lease, Memory
from pymiopen._gpu.device.pool import allocate
from pymiopen._gpu.device.streams import Stream
from pymiopen._gpu.device.typing import Array
from pymiopen._gpu.native.library import CData, lock, pointer
from pymiopen.errors import ArgumentError, OutOfMemoryError, StateError, WorkspaceError

_ALIGNMENT = 256


class Workspace(Closing):
    """Scratch memory that is allocated on first need, grows, and can serve many plans and streams.

    Args:
        limit: the most that a solver may use, in bytes or as text such as "1 GiB".
        buffer: a contiguous device array of the caller's, to use in place of allocating. Its size is the limit.

    Examples:
        >>> x, w = np.ones((1, 2, 4, 4), np.float32), np.ones((3, 2, 3, 3), np.float32)
        >>> workspace = mi.Workspace(limit=0)
        >>> mi.Convolution(x, w, workspace=workspace).solution().workspace_size
        0
    """

    def __init__(self, limit: int | str | None = None, *, buffer: Array | None = None) -> None:
        self._limit = None if limit is None else parse_bytes("limit", limit)
        self._memory: Memory | None = None
        self._lease: Lease | None = None
        self._intermediates: dict[str, DeviceArray] = {}
        self._start = self._size = self._peak = 0
        self._pointer = pointer(0)
        self._closed = False
        self._buffer = buffer
        # The tokens of the launches that have run here, and so fit.
        self._warmed_up: BoundedCache[object, None] = BoundedCache(4096)
        # The tokens that may take the fast path. Empty if the workspace is closed, a caller's buffer, or in a graph.
        self._fast_launches: Container[object] = self._warmed_up if buffer is None else ()
        self._captured_on: Stream | None = None
        self._graphs: list[GraphLifetime] = []  # the graphs that use the current memory
        self._left_to_graphs: list[tuple[list[GraphLifetime], object]] = []  # old memory that graphs still use
        if buffer is not None:
            self._adopt(buffer)

    def _adopt(self, buffer: Array) -> None:
        if device_of(buffer, "buffer") is None:
            raise ArgumentError('buffer must be a device array, such as mi.empty(mi.TensorSpec((nbytes,), "uint8")).')
        stream = choose_stream([buffer], None)
        with stream.active():
            array = accept(buffer, "buffer", stream, write=True)
        if not isinstance(array, DeviceArray) or not array.spec.packed:
            raise ArgumentError("buffer must be one contiguous block of memory.")
        start = round_up(array._start, _ALIGNMENT)
        self._hold(array._memory, array._lease, start, max(array._end - start, 0))
        self._limit = self._size if self._limit is None else min(self._limit, self._size)

    def _hold(self, memory: Memory | None, lease: Lease | None, start: int, size: int) -> None:
        with uninterrupted:
            self._memory, self._lease = memory, lease
            self._start, self._size, self._pointer = start, size, pointer(start)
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
        """The most bytes that a solver may use; None if there is no limit."""
        return self._limit

    @property
    def ptr(self) -> int:
        """The address of the memory held now; 0 if there is none."""
        return self._start

    def release(self) -> None:
        """Releases the memory once queued work is done with it. The next use allocates again. A `buffer` is kept."""
        with uninterrupted, lock:
            if self._captured_on is not None:
                self._left_to_graphs.append((self._graphs, (self._lease, *self._intermediates.values())))
            self._left_to_graphs = [
                (graphs, memory)
                for graphs, memory in self._left_to_graphs
                if not all(map(GraphLifetime.has_ended, graphs))
            ]
            self._captured_on, self._graphs = None, []
            self._warmed_up.clear()
            self._intermediates.clear()
            if self._buffer is None:
                self._fast_launches = self._warmed_up
                self._hold(None, None, 0, 0)

    def close(self) -> None:
        """Releases the memory, and refuses further use."""
        with lock:
            self._buffer, self._closed = None, True
            self.release()
            self._left_to_graphs.clear()

    def _require_open(self) -> None:
        if self._closed:
            raise StateError("This Workspace has been closed.")

    def _lend_to_graph(self, stream: Stream) -> None:
        """Gives the memory to a graph, which may replay at any time. The next ordinary launch takes new memory."""
        memories = [
            memory for memory in (self._memory, *(copy._memory for copy in self._intermediates.values())) if memory
        ]
        if not memories:
            return
        if self._captured_on is not None and self._captured_on.ptr != stream.ptr:
            raise StateError("This Workspace is in a graph of another stream. Give each stream a Workspace of its own.")
        self._captured_on, self._fast_launches = stream, ()
        self._graphs = [*filterfalse(GraphLifetime.has_ended, self._graphs), GraphLifetime(stream.ptr)]
        for memory in memories:
            memory.reset_streams(stream)
            memory.untracked = True

    def _take(self, nbytes: int, stream: Stream) -> CData:
        """Returns a C pointer to `nbytes` of workspace, and orders the active `stream` after all earlier users."""
        memory = self._memory
        if memory is not None and nbytes <= self._size and memory.only_stream is stream:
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
        refuse_during_capture("Growing a Workspace", stream.ptr)
        self._hold(None, None, 0, 0)  # so that the old memory can make room for the new
        try:
            memory, lease = allocate(nbytes, stream)
        except OutOfMemoryError as error:
            self._warmed_up.clear()
            raise WorkspaceOutOfMemoryError(f"The workspace cannot grow. {error}") from None
        self._hold(memory, lease, memory.address, nbytes)
        return self._pointer

    def _copy(self, purpose: str, spec: TensorSpec, stream: Stream) -> DeviceArray:
        """Returns an array for one of pymiopen's intermediate tensors. The limit does not count it.

        It is kept for the next launch with this purpose, so that a plan that has run once allocates nothing.
        """
        held = self._intermediates.get(purpose)
        if held is None or held.nbytes < spec.nbytes or held.device != stream.device:
            held = None
            self._intermediates.pop(purpose, None)
            try:
                held = self._intermediates[purpose] = view_of(new_array(spec, stream), spec)
            except OutOfMemoryError:
                self._warmed_up.clear()
                raise
        held._memory.write(stream)
        return held if held._spec is spec else view_of(held, spec)

    def _temporary(self, nbytes: int, stream: Stream) -> DeviceArray:
        """Allocates bytes that the workspace does not keep, for the tensors of a solver check."""
        return new_array(TensorSpec((nbytes,), "uint8"), stream)

    def _scratch(self, purpose: str, nbytes: int, stream: Stream) -> int:
        """Returns the address of an intermediate buffer (see `_copy`) that one kernel fills for the next."""
        held = self._intermediates.get(purpose)
        if held is None or held._end - held._start < nbytes or held._memory.only_stream is not stream:
            held = self._copy(purpose, TensorSpec((nbytes,), "uint8"), stream)
        return held._start

    def __repr__(self) -> str:
        limit = "no limit" if self._limit is None else f"limit {format_bytes(self._limit)}"
        state = ", closed" if self._closed else ""
        return f"<Workspace {format_bytes(self._size)}, peak {format_bytes(self._peak)}, {limit}{state}>"


class WorkspaceOutOfMemoryError(WorkspaceError, MemoryError):
    """Device memory ran out while a workspace grew."""


def as_workspace(workspace: Workspace | None) -> Workspace:
    if workspace is None:
        return Workspace()
    if not isinstance(workspace, Workspace):
        raise ArgumentError(f'workspace must be a Workspace, as in mi.Workspace(limit="1 GiB"), not {workspace!r:.60}.')
    workspace._require_open()
    return workspace
