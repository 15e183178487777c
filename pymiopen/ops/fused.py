"""A recipe as one of MIOpen's own fusion plans."""

from collections.abc import Sequence

from pymiopen.device.array import DeviceArray
from pymiopen.device.streams import Stream
from pymiopen.device.workspace import Workspace, WorkspaceOutOfMemoryError
from pymiopen.native.fusion import NativePlan
from pymiopen.native.library import NULL
from pymiopen.ops.handle import Context
from pymiopen.ops.recipe import Recipe
from pymiopen.spec.sizes import exact_bytes
from pymiopen.spec.tensor import TensorSpec, at_least_2d


def extra_results(recipe: Recipe) -> list[TensorSpec]:
    """A training plan's results after the first: two gradients, or two saved and two running statistics.

    The running ones are there even if not wanted: a plan made without them writes through a null pointer.
    """
    return [recipe.statistic] * (4 if recipe.step("batch_norm_training") else 2 * recipe.training)


class Fused:
    """Compiles on creation, or raises MIOpenError. That MIOpen compiles a plan does not show that it is right."""

    def __init__(self, context: Context, recipe: Recipe) -> None:
        self.context = context
        y = at_least_2d(recipe.y)
        self.native = plan = NativePlan(context.native, at_least_2d(recipe.x), y)
        at = {name: position for position, name in enumerate(recipe.operands)}
        extras = range(len(at), len(at) + len(extra_results(recipe)))
        per_channel = (1, y.shape[1], *[1] * (y.ndim - 2))
        for step in recipe.steps:
            if step.problem:
                plan.convolution(step.problem.plain, at["w"])
            elif step.activation and "dy" in at:
                plan.activation_backward(step.activation, at["y"])
            elif step.activation:
                plan.activation(step.activation)
            elif step.kind == "bias":
                plan.bias(y.like(per_channel), at["bias"])
            elif step.kind == "batch_norm":
                plan.batch_norm(y.like(per_channel, "float32"), range(at["scale"], at["scale"] + 4), step.epsilon)
            elif step.kind == "batch_norm_training":
                plan.batch_norm_training([at["scale"], at["shift"], *extras], step.momentum or 0.0, step.epsilon)
            else:
                saved = (at["saved_mean"], at["saved_inverse_deviation"])
                plan.batch_norm_backward([at["x"], at["scale"], at["shift"], *extras, *saved])
        plan.compile()
        # MIOpen updates running statistics in place. It is given copies, which are then results.
        self._copies = (
            [(extras[2], at["running_mean"]), (extras[3], at["running_variance"])] if "running_mean" in at else []
        )

    def launch(self, arrays: Sequence[DeviceArray], out: DeviceArray, stream: Stream, workspace: Workspace) -> None:
        native = self.native
        size = native.workspace_size
        try:
            scratch = workspace._take(size, stream) if size else NULL
        except WorkspaceOutOfMemoryError as error:
            raise WorkspaceOutOfMemoryError(
                f"The fused plan needs {exact_bytes(size)} of workspace. {error}\n"
                "  Channels-last needs less; or set mi.Workspace(limit=...) and compile with fallback=True."
            ) from None
        if self._copies:
            for result, operand in self._copies:
                arrays[result]._copy_from(arrays[operand], stream)
        native.run(arrays, out._pointer, scratch)
