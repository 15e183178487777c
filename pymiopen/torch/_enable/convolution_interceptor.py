"""Kernels for aten::convolution and its gradients."""

import sys
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

from torch import Tensor, is_grad_enabled, is_inference_mode_enabled

from pymiopen._core.bounded import Bounded
from pymiopen._core.descriptors.lowering import Call
from pymiopen._core.descriptors.tensor import FLOATS, LAYOUTS
from pymiopen._core.torch_private import (
    convolution_with_switches,
    cudnn_benchmark,
    cudnn_deterministic,
    cudnn_enabled,
    deterministic_algorithms,
    is_forward_grad_enabled,
    result_format,
)
from pymiopen.torch._enable.candidates import by_miopen
from pymiopen.torch._enable.convolution_race import ConvolutionRaces
from pymiopen.torch._enable.decisions import Decision, Kernel
from pymiopen.torch._enable.interceptor import EVERYTHING, MOST_SHAPES, Interceptor, Note
from pymiopen.torch._enable.job import Job, Operands, Switches
from pymiopen.torch._enable.record import calling_layer

Facts = tuple[Any, ...]
"""aten's stride, padding, dilation, transposed, output_padding and groups; the Switches; then all else that counts."""

_GEOMETRY = 6
_GRADIENTS = ("backward_data", "backward_weights")


def _key(x: Tensor, w: Tensor, facts: Facts) -> Hashable:
    stride, padding, dilation, transposed, extra, *rest = facts
    return (x.shape, w.shape, len(stride), *stride, *padding, len(dilation), *dilation, transposed, *extra, *rest)


def _are_alike(first: Tensor, *others: Tensor | None) -> bool:
    """If not, PyTorch has its own error, and nothing must be decided for the shape."""
    dtype, device = first.dtype, first.get_device()
    return all(other is None or (other.dtype is dtype and other.get_device() == device) for other in others)


def _job(direction: str, x: Tensor, w: Tensor, has_bias: bool, facts: Facts) -> Job | str:
    """The job, or why there is none."""
    dtype, rank = str(x.dtype).removeprefix("torch."), x.dim() - 2
    if dtype not in FLOATS or x.dim() not in LAYOUTS or not x.numel():
        return "pymiopen runs float32, float16 and bfloat16, and nothing empty"
    try:
        memory_format = result_format(x, w, *facts[:_GEOMETRY])
    except RuntimeError:
        return "the shapes do not fit"  # as PyTorch will say

    def per_axis(values: Sequence[int]) -> tuple[int, ...]:
        return tuple(values) * (rank if len(values) == 1 else 1)

    stride, padding, dilation, transposed, extra, groups = facts[:_GEOMETRY]
    switches = Switches(*facts[_GEOMETRY : _GEOMETRY + 3])
    geometry = per_axis(stride), per_axis(padding), per_axis(dilation), transposed, per_axis(extra), groups
    call = Call(tuple(x.shape), tuple(w.shape), dtype, *geometry, switches.deterministic)
    return Job(call, direction, has_bias, memory_format, switches, x.get_device())


class ConvolutionInterceptor(Interceptor):
    """Every convolution of the program passes through its kernels, so those call nothing of ours for one left alone.

    They look a call up by its two shapes, and compare the rest: its `facts`, whose lists are costly to hash.
    """

    def __init__(self, everything: bool, note: Note, register: Callable[[], None]) -> None:
        super().__init__(everything, note, register)
        self.races = ConvolutionRaces()
        self._left_alone: Bounded[Hashable, tuple[Facts, ...]] = Bounded(MOST_SHAPES)

    def forward_kernel(self, theirs: Kernel) -> Kernel:
        left_alone = self._left_alone.get

        def kernel(
            x: Tensor,
            w: Tensor,
            bias: Tensor | None,
            stride: list[int],
            padding: list[int],
            dilation: list[int],
            transposed: bool,
            extra: list[int],
            groups: int,
        ) -> Tensor:
            benchmark, enabled = cudnn_benchmark(), cudnn_enabled()
            deterministic = cudnn_deterministic() or deterministic_algorithms()
            facts = (
                stride, padding, dilation, transposed, extra, groups, benchmark, deterministic, enabled,
                x.stride(), w.stride(), x.dtype, x.get_device(), bias is None,
                # Whether it trains. A compiled model does so within an autograd.Function, where both modes are off.
                is_grad_enabled() or not (is_forward_grad_enabled() or is_inference_mode_enabled()),
            )  # fmt: skip
            if facts not in left_alone((x.shape, w.shape), ()) and (y := self._forward(x, w, bias, facts)) is not None:
                return y
            return convolution_with_switches(
                x, w, bias, stride, padding, dilation, transposed, extra, groups,
                benchmark, deterministic, enabled, True,  # the last, for TF32, is read only for cuDNN
            )  # fmt: skip

        return kernel

    def backward_kernel(self, theirs: Kernel) -> Kernel:
        left_alone, self.races.gradients = self._left_alone.get, theirs

        def kernel(dy: Tensor, x: Tensor, w: Tensor, bias_shape: list[int] | None, *rest: Any) -> Any:
            switches = cudnn_benchmark(), cudnn_deterministic() or deterministic_algorithms(), cudnn_enabled()
            facts = (*rest[:-1], *switches, x.stride(), w.stride(), x.dtype, x.get_device())
            if (facts, rest[-1]) in left_alone((x.shape, w.shape), ()):
                self.count_idle_gradient()
                return theirs(dy, x, w, bias_shape, *rest)
            return self._gradients(dy, x, w, facts, rest[-1], partial(theirs, dy, x, w, bias_shape, *rest[:-1]))

        return kernel

    def _forward(self, x: Tensor, w: Tensor, bias: Tensor | None, facts: Facts) -> Tensor | None:
        key, layer = _key(x, w, facts[:-2]), calling_layer(sys._getframe(1))
        transposed, _, groups = facts[3:_GEOMETRY]
        filters = (w.shape[1] * groups,) if transposed and w.dim() > 1 else w.shape[:1]
        if not _are_alike(x, w, bias) or (bias is not None and bias.shape != filters):
            return None
        if facts[-1] and self.layers.get(key) is None:
            self.remember(self.layers, key, layer)
            self.expect_gradients()
        y = self._take((key, bias is None), "forward", layer, x, w, facts, (x, w, bias))
        if y is None and self.is_left((key, bias is None)):
            self._leave_alone(x, w, facts)
        return y

    def _gradients(
        self, dy: Tensor, x: Tensor, w: Tensor, facts: Facts, wanted: list[bool], theirs: Kernel
    ) -> tuple[Tensor | None, ...]:
        """`wanted` says which of those of x, w and the bias are due. `theirs` takes such a list."""
        if not _are_alike(dy, x, w):
            return tuple(theirs(wanted))
        key = _key(x, w, facts)
        layer, due = self.layers.get(key, "a gradient"), dict(zip(_GRADIENTS, wanted, strict=False))
        dx, dw = (self._take((key, each), each, layer, x, w, facts, (dy, x, w)) if due[each] else None for each in due)
        if dx is None and dw is None:
            if all(self.is_left((key, each)) for each in due if due[each]):
                self._leave_alone(x, w, (facts, wanted))
            return tuple(theirs(wanted))
        self.takes_gradients = True
        if wanted[0] and dx is None:
            dx = theirs([True, False, False])[0]
        if wanted[1] and dw is None:
            dw = theirs([False, True, False])[1]
        return dx, dw, dy.sum([0, *range(2, dy.dim())]) if wanted[2] else None

    def _leave_alone(self, x: Tensor, w: Tensor, facts: Facts) -> None:
        shapes = (x.shape, w.shape)
        self.remember(self._left_alone, shapes, (*self._left_alone.get(shapes, ()), facts))

    def _take(
        self, key: Hashable, direction: str, layer: str, x: Tensor, w: Tensor, facts: Facts, operands: Operands
    ) -> Tensor | None:
        def decide() -> Decision:
            job = _job(direction, x, w, direction == "forward" and operands[2] is not None, facts)
            if isinstance(job, str):
                return Decision(None, direction, job)
            if self.everything:
                return Decision(by_miopen(job), job, EVERYTHING)
            return self.races.decision(job, operands, self.decisions.get(key))

        result: Tensor | None = self.take(key, layer, direction, decide, *operands)
        return result
