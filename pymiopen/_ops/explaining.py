"""mi.explain: says how one of the functions would run, without running it."""

import inspect
from collections.abc import Callable
from typing import Any

from pymiopen._core.descriptors.sizes import as_bool
from pymiopen._gpu.device.typing import ArrayOrSpec
from pymiopen._gpu.runtime.cache import ExplanationWanted
from pymiopen._gpu.runtime.explanation import Explanation
from pymiopen._ops.conv_functions import conv, conv_transpose
from pymiopen.errors import ArgumentError


def explain(x: ArrayOrSpec | Callable[..., object], *arguments: object, **keywords: object) -> Explanation:
    """Says how a function would run: whose kernel, fused or not, the solver, the workspace and the copies.

    `explain(x, w, bias, ...)` tells of `conv`, or with `transposed=True` of `conv_transpose`. For any other function,
    name it first, as in `explain(mi.max_pool, x, 3)`. TensorSpecs may stand in for the arrays.

    Args:
        x: one of pymiopen's functions, or a convolution's x.
        arguments: the function's other arguments.
        keywords: the function's keywords, except `out`.

    Returns:
        An Explanation: text, whose attributes have the same facts.

    Raises:
        ArgumentError: if the function cannot be called with these arguments.

    Examples:
        >>> mi.explain(mi.activation, mi.TensorSpec((2, 8)), "gelu").by_miopen
        False
    """
    function: Any = x
    if not callable(x):
        function = conv_transpose if as_bool("transposed", keywords.pop("transposed", False)) else conv
        arguments = (x, *arguments)
        if function is conv and isinstance(extra := keywords.get("output_padding"), int) and extra == 0:
            del keywords["output_padding"]
    if not (inspect.isfunction(function) and function.__module__.startswith("pymiopen._ops.")) or function is explain:
        raise ArgumentError(f"explain takes one of pymiopen's functions, such as mi.max_pool, not {x!r:.60}.")
    wanted = ExplanationWanted()
    try:
        inspect.signature(function).bind(*arguments, **keywords, out=wanted)
    except TypeError as error:
        raise ArgumentError(f"mi.{function.__name__} cannot be called so: {error}.") from None
    function(*arguments, **keywords, out=wanted)
    return wanted.explanation
