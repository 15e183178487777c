"""FusionPlan: a convolution or batch norm with the ops that follow it, run as one."""

from typing import Any, NamedTuple, Self

from pymiopen._closing import Closing
from pymiopen.device.exchange import describe, device_of
from pymiopen.device.workspace import Workspace, as_workspace
from pymiopen.errors import ArgumentError, ShapeError, StateError
from pymiopen.ops.compiled import Compiled, Explanation, describe_recipe, tabulate
from pymiopen.ops.fused import Fused
from pymiopen.ops.handle import Handle, as_handle
from pymiopen.ops.recipe import Recipe, Step
from pymiopen.ops.selection import Choice
from pymiopen.spec import advice
from pymiopen.spec.activations import Activation, real
from pymiopen.spec.problem import PerAxis, Problem
from pymiopen.spec.sizes import flag
from pymiopen.spec.tensor import LAYOUTS, TensorSpec


class TrainingResult(NamedTuple):
    y: Any
    saved_mean: Any
    saved_inverse_deviation: Any
    running_mean: Any = None
    running_variance: Any = None


class TrainingGradients(NamedTuple):
    grad_input: Any
    grad_scale: Any
    grad_shift: Any


class FusionPlan(Closing):
    """Start from `x` (an array or a TensorSpec), add ops, `compile()`, and call it with the operands in order."""

    def __init__(self, x: Any) -> None:
        spec = describe(x, "x")
        if spec.ndim not in LAYOUTS or 0 in spec.shape[1:]:
            raise ShapeError(f"x has shape {spec.shape}, but needs 3 to 5 axes, of which only the batch may be empty.")
        if not spec.packed:
            raise advice.not_packed("x", spec, spec.nearest_layout)
        self._recipe, self._device = Recipe(spec.like()), device_of(x)
        self._compiled: Compiled | None = None
        self._closed = False

    def conv(
        self,
        w: Any,
        *,
        stride: PerAxis = 1,
        padding: PerAxis | str = 0,
        dilation: PerAxis = 1,
        groups: int = 1,
        transposed: bool = False,
        output_padding: PerAxis = 0,
    ) -> Self:
        """A convolution with a filter like `w`. Takes `w`."""
        self._recipe.then(Step("conv"))  # a fault in the order is the one to report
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
        problem.require_one_layout()
        self._device = device_of(w) if self._device is None else self._device
        return self._then(Step("conv", problem))

    def bias(self, bias: Any = None) -> Self:
        """Adds a value per channel. Takes `bias`, (K,) or (1, K, 1, 1); one given here is only checked."""
        if bias is not None:
            wanted = self._recipe.then(Step("bias")).operands["bias"]
            advice.require_like("bias", describe(bias, "bias"), wanted, self.y.ndim, any_strides=False)
        return self._then(Step("bias"))

    def add(self, scale: float = 1.0) -> Self:
        """Adds `scale * z`. Takes `z`, like the result. MIOpen cannot fuse this, so it needs `fallback=True`."""
        return self._then(Step("add", scale=real("scale", scale)))

    def batch_norm(self, epsilon: float = 1e-5) -> Self:
        """Batch norm for inference. Takes float32 `scale`, `shift`, `mean` and `variance`, one value per channel."""
        return self._then(Step("batch_norm", epsilon=_between("epsilon", epsilon, 0)))

    def batch_norm_training(self, epsilon: float = 1e-5, momentum: float | None = None) -> Self:
        """Batch norm by the batch's own statistics; the plan returns a TrainingResult.

        Takes `scale` and `shift`; with a `momentum`, also `running_mean` and `running_variance`, which it leaves
        unchanged and returns updated.
        """
        momentum = None if momentum is None else _between("momentum", momentum, 0, 1)
        return self._then(Step("batch_norm_training", epsilon=_between("epsilon", epsilon, 0), momentum=momentum))

    def batch_norm_backward(self) -> Self:
        """The gradients of `batch_norm_training` with the activation added next; the plan returns TrainingGradients.

        The plan is called with `dy, x, scale, shift, saved_mean, saved_inverse_deviation, y`.
        """
        return self._then(Step("batch_norm_backward"))

    def activation(self, name: str, /, **parameters: float) -> Self:
        """An activation by name, such as `.activation("leaky_relu", slope=0.1)`."""
        return self._then(Step("activation", activation=Activation.named(name, **parameters)))

    def _then(self, step: Step) -> Self:
        self._require_draft()
        self._recipe = self._recipe.then(step)
        return self

    def _require_draft(self) -> None:
        if self._compiled or self._closed:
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
        """Makes the plan ready to call. One that MIOpen cannot fuse rightly is refused or, with `fallback`, unfused.

        `assume_finite` admits fused kernels that are right for finite values but lose a NaN or an infinity.
        """
        self._require_draft()
        if not self._recipe.steps:
            raise ArgumentError("The plan has no ops. Add some first, as in .conv(w).bias().compile().")
        fallback, assume_finite = flag("fallback", fallback), flag("assume_finite", assume_finite)
        self._workspace, self._owns_workspace = as_workspace(workspace), workspace is None
        compiled = Compiled(
            as_handle(handle, self._device),
            self._recipe,
            self._workspace.limit,
            fallback=fallback,
            assume_finite=assume_finite,
        )
        compiled.choice()  # so that a convolution with no solver fails now
        self._count, self._training = len(self._recipe.operands), self._recipe.training
        self._compiled = compiled
        return self

    def __call__(self, *operands: Any, out: Any = None, stream: Any = None) -> Any:
        operation = (self._compiled or self._ready()).operation
        if len(operands) != self._count:
            names = ", ".join(self.operands)
            raise ArgumentError(
                f"This plan takes {self._count} operands, as in plan({names}), but got {len(operands)}."
            )
        result = operation.run(operands, out, stream, self._workspace)
        if self._training:
            if "dy" in self.operands:
                return TrainingGradients(*result)
            return TrainingResult(*result[: 5 if "running_mean" in self.operands else 3])
        return result

    def _ready(self) -> Compiled:
        if self._compiled is None:
            raise StateError(
                "This plan has been closed." if self._closed else "This plan is not compiled: call .compile()."
            )
        return self._compiled

    @property
    def operands(self) -> dict[str, TensorSpec]:
        """What a call takes, by name and in order."""
        return dict(self._recipe.operands)

    @property
    def y(self) -> TensorSpec:
        return self._recipe.y

    @property
    def fused(self) -> bool:
        """Whether it runs as one of MIOpen's fusion plans."""
        return isinstance(self._ready().runner, Fused)

    @property
    def workspace_size(self) -> int:
        return self._ready().workspace_size

    @property
    def workspace(self) -> Workspace:
        self._ready()
        return self._workspace

    @property
    def raw(self) -> Any:
        """The miopenFusionPlanDescriptor_t; None if the plan runs unfused."""
        runner = self._ready().runner
        return runner.native.plan.handle if isinstance(runner, Fused) else None

    def solution(self) -> Choice | None:
        """The solver of an unfused plan's convolution. MIOpen does not name a fused plan's."""
        return self._ready().choice()

    def explain(self) -> Explanation:
        """The ops, shapes, layouts and workspace, and how the plan runs."""
        if self._compiled:
            return self._compiled.explain()
        return tabulate(describe_recipe(self._recipe) | {"state": "closed" if self._closed else "not compiled"})

    def close(self) -> None:
        """Releases MIOpen's plan, and the workspace unless it was given."""
        compiled, self._compiled, self._closed = self._compiled, None, True
        if compiled and self._owns_workspace:
            self._workspace.close()

    def __repr__(self) -> str:
        state = (
            ("fused" if self.fused else "unfused") if self._compiled else "closed" if self._closed else "not compiled"
        )
        return f"<FusionPlan {self._recipe or 'no ops'}, x {self._recipe.x}, {state}>"

    def _repr_html_(self) -> str:
        return f"<b>FusionPlan</b>{self.explain()._repr_html_()}"


def _between(name: str, value: Any, low: float, high: float | None = None) -> float:
    number = real(name, value)
    if number < low or (high is not None and number > high):
        raise ArgumentError(f"{name} must be {f'at least {low}' if number < low else f'at most {high}'}, not {number}.")
    return number
