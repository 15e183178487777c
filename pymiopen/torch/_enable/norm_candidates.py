"""The candidates for a norm: pymiopen's kernels, adapted to the arguments and results of aten's operators."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from pymiopen.torch._enable.decisions import Kernel
from pymiopen.torch._operators.batch_norm import describe_gradients, describe_inference, describe_training, or_constant
from pymiopen.torch._operators.group_and_layer_norm import describe_norm
from pymiopen.torch._operators.launching import launch

Results = tuple[Tensor | None, ...]


@dataclass(frozen=True, eq=False)
class AtenNorm:
    """Describes one of aten's norm operators. `ours` is pymiopen's kernel, with the same signature."""

    operator: str
    name: str
    ours: Kernel
    x_index: int
    training_index: int | None = None  # the position of the `training` flag, if the operator has one

    @property
    def is_gradient(self) -> bool:
        return self.operator.endswith("backward")

    def native(self, kernels: Mapping[str, Kernel]) -> Kernel:
        """Returns PyTorch's own non-MIOpen kernel, with this operator's signature. `kernels` is by operator."""
        kernel = kernels[self.operator.replace("miopen", "native")]
        return _in_miopens_order(kernel) if self.operator == "miopen_batch_norm_backward" else kernel

    @property
    def is_group_norm(self) -> bool:
        return "group" in self.operator

    def is_supported(self, *arguments: Any) -> bool:
        """Returns whether `ours` can run the call.

        On the CPU, PyTorch keeps a batch norm's statistics in the parameters' type, and pymiopen in float32.
        """
        x, *others = (each for each in arguments[self.x_index :] if isinstance(each, Tensor))
        if self.is_group_norm:
            return x.dim() > 2 and x.shape[:2] == arguments[-5:-3]
        return x.is_cuda or ({each.dtype for each in others if each.dim() == 1} or {x.dtype}) == {torch.float32}

    def settings(self, *arguments: Any) -> tuple[object, ...]:
        """Returns the arguments that a race's result depends on: the groups, and the mask of wanted gradients."""
        return *(arguments[-2:-1] if self.is_group_norm else ()), *(
            tuple(due) for due in arguments if type(due) is list
        )


def _in_float32(parameter: Tensor | None, value: float, x: Tensor) -> Tensor:
    return _contiguous_as(torch.float32, or_constant(parameter, value, x))


def _contiguous_as(dtype: torch.dtype, tensor: Tensor) -> Tensor:
    """Returns the tensor if it is contiguous and of that type, and otherwise such a copy."""
    if tensor.dtype is dtype and tensor.is_contiguous():
        return tensor
    strides = (tensor.shape[-1], 1)[-tensor.dim() :]
    return tensor.new_empty_strided(tensor.shape, strides, dtype=dtype).copy_(tensor)


def _only_wanted(gradients: Sequence[Tensor], wanted: Sequence[bool]) -> Results:
    return tuple(gradient if due else None for gradient, due in zip(gradients, wanted, strict=True))


def _batch_norm(
    x: Tensor,
    scale: Tensor | None,
    shift: Tensor | None,
    mean: Tensor | None,
    variance: Tensor | None,
    training: bool,
    momentum: float,
    epsilon: float,
) -> Results:
    """Returns y and the batch's mean and inverse standard deviation, which are empty in inference."""
    running = [statistic for statistic in (mean, variance) if statistic is not None]
    tensors = (
        x,
        _in_float32(scale, 1, x),
        _in_float32(shift, 0, x),
        *(_contiguous_as(torch.float32, each) for each in running),
    )
    if not training:
        (y,) = launch(describe_inference, tensors, (epsilon, None, ()))
        return y, tensors[1].new_empty(0), tensors[1].new_empty(0)
    results = launch(describe_training, tensors, (momentum if running else 0.0, epsilon))
    for old, new in zip(running, results[3:], strict=True):
        old.copy_(new)
    return tuple(results[:3])


def _batch_norm_gradients(dy: Tensor, x: Tensor, scale: Tensor | None, *rest: Any) -> Results:
    running_mean, running_variance, mean, inverse, training, epsilon, wanted = rest
    statistics = (mean, inverse) if training else (running_mean, running_variance)
    tensors = (dy, x, _in_float32(scale, 1, x), *(_contiguous_as(torch.float32, each) for each in statistics))
    dx, *sums = launch(describe_gradients, tensors, (None if training else epsilon,))
    return _only_wanted(
        [dx, *(total if scale is None else _contiguous_as(scale.dtype, total) for total in sums)], wanted
    )


def _in_miopens_order(gradients: Kernel) -> Kernel:
    """Adapts a kernel to aten::miopen_batch_norm_backward, which has x first, always trains, and has no mask."""
    return lambda x, dy, *rest: gradients(dy, x, *rest[:-1], True, rest[-1], [True] * 3)


def _without_none(**tensors: Tensor | None) -> tuple[tuple[Tensor, ...], tuple[str, ...]]:
    given = {name: tensor for name, tensor in tensors.items() if tensor is not None}
    return tuple(given.values()), tuple(given)


def _group_norm(x: Tensor, scale: Tensor | None, shift: Tensor | None, *rest: Any) -> Results:
    *_, groups, epsilon = rest
    tensors, names = _without_none(x=x, scale=scale, shift=shift)
    y, statistics = launch(describe_norm, tensors, (names, "group", (groups,), epsilon, None, ()))
    dtype, by_group = tensors[-1].dtype, statistics.view(len(x), groups, 3)
    mean, inverse = (x.new_empty_strided(by_group.shape[:2], (groups, 1), dtype=dtype) for _ in range(2))
    return y, mean.copy_(by_group[..., 0]), inverse.copy_(by_group[..., 2])


def _group_norm_gradients(
    dy: Tensor, x: Tensor, mean: Tensor, inverse: Tensor, scale: Tensor | None, *rest: Any
) -> Results:
    *_, groups, wanted = rest
    statistics = x.new_empty_strided((mean.numel(), 3), (3, 1), dtype=torch.float32)
    statistics.copy_(torch.stack([mean, torch.zeros_like(mean), inverse], -1).view(-1, 3))
    tensors, names = _without_none(dy=dy, x=x, scale=scale, statistics=statistics)
    return _only_wanted(launch(describe_norm, tensors, (names, "group", (groups,), 0.0, None, ())), wanted)


_BATCH, _GROUP = "batch norm", "group norm"
NATIVE_BATCH_NORM = [
    AtenNorm("native_batch_norm", _BATCH, _batch_norm, 0, 5),
    AtenNorm("native_batch_norm_backward", f"{_BATCH}'s gradients", _batch_norm_gradients, 1, 7),
]
MIOPEN_BATCH_NORM = [
    AtenNorm("miopen_batch_norm", _BATCH, _batch_norm, 0, 5),
    AtenNorm("miopen_batch_norm_backward", f"{_BATCH}'s gradients", _in_miopens_order(_batch_norm_gradients), 0),
]
GROUP_NORM = [
    AtenNorm("native_group_norm", _GROUP, _group_norm, 0),
    AtenNorm("native_group_norm_backward", f"{_GROUP}'s gradients", _group_norm_gradients, 1),
]
