"""The functions, which always give the answer: they convert layouts, cache plans, and fuse when MIOpen can."""

from typing import Any, NamedTuple

from pymiopen._bounded import Bounded
from pymiopen.device.array import DeviceArray
from pymiopen.device.exchange import choose_stream, describe, device_of
from pymiopen.device.workspace import Workspace, as_workspace
from pymiopen.native.library import lock
from pymiopen.ops.compiled import Compiled, Explanation
from pymiopen.ops.handle import Handle, as_handle
from pymiopen.ops.recipe import Recipe, Step
from pymiopen.spec.activations import Activation
from pymiopen.spec.advice import require_like
from pymiopen.spec.problem import PerAxis, Problem
from pymiopen.spec.sizes import flag
from pymiopen.spec.solvers import find_solver
from pymiopen.spec.tensor import TensorSpec

# A plan is kept under what it computes, and under the arguments of calls on our own arrays just as they were given.
_plans: Bounded[object, Compiled] = Bounded(1024)
_recipes: Bounded[object, Recipe] = Bounded(1024)


class _Settings(NamedTuple):
    activation: Any
    stride: Any
    padding: Any
    dilation: Any
    groups: Any
    transposed: Any
    output_padding: Any
    deterministic: Any
    solver: Any
    fuse: Any
    handle: Any


def conv(
    x: Any,
    w: Any,
    bias: Any = None,
    *,
    activation: str | tuple[str, dict[str, float]] | None = None,
    stride: PerAxis = 1,
    padding: PerAxis | str = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    deterministic: bool = False,
    solver: Any = None,
    fuse: bool = True,
    workspace: Workspace | None = None,
    handle: Handle | None = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """`activation(conv(x, w) + bias)` in 1-D, 2-D or 3-D, as in PyTorch, for arrays in any layout.

    Host arrays give a NumPy array and device arrays a DeviceArray, in x's layout; `out` is returned as given.
    `activation` is a name, or a pair such as `("leaky_relu", {"slope": 0.1})`.
    """
    settings = (activation, stride, padding, dilation, groups, False, 0, deterministic, solver, fuse, handle)
    return _run(x, w, bias, settings, workspace, out, stream)


def conv_transpose(
    x: Any,
    w: Any,
    bias: Any = None,
    *,
    activation: str | tuple[str, dict[str, float]] | None = None,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    output_padding: PerAxis = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    deterministic: bool = False,
    solver: Any = None,
    fuse: bool = True,
    workspace: Workspace | None = None,
    handle: Handle | None = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """The transposed `conv`. As in PyTorch, w is (C, K / groups, ...)."""
    settings = (
        activation,
        stride,
        padding,
        dilation,
        groups,
        True,
        output_padding,
        deterministic,
        solver,
        fuse,
        handle,
    )
    return _run(x, w, bias, settings, workspace, out, stream)


def explain(
    x: Any,
    w: Any,
    bias: Any = None,
    *,
    activation: str | tuple[str, dict[str, float]] | None = None,
    stride: PerAxis = 1,
    padding: PerAxis | str = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    transposed: bool = False,
    output_padding: PerAxis = 0,
    deterministic: bool = False,
    solver: Any = None,
    fuse: bool = True,
    workspace: Workspace | None = None,
    handle: Handle | None = None,
) -> Explanation:
    """What `conv` or `conv_transpose` would do with these arrays or TensorSpecs: fusion, solver, workspace, copies."""
    settings = (
        activation,
        stride,
        padding,
        dilation,
        groups,
        transposed,
        output_padding,
        deterministic,
        solver,
        fuse,
        handle,
    )
    arrays = (x, w) if bias is None else (x, w, bias)
    plan = _plan(arrays, _Settings(*settings), workspace, None)
    conversions = []
    for array, (name, wanted) in zip(arrays, plan.recipe.operands.items(), strict=True):
        given = describe(array, name)
        steps = ["uploaded"] * (given.origin != "spec" and device_of(array) is None)
        if not given.fits(wanted.layout):
            steps.append(f"converted from {given.layout} to {wanted.layout}" if given.layout else "packed")
        conversions += [f"{name} is {' and '.join(steps)}"] * bool(steps)
    return plan.explain(conversions)


def clear_cache() -> None:
    """Forgets the functions' plans, and frees the workspace that they share."""
    with lock:
        for plan in _plans.values():
            plan.handle._workspace.release()
        _plans.clear()


def _run(x: Any, w: Any, bias: Any, settings: tuple[Any, ...], workspace: Any, out: Any, stream: Any) -> Any:
    arrays = (x, w) if bias is None else (x, w, bias)
    call: object
    try:
        call = (
            x._key,
            x._spec.layout,
            w._key,
            bias is None or bias._key,
            None if workspace is None else (workspace._limit,),
            settings,
        )
        plan = _plans.get(call)
    except (AttributeError, TypeError, ValueError):  # not our arrays, or a list among the settings
        call = plan = None
    if plan is None:
        plan = _plan(arrays, _Settings(*settings), workspace, stream, out)
        if call and all(type(array) is DeviceArray and array._key for array in arrays):
            with lock:
                _plans.remember(call, plan)
    return plan.operation.run(arrays, out, stream, plan.handle._workspace if workspace is None else workspace)


def _plan(arrays: tuple[Any, ...], settings: _Settings, workspace: Any, stream: Any, out: Any = None) -> Compiled:
    specs = [describe(array, name) for array, name in zip(arrays, ("x", "w", "bias"), strict=False)]
    limit = None if workspace is None else as_workspace(workspace).limit
    solver = None if settings.solver is None else find_solver(settings.solver)
    call = (*specs, specs[0].layout, repr(settings._replace(solver=None, handle=None)))
    recipe = _recipes.get(call) or _recipe(specs, settings)  # before any library is loaded
    reasons = {
        "there is nothing to fuse": len(recipe.steps) == 1,
        "fuse=False": not flag("fuse", settings.fuse),
        "a solver is named": solver,
    }
    because = next((reason for reason, holds in reasons.items() if holds), None)
    handle = as_handle(
        settings.handle, choose_stream([*arrays, out], stream).device if settings.handle is None else None
    )
    key = (recipe, recipe.x.layout, limit, solver, because, handle)
    with lock:
        _recipes.remember(call, recipe)
        if plan := _plans.get(key):
            return plan
        for stale in [each for each, plan in _plans.items() if plan.handle._closed]:
            del _plans[stale]
        return _plans.remember(
            key, Compiled(handle, recipe, limit, fallback=True, converts=True, unfused_because=because, solver=solver)
        )


def _recipe(specs: list[TensorSpec], settings: _Settings) -> Recipe:
    x, w, *bias = specs
    # If x fits both layouts it costs nothing to follow w.
    layout = w.nearest_layout if len(x.layouts) == 2 and len(w.layouts) == 1 and w.ndim == x.ndim else x.nearest_layout
    geometry = ("stride", "padding", "dilation", "groups", "transposed", "output_padding", "deterministic")
    problem = Problem(
        x.like(layout=layout),
        w.like(layout=layout if w.ndim == x.ndim else None),
        **{name: getattr(settings, name) for name in geometry},
    )
    recipe = Recipe(problem.x).then(Step("conv", problem))
    if bias:
        recipe = recipe.then(Step("bias"))
        require_like("bias", bias[0], recipe.operands["bias"], x.ndim, any_strides=True)
    return recipe if settings.activation is None else recipe.with_activation(Activation.of(settings.activation))
