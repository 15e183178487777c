"""Activations on their own, and their gradients."""

from dataclasses import dataclass

from pymiopen._core.descriptors.activations import ActivationLike, Nonlinearity
from pymiopen._core.descriptors.operand_errors import require_float
from pymiopen._core.descriptors.tensor import TensorSpec
from pymiopen._gpu.device.exchange import describe, first_device
from pymiopen._gpu.device.typing import Array, ArrayOrSpec, StreamLike
from pymiopen._gpu.device.workspace import Workspace
from pymiopen._gpu.kernels.calls import KernelCall
from pymiopen._gpu.kernels.epilogue import Epilogue
from pymiopen._gpu.native import primitives
from pymiopen._gpu.native.calls import ArrayAt
from pymiopen._gpu.native.objects import Owned
from pymiopen._gpu.runtime.binding import bind
from pymiopen._gpu.runtime.cache import run
from pymiopen._gpu.runtime.checking import RandomInputs
from pymiopen._gpu.runtime.handle import Handle
from pymiopen._gpu.runtime.operation import Launch, Operand
from pymiopen._gpu.runtime.planned import UnaryPlan
from pymiopen._gpu.runtime.typing import Result, array_function, array_method
from pymiopen._ops.primitive import Fault, Primitive, planned_spec


def activation_faults(activation: Nonlinearity, *, backward: bool) -> list[Fault]:
    """Lists the bugs in MIOpen's activation_functions.h, which its standalone and fused kernels share."""
    name = activation.name
    return [
        Fault(activation.mode is None, f"MIOpen has no {name}"),
        Fault(name == "power", "MIOpen's power gives 0 wherever the base is not positive"),
        Fault(name == "softplus", "MIOpen's softplus gives 0 below -17, and a slope of 1 at NaN"),
        Fault(name == "elu", "MIOpen's elu takes exp(x) - 1, which loses small values"),
        Fault(backward and name == "abs", "MIOpen takes the slope of abs at 0 as -1"),
        Fault(backward and name in ("clipped_relu", "clamp"), f"MIOpen passes a gradient where {name} meets its bound"),
    ]


@dataclass(frozen=True)
class ActivationOperation(Primitive):
    x: TensorSpec
    activation: Nonlinearity
    backward: bool = False

    function = "activation"
    elementwise = True

    def __post_init__(self) -> None:
        require_float("x", self.x, "an activation")

    def list_operands(self) -> list[Operand]:
        if self.backward:
            return [Operand("dy", self.x), Operand("x", self.x), Operand.result("dx", self.x)]
        return [Operand("x", self.x), Operand.result("y", self.x)]

    def faults(self) -> list[Fault]:
        name = self.activation.name
        return [
            *activation_faults(self.activation, backward=self.backward),
            Fault(self.x.dtype == "bfloat16", "MIOpen has no activations in bfloat16"),
            Fault(
                self.x.dtype == "float16" and name in ("sigmoid", "tanh"),
                "MIOpen takes its exponentials in float16, and loses small results",
            ),
            Fault(name == "clamp", "MIOpen's kernel for clamp does not compile"),
            Fault(
                name == "relu", "MIOpen's relu multiplies by 0, which makes NaN of an infinity", only_if_not_finite=True
            ),
            Fault(name == "clipped_relu", "MIOpen's clipped_relu turns NaN into 0", only_if_not_finite=True),
        ]

    def check_inputs(self) -> list[RandomInputs]:
        """Adds tiny and huge inputs, judged by relative error unless the slope comes from the rounded y."""
        return [RandomInputs(), RandomInputs(tails=True, typical=int(self._slope_from_result))]

    @property
    def _slope_from_result(self) -> bool:
        """Whether MIOpen, like PyTorch, computes the derivative from y and not from x."""
        return self.backward and self.activation.name in ("sigmoid", "tanh")

    def miopen_launch(self, handle: Owned, device: int) -> Launch:
        forward = primitives.activation_forward
        if not self.backward:
            return bind(forward(handle, self.activation, self.x, ArrayAt(0), ArrayAt(1)))
        dy, x, dx, y = ArrayAt(0), ArrayAt(1), ArrayAt(2), ArrayAt(3)
        if not self._slope_from_result:
            return bind(primitives.activation_backward(handle, self.activation, self.x, x, dy, x, dx))
        return bind(
            forward(handle, self.activation, self.x, x, y),
            primitives.activation_backward(handle, self.activation, self.x, y, dy, x, dx),
            copies={"forward result": self.x},
        )

    def own_calls(self, units: int) -> list[KernelCall]:
        return Epilogue(self.x, activation=self.activation).calls(units, backward=self.backward)

    @property
    def pointer_aliases(self) -> dict[str, str]:
        return {"source": "x", "target": "dx" if self.backward else "y"}

    def __str__(self) -> str:
        return f"the gradient of {self.activation}" if self.backward else str(self.activation)


class Activation(UnaryPlan):
    """A plan for an activation and its gradient. It runs MIOpen's kernel, or says why not.

    Args:
        x: an array of any rank, or a TensorSpec, like those that it will be given.
        name: such as "relu"; or a pair such as `("leaky_relu", {"slope": 0.1})`.
        fallback: run pymiopen's own kernel where MIOpen's is wrong or missing.
        assume_finite: admit a kernel that is right except for NaN and infinity.
        workspace: scratch memory to share; by default it has its own.
        handle: where it runs; by default on x's device.
        parameters: the activation's own, such as `slope=0.1`.
    """

    def __init__(
        self,
        x: ArrayOrSpec,
        name: ActivationLike,
        *,
        fallback: bool = False,
        assume_finite: bool = False,
        workspace: Workspace | None = None,
        handle: Handle | None = None,
        **parameters: float,
    ) -> None:
        spec = planned_spec("x", describe(x, "x"), "activation")
        self._forward = ActivationOperation(spec, Nonlinearity.of(name, **parameters))
        self._set_up(first_device(x), workspace, handle, fallback, assume_finite)
        self._plan("forward")

    @array_method
    def backward(self, dy: Array, x: Array, *, out: Array | None = None, stream: StreamLike | None = None) -> Result:
        """Returns the gradient of x.

        Args:
            dy: the gradient of the result.
            x: the forward direction's input.
            out: takes the result. It may be dy or x.
            stream: where the work is queued.
        """
        plan = self._plans.get("backward") or self._plan("backward", stream)
        return plan.run((dy, x, out), stream, self._workspace)[-1]


def _describe(
    *specs: TensorSpec, name: ActivationLike, parameters: tuple[tuple[str, float], ...]
) -> ActivationOperation:
    return ActivationOperation(specs[-1].like(), Nonlinearity.of(name, **dict(parameters)), backward=len(specs) == 2)


@array_function
def activation(
    x: Array,
    name: ActivationLike,
    /,
    *,
    assume_finite: bool = False,
    handle: Handle | None = None,
    out: Array | None = None,
    stream: StreamLike | None = None,
    **parameters: float,
) -> Result:
    """Applies an activation to each element, as in PyTorch.

    Args:
        x: an array of any rank and strides.
        name: such as "relu" or "silu"; or a pair such as `("leaky_relu", {"slope": 0.1})`.
        assume_finite: admit a kernel that is right except for NaN and infinity.
        handle: where it runs; by default on x's device.
        out: takes the result. It may be x.
        stream: where the work is queued.
        parameters: the activation's own, such as `slope=0.1`.

    Returns:
        A DeviceArray, or a NumPy array if every input is on the host; or `out`, if that is given.

    Raises:
        ArgumentError: if there is no such activation, or it has no such parameter.

    Examples:
        >>> mi.activation(np.float32([-2, 4]), "leaky_relu", slope=0.5).tolist()
        [-1.0, 4.0]
    """
    given = tuple(parameters.items())
    return run(_describe, {"x": x}, out, stream, None, handle, assume_finite, name=name, parameters=given)[-1]


@array_function
def activation_backward(
    dy: Array,
    x: Array,
    name: ActivationLike,
    /,
    *,
    assume_finite: bool = False,
    handle: Handle | None = None,
    out: Array | None = None,
    stream: StreamLike | None = None,
    **parameters: float,
) -> Result:
    """Returns the gradient of x through `activation`.

    Args:
        dy: the gradient of the activation's result.
        x: the activation's input.
        name: as for `activation`.
        assume_finite: admit a kernel that is right except for NaN and infinity.
        handle: where it runs; by default on the arrays' device.
        out: takes the result. It may be dy or x.
        stream: where the work is queued.
        parameters: the activation's own, such as `slope=0.1`.
    """
    arrays, given = {"dy": dy, "x": x}, tuple(parameters.items())
    return run(_describe, arrays, out, stream, None, handle, assume_finite, name=name, parameters=given)[-1]
