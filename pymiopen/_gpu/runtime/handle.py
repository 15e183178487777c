"""Handle: a device, a default stream, and MIOpen's state for them."""

from collections.abc import Hashable
from functools import partial

from pymiopen._core.bounded import BoundedCache
from pymiopen._core.closing import Closing
from pymiopen._gpu.device.capture import refuse_during_capture
from pymiopen._gpu.device.runtime import DeviceGuard, as_device, call, device_info
from pymiopen._gpu.device.streams import Stream, as_stream, synchronize
from pymiopen._gpu.device.typing import StreamLike
from pymiopen._gpu.device.workspace import Workspace
from pymiopen._gpu.native import status
from pymiopen._gpu.native.library import CData, load, lock, pointer
from pymiopen._gpu.native.lifetimes import on_drop
from pymiopen._gpu.native.objects import Owned, create_handle
from pymiopen.errors import ArgumentError, StateError


class NativeHandle:
    """One miopenHandle_t, and the stream that it is set to."""

    def __init__(self, device: int) -> None:
        refuse_during_capture("Making a Handle")
        self.device = device
        self.stream: Stream | None = None
        self.rocblas_stream: Stream | None = None  # the stream of the latest launch through rocBLAS
        # The tuning that each (problem, solver) was first compiled with. MIOpen keeps those kernels after retuning.
        self.compiled_with: BoundedCache[Hashable, object] = BoundedCache(1 << 14)
        with DeviceGuard(device):
            self.native = create_handle()
        on_drop(self, partial(_wait_before_destroying, device, self.native))

    def use(self, stream: Stream) -> None:
        if stream is not self.stream:
            self.stream = None  # in case Ctrl-C comes next
            status.call("miopenSetStream", self.native.handle, pointer(stream.ptr))
            self.stream = stream


def _wait_before_destroying(device: int, handle: Owned) -> None:
    """Keeps `handle` alive until the device is idle, because destroying a C handle unloads its kernels."""
    with DeviceGuard(device):
        call("hipDeviceSynchronize")


class Handle(Closing):
    """A GPU and a stream on which work runs, with the MIOpen handle for them.

    Args:
        device: the GPU's index; by default the stream's, or HIP's current one.
        stream: for calls that name none; by default the null stream.
    """

    def __init__(self, device: int | None = None, stream: StreamLike | None = None) -> None:
        self._stream = as_stream(0 if stream is None else stream, None if device is None else as_device(device))
        self._contexts: dict[bool, NativeHandle] = {}
        self._closed = False
        self._workspace = Workspace()  # shared by the functions, such as mi.conv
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
        """The GPU's architecture, such as "gfx90a"."""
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

    def _context(self, deterministic: bool = False) -> NativeHandle:
        """Returns the C handle to use. Deterministic problems get their own, as MIOpen's kernel cache mixes them up."""
        self._require_open()
        with lock:
            if deterministic not in self._contexts:
                self._contexts[deterministic] = NativeHandle(self.device)
            return self._contexts[deterministic]

    def synchronize(self) -> None:
        """Waits until all work on this handle's device is done."""
        self._require_open()
        synchronize(self.device)

    def close(self) -> None:
        """Refuses further use. The C handle is destroyed once the plans made on it are closed or collected too."""
        with lock:
            self._closed = True
            self._contexts.clear()
            self._workspace.close()

    def __repr__(self) -> str:
        state = ", closed" if self._closed else ""
        return f"<Handle on device {self.device}: {self.name}, {self.arch}{state}>"


default_handles: dict[int, Handle] = {}


def as_handle(handle: Handle | None, device: int | None, stream: Stream | None = None) -> Handle:
    """Returns `handle`, validated, or else the device's default Handle. `stream` is the current call's stream."""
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
