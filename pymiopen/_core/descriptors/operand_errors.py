"""Errors about operands, each with the line of code that fixes it in the caller's own array library."""

from pymiopen._core.descriptors.tensor import CHANNELS_LAST, FLOATS, TensorSpec, axis_order
from pymiopen.errors import DTypeError, LayoutError, ShapeError


def layout_words(layout: str | None) -> str:
    if layout is None:
        return "contiguous"
    return f"channels-{'last' if layout in CHANNELS_LAST else 'first'} ({layout})"


def cast(name: str, spec: TensorSpec, dtype: object) -> str:
    for_numpy = "ml_dtypes.bfloat16" if str(dtype) == "bfloat16" else f"np.{dtype}"
    return {
        "numpy": f"{name}.astype({for_numpy})",
        "torch": f"{name}.to(torch.{dtype})",
        "spec": f'mi.TensorSpec({spec.shape}, "{dtype}")',
    }.get(spec.origin, f"mi.to_device({name}.numpy().astype({for_numpy}))")


def convert(name: str, spec: TensorSpec, layout: str | None) -> str:
    last = layout in CHANNELS_LAST
    order = axis_order(spec.ndim, layout)
    back = tuple(order.index(axis) for axis in range(spec.ndim))
    ours = f'mi.to_device({name}, layout="{layout}")' if layout else f"mi.to_device({name})"
    if spec.origin == "numpy":
        own = f"{name}.transpose{order}.copy().transpose{back}" if last else f"np.ascontiguousarray({name})"
        return f"{own} or {ours}"
    if spec.origin == "torch":
        if layout == "NWC":
            return f"{name}.permute{order}.contiguous().permute{back}"
        if not last:
            return f"{name}.contiguous()"
        return f"{name}.contiguous(memory_format=torch.{'channels_last_3d' if spec.ndim == 5 else 'channels_last'})"
    if spec.origin == "spec":
        return f'mi.TensorSpec({spec.shape}, "{spec.dtype}", layout="{layout}")'
    return ours


def channels_hint(name: str, spec: TensorSpec, channels: int) -> str:
    """Returns a hint for an array that seems shaped (N, ..., C) and not (N, C, ...), or else ""."""
    if spec.ndim < 3 or spec.shape[-1] != channels or spec.shape[1] == channels:
        return ""
    order = (0, spec.ndim - 1, *range(1, spec.ndim - 1))
    fix = {"numpy": f"{name}.transpose{order}", "torch": f"{name}.permute{order}"}.get(
        spec.origin, f"shape {tuple(spec.shape[axis] for axis in order)} with a channels-last layout"
    )
    spatial = ", ".join("DHW"[5 - spec.ndim :])
    return (
        f"\n  {name} looks shaped (N, {spatial}, C). Axes are always (N, C, {spatial}), and strides carry the layout: "
        f"use {fix}, which copies nothing."
    )


def _details(name: str, spec: TensorSpec) -> str:
    return f"\n  {name}: shape {spec.shape}, strides {spec.strides}"


def mixed_layouts(name: str, spec: TensorSpec, other_name: str, other: TensorSpec) -> LayoutError:
    return LayoutError(
        f"{name} is {layout_words(spec.layout)} but {other_name} is {layout_words(other.layout)}; "
        f"MIOpen needs one layout for both.{_details(name, spec)}{_details(other_name, other)}\n"
        f"  Convert one, as in {convert(name, spec, other.layout)}, or call mi.conv(), which converts for you."
    )


def not_packed(name: str, spec: TensorSpec, layout: str | None, function: str = "conv") -> LayoutError:
    return LayoutError(
        f"{name} is a sliced, broadcast or permuted view; MIOpen needs it packed, {layout_words(layout)}."
        f"{_details(name, spec)}\n"
        f"  Copy it, as in {convert(name, spec, layout)}, or call mi.{function}(), which does so for you."
    )


def require_float(name: str, spec: TensorSpec, function: str) -> None:
    if spec.dtype.name not in FLOATS:
        raise DTypeError(
            f"{name} is {spec.dtype}, and {function} needs {', '.join(FLOATS)}. Cast it: {cast(name, spec, 'float32')}"
        )


def require_channels(name: str, spec: TensorSpec, least_rank: int) -> None:
    if spec.ndim < least_rank or 0 in spec.shape[1:]:
        raise ShapeError(
            f"{name} has shape {spec.shape}, but needs {least_rank} to 5 axes (N, C, ...), "
            "of which only the batch may be empty."
        )


def require_dtype(name: str, spec: TensorSpec, dtype: object, because: str) -> None:
    if spec.dtype != dtype:
        raise DTypeError(f"{name} is {spec.dtype} but {because} {dtype}. Cast it: {cast(name, spec, dtype)}")


def require_like(
    name: str, given: TensorSpec, wanted: TensorSpec, channels_of: int | None, any_strides: bool, function: str
) -> None:
    """Raises unless `given` has the shape, dtype and, unless `any_strides`, the layout of `wanted`.

    For a per-channel vector, `channels_of` is the rank of its tensor, and the shape (1, K, 1, ...) is accepted too.
    """
    if channels_of is not None:
        wide = (1, wanted.size, *[1] * (channels_of - 2))
        if given.shape not in (wanted.shape, wide):
            raise ShapeError(
                f"{name} has shape {given.shape} but needs one value per channel: {wanted.shape} or {wide}."
            )
    elif given.shape != wanted.shape:
        hint = channels_hint(name, given, wanted.shape[1]) if wanted.ndim > 2 else ""
        raise ShapeError(f"{name} has shape {given.shape} but must have shape {wanted.shape}.{hint}")
    require_dtype(name, given, wanted.dtype, "must be")
    if any_strides or given.fits(wanted.layout):
        return
    if not given.packed:
        raise not_packed(name, given, wanted.layout, function)
    raise LayoutError(
        f"{name} is {layout_words(given.layout)} but the plan is "
        f"{layout_words(wanted.layout)}.{_details(name, given)}\n"
        f"  Convert it, as in {convert(name, given, wanted.layout)}, or call mi.{function}(), which converts for you."
    )
