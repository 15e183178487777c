"""Wraps MIOpen's fusion plan. Callers must validate every argument: MIOpen crashes on or ignores invalid ones."""

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache

from pymiopen._core.descriptors.activations import Nonlinearity
from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.descriptors.sizes import round_up
from pymiopen._core.descriptors.tensor import CHANNELS_LAST, TensorSpec
from pymiopen._core.interrupts import uninterrupted
from pymiopen._gpu.native.calls import SCRATCH, ArrayAt, Call
from pymiopen._gpu.native.library import NULL, CData, ffi, load, lock
from pymiopen._gpu.native.objects import Owned, convolution_descriptor, tensor_descriptor
from pymiopen._gpu.native.primitives import activation_mode
from pymiopen._gpu.native.status import call, explained_call

_PADDING = 256


def transposes_size(x: TensorSpec, w: TensorSpec, y: TensorSpec) -> int:
    """Returns the workspace bytes that CK's fused solvers need to convert x, w and y to channels-last."""
    return sum(round_up(spec.nbytes, _PADDING) for spec in (x, w, y))


@cache
def find_db_switch() -> ctypes.c_bool | None:
    """Returns MIOpen's internal flag that enables the find-db; None if this build does not export it.

    The flag must be off while a plan with no convolution compiles. All of MIOpen's missing system databases share one
    object, which builds keys as its first user did. If that was a perf-db, as after any standalone batch norm, MIOpen
    builds a plan's key from its convolution op, and crashes if there is none.
    """
    try:
        return ctypes.c_bool.in_dll(ctypes.CDLL(str(load().path)), "_ZN6miopen5debug23testing_find_db_enabledE")
    except ValueError:
        return None


@contextmanager
def _without_find_db() -> Iterator[None]:
    switch = find_db_switch()
    assert switch is not None
    with uninterrupted, lock:
        before, switch.value = switch.value, False
        try:
            yield
        finally:
            switch.value = before


class NativePlan:
    """A miopenFusionPlanDescriptor_t. Add the ops in order, then call `compile`, then `calls`."""

    def __init__(self, handle: Owned, x: TensorSpec, y: TensorSpec) -> None:
        self._lib = load().lib
        self._handle, self._x, self._y = handle, tensor_descriptor(x), tensor_descriptor(y)
        self.plan = Owned.create(
            "FusionPlan", self._lib.miopenVerticalFusion, self._x.handle, c_type="FusionPlanDescriptor"
        )
        self._per_channel = y.like((1, y.shape[1], *[1] * (y.ndim - 2)))
        self._kept: list[Owned] = []
        self._setters: list[tuple[str, CData, Sequence[object]]] = []
        self._activation: tuple[CData, ArrayAt | None] | None = None  # the op, and y for a backward activation
        self._takes_workspace = load().has("miopenExecuteFusionPlan_v2")
        self._convolves, self._transposes = False, 0
        self.workspace_size = 0

    def _add(self, creator: str, *arguments: object) -> CData:
        op = ffi.new("miopenFusionOpDescriptor_t *")
        self._kept += [argument for argument in arguments if isinstance(argument, Owned)]
        handles = (argument.handle if isinstance(argument, Owned) else argument for argument in arguments)
        explained_call("miopenCreateOp" + creator, self.plan.handle, op, *handles)
        return op[0]

    def convolution(self, plain: Problem, w: ArrayAt) -> None:
        op = self._add("ConvForward", convolution_descriptor(plain), tensor_descriptor(plain.w))
        self._setters.append(("ConvForward", op, [w]))
        self._convolves = True
        if plain.x.layout not in CHANNELS_LAST:
            self._transposes = transposes_size(plain.x, plain.w, plain.y)

    def bias(self, bias: ArrayAt) -> None:
        self._setters.append(("BiasForward", self._add("BiasForward", tensor_descriptor(self._per_channel)), [bias]))

    def activation(self, activation: Nonlinearity, y: ArrayAt | None = None) -> None:
        """Adds an activation or, if the forward result `y` is given, the activation's gradient."""
        self._activation = self._add("ActivationBackward" if y else "ActivationForward", activation_mode(activation)), y

    def batch_norm(self, parameters: Sequence[ArrayAt], epsilon: float) -> None:
        """Adds inference batch norm. The parameters are scale, shift, mean and variance."""
        descriptor = tensor_descriptor(self._per_channel.like(dtype="float32"))
        op = self._add("BatchNormInference", self._lib.miopenBNSpatial, descriptor)
        self._setters.append(("BatchNormInference", op, [*parameters, epsilon]))

    def batch_norm_training(self, parameters: Sequence[ArrayAt], epsilon: float) -> None:
        """Adds training batch norm. MIOpen crashes without the running statistics.

        The parameters are scale, shift, the saved mean and inverse deviation, and the running mean and variance.
        """
        op = self._add("BatchNormForward", self._lib.miopenBNSpatial, True)
        self._setters.append(("BatchNormForward", op, [*parameters, 1.0, epsilon]))

    def batch_norm_backward(self, parameters: Sequence[ArrayAt]) -> None:
        """Adds the backward op. Takes x, scale, shift, grad_scale, grad_shift, saved mean and inverse deviation."""
        op = self._add("BatchNormBackward", self._lib.miopenBNSpatial)
        self._setters.append(("BatchNormBackward", op, parameters))

    def compile(self) -> None:
        with nullcontext() if self._convolves else _without_find_db():
            explained_call("miopenCompileFusionPlan", self._handle.handle, self.plan.handle)
        if self._takes_workspace:  # before that call existed, no fused solver took one
            size = ffi.new("size_t *")
            algorithm = self._lib.miopenConvolutionFwdAlgoImplicitGEMM  # ignored
            explained_call("miopenFusionPlanGetWorkSpaceSize", self._handle.handle, self.plan.handle, size, algorithm)
            # Up to ROCm 7.2 the answer is for the unfused convolution, and execution does not check the size.
            self.workspace_size = max(size[0], self._transposes)

    def calls(self, x: ArrayAt, y: ArrayAt, activation: Nonlinearity | None) -> list[Call]:
        """Returns the Calls that run the plan with this activation's parameters. Null alpha and beta mean 1 and 0.

        Every launch sets every pointer, because MIOpen does not notice a stale one.
        """
        arguments = Owned.create("OperatorArgs")
        calls = [Call("miopenSetOpArgs" + name, arguments, op, NULL, NULL, *rest) for name, op, rest in self._setters]
        if self._activation and activation:
            op, result = self._activation
            if result:
                values = (result, NULL, *activation.alpha_beta_gamma)
                calls.append(Call("miopenSetOpArgsActivBackward", arguments, op, NULL, NULL, *values))
            else:  # constants, which MIOpen copies
                call("miopenSetOpArgsActivForward", arguments.handle, op, NULL, NULL, *activation.alpha_beta_gamma)
        head = (self._handle, self.plan, self._x, x, self._y, y, arguments)
        if self._takes_workspace:
            return [*calls, Call("miopenExecuteFusionPlan_v2", *head, SCRATCH, self.workspace_size)]
        return [*calls, Call("miopenExecuteFusionPlan", *head)]
