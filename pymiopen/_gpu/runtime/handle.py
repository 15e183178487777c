"""Handle: a device, a default stream, and MIOpen's state for them."""

from collections.abc import Hashable
from functools import partial

from pymiopen._core.bounded import Bounded
from pymiopen._core.closing import Closing
from pymiopen._gpu.device.capture import refuse_during_capture
from pymiopen._gpu.device.runtime import Current, as_device, call, device_info
from pymiopen._gpu.device.streams import Stream, as_stream, synchronize
from pymiopen._gpu.device.typing import StreamLike
from pymiopen._gpu.device.workspace import Workspace
from pymiopen._gpu.native import status
from pymiopen._gpu.native.library import CData, load, lock, pointer
from pymiopen._gpu.native.lifetimes import on_drop
from pymiopen._gpu.native.objects import Owned, create_handle
from pymiopen.errors import ArgumentError, StateError


class Context:
    """One C handle, and the stream that it is set to."""

    def __init__(self, device: int) -> None:
        refuse_during_capture("Making a Handle")
        self.device = device
        self.stream: Stream | None = None
        self.rocblas_stream: Stream | None = None  # that of the latest launch through rocBLAS
        # MIOpen keeps a solver's kernels as they were first compiled, whatever is tuned later. By problem and solver.
        self.compiled_with: Bounded[Hashable, object] = Bounded(1 << 14)
        with Current(device):
            self.native = create_handle()
        on_drop(self, partial(_outlast_queued_work, device, self.native))

    def use(self, stream: Stream) -> None:
        if stream is not self.stream:
            self.stream = None  # in case Ctrl-C comes next
            status.call("miopenSetStream", self.native.handle, pointer(stream.ptr))
            self.stream = stream


def _outlast_queued_work(device: int, handle: Owned) -> None:
    """A C handle's kernels are unloaded with it, so this holds on to it until the device is idle."""
    with Current(device):
        call("hipDeviceSynchronize")


class Handle(Closing):
    """A GPU and a stream on which work runs, with the MIOpen handle for them.

    Args:
        device: the GPU's index; by default the stream's, or HIP's current one.
        stream: for calls that name none; by default the null stream.
    """

    def __init__(self, device: int | None = None, stream: StreamLike | None = None) -> None:
        self._stream = as_stream(0 if stream is None else stream, None if device is None else as_device(device))
        self._contexts: dict[bool, Context] = {}
        self._closed = False
        self._workspace = Workspace()  # for the functions
        self._context()

    @property
    def device(self) -> int:
        """The GPU's index."""
        return self._stream.device

    @property
    def stream(self) -> Stream:
        """The stream of calls that name none."""
        return self._stream

    @property
    def name(self) -> str:
        """The GPU's product name."""
        return device_info(self.device).name

    @property
    def arch(self) -> str:
        """Such as "gfx90a"."""
        return device_info(self.device).arch

    @property
    def raw(self) -> CData:
        """The miopenHandle_t, set to this handle's stream."""
        with self._stream.active():
            self._context().use(self._stream)
        return self._context().native.handle

    def _require_open(self) -> None:
        load()  # refuses a forked child
        if self._closed:
            raise StateError("The Handle has been closed.")

    def _context(self, deterministic: bool = False) -> Context:
        """MIOpen's kernel cache does not tell deterministic problems apart, so they get a C handle of their own."""
        self._require_open()
        with lock:
            if deterministic not in self._contexts:
                self._contexts[deterministic] = Context(self.device)
            return self._contexts[deterministic]

    def synchronize(self) -> None:
        """Waits until all work on this handle's device is done."""
        self._require_open()
        synchronize(self.device)

    def close(self) -> None:
        """The C handle is destroyed once the plans made on it are closed or collected too."""
        with lock:
            self._closed = True
            self._contexts.clear()
            self._workspace.close()

    def __repr__(self) -> str:
        state = ", closed" if self._closed else ""
        return f"<Handle on device {self.device}: {self.name}, {self.arch}{state}>"


default_handles: dict[int, Handle] = {}


def as_handle(handle: Handle | None, device: int | None, stream: Stream | None = None) -> Handle:
    """The handle given, or else the shared one of a device. `stream` is that of the call in hand."""
    if handle is None:
        device = as_device(device)
        with lock:
            if device not in default_handles:
                refuse_during_capture("Making a Handle", stream.ptr if stream else 0)
                default_handles[device] = Handle(device)
            return default_handles[device]
    if not isinstance(handle, Handle):
        raise ArgumentError(f"handle must be an mi.Handle, not {handle!r:.60}.")
    handle._require_open()
    return handle
