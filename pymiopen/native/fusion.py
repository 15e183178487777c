"""A C fusion plan. Everything given here must have been validated: MIOpen crashes on much, and ignores the rest."""

from collections.abc import Callable, Sequence
from typing import Any

from pymiopen.errors import MIOpenError
from pymiopen.native.library import NULL, ffi, load
from pymiopen.native.objects import Owned, convolution_descriptor, tensor_descriptor
from pymiopen.native.status import explained_call
from pymiopen.problem.activations import Activation
from pymiopen.problem.convolution import Problem
from pymiopen.problem.tensor import TensorSpec

_PADDING = 256


def transposes_size(x: TensorSpec, w: TensorSpec, y: TensorSpec) -> int:
    """The workspace in which CK's fused solvers turn a channels-first x, w and y channels-last."""
    return sum(-(-spec.nbytes // _PADDING) * _PADDING for spec in (x, w, y))


class NativePlan:
    """Add ops, then compile. Each op names the positions of its pointers in the list that `run` will be given."""

    def __init__(self, handle: Owned, x: TensorSpec, y: TensorSpec) -> None:
        self._lib = load().lib
        self._handle, self._x, self._y = handle, tensor_descriptor(x), tensor_descriptor(y)
        self.plan = Owned.create(
            "FusionPlan", self._lib.miopenVerticalFusion, self._x.handle, c_type="FusionPlanDescriptor"
        )
        self._arguments = Owned.create("OperatorArgs")
        self._scalars = ffi.new("float[2]", [1.0, 0.0])
        self._kept: list[Owned] = []
        self._setters: list[tuple[str, Callable[[Sequence[Any]], int]]] = []
        self._execute = getattr(self._lib, "miopenExecuteFusionPlan_v2", None)
        self._transposes = 0
        self.workspace_size = 0

    def _add(self, creator: str, setter: str, arguments: tuple[Any, ...], values: Callable[[Any], tuple[Any, ...]]) -> None:
        op = ffi.new("miopenFusionOpDescriptor_t *")
        self._kept += [each for each in arguments if isinstance(each, Owned)]
        handles = (each.handle if isinstance(each, Owned) else each for each in arguments)
        explained_call("miopenCreateOp" + creator, self.plan.handle, op, *handles)
        function = getattr(self._lib, "miopenSetOpArgs" + setter)
        head = (self._arguments.handle, op[0], self._scalars, self._scalars + 1)
        self._setters.append(("miopenSetOpArgs" + setter, lambda pointers: function(*head, *values(pointers))))

    def convolution(self, plain: Problem, w: int) -> None:
        descriptors = (convolution_descriptor(plain), tensor_descriptor(plain.w))
        self._add("ConvForward", "ConvForward", descriptors, lambda pointers: (pointers[w],))
        if plain.x.layout in ("NCHW", "NCDHW"):
            self._transposes = transposes_size(plain.x, plain.w, plain.y)

    def bias(self, spec: TensorSpec, bias: int) -> None:
        self._add("BiasForward", "BiasForward", (tensor_descriptor(spec),), lambda pointers: (pointers[bias],))

    def activation(self, activation: Activation) -> None:
        values = activation.alpha_beta_gamma
        self._add("ActivationForward", "ActivForward", (activation.mode,), lambda _: values)

    def activation_backward(self, activation: Activation, y: int) -> None:
        values = activation.alpha_beta_gamma
        self._add("ActivationBackward", "ActivBackward", (activation.mode,), lambda given: (given[y], NULL, *values))

    def batch_norm(self, spec: TensorSpec, first: int, epsilon: float) -> None:
        """Scale, shift, mean and variance start at position `first`."""
        arguments = (self._lib.miopenBNSpatial, tensor_descriptor(spec))
        self._add("BatchNormInference", "BatchNormInference", arguments, lambda given: (*given[first : first + 4], epsilon))

    def batch_norm_training(self, positions: Sequence[int], momentum: float, epsilon: float) -> None:
        """Scale, shift, saved mean and inverse deviation, and perhaps running mean and variance."""
        running = len(positions) == 6
        rest = (*[NULL] * (6 - len(positions)), momentum, epsilon)
        arguments = (self._lib.miopenBNSpatial, running)
        self._add("BatchNormForward", "BatchNormForward", arguments, lambda given: (*(given[i] for i in positions), *rest))

    def batch_norm_backward(self, positions: Sequence[int]) -> None:
        """x, scale, shift, their two gradients, and the saved mean and inverse deviation."""
        arguments = (self._lib.miopenBNSpatial,)
        self._add("BatchNormBackward", "BatchNormBackward", arguments, lambda given: tuple(given[i] for i in positions))

    def compile(self) -> None:
        explained_call("miopenCompileFusionPlan", self._handle.handle, self.plan.handle)
        if self._execute:  # before this call existed, no fused solver took a workspace
            size = ffi.new("size_t *")
            algorithm = self._lib.miopenConvolutionFwdAlgoImplicitGEMM  # ignored
            explained_call("miopenFusionPlanGetWorkSpaceSize", self._handle.handle, self.plan.handle, size, algorithm)
            # Up to ROCm 7.2 the answer is for the unfused convolution, and execution does not check the size.
            self.workspace_size = max(size[0], self._transposes)

    def run(self, pointers: Sequence[Any], x: Any, y: Any, workspace: Any) -> None:
        for name, setter in self._setters:  # every op, every time: execution does not notice one missing
            if status := setter(pointers):
                raise MIOpenError(name, status)
        head = (self._handle.handle, self.plan.handle, self._x.handle, x, self._y.handle, y, self._arguments.handle)
        if self._execute:
            status = self._execute(*head, workspace, self.workspace_size)
        else:
            status = self._lib.miopenExecuteFusionPlan(*head)
        if status:
            raise MIOpenError("miopenExecuteFusionPlan" + "_v2" * bool(self._execute), status)
