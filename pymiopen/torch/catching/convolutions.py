"""Kernels for aten::convolution and its gradients."""

import sys
from collections.abc import Callable, Hashable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, is_grad_enabled, is_inference_mode_enabled

from pymiopen._bounded import Bounded
from pymiopen._torch_private import (
    convolution_with_switches,
    cudnn_benchmark,
    cudnn_deterministic,
    cudnn_enabled,
    determinism_is_on,
    deterministic_algorithms,
    is_forward_grad_enabled,
    result_format,
)
from pymiopen.descriptors.problem import Problem
from pymiopen.descriptors.tensor import FLOATS, LAYOUTS
from pymiopen.device.capture import capture_under_way
from pymiopen.ops.conv.operation import Convolve
from pymiopen.ops.fusion.operation import Fusion
from pymiopen.ops.fusion.recipe import Recipe
from pymiopen.ops.fusion.steps import Bias, Conv
from pymiopen.runtime.handle import as_handle
from pymiopen.runtime.operation import Operation
from pymiopen.solvers.ranking import Ranking
from pymiopen.solvers.routes import fair_workspace, takeover
from pymiopen.torch.catching.catcher import EVERYTHING, MOST_SHAPES, Catcher, Kernel, Note
from pymiopen.torch.catching.record import calling_layer
from pymiopen.torch.launching import launch, stream_for
from pymiopen.workloads.lowering import Call

Facts = tuple[Any, ...]
"""aten's stride, padding, dilation, transposed, output_padding and groups; then all else that a decision rests on."""

_GEOMETRY = 6
_GRADIENTS = ("backward_data", "backward_weights")


class _Way(NamedTuple):
    """How one direction of a call is run."""

    problem: Problem  # in the layout that it runs in
    workspace_limit: int
    strides: tuple[int, ...] | None  # those of PyTorch's own result, if that is in the other layout
    what: str
    why: str


def _key(x: Tensor, w: Tensor, facts: Facts) -> Hashable:
    return (x.shape, w.shape, *[tuple(fact) if type(fact) is list else fact for fact in facts])


def _are_alike(tensors: Sequence[Tensor]) -> bool:
    """If not, PyTorch has its own error, and nothing must be decided for the shape."""
    return all(tensor.dtype == tensors[0].dtype and tensor.device == tensors[0].device for tensor in tensors)


def _describe(tensors: Sequence[Tensor], problem: Problem) -> Operation:
    if len(tensors) == 2:
        return Convolve(problem)
    return Fusion(Recipe(problem.x).then(Conv(problem)).then(Bias()), "PyTorch does not fuse it")


def _run(way: _Way, tensors: Sequence[Tensor]) -> Tensor:
    (result,) = launch(_describe, tensors, (way.problem,), workspace_limit=way.workspace_limit)
    return result if way.strides is None else result.new_empty_strided(result.shape, way.strides).copy_(result)


class Convolutions(Catcher):
    """Every convolution of the program passes through its kernels, so those call nothing of ours for one left alone.

    They look a call up by its two shapes, and compare the rest: its `facts`, whose lists are costly to hash.
    """

    def __init__(self, everything: bool, note: Note, register: Callable[[], None]) -> None:
        super().__init__(everything, note, register)
        self._left_alone: Bounded[Hashable, tuple[Facts, ...]] = Bounded(MOST_SHAPES)
        self._ways: Bounded[Hashable, _Way | None] = Bounded(MOST_SHAPES)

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
            deterministic, enabled = cudnn_deterministic() or deterministic_algorithms(), cudnn_enabled()
            facts = (
                stride, padding, dilation, transposed, extra, groups,
                x.stride(), w.stride(), x.dtype, x.get_device(), deterministic, enabled,
                # Whether it trains. A compiled model does so within an autograd.Function, where both modes are off.
                is_grad_enabled() or not (is_forward_grad_enabled() or is_inference_mode_enabled()),
            )  # fmt: skip
            if facts not in left_alone((x.shape, w.shape), ()) and (y := self._forward(x, w, bias, facts)) is not None:
                return y
            return convolution_with_switches(
                x, w, bias, stride, padding, dilation, transposed, extra, groups,
                cudnn_benchmark(), deterministic, enabled, True,  # the last, for TF32, is read only for cuDNN
            )  # fmt: skip

        return kernel

    def backward_kernel(self, theirs: Kernel) -> Kernel:
        left_alone = self._left_alone.get

        def kernel(dy: Tensor, x: Tensor, w: Tensor, bias_shape: list[int] | None, *rest: Any) -> Any:
            switches = cudnn_deterministic() or deterministic_algorithms(), cudnn_enabled()
            facts = (*rest[:-1], x.stride(), w.stride(), x.dtype, x.get_device(), *switches)
            if (facts, rest[-1]) in left_alone((x.shape, w.shape), ()):
                return theirs(dy, x, w, bias_shape, *rest)
            return self._gradients(dy, x, w, facts, rest[-1], partial(theirs, dy, x, w, bias_shape, *rest[:-1]))

        return kernel

    def _forward(self, x: Tensor, w: Tensor, bias: Tensor | None, facts: Facts) -> Tensor | None:
        key, arguments, in_training = _key(x, w, facts[:-1]), (x, w, *facts[:_GEOMETRY]), facts[-1]
        layer = self.remember(self.layers, key, calling_layer(sys._getframe(1)))
        tensors = (x, w) if bias is None else (x, w, bias)
        if not _are_alike(tensors):
            return None
        y = self._take(key, "forward", layer, tensors, arguments)
        if (
            in_training
            and not self.takes_gradients
            and any(self._way(key, each, layer, arguments) for each in _GRADIENTS)
        ):
            self.expect_gradients()
        if y is None and self._is_left(key, "forward") and not capture_under_way():
            self._leave_alone(x, w, facts)
        return y

    def _gradients(
        self, dy: Tensor, x: Tensor, w: Tensor, facts: Facts, wanted: list[bool], theirs: Kernel
    ) -> tuple[Tensor | None, ...]:
        """`wanted` says which of those of x, w and the bias are due. `theirs` takes such a list."""
        key, arguments = _key(x, w, facts), (x, w, *facts[:_GEOMETRY])
        if not _are_alike((dy, x, w)):
            return tuple(theirs(wanted))
        layer = self.layers.get(key, "a gradient")
        dx = self._take(key, "backward_data", layer, (dy, w), arguments) if wanted[0] else None
        dw = self._take(key, "backward_weights", layer, (dy, x), arguments) if wanted[1] else None
        if dx is None and dw is None:
            if all(self._is_left(key, direction) for direction, due in zip(_GRADIENTS, wanted, strict=False) if due):
                self._leave_alone(x, w, (facts, wanted))
            return tuple(theirs(wanted))
        if wanted[0] and dx is None:
            dx = theirs([True, False, False])[0]
        if wanted[1] and dw is None:
            dw = theirs([False, True, False])[1]
        return dx, dw, dy.sum([0, *range(2, dy.dim())]) if wanted[2] else None

    def _is_left(self, key: Hashable, direction: str) -> bool:
        return self._ways.get((key, direction), "undecided") is None

    def _leave_alone(self, x: Tensor, w: Tensor, facts: Facts) -> None:
        shapes = (x.shape, w.shape)
        self.remember(self._left_alone, shapes, (*self._left_alone.get(shapes, ()), facts))

    def _take(
        self, key: Hashable, direction: str, layer: str, tensors: Sequence[Tensor], arguments: Sequence[Any]
    ) -> Tensor | None:
        """The result of one direction; None if PyTorch is to run it. `arguments` are x, w and the geometry."""
        way = self._way(key, direction, layer, arguments)
        if way is None or any(bias.shape != way.problem.y.shape[1:2] for bias in tensors[2:]):
            return None
        result, worth_retrying = self.attempt(partial(_run, way, tensors), layer, way.what)
        if result is not None:
            self.note(layer, way.what, way.why, taken=True)
        elif not worth_retrying:
            self.remember(self._ways, (key, direction), None)
        return result

    def _way(self, key: Hashable, direction: str, layer: str, arguments: Sequence[Any]) -> _Way | None:
        """Nothing is decided during a graph capture."""
        if (key, direction) not in self._ways and not capture_under_way():
            call = Call.of(*arguments, deterministic=determinism_is_on())
            way, _ = self.attempt(partial(self._decide, call, direction, arguments), layer, call.describe(direction))
            self.remember(self._ways, (key, direction), way)
        return self._ways.get((key, direction))

    def _decide(self, call: Call, direction: str, arguments: Sequence[Any]) -> _Way | None:
        if call.dtype not in FLOATS or len(call.x) not in LAYOUTS:
            return None
        if not self.everything and (call.why_not_miopen() or not cudnn_enabled()):
            return None
        try:
            last = result_format(*arguments) != torch.contiguous_format
        except RuntimeError:  # the shapes do not fit, as PyTorch will say
            return None
        problem, lowered = call.problem(direction, last), call.lowered(direction, last)
        stream = stream_for(arguments[:2])
        context = as_handle(None, stream.device, stream)._context(problem.deterministic)
        rank = cache(partial(Ranking, context))
        theirs = () if isinstance(lowered, str) else lowered  # PyTorch cuts a large batch up itself
        better = next(filter(None, (takeover(part, rank) for part in theirs)), None)
        if better is None:
            return _Way(problem, fair_workspace(problem), None, str(problem), EVERYTHING) if self.everything else None
        ours = problem.replace(layout=better.route.problem.layout)
        strides = None if ours.layout == problem.layout else problem.output.strides
        return _Way(ours, fair_workspace(better.problem), strides, str(problem), str(better))
