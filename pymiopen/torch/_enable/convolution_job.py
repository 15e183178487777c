"""ConvolutionJob: one direction of one of PyTorch's convolutions, at one size."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from pymiopen._core.descriptors.geometry import output_lengths
from pymiopen._core.descriptors.lowering import AtenConvCall
from pymiopen._core.descriptors.problem import Problem
from pymiopen.errors import ShapeError

Operands = tuple[Tensor, Tensor, Tensor | None]
"""The operands are (x, w, bias) in the forward direction, and (dy, x, w) for either gradient."""


class Switches(NamedTuple):
    """Holds the flags of torch.backends.cudnn, which under ROCm control MIOpen."""

    benchmark: bool
    deterministic: bool
    enabled: bool


@dataclass(frozen=True)
class ConvolutionJob:
    """Describes one direction of a call. It builds a Problem only on request, as that is most of a new size's cost."""

    call: AtenConvCall
    direction: str
    has_bias: bool
    memory_format: torch.memory_format  # the format that PyTorch would give the result
    switches: Switches
    device: int

    @property
    def channels_last(self) -> bool:
        return self.memory_format != torch.contiguous_format

    @property
    def problem(self) -> Problem:
        return self.call.problem(self.direction, self.channels_last)

    @property
    def y(self) -> tuple[int, ...]:
        call = self.call
        channels = call.w[1] * call.groups if call.transposed else call.w[0]
        return call.x[0], channels, *output_lengths(call.x[2:], call.w[2:], *call.geometry[:5])

    @property
    def multiply_adds(self) -> int:
        return math.prod(self.call.x if self.call.transposed else self.y) * math.prod(self.call.w[1:])

    @property
    def goes_to_miopen(self) -> bool:
        """Whether PyTorch by itself would call MIOpen."""
        return self.switches.enabled and not self.call.why_not_miopen()

    @property
    def layer(self) -> tuple[object, ...]:
        """The job less its batch, spatial sizes and device. A race's result is stored under this value."""
        call = self.call
        return call.w, call.dtype, call.geometry, self.direction, self.has_bias, self.memory_format, self.switches

    def halved(self) -> "ConvolutionJob | None":
        """Returns the job with half the batch, or else half the longest axis; or None if that would be too small."""
        shape = list(self.call.x)
        axis = 0 if shape[0] > 1 else max(range(2, len(shape)), key=shape.__getitem__)
        shape[axis] //= 2
        half = replace(self, call=replace(self.call, x=tuple(shape)))
        return half if shape[axis] and min(half.y) > 0 else None

    def __str__(self) -> str:
        try:
            return str(self.problem)
        except ShapeError:
            return self.call.describe(self.direction)
