"""The convolution functions. They take any layout, and fuse bias and activation where MIOpen does so correctly."""

from typing import NamedTuple

from pymiopen._core.descriptors.activations import ActivationLike, Nonlinearity
from pymiopen._core.descriptors.geometry import Padding, PerAxis
from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.descriptors.sizes import as_bool
from pymiopen._core.descriptors.tensor import TensorSpec
from pymiopen._gpu.device.typing import Array, StreamLike
from pymiopen._gpu.device.workspace import Workspace
from pymiopen._gpu.runtime.cache import run
from pymiopen._gpu.runtime.handle import Handle
from pymiopen._gpu.runtime.typing import Result, array_function
from pymiopen._ops.conv.operation import ConvOperation
from pymiopen._ops.fusion.operation import Fusion
from pymiopen._ops.fusion.recipe import Recipe
from pymiopen._ops.solvers.table import SolverLike, find_solver


class ConvGeometry(NamedTuple):
    """A Problem's keywords as a hashable tuple, for the plan cache's key."""

    stride: PerAxis
    padding: Padding
    dilation: PerAxis
    groups: int
    transposed: bool
    output_padding: PerAxis
    deterministic: bool


def conv_problem(x: TensorSpec, w: TensorSpec, geometry: ConvGeometry) -> Problem:
    """Returns the problem that a function runs for these operands. It has x's layout, or w's if x fits both."""
    layout = w.nearest_layout if len(x.layouts) == 2 and len(w.layouts) == 1 and w.ndim == x.ndim else x.nearest_layout
    return Problem(x.like(layout=layout), w.like(layout=layout if w.ndim == x.ndim else None), **geometry._asdict())


def conv_operation(
    x: TensorSpec,
    w: TensorSpec,
    bias: TensorSpec | None = None,
    *,
    geometry: ConvGeometry,
    how: tuple[ActivationLike | None, SolverLike | None, bool],
) -> ConvOperation | Fusion:
    """Returns a ConvOperation, or a Fusion if there is a bias or an activation."""
    activation, named, fuse = how
    problem, fuse = conv_problem(x, w, geometry), as_bool("fuse", fuse)
    solver = None if named is None else find_solver(named)
    if bias is None and activation is None:
        return ConvOperation(problem, solver)
    recipe = Recipe.of_conv(problem)
    if bias is not None:
        recipe = recipe.then("bias")
    if activation is not None:
        recipe = recipe.with_activation(Nonlinearity.of(activation))
    if not fuse:
        return Fusion(recipe, "fuse=False", solver)
    return Fusion(recipe, "a solver is named" if solver else None, solver)


@array_function
def conv(
    x: Array,
    w: Array,
    bias: Array | None = None,
    *,
    activation: ActivationLike | None = None,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    deterministic: bool = False,
    solver: SolverLike | None = None,
    fuse: bool = True,
    assume_finite: bool = False,
    workspace: Workspace | None = None,
    handle: Handle | None = None,
    out: Array | None = None,
    stream: StreamLike | None = None,
) -> Result:
    """Convolves x with w in 1-D, 2-D or 3-D as PyTorch does, and adds a bias and an activation if given.

    Host arrays give a NumPy array and device arrays a DeviceArray, in x's layout.

    Args:
        x: an array (N, C, ...) with one to three spatial axes, and any strides.
        w: the filters, (K, C / groups, ...).
        bias: one value for each of the K channels, in x's type.
        activation: such as "relu"; or a pair such as `("leaky_relu", {"slope": 0.1})`.
        stride: the step between windows, as one number or one for each spatial axis.
        padding: the zeros around x: one number; for each axis a number or a pair (before, after); "same" or "valid".
        dilation: the step between a filter's taps.
        groups: how many separate convolutions the channels are divided into.
        deterministic: take only solvers that give the same bits on every run. It runs unfused.
        solver: the name, id or Solution of the one to use. It runs unfused.
        fuse: with False, never run as one of MIOpen's fusion plans.
        assume_finite: admit a fused kernel that is right except for NaN and infinity.
        workspace: scratch memory, and its limit; by default the functions' own.
        handle: where it runs; by default on the arrays' device.
        out: takes the result, and is returned.
        stream: where the work is queued.

    Returns:
        A DeviceArray, or a NumPy array if every input is on the host; or `out`, if that is given.

    Raises:
        ShapeError, DTypeError: if the arrays and the settings do not fit together.
        NoSolverError: if the solver named does not apply, or is wrong for this problem.
        WorkspaceError: if no solver fits the workspace's limit.

    Examples:
        >>> x, w = np.ones((1, 2, 4, 4), np.float32), np.ones((3, 2, 3, 3), np.float32)
        >>> y = mi.conv(x, w, np.float32([0, -10, -20]), activation="relu")
        >>> y.shape, y[0, :, 0, 0].tolist()
        ((1, 3, 2, 2), [18.0, 8.0, 0.0])
    """
    arrays = {"x": x, "w": w} if bias is None else {"x": x, "w": w, "bias": bias}
    geometry = ConvGeometry(
        stride, padding, dilation, groups, transposed=False, output_padding=0, deterministic=deterministic
    )
    how = (activation, solver, fuse)
    return run(conv_operation, arrays, out, stream, workspace, handle, assume_finite, geometry=geometry, how=how)[-1]


@array_function
def conv_transpose(
    x: Array,
    w: Array,
    bias: Array | None = None,
    *,
    activation: ActivationLike | None = None,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    output_padding: PerAxis = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    deterministic: bool = False,
    solver: SolverLike | None = None,
    fuse: bool = True,
    assume_finite: bool = False,
    workspace: Workspace | None = None,
    handle: Handle | None = None,
    out: Array | None = None,
    stream: StreamLike | None = None,
) -> Result:
    """Runs a transposed convolution in 1-D, 2-D or 3-D, as PyTorch does.

    Args:
        x: an array (N, C, ...) with one to three spatial axes, and any strides.
        w: the filters, (C, K / groups, ...).
        bias: one value for each of the K channels, in x's type.
        activation: such as "relu"; or a pair such as `("leaky_relu", {"slope": 0.1})`.
        stride: the step between the places where x's elements land, as one number or one for each spatial axis.
        padding: taken off both sides of each axis of the result.
        output_padding: added to one side of the result; below the stride.
        dilation: the step between a filter's taps.
        groups: how many separate convolutions the channels are divided into.
        deterministic: take only solvers that give the same bits on every run. It runs unfused.
        solver: the name, id or Solution of the one to use. It runs unfused.
        fuse: with False, never run as one of MIOpen's fusion plans.
        assume_finite: admit a fused kernel that is right except for NaN and infinity.
        workspace: scratch memory, and its limit; by default the functions' own.
        handle: where it runs; by default on the arrays' device.
        out: takes the result, and is returned.
        stream: where the work is queued.

    Returns:
        A DeviceArray, or a NumPy array if every input is on the host; or `out`, if that is given.

    Raises:
        ShapeError, DTypeError: if the arrays and the settings do not fit together.

    Examples:
        >>> x, w = np.ones((1, 2, 4, 4), np.float32), np.ones((2, 3, 2, 2), np.float32)
        >>> mi.conv_transpose(x, w, stride=2).shape
        (1, 3, 8, 8)
    """
    arrays = {"x": x, "w": w} if bias is None else {"x": x, "w": w, "bias": bias}
    geometry = ConvGeometry(
        stride, padding, dilation, groups, transposed=True, output_padding=output_padding, deterministic=deterministic
    )
    how = (activation, solver, fuse)
    return run(conv_operation, arrays, out, stream, workspace, handle, assume_finite, geometry=geometry, how=how)[-1]
