"""Streams a trace from PyTorch's profiler, and pairs each convolution with the GPU kernels that it launched."""

import bisect
import contextlib
import io
import json
import re
from array import array
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import ijson
import numpy as np

from pymiopen.errors import ParseError

FORWARD, BACKWARD = "aten::_convolution", "aten::convolution_backward"
INSTANCE, BATCH, MIOPEN_BATCH = NORMS = "aten::instance_norm", "aten::batch_norm", "aten::miopen_batch_norm"
_MAX_DEPTH = 100  # levels of JSON, of which PyTorch writes about 7
_NO_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_DEPTH_CHANGES = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], np.int8)
_HEAD = 1 << 16  # the bytes at the start of a trace that are searched for its devices
_LAUNCHES, _ON_THE_GPU = ("cuda_runtime", "cuda_driver"), ("kernel", "gpu_memset", "gpu_memcpy")
_TRACE = re.compile(rb'\A(?:\xef\xbb\xbf)?\s*\{.*"(?:traceEvents|schemaVersion)"\s*:', re.DOTALL)


@dataclass
class OperatorCall:
    """One call of a PyTorch convolution operator in a trace. Times are in microseconds."""

    name: str
    start: float
    end: float
    arguments: tuple[str, ...] | None  # shapes, strides, types and values, as JSON; None if not recorded
    kernels: list[tuple[str, float]] = field(default_factory=list)  # names and times, in launch order


@dataclass
class ProfilerTrace:
    device: dict[str, Any]  # the first GPU's properties; empty for a CPU
    operations: list[OperatorCall]
    gpu_time: float  # of all kernels and copies
    time_by_kernel: dict[str, float]  # of kernels launched within the trace, but not by a convolution
    norms: Counter[tuple[str, tuple[str, ...]]]  # the calls, by operator and arguments


class _DepthLimitedJson:
    """Wraps a JSON file and refuses deep nesting, because ijson's memory grows with the square of the depth."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._depth, self._in_string, self._escape = file, 0, False, b""

    def read(self, size: int) -> bytes:
        data = self._file.read(size)
        plain = self._escape + data
        if b"\\" in plain:
            plain = plain.replace(b"\\\\", b"").replace(b'\\"', b"")
        self._escape = b"\\" * plain.endswith(b"\\")
        marks = np.frombuffer(plain.translate(None, _NO_STRUCTURE), np.uint8)
        if marks.size:
            in_string = np.logical_xor.accumulate(marks == ord('"')) ^ self._in_string
            depths = self._depth + np.cumsum(_DEPTH_CHANGES.take(marks) * ~in_string)
            if depths.max() > _MAX_DEPTH:
                raise ijson.JSONError(f"it is nested over {_MAX_DEPTH} levels deep")
            self._depth, self._in_string = int(depths[-1]), bool(in_string[-1])
        return data


def is_trace(head: bytes) -> bool:
    return bool(_TRACE.match(head))


def read_trace(file: io.BufferedReader, name: str) -> ProfilerTrace:
    file.read(3 * file.peek(3).startswith(b"\xef\xbb\xbf"))
    try:
        return _read_events(_DepthLimitedJson(file), _first_device(file.peek(_HEAD)))
    except ijson.JSONError as error:
        cause = str(error).partition("\n")[0]
        raise ParseError(f"{name:.200} is cut short or damaged ({cause:.100}). Export the trace again.") from None
    except (LookupError, TypeError, AttributeError, OverflowError, ValueError) as error:
        raise ParseError(f"{name:.200} has an event that is not as PyTorch writes it ({error!r:.100}).") from None


def _first_device(head: bytes) -> dict[str, Any]:
    with contextlib.suppress(ijson.JSONError):
        for device in ijson.items(_DepthLimitedJson(io.BytesIO(head)), "deviceProperties.item", buf_size=256):
            return dict(device) if isinstance(device, dict) else {}
    return {}


def _read_events(file: _DepthLimitedJson, device: dict[str, Any]) -> ProfilerTrace:
    """Parses the events. Millions come in any order, so launches and kernels are kept in compact typed arrays."""
    operations: defaultdict[object, list[OperatorCall]] = defaultdict(list)  # by thread
    launches: defaultdict[object, tuple[array[float], array[int]]] = defaultdict(lambda: (array("d"), array("q")))
    names, texts = dict[str, int](), dict[tuple[str, ...], tuple[str, ...]]()
    correlations, kernels, times = array("q"), array("l"), array("d")
    norms = Counter[tuple[str, tuple[str, ...]]]()
    for event in ijson.items(file, "traceEvents.item", use_float=True):
        category = event.get("cat")
        if category == "cpu_op":
            if event["name"] in (FORWARD, BACKWARD):
                arguments = _arguments(event["args"])
                arguments = arguments and texts.setdefault(arguments, arguments)
                operation = OperatorCall(event["name"], event["ts"], event["ts"] + event["dur"], arguments)
                operations[event["pid"], event["tid"]].append(operation)
            elif event["name"] in NORMS and (arguments := _arguments(event["args"])):
                norms[event["name"], arguments] += 1
        elif category in _LAUNCHES:
            starts, launched = launches[event["pid"], event["tid"]]
            starts.append(event["ts"])
            launched.append(event["args"].get("correlation", -1))
        elif category in _ON_THE_GPU:
            correlations.append(event["args"].get("correlation", -2))
            kernels.append(names.setdefault(event["name"], len(names)))
            times.append(event["dur"])

    if not all(isinstance(name, str) for name in names) or not 0 <= min(times, default=0) <= sum(times) < 1e18:
        raise ValueError("a kernel has no name, or an impossible duration")
    first = min((min(launched) for _, launched in launches.values()), default=0)
    owners = {}
    for thread, calls in operations.items():
        calls.sort(key=lambda call: call.start)
        beginnings = [call.start for call in calls]
        for start, correlation in zip(*launches[thread], strict=True):
            if (at := bisect.bisect(beginnings, start)) and start <= calls[at - 1].end:
                owners[correlation] = calls[at - 1]
    by_number, others = list(names), defaultdict[str, float](float)
    owned = []
    for correlation, kernel, time in zip(correlations, kernels, times, strict=True):
        if correlation in owners:
            owned.append((correlation, kernel, time))
        elif correlation >= first:
            others[by_number[kernel]] += time
    for correlation, kernel, time in sorted(owned):
        owners[correlation].kernels.append((by_number[kernel], time))
    every = sorted((call for calls in operations.values() for call in calls), key=lambda call: call.start)
    return ProfilerTrace(device, every, sum(times), others, norms)


def _arguments(recorded: dict[str, Any]) -> tuple[str, ...] | None:
    """Returns a call's shapes, strides, types and values as hashable JSON text; None if they were not recorded."""
    if not (recorded.get("Input Dims") and recorded.get("Concrete Inputs")):
        return None
    parts = ("Input Dims", "Input Strides", "Input type", "Concrete Inputs")
    return tuple(json.dumps(recorded.get(part)) for part in parts)
