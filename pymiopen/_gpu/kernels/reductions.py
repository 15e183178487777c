"""The calls for softmax and the bias gradient."""

from pymiopen._core.descriptors.tensor import TensorSpec
from pymiopen._gpu.kernels.calls import KernelCall
from pymiopen._gpu.kernels.tiling import Passes, ReductionSets

_SHORTEST_ROW = 8  # a shorter row fills no vector, so one thread takes it as a column


def softmax(x: TensorSpec, units: int, axis: int, *, log: bool, backward: bool) -> list[KernelCall]:
    length = x.shape[axis]
    run = x.strides[axis] if length > 1 else x.size
    outer = x.size // (length * run)
    sets = (
        ReductionSets(1, outer, length)
        if run == 1 and length >= _SHORTEST_ROW
        else ReductionSets(outer, run, length, channels_last=True)
    )
    file, inputs = ("softmax_backward.hip", 2) if backward else ("softmax.hip", 1)
    depth = 4 if sets.channels_last and length <= 4 else None
    return Passes(file, x, sets, units, {}, {"LOGARITHM": int(log)}, inputs, fixed_depth=depth).reduction()


def channel_sums(x: TensorSpec, units: int) -> list[KernelCall]:
    """Returns the calls that sum each channel of `x` into `y`."""
    return Passes("sums.hip", x, ReductionSets.by_channel(x), units, {"unit": 1, "divisor": 1}).reduction(writes=False)
