"""Running a recipe without MIOpen's fusion: the best convolution solver, then one pass of our own kernel.

MIOpen's own bias and activation calls are wrong for channels-last, and lack bfloat16.
"""

from collections.abc import Sequence
from pathlib import Path

from pymiopen.device.array import DeviceArray
from pymiopen.device.kernels import blocks_for, kernel
from pymiopen.device.streams import Stream
from pymiopen.device.workspace import Workspace
from pymiopen.ops.handle import Context
from pymiopen.ops.recipe import Recipe, Step
from pymiopen.ops.selection import Selection
from pymiopen.spec.solvers import Solver

_POINTERS = ("bias", "z", "scale", "shift", "mean", "variance")


class Unfused:
    def __init__(self, context: Context, recipe: Recipe, limit: int | None, solver: Solver | None = None) -> None:
        self.context = context
        self.selection = Selection(context, recipe.problem, limit, solver) if recipe.problem else None
        y, rest = recipe.y, recipe.without("conv").steps
        self.kernel = None
        if rest:
            source = (
                f"#define IS_{y.dtype.name.upper()}\n#define STEPS {' '.join(step.name.upper() for step in rest)}\n"
            )
            source += Path(__file__).with_name("epilogue.hip").read_text()
            self.kernel = kernel(source, "epilogue", "8P3q5f", context.device)
        names = list(recipe.operands)
        self._positions = [(slot, names.index(name)) for slot, name in enumerate(_POINTERS) if name in names]
        add, norm = recipe.step("add") or Step("add"), recipe.step("batch_norm") or Step("batch_norm")
        activation = recipe.activation.alpha_beta_gamma if recipe.activation else (0, 0, 0)
        self._arguments = (
            *[0] * len(_POINTERS),
            y.size,
            y.shape[1],
            y.strides[1],
            add.scale,
            norm.epsilon,
            *activation,
        )
        self._blocks = blocks_for(y.size)

    def launch(self, arrays: Sequence[DeviceArray], out: DeviceArray, stream: Stream, workspace: Workspace) -> None:
        if self.selection:
            self.selection.launch(arrays, out, stream, workspace)
        if self.kernel:
            arguments = list(self._arguments)
            for slot, position in self._positions:
                arguments[slot] = arrays[position]._start
            self.kernel(stream, self._blocks, (out if self.selection else arrays[0])._start, out._start, *arguments)
