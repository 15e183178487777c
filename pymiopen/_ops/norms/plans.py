"""GroupNorm and LayerNorm: plans for those norms and their gradients."""

from collections.abc import Sequence
from dataclasses import replace

from pymiopen._core.descriptors.sizes import as_bool
from pymiopen._core.descriptors.tensor import TensorSpec
from pymiopen._gpu.device.exchange import describe, first_device
from pymiopen._gpu.device.typing import Array, ArrayOrSpec, StreamLike
from pymiopen._gpu.runtime.handle import Handle
from pymiopen._gpu.runtime.plan import Out, expand_out
from pymiopen._gpu.runtime.planned import Planned
from pymiopen._gpu.runtime.typing import Result, array_method
from pymiopen._ops.batch_norm.operations import TrainingGradients
from pymiopen._ops.norms.operations import GroupNormOperation, LayerNormOperation, Norm
from pymiopen._ops.primitive import planned_spec
from pymiopen.errors import ArgumentError


def _parameters(x: TensorSpec, affine: bool) -> dict[str, TensorSpec]:
    """Returns stand-in specs for scale and shift, of which only the dtype is used."""
    return dict.fromkeys(("scale", "shift"), x) if as_bool("affine", affine) else {}


class _NormPlan(Planned):
    _forward: Norm

    def _operation(self, direction: str) -> Norm:
        return replace(self._forward, backward=direction == "backward")

    def _given(self, scale: Array | None, shift: Array | None) -> tuple[Array | None, ...]:
        if (scale is None) is (shift is None) is (not self._forward.parameters):
            return () if scale is None else (scale, shift)
        raise ArgumentError("Give both scale and shift, or else make the plan with affine=False and give neither.")

    @array_method
    def forward(
        self,
        x: Array,
        scale: Array | None = None,
        shift: Array | None = None,
        *,
        out: Array | None = None,
        stream: StreamLike | None = None,
    ) -> Result:
        """Normalises x.

        Args:
            x: as planned.
            scale: PyTorch's weight, in x's type. Left out if the plan is not affine.
            shift: PyTorch's bias, in x's type. Left out if the plan is not affine.
            out: takes the result.
            stream: where the work is queued.
        """
        plan = self._plans.get("forward") or self._plan("forward", stream)
        return plan.run((x, *self._given(scale, shift), out), stream, self._workspace)[-1]

    __call__ = forward

    def backward(
        self,
        dy: Array,
        x: Array,
        scale: Array | None = None,
        shift: Array | None = None,
        *,
        out: Out = None,
        stream: StreamLike | None = None,
    ) -> TrainingGradients:
        """Returns the gradients of x, scale and shift. Only pymiopen's kernels give them, so this needs `fallback`.

        Args:
            dy: the gradient of the result.
            x, scale, shift: as given to `forward`.
            out: takes the gradient of x or, as a tuple, all three.
            stream: where the work is queued.
        """
        plan = self._plans.get("backward") or self._plan("backward", stream)
        arrays = (dy, x, *self._given(scale, shift), *expand_out(out, 3))
        return TrainingGradients(*plan.run(arrays, stream, self._workspace)[-3:])


class GroupNorm(_NormPlan):
    """A plan for group norm or, with a group for each channel, instance norm. It runs MIOpen's kernel, or says why not.

    Args:
        x: an array (N, C, ...), or a TensorSpec, like those that it will be given.
        groups: how many equal groups the channels make.
        epsilon: added to the variance.
        affine: whether it takes a scale and a shift.
        fallback: run pymiopen's own kernel where MIOpen's is wrong or missing.
        handle: where it runs; by default on x's device.
    """

    def __init__(
        self,
        x: ArrayOrSpec,
        groups: int,
        epsilon: float = 1e-5,
        *,
        affine: bool = True,
        fallback: bool = False,
        handle: Handle | None = None,
    ) -> None:
        spec = planned_spec("x", describe(x, "x"), "group_norm")
        self._forward = GroupNormOperation.of(spec, _parameters(spec, affine), groups, epsilon, None)
        self._set_up(first_device(x), None, handle, fallback)
        self._plan("forward")


class LayerNorm(_NormPlan):
    """A plan for layer norm. It runs MIOpen's kernel, or says why not.

    Args:
        x: an array packed in the order of its axes, or a TensorSpec, like those that it will be given.
        normalized_shape: the lengths of the last axes, over which it normalises.
        epsilon: added to the variance.
        affine: whether it takes a scale and a shift.
        fallback: run pymiopen's own kernel where MIOpen's is wrong or missing.
        handle: where it runs; by default on x's device.
    """

    def __init__(
        self,
        x: ArrayOrSpec,
        normalized_shape: int | Sequence[int],
        epsilon: float = 1e-5,
        *,
        affine: bool = True,
        fallback: bool = False,
        handle: Handle | None = None,
    ) -> None:
        spec = describe(x, "x")
        self._forward = LayerNormOperation.of(spec, _parameters(spec, affine), normalized_shape, epsilon)
        self._forward.require_fit(self._forward.operands[0], spec, any_strides=False)
        self._set_up(first_device(x), None, handle, fallback)
        self._plan("forward")
