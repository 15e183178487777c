"""The kernel calls for pooling: a reduction if one window covers the whole image, and otherwise pooling.hip."""

import math
from collections.abc import Mapping
from dataclasses import replace

from pymiopen._core.descriptors.sizes import INT_MAX, ceil_div
from pymiopen._core.descriptors.tensor import TensorSpec
from pymiopen._core.descriptors.windows import Windows
from pymiopen._gpu.kernels.calls import BLOCK, MAX_BLOCKS, KernelCall, index_type, source
from pymiopen._gpu.kernels.tiling import Passes, ReductionSets

_MOST_TERMS_OF_A_SHORT_SUM = 64
_AXIS = ("x", "y", "stride", "size", "padding", "dilation", "reach")


def max_pool(windows: Windows, units: int, *, backward: bool) -> list[KernelCall]:
    if _is_global(windows) and math.prod(windows.size) < INT_MAX:
        passes = Passes("global_maximum.hip", windows.x, _planes(windows), units, {}, {"BACKWARD": int(backward)})
        return passes.reduction(writes=backward)
    calls = _WindowCalls(windows, backward=backward)
    if not backward:
        return [calls.make("maxima", over_x=False)]
    winners = {"winners": calls.threads(over_x=False) * calls.lanes * calls.tap_bytes}
    find = calls.make("find_winners", over_x=False, scratch=winners, taps=calls.taps)
    return [find, calls.make("maxima_backward", over_x=True, scratch=winners)]


def avg_pool(
    windows: Windows, units: int, count_padding: bool, divisor: int | None, *, backward: bool
) -> list[KernelCall]:
    taps = math.prod(windows.size)
    unit = 0.5 ** (taps - 1).bit_length()
    if _is_global(windows):
        op = {"unit": unit, "divisor": divisor or taps}
        if backward:
            passes = Passes("global_average_backward.hip", windows.x, _planes(windows), units, op, reduces=False)
            return [passes.elementwise()]
        return Passes("sums.hip", windows.x, _planes(windows), units, op).reduction(writes=False)
    all_alike = not windows.overhangs and (count_padding or not any(windows.padding))
    averaging = {"fixed": divisor or (taps if all_alike else 0), "unit": unit, "count_padding": count_padding}
    name = "averages_backward" if backward else "averages"
    return [_WindowCalls(windows, backward=backward).make(name, over_x=backward, averaging=averaging)]


def _is_global(windows: Windows) -> bool:
    """Whether one window covers all of x. With ceil_mode a dilated window can have x's size, yet skip some of x."""
    covers = windows.size == windows.x.shape[2:] and max(windows.dilation) == 1
    return covers and not any(windows.padding) and windows.y.size == _planes(windows).count


def _planes(windows: Windows) -> ReductionSets:
    """Returns one set for each image and channel. A one-pixel x fits both layouts, so y's layout then decides."""
    x, y = (ReductionSets.by_group(spec, spec.shape[1]) for spec in (windows.x, windows.y))
    return replace(x, channels_last=y.channels_last) if x.pixels == 1 else x


class _WindowCalls:
    """Builds the calls of pooling.hip. A gradient does less arithmetic per index, so its threads take more planes."""

    def __init__(self, windows: Windows, *, backward: bool) -> None:
        x, sets = windows.x, _planes(windows)
        self._windows, self.taps = windows, math.prod(windows.size)
        self._run = sets.channels if sets.channels_last else 1
        self._planes, width = sets.count // self._run, 16 // x.dtype.itemsize
        if self._run % width == 0:
            self._width, self._planes_a_thread = width, 1
            twice = backward and self._run % (2 * width) == 0 and self._run >= 4 * width
            self.lanes = 2 * width if twice else width
        else:
            self._width = 1
            self.lanes = self._planes_a_thread = 1 if self._planes < 32 else 16 if backward else 8
        self._threads_a_pixel = self._run * self._planes_a_thread // self.lanes
        self.tap_bytes = 1 if self.taps < 256 else 4

    def threads(self, *, over_x: bool) -> int:
        pixels = math.prod((self._windows.x if over_x else self._windows.y).shape[2:])
        return ceil_div(self._planes, self._planes_a_thread) * pixels * self._threads_a_pixel

    def _steps(self, spec: TensorSpec) -> dict[str, int]:
        plane = spec.size // self._planes
        return {"plane": plane, "vector": plane if self._width == 1 else self._threads_a_pixel * self._width}

    def make(
        self, name: str, *, over_x: bool, scratch: Mapping[str, int] | None = None, **arguments: object
    ) -> KernelCall:
        windows, threads = self._windows, self.threads(over_x=over_x)
        x, y = windows.x, windows.y
        reaches = [(size - 1) * gap for size, gap in zip(windows.size, windows.dilation, strict=True)]
        columns = (x.shape[2:], y.shape[2:], windows.stride, windows.size, windows.padding, windows.dilation, reaches)
        axes = [(1, 1, 1, 1, 0, 1, 0)] * (5 - x.ndim) + list(zip(*columns, strict=True))
        geometry = {
            **{letter: dict(zip(_AXIS, axis, strict=True)) for letter, axis in zip("dhw", axes, strict=True)},
            "threads_a_pixel": self._threads_a_pixel,
            "x": self._steps(x),
            "y": self._steps(y),
            "threads": threads,
            "planes": self._planes,
            "planes_a_thread": self._planes_a_thread,
            "run": self._run,
        }
        span = max(x.size, y.size) // self._planes * self._planes_a_thread
        largest = max(threads, span, self._planes, self.taps, *reaches, *windows.stride)
        text = source(
            "pooling.hip",
            TYPE=x.dtype.name,
            LANES=self.lanes,
            WIDTH=self._width,
            FLAT=int(x.ndim < 5),
            DILATED=int(max(windows.dilation) > 1),
            INDEX=index_type(largest),
            TAP="unsigned char" if self.tap_bytes == 1 else "unsigned",
            SUM="ShortSum" if self.taps <= _MOST_TERMS_OF_A_SHORT_SUM else "LongSum",
        )
        blocks = min(ceil_div(threads, BLOCK), MAX_BLOCKS)
        return KernelCall(text, name, blocks, {"p": geometry, **arguments}, scratch or {})
