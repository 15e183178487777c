"""The functions for group, instance and layer norm."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from pymiopen._core.descriptors.activations import ActivationLike
from pymiopen._core.descriptors.tensor import TensorSpec
from pymiopen._gpu.device.typing import Array, StreamLike
from pymiopen._gpu.runtime.cache import run
from pymiopen._gpu.runtime.handle import Handle
from pymiopen._gpu.runtime.plan import Out
from pymiopen._gpu.runtime.typing import Result, array_function
from pymiopen._ops.batch_norm.operations import TrainingGradients
from pymiopen._ops.norms.operations import GroupNormOperation, LayerNormOperation, Norm

_MAKERS: dict[str, Callable[..., Norm]] = {
    "group": GroupNormOperation.of,
    "instance": GroupNormOperation.by_instance,
    "layer": LayerNormOperation.of,
}


def norm_operation(*specs: TensorSpec, kind: str, names: tuple[str, ...], settings: tuple[object, ...]) -> Norm:
    """Returns the group, instance or layer norm for the arrays called `names`; its gradient if dy is among them."""
    given = dict(zip(names, specs, strict=True))
    parameters = {name: given[name] for name in ("scale", "shift") if name in given}
    return replace(_MAKERS[kind](given["x"], parameters, *settings), backward="dy" in given)


def _run(
    kind: str,
    arrays: dict[str, Array | None],
    settings: tuple[object, ...],
    handle: Handle | None,
    out: Out,
    stream: StreamLike | None,
) -> Sequence[Result]:
    given = {name: array for name, array in arrays.items() if array is not None or name in ("x", "dy")}
    return run(norm_operation, given, out, stream, None, handle, False, kind=kind, names=(*given,), settings=settings)


@array_function
def group_norm(
    x: Array,
    groups: int,
    scale: Array | None = None,
    shift: Array | None = None,
    epsilon: float = 1e-5,
    activation: ActivationLike | None = None,
    *,
    handle: Handle | None = None,
    out: Array | None = None,
    stream: StreamLike | None = None,
) -> Result:
    """Normalises each group of channels in each image by its own mean and variance, as in PyTorch.

    Args:
        x: an array (N, C, ...) with any strides.
        groups: how many equal groups the channels make.
        scale: PyTorch's weight, one value per channel, in x's type or float32; None for ones.
        shift: PyTorch's bias, with scale's shape and type; None for zeros.
        epsilon: added to the variance.
        activation: such as "silu"; or a pair such as `("leaky_relu", {"slope": 0.1})`. It takes no second pass.
        handle: where it runs; by default on the arrays' device.
        out: takes the result.
        stream: where the work is queued.

    Returns:
        A DeviceArray, or a NumPy array if every input is on the host; or `out`, if that is given.

    Raises:
        ShapeError, DTypeError: if the arrays and the settings do not fit together.

    Examples:
        >>> x = np.float32([1, 3, 10, 30]).reshape(1, 2, 2)
        >>> mi.group_norm(x, 2).round(3).tolist()
        [[[-1.0, 1.0], [-1.0, 1.0]]]
    """
    arrays = {"x": x, "scale": scale, "shift": shift}
    return _run("group", arrays, (groups, epsilon, activation), handle, out, stream)[-1]


def group_norm_backward(
    dy: Array,
    x: Array,
    groups: int,
    scale: Array | None = None,
    shift: Array | None = None,
    epsilon: float = 1e-5,
    activation: ActivationLike | None = None,
    *,
    handle: Handle | None = None,
    out: Out = None,
    stream: StreamLike | None = None,
) -> TrainingGradients:
    """Returns the gradients of `group_norm` and its activation. Scale's and shift's have their type, or else x's.

    Args:
        dy: the gradient of the result.
        x, groups, scale, shift, epsilon, activation: as given to `group_norm`.
        handle: where it runs; by default on the arrays' device.
        out: takes the gradient of x or, as a tuple, all three.
        stream: where the work is queued.
    """
    arrays = {"dy": dy, "x": x, "scale": scale, "shift": shift}
    return TrainingGradients(*_run("group", arrays, (groups, epsilon, activation), handle, out, stream)[-3:])


@array_function
def instance_norm(
    x: Array,
    scale: Array | None = None,
    shift: Array | None = None,
    epsilon: float = 1e-5,
    activation: ActivationLike | None = None,
    *,
    handle: Handle | None = None,
    out: Array | None = None,
    stream: StreamLike | None = None,
) -> Result:
    """Normalises each channel of each image by its own mean and variance, as in PyTorch with no running statistics.

    Args:
        x: an array (N, C, ...) with one to three spatial axes, and any strides.
        scale: PyTorch's weight, one value per channel, in x's type or float32; None for ones.
        shift: PyTorch's bias, with scale's shape and type; None for zeros.
        epsilon: added to the variance.
        activation: such as "silu"; or a pair such as `("leaky_relu", {"slope": 0.1})`. It takes no second pass.
        handle: where it runs; by default on the arrays' device.
        out: takes the result.
        stream: where the work is queued.
    """
    return _run("instance", {"x": x, "scale": scale, "shift": shift}, (epsilon, activation), handle, out, stream)[-1]


def instance_norm_backward(
    dy: Array,
    x: Array,
    scale: Array | None = None,
    shift: Array | None = None,
    epsilon: float = 1e-5,
    activation: ActivationLike | None = None,
    *,
    handle: Handle | None = None,
    out: Out = None,
    stream: StreamLike | None = None,
) -> TrainingGradients:
    """Returns the gradients of `instance_norm` and its activation. Scale's and shift's have their type, or x's.

    Args:
        dy: the gradient of the result.
        x, scale, shift, epsilon, activation: as given to `instance_norm`.
        handle: where it runs; by default on the arrays' device.
        out: takes the gradient of x or, as a tuple, all three.
        stream: where the work is queued.
    """
    arrays = {"dy": dy, "x": x, "scale": scale, "shift": shift}
    return TrainingGradients(*_run("instance", arrays, (epsilon, activation), handle, out, stream)[-3:])


@array_function
def layer_norm(
    x: Array,
    normalized_shape: int | Sequence[int],
    scale: Array | None = None,
    shift: Array | None = None,
    epsilon: float = 1e-5,
    *,
    handle: Handle | None = None,
    out: Array | None = None,
    stream: StreamLike | None = None,
) -> Result:
    """Normalises over the last axes by their own mean and variance, as in PyTorch.

    Args:
        x: an array of any rank and strides. The result is packed in the order of its axes.
        normalized_shape: the lengths of those axes.
        scale: PyTorch's weight, of that shape, in x's type or float32; None for ones.
        shift: PyTorch's bias, with scale's shape and type; None for zeros.
        epsilon: added to the variance.
        handle: where it runs; by default on the arrays' device.
        out: takes the result.
        stream: where the work is queued.

    Returns:
        A DeviceArray, or a NumPy array if every input is on the host; or `out`, if that is given.

    Raises:
        ShapeError, DTypeError: if the arrays and the settings do not fit together.

    Examples:
        >>> x = np.float32([1, 3, 10, 30]).reshape(1, 2, 2)
        >>> mi.layer_norm(x, (2,)).round(3).tolist()
        [[[-1.0, 1.0], [-1.0, 1.0]]]
    """
    return _run("layer", {"x": x, "scale": scale, "shift": shift}, (normalized_shape, epsilon), handle, out, stream)[-1]


def layer_norm_backward(
    dy: Array,
    x: Array,
    normalized_shape: int | Sequence[int],
    scale: Array | None = None,
    shift: Array | None = None,
    epsilon: float = 1e-5,
    *,
    handle: Handle | None = None,
    out: Out = None,
    stream: StreamLike | None = None,
) -> TrainingGradients:
    """Returns the gradients of `layer_norm`. Scale's and shift's have their type, or else x's.

    Args:
        dy: the gradient of the result.
        x, normalized_shape, scale, shift, epsilon: as given to `layer_norm`.
        handle: where it runs; by default on the arrays' device.
        out: takes the gradient of x or, as a tuple, all three.
        stream: where the work is queued.
    """
    arrays = {"dy": dy, "x": x, "scale": scale, "shift": shift}
    return TrainingGradients(*_run("layer", arrays, (normalized_shape, epsilon), handle, out, stream)[-3:])
