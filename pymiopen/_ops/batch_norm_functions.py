"""The batch norm functions. Scale, shift and all statistics are float32, with one value per channel."""

from pymiopen._core.descriptors.activations import ActivationLike, Nonlinearity
from pymiopen._core.descriptors.sizes import between
from pymiopen._core.descriptors.tensor import TensorSpec
from pymiopen._gpu.device.typing import Array, StreamLike
from pymiopen._gpu.runtime.cache import run
from pymiopen._gpu.runtime.handle import Handle
from pymiopen._gpu.runtime.operation import Operation
from pymiopen._gpu.runtime.plan import Out
from pymiopen._gpu.runtime.typing import Result, array_function
from pymiopen._ops.batch_norm.operations import (
    BatchNormBackward,
    BatchNormTraining,
    Inference,
    TrainingGradients,
    TrainingResult,
)
from pymiopen._ops.fusion.operation import Fusion
from pymiopen._ops.fusion.recipe import Recipe
from pymiopen.errors import ArgumentError


def inference_operation(x: TensorSpec, *_: TensorSpec, epsilon: float, activation: ActivationLike | None) -> Operation:
    alone = Inference(x.like(), between("epsilon", epsilon, 0))
    if activation is None:
        return alone
    return Fusion(Recipe(alone.x, ("batch_norm",), epsilon=alone.epsilon).with_activation(Nonlinearity.of(activation)))


def _training(x: TensorSpec, *parameters: TensorSpec, epsilon: float, momentum: float) -> BatchNormTraining:
    momentum = between("momentum", momentum, 0, 1)
    return BatchNormTraining(x.like(), between("epsilon", epsilon, 0), momentum if len(parameters) == 4 else None)


def _frozen_gradients(dy: TensorSpec, x: TensorSpec, *_: TensorSpec, epsilon: float) -> BatchNormBackward:
    return BatchNormBackward(x.like(), between("epsilon", epsilon, 0))


def _gradients(dy: TensorSpec, x: TensorSpec, *_: TensorSpec) -> BatchNormBackward:
    return BatchNormBackward(x.like())


@array_function
def batch_norm(
    x: Array,
    scale: Array,
    shift: Array,
    mean: Array,
    variance: Array,
    epsilon: float = 1e-5,
    activation: ActivationLike | None = None,
    *,
    assume_finite: bool = False,
    handle: Handle | None = None,
    out: Array | None = None,
    stream: StreamLike | None = None,
) -> Result:
    """Runs batch norm for inference: `activation((x - mean) / sqrt(variance + epsilon) * scale + shift)`.

    Args:
        x: an array (N, C, ...) with any strides.
        scale: PyTorch's weight. It and the next three are float32, with one value per channel.
        shift: PyTorch's bias.
        mean: the running mean.
        variance: the running variance.
        epsilon: added to the variance.
        activation: such as "relu"; or a pair such as `("leaky_relu", {"slope": 0.1})`. It takes no second pass.
        assume_finite: admit a kernel that is right except for NaN and infinity.
        handle: where it runs; by default on the arrays' device.
        out: takes the result.
        stream: where the work is queued.

    Returns:
        A DeviceArray, or a NumPy array if every input is on the host; or `out`, if that is given.

    Raises:
        ShapeError, DTypeError: if the arrays and the settings do not fit together.

    Examples:
        >>> x, ones = np.full((1, 2, 1, 1), 3, np.float32), np.ones(2, np.float32)
        >>> mi.batch_norm(x, 2 * ones, 0 * ones, ones, 4 * ones, epsilon=0).ravel().tolist()
        [2.0, 2.0]
    """
    arrays = {"x": x, "scale": scale, "shift": shift, "mean": mean, "variance": variance}
    return run(
        inference_operation, arrays, out, stream, None, handle, assume_finite, epsilon=epsilon, activation=activation
    )[-1]


def batch_norm_backward(
    dy: Array,
    x: Array,
    scale: Array,
    mean: Array,
    variance: Array,
    epsilon: float = 1e-5,
    *,
    handle: Handle | None = None,
    out: Out = None,
    stream: StreamLike | None = None,
) -> TrainingGradients:
    """Returns the gradients of `batch_norm`, whose statistics are constants, as when a frozen layer is fine-tuned.

    Args:
        dy: the gradient of the result, before any activation.
        x, scale, mean, variance, epsilon: as given to `batch_norm`.
        handle: where it runs; by default on the arrays' device.
        out: takes the gradient of x or, as a tuple, all three.
        stream: where the work is queued.
    """
    arrays = {"dy": dy, "x": x, "scale": scale, "mean": mean, "variance": variance}
    return TrainingGradients(*run(_frozen_gradients, arrays, out, stream, None, handle, False, epsilon=epsilon)[5:])


def batch_norm_training(
    x: Array,
    scale: Array,
    shift: Array,
    running_mean: Array | None = None,
    running_variance: Array | None = None,
    momentum: float = 0.1,
    epsilon: float = 1e-5,
    *,
    handle: Handle | None = None,
    out: Out = None,
    stream: StreamLike | None = None,
) -> TrainingResult:
    """Normalises each channel by the batch's own statistics, as PyTorch does in training.

    Args:
        x: an array (N, C, ...) with any strides.
        scale: PyTorch's weight. It and the next three are float32, with one value per channel.
        shift: PyTorch's bias.
        running_mean: if given, updated in place.
        running_variance: if given, updated in place by the unbiased variance.
        momentum: the weight of this batch in the running statistics.
        epsilon: added to the variance.
        handle: where it runs; by default on the arrays' device.
        out: takes y or, as a tuple, y and the two saved statistics.
        stream: where the work is queued.

    Returns:
        A TrainingResult, with `y` and the statistics.

    Raises:
        ShapeError, DTypeError: if the arrays and the settings do not fit together.

    Examples:
        >>> x, ones = np.float32([1, 3]).reshape(2, 1, 1, 1), np.ones(1, np.float32)
        >>> mi.batch_norm_training(x, ones, 0 * ones).saved_mean.tolist()
        [2.0]
    """
    arrays = {"x": x, "scale": scale, "shift": shift}
    if running_mean is not None and running_variance is not None:
        arrays |= {"running_mean": running_mean, "running_variance": running_variance}
    elif running_mean is not None or running_variance is not None:
        raise ArgumentError("Give both running_mean and running_variance, or neither.")
    done = run(_training, arrays, out, stream, None, handle, False, epsilon=epsilon, momentum=momentum)
    return TrainingResult(*done[-3:], *done[3:-3])


def batch_norm_training_backward(
    dy: Array,
    x: Array,
    scale: Array,
    saved_mean: Array,
    saved_inverse_deviation: Array,
    *,
    handle: Handle | None = None,
    out: Out = None,
    stream: StreamLike | None = None,
) -> TrainingGradients:
    """Returns the gradients of `batch_norm_training`.

    Args:
        dy: the gradient of y.
        x, scale: as given to `batch_norm_training`.
        saved_mean, saved_inverse_deviation: as `batch_norm_training` gave them.
        handle: where it runs; by default on the arrays' device.
        out: takes the gradient of x or, as a tuple, all three.
        stream: where the work is queued.
    """
    arrays = {"dy": dy, "x": x, "scale": scale}
    arrays |= {"saved_mean": saved_mean, "saved_inverse_deviation": saved_inverse_deviation}
    return TrainingGradients(*run(_gradients, arrays, out, stream, None, handle, False)[5:])
