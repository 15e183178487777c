"""A C fusion plan. Everything given here must have been validated: MIOpen crashes on much, and ignores the rest."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol

from pymiopen.errors import MIOpenError
from pymiopen.native.library import NULL, ffi, load
from pymiopen.native.objects import Owned, convolution_descriptor, tensor_descriptor
from pymiopen.native.status import explained_call
from pymiopen.spec.activations import Activation
from pymiopen.spec.problem import Problem
from pymiopen.spec.tensor import TensorSpec

_PADDING = 256


def transposes_size(x: TensorSpec, w: TensorSpec, y: TensorSpec) -> int:
    """The workspace in which CK's fused solvers turn a channels-first x, w and y channels-last."""
    return sum(-(-spec.nbytes // _PADDING) * _PADDING for spec in (x, w, y))


class Buffer(Protocol):
    _pointer: Any


class NativePlan:
    """Add ops, then compile. Each op names the positions of its buffers in the list that `run` will be given."""

    def __init__(self, handle: Owned, x: TensorSpec, y: TensorSpec) -> None:
        self._lib = load().lib
        self._handle, self._x, self._y = handle, tensor_descriptor(x), tensor_descriptor(y)
        self.plan = Owned.create(
            "FusionPlan", self._lib.miopenVerticalFusion, self._x.handle, c_type="FusionPlanDescriptor"
        )
        self._arguments = Owned.create("OperatorArgs")
        self._kept: list[Owned] = []
        self._single_setters: list[tuple[Callable[..., int], Any, int]] = []  # of one pointer, so quicker to call
        self._setters: list[Callable[[Sequence[Buffer]], int]] = []
        self._handles = [each.handle for each in (handle, self.plan, self._x, self._y, self._arguments)]
        self._execute = getattr(self._lib, "miopenExecuteFusionPlan_v2", None)
        self._transposes = 0
        self.workspace_size = 0

    def _add(self, creator: str, setter: str, *arguments: Any) -> "partial[int]":
        """Creates an op, and gives the function that sets its arguments. Null alpha and beta mean 1 and 0."""
        op = ffi.new("miopenFusionOpDescriptor_t *")
        self._kept += [each for each in arguments if isinstance(each, Owned)]
        handles = (each.handle if isinstance(each, Owned) else each for each in arguments)
        explained_call("miopenCreateOp" + creator, self.plan.handle, op, *handles)
        function = getattr(self._lib, "miopenSetOpArgs" + setter)
        return partial(function, self._arguments.handle, op[0], NULL, NULL)

    def convolution(self, plain: Problem, w: int) -> None:
        setter = self._add("ConvForward", "ConvForward", convolution_descriptor(plain), tensor_descriptor(plain.w))
        self._single_setters.append((setter.func, setter.args[1], w))
        if plain.x.layout in ("NCHW", "NCDHW"):
            self._transposes = transposes_size(plain.x, plain.w, plain.y)

    def bias(self, spec: TensorSpec, bias: int) -> None:
        setter = self._add("BiasForward", "BiasForward", tensor_descriptor(spec))
        self._single_setters.append((setter.func, setter.args[1], bias))

    def activation(self, activation: Activation) -> None:
        """Its arguments are constants, which MIOpen copies, so they are set once. Without them it crashes."""
        if status := self._add("ActivationForward", "ActivForward", activation.mode)(*activation.alpha_beta_gamma):
            raise MIOpenError("miopenSetOpArgsActivForward", status)

    def activation_backward(self, activation: Activation, y: int) -> None:
        setter = self._add("ActivationBackward", "ActivBackward", activation.mode)
        self._set_each_run(setter, [y], NULL, *activation.alpha_beta_gamma)

    def batch_norm(self, spec: TensorSpec, positions: Sequence[int], epsilon: float) -> None:
        """Scale, shift, mean and variance."""
        setter = self._add(
            "BatchNormInference", "BatchNormInference", self._lib.miopenBNSpatial, tensor_descriptor(spec)
        )
        self._set_each_run(setter, positions, epsilon)

    def batch_norm_training(self, positions: Sequence[int], momentum: float, epsilon: float) -> None:
        """Scale, shift, saved mean and inverse deviation, and running mean and variance."""
        setter = self._add("BatchNormForward", "BatchNormForward", self._lib.miopenBNSpatial, True)
        self._set_each_run(setter, positions, momentum, epsilon)

    def batch_norm_backward(self, positions: Sequence[int]) -> None:
        """x, scale, shift, their two gradients, and the saved mean and inverse deviation."""
        self._set_each_run(self._add("BatchNormBackward", "BatchNormBackward", self._lib.miopenBNSpatial), positions)

    def _set_each_run(self, setter: Callable[..., int], positions: Sequence[int], *constants: Any) -> None:
        self._setters.append(lambda given: setter(*[given[i]._pointer for i in positions], *constants))

    def compile(self) -> None:
        explained_call("miopenCompileFusionPlan", self._handle.handle, self.plan.handle)
        if self._execute:  # before this call existed, no fused solver took a workspace
            size = ffi.new("size_t *")
            algorithm = self._lib.miopenConvolutionFwdAlgoImplicitGEMM  # ignored
            explained_call("miopenFusionPlanGetWorkSpaceSize", self._handle.handle, self.plan.handle, size, algorithm)
            # Up to ROCm 7.2 the answer is for the unfused convolution, and execution does not check the size.
            self.workspace_size = max(size[0], self._transposes)

    def run(self, given: Sequence[Buffer], y: Any, workspace: Any) -> None:
        """The plan's input is `given[0]`."""
        handle, plan, x_desc, y_desc, arguments = self._handles
        # Every pointer, every time: execution does not notice a stale one.
        for function, op, position in self._single_setters:
            if status := function(arguments, op, NULL, NULL, given[position]._pointer):
                raise MIOpenError("miopenSetOpArgs", status)
        for setter in self._setters:
            if status := setter(given):
                raise MIOpenError("miopenSetOpArgs", status)
        if self._execute:
            status = self._execute(
                handle, plan, x_desc, given[0]._pointer, y_desc, y, arguments, workspace, self.workspace_size
            )
        else:
            status = self._lib.miopenExecuteFusionPlan(handle, plan, x_desc, given[0]._pointer, y_desc, y, arguments)
        if status:
            raise MIOpenError("miopenExecuteFusionPlan" + "_v2" * bool(self._execute), status)
