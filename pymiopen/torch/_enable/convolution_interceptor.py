"""The kernels that replace aten::convolution and aten::convolution_backward in PyTorch's dispatcher."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, is_grad_enabled, is_inference_mode_enabled

from pymiopen._core.bounded import BoundedCache
from pymiopen._core.descriptors.lowering import AtenConvCall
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
from pymiopen.torch._enable.convolution_candidates import by_miopen
from pymiopen.torch._enable.convolution_job import ConvolutionJob, Operands, Switches
from pymiopen.torch._enable.convolution_race import ConvolutionRaces
from pymiopen.torch._enable.decisions import Decision, Kernel, ShapeState
from pymiopen.torch._enable.interceptor import EVERYTHING, MOST_SHAPES, CountCall, Interceptor
from pymiopen.torch._enable.summary import calling_layer
from pymiopen.torch._operators.operands import for_each_axis

RawKey = tuple[Any, ...]
"""The hot path's bare tuple: the fields of a ConvolutionKey from `stride` on, with aten's lists, and one item more.

That item says whether a forward call trains, or which gradients a backward call wants.
"""


class ConvolutionKey(NamedTuple):
    """Holds all that decides how one direction of a convolution runs."""

    direction: str
    x_shape: torch.Size
    w_shape: torch.Size
    stride: tuple[int, ...]
    padding: tuple[int, ...]
    dilation: tuple[int, ...]
    transposed: bool
    output_padding: tuple[int, ...]
    groups: int
    benchmark: bool
    deterministic: bool
    miopen_enabled: bool
    x_strides: tuple[int, ...]
    w_strides: tuple[int, ...]
    dtype: torch.dtype
    device: int
    has_bias: bool = False  # left out for a gradient

    @classmethod
    def of(cls, direction: str, x: Tensor, w: Tensor, raw: RawKey) -> Self:
        stride, padding, dilation, transposed, output_padding, groups, *rest, _ = raw
        geometry = tuple(stride), tuple(padding), tuple(dilation), transposed, tuple(output_padding), groups
        return cls(direction, x.shape, w.shape, *geometry, *rest)


def _share_type_and_device(first: Tensor, *others: Tensor | None) -> bool:
    """Returns False for operands that PyTorch will refuse. Such a call must not decide anything for its shape."""
    dtype, device = first.dtype, first.get_device()
    return all(other is None or (other.dtype is dtype and other.get_device() == device) for other in others)


def _job(key: ConvolutionKey, x: Tensor, w: Tensor) -> ConvolutionJob | str:
    """Returns the job for a key, or the reason why pymiopen cannot run it."""
    dtype = str(key.dtype).removeprefix("torch.")
    if dtype not in FLOATS or x.dim() not in LAYOUTS or not x.numel():
        return "pymiopen runs float32, float16 and bfloat16, and nothing empty"
    stride, padding, dilation, output_padding = (
        tuple(for_each_axis(x, values)) for values in (key.stride, key.padding, key.dilation, key.output_padding)
    )
    geometry = stride, padding, dilation, key.transposed, output_padding, key.groups
    try:
        memory_format = result_format(x, w, *geometry)
    except RuntimeError:
        return "the shapes do not fit"  # PyTorch will raise its own error
    call = AtenConvCall(tuple(x.shape), tuple(w.shape), dtype, *geometry, key.deterministic)
    switches = Switches(key.benchmark, key.deterministic, key.miopen_enabled)
    return ConvolutionJob(call, key.direction, key.has_bias, memory_format, switches, key.device)


class ConvolutionInterceptor(Interceptor):
    """Makes the kernels through which every convolution of the program passes.

    The hot path is a call that is left to PyTorch, and it calls no function of pymiopen's. It finds the call's two
    shapes in `_left_alone` and compares raw keys, because aten's lists are costly to hash.
    """

    def __init__(self, everything: bool, count_call: CountCall, register: Callable[[], None]) -> None:
        super().__init__(everything, count_call, register)
        self.races = ConvolutionRaces()
        self._left_alone: BoundedCache[tuple[torch.Size, torch.Size], tuple[RawKey, ...]] = BoundedCache(MOST_SHAPES)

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
            raw = (
                stride, padding, dilation, transposed, extra, groups, benchmark, deterministic, enabled,
                x.stride(), w.stride(), x.dtype, x.get_device(), bias is not None,
                # Whether the call trains. A compiled model trains in an autograd.Function, with both grad modes off.
                is_grad_enabled() or not (is_forward_grad_enabled() or is_inference_mode_enabled()),
            )  # fmt: skip
            if raw not in left_alone((x.shape, w.shape), ()) and (y := self._forward(x, w, bias, raw)) is not None:
                return y
            return convolution_with_switches(
                x, w, bias, stride, padding, dilation, transposed, extra, groups,
                benchmark, deterministic, enabled, True,  # the last allows TF32, and only cuDNN reads it
            )  # fmt: skip

        return kernel

    def backward_kernel(self, theirs: Kernel) -> Kernel:
        left_alone, self.races.gradients = self._left_alone.get, theirs

        def kernel(dy: Tensor, x: Tensor, w: Tensor, bias_shape: list[int] | None, *rest: Any) -> Any:
            switches = cudnn_benchmark(), cudnn_deterministic() or deterministic_algorithms(), cudnn_enabled()
            raw = (*rest[:-1], *switches, x.stride(), w.stride(), x.dtype, x.get_device(), rest[-1])
            if raw in left_alone((x.shape, w.shape), ()):
                self.count_idle_gradient()
                return theirs(dy, x, w, bias_shape, *rest)
            return self._gradients(dy, x, w, raw, rest[-1], partial(theirs, dy, x, w, bias_shape, *rest[:-1]))

        return kernel

    def _forward(self, x: Tensor, w: Tensor, bias: Tensor | None, raw: RawKey) -> Tensor | None:
        """Returns y, or None if PyTorch is to run the call."""
        key, trains = ConvolutionKey.of("forward", x, w, raw), raw[-1]
        filters = (w.shape[1] * key.groups,) if key.transposed and w.dim() > 1 else w.shape[:1]
        if not _share_type_and_device(x, w, bias) or (bias is not None and bias.shape != filters):
            return None
        state, layer = self.state_of(key), calling_layer(sys._getframe(1))
        if trains and state.trained_layer is None:
            state.trained_layer = layer
            self.expect_gradients()
        decide = partial(self._decide, key, state, x, w, (x, w, bias))
        y: Tensor | None = self.take(state, layer, "forward", decide, x, w, bias)
        if state.is_left_for_good:
            self._leave_alone(x, w, raw)
        return y

    def _gradients(
        self, dy: Tensor, x: Tensor, w: Tensor, raw: RawKey, wanted: list[bool], theirs: Kernel
    ) -> tuple[Tensor | None, ...]:
        """Returns the gradients of x, w and the bias that the mask `wanted` asks for. `theirs` takes such a mask."""
        if not _share_type_and_device(dy, x, w):
            return tuple(theirs(wanted))
        dx, dx_is_left = self._gradient("backward_data", dy, x, w, raw) if wanted[0] else (None, True)
        dw, dw_is_left = self._gradient("backward_weights", dy, x, w, raw) if wanted[1] else (None, True)
        if dx is None and dw is None:
            if dx_is_left and dw_is_left:
                self._leave_alone(x, w, raw)
            return tuple(theirs(wanted))
        self.takes_gradients = True
        if wanted[0] and dx is None:
            dx = theirs([True, False, False])[0]
        if wanted[1] and dw is None:
            dw = theirs([False, True, False])[1]
        return dx, dw, dy.sum([0, *range(2, dy.dim())]) if wanted[2] else None

    def _gradient(self, direction: str, dy: Tensor, x: Tensor, w: Tensor, raw: RawKey) -> tuple[Tensor | None, bool]:
        """Returns one gradient, or None if PyTorch is to compute it; and whether it is left to PyTorch for good."""
        key = ConvolutionKey.of(direction, x, w, raw)
        state = self.state_of(key)
        if state.trained_layer is None:
            forwards = [self.states.get(key._replace(direction="forward", has_bias=each)) for each in (True, False)]
            state.trained_layer = next((each.trained_layer for each in forwards if each and each.trained_layer), None)
        decide = partial(self._decide, key, state, x, w, (dy, x, w))
        gradient = self.take(state, state.trained_layer or "a gradient", direction, decide, dy, x, w)
        return gradient, state.is_left_for_good

    def _leave_alone(self, x: Tensor, w: Tensor, raw: RawKey) -> None:
        shapes = (x.shape, w.shape)
        self.remember(self._left_alone, shapes, (*self._left_alone.get(shapes, ()), raw))

    def _decide(self, key: ConvolutionKey, state: ShapeState, x: Tensor, w: Tensor, operands: Operands) -> Decision:
        job = _job(key, x, w)
        if isinstance(job, str):
            return Decision(None, key.direction, job)
        if self.everything:
            return Decision(by_miopen(job), job, EVERYTHING)
        return self.races.decision(job, operands, state.decision)
