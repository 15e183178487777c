"""Noticing a graph capture. While one lasts, HIP forbids allocating, waiting and polling, and any of them spoils it."""

import sys
from typing import Any

from pymiopen.errors import StateError
from pymiopen.native.library import ffi, load, lock

own_streams: set[int] = set()  # other streams may have been destroyed, so only their owners' calls may ask about them


def is_capturing(stream: int) -> bool:
    if not stream:
        return False
    status = ffi.new("int *")
    load().hip.hipStreamIsCapturing(stream, status)
    return bool(status[0])


def capture_under_way() -> bool:
    """On one of our streams, or on the current one of PyTorch or CuPy."""
    if own_streams:
        with lock:
            if any(map(is_capturing, tuple(own_streams))):
                return True
    torch: Any = getattr(sys.modules.get("torch"), "cuda", None)
    cupy: Any = getattr(sys.modules.get("cupy"), "cuda", None)
    if hasattr(torch, "is_initialized") and torch.is_initialized() and torch.is_current_stream_capturing():
        return True
    return hasattr(cupy, "get_current_stream") and cupy.runtime.is_hip and is_capturing(cupy.get_current_stream().ptr)


def refuse_during_capture(what: str, *streams: int) -> None:
    """`streams` are those that the call in hand names."""
    if capture_under_way() or any(map(is_capturing, streams)):
        raise not_capturable(what)


def not_capturable(what: str) -> StateError:
    return StateError(
        f"{what} is not possible during a graph capture, which is unharmed. Run the same call once before the capture, "
        "on device arrays in the planned layout and with out= for every result."
    )
