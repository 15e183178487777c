"""Fusing a recipe where that is shown to be right, and otherwise saying why not and what would fuse."""

import math
from collections.abc import Iterator

from pymiopen.device.runtime import device_info
from pymiopen.device.streams import Stream
from pymiopen.errors import Error, LayoutError, MIOpenError, UnsupportedFusionError
from pymiopen.native.build import missing_parts
from pymiopen.ops import proof
from pymiopen.ops.fused import Fused
from pymiopen.ops.handle import Context
from pymiopen.ops.recipe import Recipe
from pymiopen.spec import advice
from pymiopen.spec.activations import Activation
from pymiopen.spec.sizes import INT_MAX
from pymiopen.spec.solvers import PARTS
from pymiopen.spec.tensor import FLOATS, LAYOUTS, TensorSpec

_NO_SOLVER, _FAILED = 8, 7
_SWALLOWS = "MIOpen's fused kernel is right for finite values only: it loses a NaN or an infinity"
# What the one solver for each training plan gets right, as the tests show against PyTorch.
_TRAINING_ACTIVATIONS = ("identity", "sigmoid", "tanh", "relu", "softplus", "abs", "clipped_relu", "leaky_relu", "elu")


def fuse(context: Context, recipe: Recipe, stream: Stream, assume_finite: bool) -> Fused | str:
    """The fused plan, or the reason why there is none. `stream` must be active."""
    if reason := _ruled_out(recipe, assume_finite):
        return reason
    context.use(stream)
    reasons = []
    for encoded in _encodings(recipe):
        try:
            fused = Fused(context, encoded)
            found = proof.EXACT if recipe.training else proof.verdict(fused, recipe, encoded, stream)
        except MIOpenError as error:
            reasons.append(_failure(error))
            continue
        if found == proof.EXACT or (found == proof.FINITE_ONLY and assume_finite):
            return fused
        if found == proof.WRONG:
            reasons.append("MIOpen compiles it but computes it wrongly, as a check against the unfused path showed")
            break
        reasons.insert(0, _SWALLOWS)
    return reasons[0]


def _ruled_out(recipe: Recipe, assume_finite: bool) -> str | None:
    problem, activation = recipe.problem, recipe.activation
    for holds, reason in (
        (not recipe.x.size, "the batch is empty"),
        (recipe.step("add"), "MIOpen's fusion plans have no residual add"),
        (problem and problem.transposed, "MIOpen's fused solvers compute a transposed convolution wrongly"),
        (problem and problem.groups > 1, "MIOpen's fused OpenCL solver ignores groups"),
        (
            recipe.step("batch_norm") and (recipe.x.ndim > 4 or not recipe.x.fits(LAYOUTS[recipe.x.ndim][0])),
            "MIOpen's fused batch norm is wrong for channels-last and 3-D tensors",
        ),
        (recipe.training, "MIOpen's fused training kernels mix channels at some sizes, and lose the variance"),
        (problem and problem.deterministic, "MIOpen's fused solvers do not honour deterministic mode"),
        (problem and any(problem.end_padding), 'MIOpen cannot pad unevenly, as "same" does for this filter'),
        (problem and _layout_is_misread(recipe.x), "MIOpen crashes on a channels-last x of one channel and width 1"),
        (recipe.x.dtype.name not in FLOATS, f"MIOpen fuses no {recipe.x.dtype} plan"),
        (
            max(recipe.x.size, recipe.y.size) > INT_MAX,
            "MIOpen's fused kernels index with 32 bits, too few at this size",
        ),
        (activation and activation.name == "power", "MIOpen's power gives 0 wherever the base is not positive"),
    ):
        if holds:
            return reason
    if recipe.training:
        if recipe.x.ndim > 4 or not recipe.x.fits(LAYOUTS[recipe.x.ndim][0]):
            return "MIOpen's fused batch norm is wrong for channels-last and 3-D tensors"
        if not activation or activation.name not in _TRAINING_ACTIVATIONS:
            return f"MIOpen's training plans end in one of these activations: {', '.join(_TRAINING_ACTIVATIONS)}"
        if activation.name == "clipped_relu" and not assume_finite:
            return _SWALLOWS
    return None


def _layout_is_misread(x: TensorSpec) -> bool:
    """A plan names x's layout by sorting its axes by stride and length. If C and W tie, it may get one like NHCW."""
    return x.layout == LAYOUTS[x.ndim][1] and x.shape[1] == x.shape[-1] == 1


def _encodings(recipe: Recipe) -> Iterator[Recipe]:
    """The recipe, then others that mean the same and that some solver may take or get exactly right."""
    if recipe.training:
        yield recipe.converted(LAYOUTS[recipe.x.ndim][0])
    elif recipe.problem and len(recipe.steps) == 1:  # the 1x1 assembly solver crashes on a plan with no second op
        yield recipe.with_activation(Activation("identity"))
    else:
        yield recipe
    if recipe.activation == Activation("relu") and not recipe.training:
        yield recipe.with_activation(Activation("elu", (0.0,)))  # the OpenCL ReLU is x * (x > 0): NaN for -inf
    if recipe.problem and not recipe.activation:
        yield recipe.with_activation(Activation("clamp", (-math.inf, math.inf)))  # CK's solvers need an activation


def _failure(error: MIOpenError) -> str:
    if error.status == _NO_SOLVER:
        return "MIOpen has no fused solver for it" + f" (this build has no {PARTS['ck']})" * ("ck" in missing_parts())
    if error.status == _FAILED and error.call == "miopenCompileFusionPlan":
        detail = next((line for line in error.text.splitlines() if "error" in line), error.text.rpartition("\n")[2])
        return f"this build of MIOpen lacks the kernel, or cannot compile it (status 7: {detail.strip()[:200]})"
    return str(error)


def refusal(context: Context, recipe: Recipe, stream: Stream, assume_finite: bool, reason: str) -> Error:
    """The error for a plan that does not fuse, with the near variants that do."""

    def fuses(variant: Recipe) -> bool:
        return isinstance(fuse(context, variant, stream, assume_finite), Fused)

    x = recipe.x
    lines = [f"{recipe} cannot be fused for x {x} on {device_info(context.device).arch}: {reason}."]
    last = [] if recipe.training else ["  Or run it unfused, with compile(fallback=True) or mi.conv()."]
    if reason == _SWALLOWS:
        lines.append("  If your values are always finite, compile(assume_finite=True) fuses it.")
        return UnsupportedFusionError("\n".join(lines + last))
    other = next(layout for layout in LAYOUTS[x.ndim] if layout != x.layout)
    if fuses(recipe.converted(other)):
        lines.append(f"  x is {advice.layout_words(x.layout)}; the same plan fuses {advice.layout_words(other)}.")
        lines.append(f"  Convert the operands, as in {advice.convert('x', x, other)}.")
        return LayoutError("\n".join(lines + last))
    dtypes = [dtype for dtype in FLOATS if dtype != x.dtype.name]
    options = [f"in {dtype}" for dtype in dtypes if fuses(recipe.converted(dtype=dtype))]
    options = options or [f"in {dtype} and {other}" for dtype in dtypes if fuses(recipe.converted(other, dtype))]
    options += [f"without .{step.kind}()" for step in recipe.steps[1:] if fuses(recipe.without(step.kind))]
    lines.append(
        f"  On this GPU it would fuse {', or '.join(options)}."
        if options
        else "  Neither the other layout, another dtype nor one op fewer would fuse on this GPU."
    )
    return UnsupportedFusionError("\n".join(lines + last))
