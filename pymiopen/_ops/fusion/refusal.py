"""Builds the error for a plan that does not fuse. The error names the similar plans that do."""

from pymiopen._core.descriptors import operand_errors
from pymiopen._core.descriptors.operand_errors import layout_words
from pymiopen._core.descriptors.tensor import FLOATS, LAYOUTS
from pymiopen._ops.fusion.attempt import FusionAttempt, NotFusedError
from pymiopen._ops.fusion.recipe import Recipe
from pymiopen.errors import Error, LayoutError, UnsupportedFusionError, WorkspaceError


def refusal(attempt: FusionAttempt, cause: NotFusedError) -> Error:
    recipe, x = attempt.recipe, attempt.recipe.x

    def fuses(variant: Recipe) -> bool:
        try:
            FusionAttempt(variant, attempt.handle, attempt.policy).fuse()
        except NotFusedError:
            return False
        return True

    def text(*remedies: str) -> str:
        last = f"Or run it unfused, with compile(fallback=True){' or mi.conv()' if recipe.problem else ''}."
        first = f"{recipe} cannot be fused for x {x} on {attempt.handle.arch}: {cause}."
        return "\n  ".join([first, *remedies, last])

    if cause.workspace_size:
        return WorkspaceError(text(f"Raise the limit, as in mi.Workspace(limit={cause.workspace_size})."))
    if cause.finite_only:
        return UnsupportedFusionError(text("If your values are always finite, compile(assume_finite=True) admits it."))
    other = next(layout for layout in LAYOUTS[x.ndim] if layout != x.layout)
    if fuses(recipe.converted(other)):
        return LayoutError(
            text(
                f"x is {layout_words(x.layout)}; the same plan fuses {layout_words(other)}.",
                f"Convert the operands, as in {operand_errors.convert('x', x, other)}.",
            )
        )
    dtypes = [dtype for dtype in FLOATS if dtype != x.dtype.name]
    options = [f"in {dtype}" for dtype in dtypes if fuses(recipe.converted(dtype=dtype))]
    options = options or [f"in {dtype} and {other}" for dtype in dtypes if fuses(recipe.converted(other, dtype))]
    options += [f"without .{op}()" for op in recipe.ops[1:] if fuses(recipe.without(op))]
    if options:
        return UnsupportedFusionError(text(f"On this GPU it would fuse {', or '.join(options)}."))
    return UnsupportedFusionError(
        text("Neither the other layout, another dtype nor one op fewer would fuse on this GPU.")
    )
