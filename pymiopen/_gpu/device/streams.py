"""Streams, events, and the deferred release of memory that queued work still uses."""

import numbers
import weakref
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import NoReturn

from pymiopen._core.interrupts import uninterrupted
from pymiopen._gpu.device.capture import capture_under_way, own_streams, refuse_during_capture
from pymiopen._gpu.device.runtime import DeviceGuard, api, as_device, call, failure
from pymiopen._gpu.device.typing import StreamLike
from pymiopen._gpu.native.library import load, lock
from pymiopen._gpu.native.lifetimes import dropped, on_drop, release_dropped
from pymiopen.errors import ArgumentError, HipError

_NO_TIMING = 2
_NON_BLOCKING = 1
_NOT_READY = 600


class Event:
    __slots__ = ("__weakref__", "_hip", "handle")

    def __init__(self, device: int, *, timing: bool = False) -> None:
        self._hip = load().hip
        with uninterrupted, DeviceGuard(device):
            self.handle = int(call("hipEventCreateWithFlags", 0 if timing else _NO_TIMING))
            on_drop(self, partial(api().hipEventDestroy, self.handle))

    def record(self, stream: "Stream") -> None:
        """Records the event on `stream`, whose device must be current."""
        if status := self._hip.hipEventRecord(self.handle, stream.ptr):
            raise failure("hipEventRecord", status)

    def make_wait(self, stream: "Stream") -> None:
        """Makes later work on `stream` wait for this event. The stream's device must be current."""
        if status := self._hip.hipStreamWaitEvent(stream.ptr, self.handle, 0):
            raise failure("hipStreamWaitEvent", status)

    def is_done(self) -> bool:
        status = self._hip.hipEventQuery(self.handle)
        if status == _NOT_READY:
            self._hip.hipGetLastError()  # older releases set the sticky error even for "not ready"
        elif status:
            raise failure("hipEventQuery", status)
        return not status


class Stream:
    """A new HIP stream that does not wait for the null stream. `ptr` is its hipStream_t.

    Args:
        device: the GPU's index; by default HIP's current one.
    """

    __slots__ = ("__weakref__", "_event", "_owner", "borrowed", "device", "ptr")

    def __init__(self, device: int | None = None) -> None:
        device = as_device(device)
        collect()
        with uninterrupted, DeviceGuard(device):
            ptr = int(call("hipStreamCreateWithFlags", _NON_BLOCKING))
            own_streams.add(ptr)
            on_drop(self, partial(_destroy, ptr))
            self._set(device, ptr, False, None)

    def _set(self, device: int, ptr: int, borrowed: bool, owner: object) -> None:
        self.device, self.ptr, self._owner = device, ptr, owner
        # Its owner may destroy a borrowed stream at any time, so it is touched only during the owner's calls. Each
        # such call ends by recording this event, for later waits.
        self.borrowed = borrowed
        self._event = Event(device)
        _streams[device, ptr] = self

    def _latest_event(self) -> Event:
        if not self.borrowed:
            with DeviceGuard(self.device):
                self._event.record(self)
        return self._event

    def wait_for(self, other: "Stream") -> None:
        """Makes later work on this stream wait for the work that is already queued on another.

        Args:
            other: the stream to wait for.
        """
        refuse_during_capture("Ordering two streams")
        with DeviceGuard(self.device):
            other._latest_event().make_wait(self)

    def synchronize(self) -> None:
        """Waits until the work on this stream is done."""
        refuse_during_capture("Waiting")
        collect()
        call("hipEventSynchronize", self._latest_event().handle)
        collect()

    @contextmanager
    def active(self) -> Iterator[None]:
        """Holds the lock, defers Ctrl-C and makes the device current, so that work can be queued on this stream."""
        refuse_during_capture("This call", self.ptr)
        with uninterrupted, lock, DeviceGuard(self.device):
            try:
                yield
            finally:
                self._mark_if_borrowed()

    def _mark_if_borrowed(self) -> None:
        if self.borrowed:
            self._event.record(self)

    def _fence(self) -> Event:
        """Returns an event for the caller to keep, which completes when the work queued so far is done.

        The lock must be held, and the stream's device current.
        """
        spare = _spare_events[self.device]
        event = spare.pop() if spare else Event(self.device)
        carrier = side_stream(self.device) if self.borrowed else self
        if carrier is not self:
            self._event.make_wait(carrier)
        event.record(carrier)
        return event

    def __cuda_stream__(self) -> tuple[int, int]:
        """Returns the protocol version and the stream's address, by which CuPy adopts a stream."""
        return 0, self.ptr

    def __int__(self) -> int:
        return self.ptr

    def __repr__(self) -> str:
        return f"<Stream {self.ptr:#x} on device {self.device}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("A stream cannot be copied or pickled.")


_streams: "weakref.WeakValueDictionary[tuple[int, int], Stream]" = weakref.WeakValueDictionary()


def _destroy(ptr: int) -> None:
    with lock:
        own_streams.discard(ptr)
        api().hipStreamDestroy(ptr)


def _wrap(device: int, ptr: int, borrowed: bool, owner: object) -> Stream:
    stream = Stream.__new__(Stream)
    stream._set(device, ptr, borrowed, owner)
    return stream


@cache
def null_stream(device: int) -> Stream:
    return _wrap(device, 0, False, None)


@cache
def side_stream(device: int) -> Stream:
    """Returns the device's stream for downloads and frees that wait for a borrowed stream, and block nothing else."""
    stream = Stream(device)
    own_streams.remove(stream.ptr)  # nothing captures on it, so capture checks skip it
    return stream


def as_stream(stream: StreamLike, device: int | None) -> Stream:
    """Converts any library's stream, or an address, to a Stream. Raises if `device` is given and is not its device."""
    if isinstance(stream, Stream):
        found = stream
    elif ptr := _address(stream):
        found = (device is not None and _streams.get((device, ptr))) or _foreign(stream, ptr)
    else:
        found = null_stream(as_device(device))
    if device is not None and found.device != device:
        raise ArgumentError(f"stream is on device {found.device}, but this runs on device {device}.")
    return found


def _address(stream: StreamLike) -> int:
    if type(stream).__name__ == "ihipStream_t":
        return int(stream)  # type: ignore[arg-type]
    number = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if isinstance(number, bool) or not isinstance(number, numbers.Integral):
        raise ArgumentError(f"stream must be a stream or its address, not {stream!r:.60}.")
    ptr = int(number)
    if ptr and not 4096 <= ptr < 2**63:
        raise ArgumentError(f"stream={ptr} is not a stream's address. On ROCm the default stream is 0.")
    return ptr


def _foreign(stream: StreamLike, ptr: int) -> Stream:
    load().require_one_runtime()
    try:
        device = call("hipStreamGetDevice", ptr)
    except HipError as error:
        raise ArgumentError(f"stream={ptr:#x} is not a live HIP stream. {error}") from None
    return _streams.get((device, ptr)) or _wrap(device, ptr, True, stream)


# Each stream's deferred releases, oldest first. `collect` calls each function once its event has completed.
deferred_releases: dict[Stream, deque[tuple[Event, Callable[[], object]]]] = {}
_spare_events: defaultdict[int, deque[Event]] = defaultdict(partial(deque, maxlen=1024))  # by device


def defer_release(stream: Stream, release: Callable[[], object]) -> None:
    """Defers `release` until the stream's queued work is done. Needs the lock, and the stream's device current."""
    deferred_releases.setdefault(stream, deque()).append((stream._fence(), release))


# An event costs as much as a small launch, so the arrays of a few small launches wait here to share one.
_unfenced: defaultdict[Stream, list[object]] = defaultdict(list)
_MOST_UNFENCED, _SMALL_BYTES = 16, 1 << 18


def keep_alive(stream: Stream, arrays: object, nbytes: int) -> bool:
    """Keeps another library's arrays alive for the next launch. Returns True if `collect` should follow that launch."""
    held = _unfenced[stream]
    held.append(arrays)
    return nbytes > _SMALL_BYTES or len(held) >= _MOST_UNFENCED or len(_unfenced) > 1


def collect() -> None:
    """Releases the resources of collected objects, and runs the deferred releases whose work has finished."""
    if not (deferred_releases or dropped or _unfenced):
        return
    with uninterrupted, lock:
        if capture_under_way():
            return
        release_dropped()
        while _unfenced:
            stream, held = _unfenced.popitem()
            with DeviceGuard(stream.device):
                defer_release(stream, held.clear)
        for stream, queue in list(deferred_releases.items()):
            while queue and queue[0][0].is_done():
                _spare_events[stream.device].append(queue[0][0])
                queue.popleft()[1]()
            if not queue:
                deferred_releases.pop(stream, None)
        release_dropped()


def synchronize(device: int | None = None) -> None:
    """Waits until all work on a device is done.

    Args:
        device: the GPU's index; by default HIP's current one.
    """
    refuse_during_capture("Waiting")
    with DeviceGuard(as_device(device)):
        collect()
        call("hipDeviceSynchronize")
    collect()


def elapsed_ms(stream: Stream, work: Callable[[], object]) -> float:
    """Returns the GPU time, in milliseconds, of what `work` queues on the stream."""
    start, stop = Event(stream.device, timing=True), Event(stream.device, timing=True)
    with stream.active():
        start.record(stream)
        work()
        stop.record(stream)
    call("hipEventSynchronize", stop.handle)
    return float(call("hipEventElapsedTime", start.handle, stop.handle))
