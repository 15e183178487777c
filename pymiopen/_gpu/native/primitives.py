"""Builds the Calls for MIOpen's operations other than convolution. Callers must validate every argument."""

import math
from collections.abc import Sequence

from pymiopen._core.descriptors.activations import Nonlinearity
from pymiopen._core.descriptors.tensor import TensorSpec
from pymiopen._gpu.native.calls import ONE, SCRATCH, ZERO, ArrayAt, Call
from pymiopen._gpu.native.library import NULL, load
from pymiopen._gpu.native.objects import Owned, tensor_descriptor
from pymiopen._gpu.native.status import call


def activation_mode(activation: Nonlinearity) -> int:
    return int(getattr(load().lib, str(activation.mode)))


def _activation_descriptor(activation: Nonlinearity) -> Owned:
    descriptor = Owned.create("ActivationDescriptor")
    call("miopenSetActivationDescriptor", descriptor.handle, activation_mode(activation), *activation.alpha_beta_gamma)
    return descriptor


def _flat(spec: TensorSpec) -> Owned:
    return tensor_descriptor(TensorSpec((1, 1, 1, spec.size), spec.dtype))


def activation_forward(handle: Owned, activation: Nonlinearity, spec: TensorSpec, x: ArrayAt, y: ArrayAt) -> Call:
    flat = _flat(spec)
    return Call("miopenActivationForward", handle, _activation_descriptor(activation), ONE, flat, x, ZERO, flat, y)


def activation_backward(
    handle: Owned, activation: Nonlinearity, spec: TensorSpec, y: ArrayAt, dy: ArrayAt, x: ArrayAt, dx: ArrayAt
) -> Call:
    flat, descriptor = _flat(spec), _activation_descriptor(activation)
    return Call("miopenActivationBackward", handle, descriptor, ONE, flat, y, flat, dy, flat, x, ZERO, flat, dx)


def _softmax_settings(log: bool) -> tuple[int, int]:
    lib = load().lib
    return lib.MIOPEN_SOFTMAX_LOG if log else lib.MIOPEN_SOFTMAX_ACCURATE, lib.MIOPEN_SOFTMAX_MODE_CHANNEL


def softmax_forward(handle: Owned, spec: TensorSpec, log: bool, x: ArrayAt, y: ArrayAt) -> Call:
    """Returns the Call for a softmax over the channels of a 4-D tensor."""
    tensor = tensor_descriptor(spec)
    return Call("miopenSoftmaxForward_V2", handle, ONE, tensor, x, ZERO, tensor, y, *_softmax_settings(log))


def softmax_backward(handle: Owned, spec: TensorSpec, log: bool, y: ArrayAt, dy: ArrayAt, dx: ArrayAt) -> Call:
    tensor, settings = tensor_descriptor(spec), _softmax_settings(log)
    return Call("miopenSoftmaxBackward_V2", handle, ONE, tensor, y, tensor, dy, ZERO, tensor, dx, *settings)


def bias_gradient(handle: Owned, spec: TensorSpec, dy: ArrayAt, gradient: ArrayAt) -> Call:
    """Returns the Call that sums each channel of a 4-D channels-first `dy`."""
    bias = tensor_descriptor(TensorSpec((1, spec.shape[1], 1, 1), spec.dtype))
    return Call("miopenConvolutionBackwardBias", handle, ONE, tensor_descriptor(spec), dy, ZERO, bias, gradient)


def _norm_descriptors(spec: TensorSpec) -> tuple[int, Owned, Owned]:
    per_channel = spec.like((1, spec.shape[1], 1, 1), "float32")
    return load().lib.miopenBNSpatial, tensor_descriptor(spec), tensor_descriptor(per_channel)


def batch_norm_inference(
    handle: Owned, spec: TensorSpec, x: ArrayAt, y: ArrayAt, parameters: Sequence[ArrayAt], epsilon: float
) -> Call:
    """Returns the Call for inference batch norm. The parameters are scale, shift, mean and variance."""
    mode, tensor, per_channel = _norm_descriptors(spec)
    head = (handle, mode, ONE, ZERO, tensor, x, tensor, y, per_channel)
    return Call("miopenBatchNormalizationForwardInference", *head, *parameters, epsilon)


def batch_norm_training(
    handle: Owned,
    spec: TensorSpec,
    x: ArrayAt,
    y: ArrayAt,
    scale: ArrayAt,
    shift: ArrayAt,
    epsilon: float,
    saved: Sequence[ArrayAt],
) -> Call:
    """Returns the Call for training batch norm, which updates no running statistics."""
    mode, tensor, per_channel = _norm_descriptors(spec)
    head = (handle, mode, ONE, ZERO, tensor, x, tensor, y, per_channel)
    return Call("miopenBatchNormalizationForwardTraining", *head, scale, shift, 1.0, NULL, NULL, epsilon, *saved)


def batch_norm_backward(
    handle: Owned,
    spec: TensorSpec,
    x: ArrayAt,
    dy: ArrayAt,
    scale: ArrayAt,
    saved: Sequence[ArrayAt],
    gradients: Sequence[ArrayAt],
) -> Call:
    """Returns the Call for the gradients of x, scale and shift. Given saved statistics, MIOpen ignores epsilon."""
    mode, tensor, per_channel = _norm_descriptors(spec)
    head = (handle, mode, ONE, ZERO, ONE, ZERO, tensor, x, tensor, dy, tensor, gradients[0], per_channel)
    return Call("miopenBatchNormalizationBackward", *head, scale, *gradients[1:], 1e-5, *saved)


class NativePooling:
    """Builds the Calls for 2-D or 3-D pooling. `mode` names a miopenPoolingMode_t."""

    def __init__(
        self,
        handle: Owned,
        mode: str,
        x: TensorSpec,
        y: TensorSpec,
        size: Sequence[int],
        padding: Sequence[int],
        stride: Sequence[int],
    ) -> None:
        lib, descriptor = load().lib, Owned.create("PoolingDescriptor")
        call("miopenSetNdPoolingDescriptor", descriptor.handle, getattr(lib, mode), len(size), size, padding, stride)
        call("miopenSetPoolingIndexType", descriptor.handle, lib.miopenIndexUint32)
        call("miopenSetPoolingWorkSpaceIndexMode", descriptor.handle, lib.miopenPoolingWorkspaceIndexImage)
        self._head, self._x, self._y = (handle, descriptor, ONE), tensor_descriptor(x), tensor_descriptor(y)
        self.indices_size = 4 * y.size

    def forward(self, x: ArrayAt, y: ArrayAt, *, keep_indices: bool = False) -> Call:
        """Returns the forward Call. With `keep_indices`, it writes the positions of the maxima to the workspace."""
        indices = (True, SCRATCH, self.indices_size) if keep_indices else (False, NULL, 0)
        return Call("miopenPoolingForward", *self._head, self._x, x, ZERO, self._y, y, *indices)

    def backward(self, dy: ArrayAt, dx: ArrayAt) -> Call:
        """Returns the backward Call. MIOpen reads neither y nor x, so dy and dx are passed in their place."""
        tensors = (self._y, dy, self._y, dy, self._x, dx, ZERO, self._x, dx)
        return Call("miopenPoolingBackward", *self._head, *tensors, SCRATCH)


def _norm_arguments(
    x: TensorSpec, parameters: int, sets: tuple[int, ...], arrays: Sequence[ArrayAt | None]
) -> list[object]:
    """Returns the mode, then a descriptor and a pointer for each of x, scale, shift, y and the saved statistics."""
    lib = load().lib
    vector, saved = TensorSpec((parameters,), x.dtype), TensorSpec(sets, x.dtype)
    arguments: list[object] = [lib.MIOPEN_WEIGHT_BIAS if arrays[1] else lib.MIOPEN_ELEMENTWISE_AFFINE]
    for spec, array in zip((x, vector, vector, x, saved, saved), arrays, strict=True):
        arguments += [tensor_descriptor(spec), array or NULL]
    return arguments


def group_norm(handle: Owned, x: TensorSpec, groups: int, epsilon: float, arrays: Sequence[ArrayAt | None]) -> Call:
    """Returns the Call for channels-first group norm. `arrays`: x, scale, shift, y, two statistics; all x's type."""
    image = TensorSpec((*x.shape[:2], 1, math.prod(x.shape[2:])), x.dtype)
    arguments = _norm_arguments(image, x.shape[1], (x.shape[0], groups), arrays)
    return Call("miopenGroupNormForward", handle, *arguments[:7], groups, epsilon, *arguments[7:])


def layer_norm(handle: Owned, rows: TensorSpec, epsilon: float, arrays: Sequence[ArrayAt | None]) -> Call:
    """Returns the Call that normalises each row of a matrix. The arrays are as for `group_norm`."""
    count, length = rows.shape
    arguments = _norm_arguments(rows.like((count, 1, 1, length)), length, (count, 1, 1), arrays)  # MIOpen warns on 2-D
    return Call("miopenLayerNormForward", handle, *arguments[:7], epsilon, 3, *arguments[7:])
