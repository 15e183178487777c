"""Epilogue: bias, residual, batch norm and an activation or its gradient, as one pass of pymiopen's own kernel."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum

from pymiopen.device.kernels import blocks_for
from pymiopen.native.calls import At
from pymiopen.ops.kernels import ACTIVATION, activation_arguments, own_kernel
from pymiopen.runtime.binding import KernelCall, bind
from pymiopen.runtime.operation import Launch
from pymiopen.spec.activations import IDENTITY, Nonlinearity
from pymiopen.spec.tensor import TensorSpec

_POINTERS = ("source", "target", "dy", "bias", "z", "scale", "shift", "mean", "spread")


class Stage(IntEnum):
    """As in epilogue.hip."""

    BIAS = 1
    ADD = 2
    NORMALISE = 3
    NORMALISE_BY_SAVED = 4


@dataclass(frozen=True)
class Epilogue:
    spec: TensorSpec
    stages: tuple[Stage, ...] = ()
    activation: Nonlinearity = IDENTITY
    z_scale: float = 1.0
    epsilon: float = 0.0

    def launch(self, device: int, positions: Mapping[str, int]) -> Launch:
        """`positions` says where in a launch each of the kernel's arrays is. With "dy", it gives the gradient."""
        spec, stages = self.spec, (*self.stages, 0, 0, 0)[:3]
        channels = (spec.shape[1], spec.strides[1]) if self.stages else (1, 1)
        kernel = own_kernel("epilogue.hip", "epilogue", f"9P3q3i2f{ACTIVATION}", spec, device)
        constants = (spec.size, *channels, *stages, self.z_scale, self.epsilon, *activation_arguments(self.activation))
        arrays = [At(positions[name]) if name in positions else None for name in _POINTERS]
        return bind(KernelCall(kernel, blocks_for(spec.size), arrays, constants))
