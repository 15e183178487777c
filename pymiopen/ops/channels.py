"""Calls of the kernels that sum over each channel."""

from collections.abc import Sequence

from pymiopen.device.kernels import MAX_BLOCKS
from pymiopen.native.calls import At
from pymiopen.ops.kernels import ACTIVATION, activation_arguments, own_kernel
from pymiopen.runtime.binding import KernelCall
from pymiopen.spec.activations import Nonlinearity
from pymiopen.spec.tensor import TensorSpec


def _call(
    name: str, rest: str, x: TensorSpec, device: int, arrays: Sequence[At | None], *constants: float
) -> KernelCall:
    channels = x.shape[1]
    kernel = own_kernel("channels.hip", name, f"{len(arrays)}P3q{rest}", x, device)
    return KernelCall(
        kernel, min(channels, MAX_BLOCKS), arrays, (channels, x.size // channels, x.strides[1], *constants)
    )


def train(
    x: TensorSpec,
    device: int,
    arrays: Sequence[At | None],
    epsilon: float,
    momentum: float,
    activation: Nonlinearity,
    *,
    after_miopen: bool,
) -> KernelCall:
    """The arrays are x, scale, shift, y, the two saved statistics, and any old and new running ones."""
    constants = (epsilon, momentum, after_miopen, *activation_arguments(activation))
    return _call("train", f"2di{ACTIVATION}", x, device, arrays, *constants)


def gradients(
    x: TensorSpec,
    device: int,
    arrays: Sequence[At | None],
    activation: Nonlinearity,
    *,
    frozen_epsilon: float | None = None,
    after_miopen: bool,
) -> KernelCall:
    """The arrays are dy, x, scale, shift if there is an activation, the two statistics, and the three gradients."""
    constants = (frozen_epsilon or 0, frozen_epsilon is not None, after_miopen, *activation_arguments(activation))
    return _call("gradients", f"d2i{ACTIVATION}", x, device, arrays, *constants)


def sums(spec: TensorSpec, device: int, dy: At, result: At) -> KernelCall:
    return _call("sum_channels", "", spec, device, (dy, result))


def spoil_negative(spec: TensorSpec, device: int, variance: At, y: At, epsilon: float) -> KernelCall:
    """Makes NaN of each channel whose variance is negative, as PyTorch does and MIOpen does not."""
    return _call("spoil_negative", "f", spec, device, (variance, y), epsilon)
