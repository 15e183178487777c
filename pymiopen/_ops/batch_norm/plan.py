"""BatchNorm: a plan for batch norm in inference and in training, and for the gradients of both."""

from pymiopen._core.descriptors.sizes import between
from pymiopen._gpu.device.exchange import describe, first_device
from pymiopen._gpu.device.typing import Array, ArrayOrSpec, StreamLike
from pymiopen._gpu.runtime.handle import Handle
from pymiopen._gpu.runtime.plan import Out, expand_out
from pymiopen._gpu.runtime.planned import Planned
from pymiopen._gpu.runtime.typing import Result, array_method
from pymiopen._ops.batch_norm.operations import (
    BatchNormBackward,
    BatchNormTraining,
    Inference,
    TrainingGradients,
    TrainingResult,
)
from pymiopen._ops.primitive import Primitive, planned_spec
from pymiopen.errors import ArgumentError

_new = tuple.__new__  # builds a named tuple in a third of the time that its constructor takes


class BatchNorm(Planned):
    """A plan for batch norm, in inference and in training. Each direction runs MIOpen's kernel, or says why not.

    Scale, shift and all statistics are float32, with one value per channel.

    Args:
        x: an array (N, C, ...), or a TensorSpec, like those that it will be given.
        epsilon: added to the variance.
        momentum: the weight of each batch in the running statistics. With None, `training` takes none.
        fallback: run pymiopen's own kernel where MIOpen's is wrong or missing.
        handle: where it runs; by default on x's device.
    """

    _directions = ("forward", "backward", "training", "training_backward")

    def __init__(
        self,
        x: ArrayOrSpec,
        *,
        epsilon: float = 1e-5,
        momentum: float | None = 0.1,
        fallback: bool = False,
        handle: Handle | None = None,
    ) -> None:
        self._inference = Inference(planned_spec("x", describe(x, "x"), "batch_norm"), between("epsilon", epsilon, 0))
        self._momentum = None if momentum is None else between("momentum", momentum, 0, 1)
        self._set_up(first_device(x), None, handle, fallback)

    def _operation(self, direction: str) -> Primitive:
        x, epsilon = self._inference.x, self._inference.epsilon
        if direction == "forward":
            return self._inference
        if direction == "training":
            return BatchNormTraining(x, epsilon, self._momentum)
        return BatchNormBackward(x, epsilon if direction == "backward" else None)

    @array_method
    def forward(
        self,
        x: Array,
        scale: Array,
        shift: Array,
        mean: Array,
        variance: Array,
        *,
        out: Array | None = None,
        stream: StreamLike | None = None,
    ) -> Result:
        """Runs batch norm for inference: `(x - mean) / sqrt(variance + epsilon) * scale + shift`.

        Args:
            x: as planned.
            scale: PyTorch's weight.
            shift: PyTorch's bias.
            mean: the running mean.
            variance: the running variance.
            out: takes the result.
            stream: where the work is queued.
        """
        plan = self._plans.get("forward") or self._plan("forward", stream)
        return plan.run((x, scale, shift, mean, variance, out), stream, self._workspace)[-1]

    __call__ = forward

    def backward(
        self,
        dy: Array,
        x: Array,
        scale: Array,
        mean: Array,
        variance: Array,
        *,
        out: Out = None,
        stream: StreamLike | None = None,
    ) -> TrainingGradients:
        """Returns the gradients of `forward`, with constant statistics. MIOpen has none, so this needs `fallback`.

        Args:
            dy: the gradient of the result.
            x, scale, mean, variance: as given to `forward`.
            out: takes the gradient of x or, as a tuple, all three.
            stream: where the work is queued.
        """
        plan = self._plans.get("backward") or self._plan("backward", stream)
        arrays = plan.run((dy, x, scale, mean, variance, *expand_out(out, 3)), stream, self._workspace)
        return TrainingGradients(*arrays[5:])

    def training(
        self,
        x: Array,
        scale: Array,
        shift: Array,
        running_mean: Array | None = None,
        running_variance: Array | None = None,
        *,
        out: Out = None,
        stream: StreamLike | None = None,
    ) -> TrainingResult:
        """Normalises each channel by the batch's own statistics.

        Args:
            x: as planned.
            scale: PyTorch's weight.
            shift: PyTorch's bias.
            running_mean: updated in place. Left out if the plan has no momentum.
            running_variance: updated in place by the unbiased variance. Left out if the plan has no momentum.
            out: takes y or, as a tuple, y and the two saved statistics.
            stream: where the work is queued.
        """
        plan = self._plans.get("training") or self._plan("training", stream)
        y, mean, inverse = out if type(out) is tuple and len(out) == 3 else expand_out(out, 3)
        if (running_mean is None and running_variance is None) is not (self._momentum is None):
            raise ArgumentError("Give running_mean and running_variance, or else make the plan with momentum=None.")
        if self._momentum is None:
            return TrainingResult(*plan.run((x, scale, shift, y, mean, inverse), stream, self._workspace)[3:])
        done = plan.run((x, scale, shift, running_mean, running_variance, y, mean, inverse), stream, self._workspace)
        return _new(TrainingResult, (done[5], done[6], done[7], done[3], done[4]))

    def training_backward(
        self,
        dy: Array,
        x: Array,
        scale: Array,
        saved_mean: Array,
        saved_inverse_deviation: Array,
        *,
        out: Out = None,
        stream: StreamLike | None = None,
    ) -> TrainingGradients:
        """Returns the gradients of `training`.

        Args:
            dy: the gradient of y.
            x, scale: as given to `training`.
            saved_mean, saved_inverse_deviation: as `training` gave them.
            out: takes the gradient of x or, as a tuple, all three.
            stream: where the work is queued.
        """
        plan = self._plans.get("training_backward") or self._plan("training_backward", stream)
        dx, grad_scale, grad_shift = expand_out(out, 3)
        given = (dy, x, scale, saved_mean, saved_inverse_deviation, dx, grad_scale, grad_shift)
        return _new(TrainingGradients, plan.run(given, stream, self._workspace)[5:])
