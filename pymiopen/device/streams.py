"""Streams, the order between them, and holding on to what queued work still needs."""

import numbers
import sys
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from pymiopen.device.runtime import Current, api, as_device, call
from pymiopen.errors import ArgumentError, HipError
from pymiopen.native.library import load, lock, may_release

_NO_TIMING = 2
_NON_BLOCKING = 1
_NOT_READY = 600


class Event:
    __slots__ = ("handle",)

    def __init__(self, *, timing: bool = False) -> None:
        self.handle = None
        self.handle = call("hipEventCreateWithFlags", 0 if timing else _NO_TIMING)

    def __del__(self, may_release: Any = may_release) -> None:
        if self.handle and may_release():
            api().hipEventDestroy(self.handle)


class Stream:
    """A new HIP stream that does not wait for the null stream. `ptr` is its hipStream_t."""

    __slots__ = ("__weakref__", "_event", "_owner", "borrowed", "device", "ptr")

    def __init__(self, device: int | None = None) -> None:
        device = as_device(device)
        with Current(device):
            self._set(device, int(call("hipStreamCreateWithFlags", _NON_BLOCKING)), False, Stream)

    def _set(self, device: int, ptr: int, borrowed: bool, owner: object) -> None:
        self.device, self.ptr, self._owner = device, ptr, owner
        # Its owner may destroy a borrowed stream at any time, so it is touched only during the owner's calls.
        self.borrowed = borrowed
        with Current(device):
            self._event = Event()
        _streams[device, ptr] = self

    def mark(self) -> None:
        """Notes how far the stream has been filled, for later waits."""
        call("hipEventRecord", self._event.handle, self.ptr)

    def _marked(self) -> Event:
        if not self.borrowed:
            with Current(self.device):
                self.mark()
        return self._event

    def wait_for(self, other: "Stream") -> None:
        """Has later work on this stream wait for the work now on another."""
        with Current(self.device):
            call("hipStreamWaitEvent", self.ptr, other._marked().handle, 0)

    def synchronize(self) -> None:
        """Waits until the work on this stream is done."""
        call("hipEventSynchronize", self._marked().handle)
        collect()

    @contextmanager
    def active(self) -> Iterator[None]:
        """The block in which work is put on this stream."""
        with lock, Current(self.device):
            try:
                yield
            finally:
                if self.borrowed:
                    self.mark()

    def __int__(self) -> int:
        return self.ptr

    def __repr__(self) -> str:
        return f"<Stream {self.ptr:#x} on device {self.device}>"

    def __reduce__(self) -> Any:
        raise TypeError("A stream cannot be copied or pickled.")

    def __del__(self, may_release: Any = may_release) -> None:
        if getattr(self, "_owner", None) is type(self) and may_release():
            api().hipStreamDestroy(self.ptr)


_streams: "weakref.WeakValueDictionary[tuple[int, int], Stream]" = weakref.WeakValueDictionary()


def _wrap(device: int, ptr: int, borrowed: bool, owner: object) -> Stream:
    stream = Stream.__new__(Stream)
    stream._set(device, ptr, borrowed, owner)
    return stream


@cache
def null_stream(device: int) -> Stream:
    return _wrap(device, 0, False, None)


@cache
def side_stream(device: int) -> Stream:
    """For downloads and frees that must wait for a borrowed stream, and should hold up nothing else."""
    return Stream(device)


def as_stream(stream: Any, device: int | None) -> Stream:
    """The Stream for ours, PyTorch's, CuPy's, hip-python's or an address. `device`, if given, is where it must be."""
    if isinstance(stream, Stream):
        found = stream
    elif ptr := _address(stream):
        found = (device is not None and _streams.get((device, ptr))) or _foreign(stream, ptr)
    else:
        found = null_stream(as_device(device))
    if device is not None and found.device != device:
        raise ArgumentError(f"stream is on device {found.device}, but this runs on device {device}.")
    return found


def _address(stream: Any) -> int:
    if type(stream).__name__ == "ihipStream_t":
        return int(stream)
    number = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if isinstance(number, bool) or not isinstance(number, numbers.Integral):
        raise ArgumentError(f"stream must be a stream or its address, not {stream!r:.60}.")
    ptr = int(number)
    if ptr and not 4096 <= ptr < 2**63:
        raise ArgumentError(f"stream={ptr} is not a stream's address. On ROCm the default stream is 0.")
    return ptr


def _foreign(stream: Any, ptr: int) -> Stream:
    load().require_one_runtime()
    try:
        device = call("hipStreamGetDevice", ptr)
    except HipError as error:
        raise ArgumentError(f"stream={ptr:#x} is not a live HIP stream. {error}") from None
    return _streams.get((device, ptr)) or _wrap(device, ptr, True, stream)


@cache
def _pooled(device: int, ptr: int) -> Stream:
    return as_stream(ptr, device)


def torch_stream(device: int) -> Stream:
    """PyTorch's current stream. It has a small pool of them, so each is checked once and then kept."""
    return _pooled(device, sys.modules["torch"].cuda.current_stream(device).cuda_stream)


# What queued work still needs, by stream and oldest first: each is let go, by its function, once its event is reached.
retired: dict[Stream, deque[tuple[Event, Callable[[], object]]]] = {}


def retire(stream: Stream, release: Callable[[], object]) -> None:
    with lock, Current(stream.device):
        event = Event()
        call("hipEventRecord", event.handle, stream.ptr)
        retired.setdefault(stream, deque()).append((event, release))


def collect() -> None:
    """Lets go of whatever finished work was holding. It never waits."""
    done = []
    with lock:
        for stream, queue in list(retired.items()):
            while queue and api().hipEventQuery(queue[0][0].handle)[0] != _NOT_READY:
                done.append(queue.popleft()[1])
            if not queue:
                retired.pop(stream, None)
    for release in done:
        release()


def synchronize(device: int | None = None) -> None:
    """Waits until all work on a device is done."""
    with Current(as_device(device)):
        call("hipDeviceSynchronize")
    collect()


def elapsed_ms(stream: Stream, work: Callable[[], object]) -> float:
    """The device's time for what `work` puts on the stream."""
    with Current(stream.device):
        start, stop = Event(timing=True), Event(timing=True)
        call("hipEventRecord", start.handle, stream.ptr)
        work()
        call("hipEventRecord", stop.handle, stream.ptr)
        call("hipEventSynchronize", stop.handle)
        return float(call("hipEventElapsedTime", start.handle, stop.handle))
