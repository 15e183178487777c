"""Detects graph capture. During a capture HIP forbids allocating, waiting and polling, which would invalidate it."""

import ctypes
from sys import modules
from typing import Any

from pymiopen._gpu.device.runtime import is_built_for_hip
from pymiopen._gpu.native.library import ffi, load, lock
from pymiopen.errors import StateError

own_streams: set[int] = set()  # always safe to query; a borrowed stream may be destroyed between its owner's calls
_libc = ctypes.CDLL(None)
_MOVE_TO_GRAPH = 1


def is_capturing(stream: int) -> bool:
    if not stream:
        return False
    status = ffi.new("int *")
    load().hip.hipStreamIsCapturing(stream, status)
    return bool(status[0])


class _CaptureQueries:
    """PyTorch's and CuPy's ways to query a capture, looked up once the user has imported each library."""

    __slots__ = ("cupy_stream", "module_count", "torch_cuda")

    def __init__(self) -> None:
        self.module_count = 0
        self.torch_cuda: Any = None
        self.cupy_stream: Any = None

    def refresh(self) -> None:
        torch: Any = getattr(modules.get("torch"), "cuda", None)
        cupy: Any = getattr(modules.get("cupy"), "cuda", None)
        self.module_count = len(modules)
        if hasattr(torch, "is_initialized"):
            self.torch_cuda = torch
        if hasattr(cupy, "get_current_stream") and is_built_for_hip(modules["cupy"]):
            self.cupy_stream = cupy.get_current_stream


_queries = _CaptureQueries()


def capture_under_way() -> bool:
    """Whether a pymiopen stream, or PyTorch's or CuPy's current stream, is capturing. This is on the hot path."""
    queries = _queries
    if len(modules) != queries.module_count:
        queries.refresh()
    if own_streams:
        with lock:
            if any(map(is_capturing, tuple(own_streams))):
                return True
    if (torch := queries.torch_cuda) and torch.is_initialized() and torch.is_current_stream_capturing():
        return True
    if (current := queries.cupy_stream) and (stream := current().ptr):
        return is_capturing(stream)
    return False


class GraphLifetime:
    """Detects when the graph that a stream is capturing, and every instance of that graph, has been destroyed.

    HIP's callback may run on any thread, even after Python has exited, so the callback is C's `sem_post`.
    """

    def __init__(self, stream: int) -> None:
        hip, graph, user_object = load().hip, ffi.new("uintptr_t *"), ffi.new("uintptr_t *")
        _libc.calloc.restype = ctypes.c_void_p
        self._semaphore = ctypes.c_void_p(_libc.calloc(1, 64))  # freed only once it has been posted
        _libc.sem_init(self._semaphore, 0, 0)
        post = ctypes.cast(_libc.sem_post, ctypes.c_void_p).value
        if (
            hip.hipStreamGetCaptureInfo_v2(stream, ffi.new("int *"), 0, graph, 0, 0)
            or hip.hipUserObjectCreate(user_object, self._semaphore.value, post, 1, 1)
            or hip.hipGraphRetainUserObject(graph[0], user_object[0], 1, _MOVE_TO_GRAPH)
        ):
            hip.hipGetLastError()  # without the callback, the graph counts as alive forever

    def has_ended(self) -> bool:
        if self._semaphore and not _libc.sem_trywait(self._semaphore):
            _libc.free(self._semaphore)
            self._semaphore = ctypes.c_void_p()
        return not self._semaphore


def refuse_during_capture(what: str, *streams: int) -> None:
    """Raises StateError if `capture_under_way()`, or if one of the current call's `streams` is capturing."""
    if capture_under_way() or any(map(is_capturing, streams)):
        raise not_capturable(what)


def not_capturable(what: str) -> StateError:
    return StateError(
        f"{what} is not possible during a graph capture, which is unharmed. Run the same call once before the capture, "
        "on device arrays in the planned layout and with out= for every result. If all of those are DeviceArrays, "
        "name the capturing stream with stream=."
    )
