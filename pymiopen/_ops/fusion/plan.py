"""FusionPlan: a convolution or batch norm with the ops that follow it, run as one."""

from typing import Any, Self

from pymiopen._core.descriptors.activations import Nonlinearity
from pymiopen._core.descriptors.geometry import Padding, PerAxis
from pymiopen._core.descriptors.operand_errors import require_channels
from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.descriptors.sizes import as_float, between
from pymiopen._core.descriptors.tensor import TensorSpec
from pymiopen._gpu.device.exchange import describe, device_of
from pymiopen._gpu.device.typing import Array, ArrayOrSpec, StreamLike
from pymiopen._gpu.device.workspace import Workspace
from pymiopen._gpu.native.library import CData
from pymiopen._gpu.runtime.explanation import Explanation, tabulate
from pymiopen._gpu.runtime.handle import Handle
from pymiopen._gpu.runtime.plan import Out, Plan, expand_out
from pymiopen._gpu.runtime.planned import Planned
from pymiopen._ops.batch_norm.operations import TrainingGradients, TrainingResult
from pymiopen._ops.conv.operation import ConvLauncher
from pymiopen._ops.fusion.fused import FusedLauncher
from pymiopen._ops.fusion.operation import Fusion
from pymiopen._ops.fusion.recipe import Op, Recipe
from pymiopen._ops.fusion.unfused import UnfusedLauncher
from pymiopen._ops.primitive import planned_spec
from pymiopen._ops.solvers.solution import Solution
from pymiopen.errors import ArgumentError, StateError


class FusionPlan(Planned):
    """A sequence of ops that run as one kernel. Add the ops, `compile()`, and call it with their operands in order.

    Args:
        x: an array (N, C, ...) with one to three spatial axes, or a TensorSpec, like those that it will be given.

    Examples:
        >>> x, w = np.ones((1, 2, 4, 4), np.float32), np.ones((3, 2, 3, 3), np.float32)
        >>> plan = mi.FusionPlan(x).conv(w).bias().activation("relu").compile(fallback=True)
        >>> plan(x, w, np.float32([0, -10, 10]))[0, :, 0, 0].tolist()
        [18.0, 8.0, 28.0]
    """

    _directions = ("forward",)

    def __init__(self, x: ArrayOrSpec) -> None:
        spec = describe(x, "x")
        require_channels("x", spec, 3)
        self._recipe, self._device = Recipe(planned_spec("x", spec, "conv")), device_of(x)
        self._plans, self._owns_workspace = {}, False

    def conv(
        self,
        w: ArrayOrSpec,
        *,
        stride: PerAxis = 1,
        padding: Padding = 0,
        dilation: PerAxis = 1,
        groups: int = 1,
        transposed: bool = False,
        output_padding: PerAxis = 0,
    ) -> Self:
        """Adds a convolution, which must be the first op. The call takes `w`.

        Args:
            w: an array or a TensorSpec like the filters: (K, C / groups, ...).
            stride: the step between windows, as one number or one for each spatial axis.
            padding: zeros around x: one number; for each axis a number or a pair (before, after); "same" or "valid".
            dilation: the step between a filter's taps.
            groups: how many separate convolutions the channels are divided into.
            transposed: run the transposed convolution, whose w is (C, K / groups, ...).
            output_padding: added to one side of a transposed convolution's result; below the stride.
        """
        self._recipe.require_can_append("conv")
        problem = Problem(
            self._recipe.x,
            describe(w, "w"),
            stride=stride,
            padding=padding,
            dilation=dilation,
            groups=groups,
            transposed=transposed,
            output_padding=output_padding,
        )
        problem.require_runnable()
        self._device = device_of(w) if self._device is None else self._device
        return self._then("conv", x=problem.x, problem=problem)

    def bias(self, bias: ArrayOrSpec | None = None) -> Self:
        """Adds a value per channel. The call takes `bias`: (K,) or (1, K, 1, 1), in x's type.

        Args:
            bias: an array or a TensorSpec like the bias. Only its shape and type are checked.
        """
        if bias is not None:
            with_bias = Fusion(self._recipe.then("bias"))
            with_bias.require_fit(with_bias.inputs[-1], describe(bias, "bias"), any_strides=False)
        return self._then("bias")

    def add(self, scale: float = 1.0) -> Self:
        """Adds a residual. The call takes `z`, like the result. MIOpen cannot fuse this, so it needs `fallback`.

        Args:
            scale: what z is multiplied by.
        """
        return self._then("add", z_scale=as_float("scale", scale))

    def batch_norm(self, epsilon: float = 1e-5) -> Self:
        """Adds batch norm for inference. The call takes per-channel float32 `scale`, `shift`, `mean`, `variance`.

        Args:
            epsilon: added to the variance.
        """
        return self._then("batch_norm", epsilon=between("epsilon", epsilon, 0))

    def batch_norm_training(self, *, epsilon: float = 1e-5, momentum: float | None = None) -> Self:
        """Adds batch norm for training. The call takes `scale` and `shift`, and gives a TrainingResult.

        Args:
            epsilon: added to the variance.
            momentum: the weight of each batch in the running statistics. With it, the call also takes `running_mean`
                and `running_variance`, which it leaves unchanged and returns updated.
        """
        momentum = None if momentum is None else between("momentum", momentum, 0, 1)
        return self._then("batch_norm_training", epsilon=between("epsilon", epsilon, 0), momentum=momentum)

    def batch_norm_backward(self) -> Self:
        """Adds the gradients of `batch_norm_training` and of any activation next. The call gives TrainingGradients.

        It takes `dy, x, scale, shift, saved_mean, saved_inverse_deviation` and, with an activation, `y`.
        """
        return self._then("batch_norm_backward")

    def activation(self, name: str, /, **parameters: float) -> Self:
        """Adds an activation, which must be the last op.

        Args:
            name: such as "relu".
            parameters: the activation's own, such as `slope=0.1`.
        """
        return self._then("activation", activation=Nonlinearity.named(name, **parameters))

    def _then(self, op: Op, **settings: object) -> Self:
        self._require_draft()
        self._recipe = self._recipe.then(op, **settings)
        return self

    def _require_draft(self) -> None:
        if self._plans or self._closed:
            state = "closed" if self._closed else "compiled"
            raise StateError(f"This plan is already {state}, and cannot change. Build another with mi.FusionPlan(x).")

    def compile(
        self,
        *,
        fallback: bool = False,
        workspace: Workspace | None = None,
        handle: Handle | None = None,
        assume_finite: bool = False,
    ) -> Self:
        """Makes the plan ready to call. A fused kernel is first checked against the unfused path, at its real size.

        Args:
            fallback: run unfused if MIOpen cannot fuse the plan rightly. Otherwise that raises.
            workspace: scratch memory to share, and its limit; by default it has its own.
            handle: where it runs; by default on the arrays' device.
            assume_finite: admit a fused kernel that is right except for NaN and infinity.

        Returns:
            This plan, which can now be called.

        Raises:
            UnsupportedFusionError: if MIOpen cannot fuse it rightly, and `fallback` is off.
        """
        self._require_draft()
        if not self._recipe.ops:
            raise ArgumentError("The plan has no ops. Add some first, as in .conv(w).bias().compile().")
        self._set_up(self._device, workspace, handle, fallback, assume_finite)
        operation = self._operation("forward")
        self._input_count, self._result_count = len(operation.inputs), len(operation.results)
        plan = Plan(operation, self._handle, self._policy, self._handle.stream)
        plan.launcher.info()  # so that a solver that does not launch fails now
        self._plans["forward"] = plan
        return self

    def _operation(self, direction: str) -> Fusion:
        return Fusion(self._recipe)

    def _compiled(self) -> Plan:
        if not (self._plans or self._closed):
            raise StateError("This plan is not compiled: call .compile().")
        return self._plan("forward")

    def __call__(self, *operands: Array, out: Out = None, stream: StreamLike | None = None) -> Any:
        """Runs the plan. Returns an array, or for a training plan its TrainingResult or TrainingGradients.

        Args:
            operands: x, and then what each op takes, as `operands` lists them.
            out: takes the first result or, as a tuple, all of them.
            stream: where the work is queued.
        """
        plan = self._plans.get("forward") or self._compiled()
        if len(operands) != self._input_count:
            names = ", ".join(self.operands)
            raise ArgumentError(
                f"This plan takes {self._input_count} operands, as in plan({names}), but got {len(operands)}."
            )
        if self._result_count == 1:
            return plan.run((*operands, out), stream, self._workspace)[-1]
        arrays = plan.run((*operands, *expand_out(out, self._result_count)), stream, self._workspace)
        kind = TrainingGradients if self._recipe.is_backward else TrainingResult
        return kind(*arrays[self._input_count :])

    @property
    def operands(self) -> dict[str, TensorSpec]:
        """The spec of each array that a call takes, by name and in order."""
        return {operand.name: operand.spec for operand in self._operation("forward").inputs}

    @property
    def fused(self) -> bool:
        """Whether it runs as one of MIOpen's fusion plans."""
        return isinstance(self._compiled().launcher, FusedLauncher)

    @property
    def workspace_size(self) -> int:
        """The bytes of workspace that a call needs."""
        return self._compiled().launcher.info().workspace_size

    @property
    def workspace(self) -> Workspace:
        """The scratch memory that its calls use."""
        self._compiled()
        return self._workspace

    @property
    def raw(self) -> CData:
        """The miopenFusionPlanDescriptor_t; None if the plan runs unfused."""
        launcher = self._compiled().launcher
        return launcher.native.plan.handle if isinstance(launcher, FusedLauncher) else None

    def solution(self) -> Solution | None:
        """Returns the solver of an unfused plan's convolution, or else None. MIOpen does not name a fused plan's."""
        launcher = self._compiled().launcher
        main = launcher.main_launcher if isinstance(launcher, UnfusedLauncher) else None
        return main.choice() if isinstance(main, ConvLauncher) else None

    def explain(self, direction: str = "forward") -> Explanation:
        """Describes the ops, shapes, layouts and workspace, and how the plan runs.

        Args:
            direction: "forward", the only one that a fusion plan has.
        """
        if self._plans:
            return super().explain(direction)
        return tabulate(self._operation(direction), {"state": self._state()})

    def _state(self) -> str:
        if self._plans:
            return "fused" if isinstance(self._plans["forward"].launcher, FusedLauncher) else "unfused"
        return "closed" if self._closed else "not compiled"

    def __repr__(self) -> str:
        return f"<FusionPlan {str(self._recipe) or 'no ops'}, x {self._recipe.x}, {self._state()}>"

    def _repr_html_(self) -> str:
        return f"<b>FusionPlan</b>{self.explain()._repr_html_()}"
