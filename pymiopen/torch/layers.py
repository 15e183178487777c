"""The classes that `convert` gives to a model's layers.

Each runs its layer's own `forward`, and redirects the calls of torch.nn.functional within it to pymiopen's operators.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn, SupportsIndex

import torch
from torch import nn
from torch.nn.utils import parametrize
from torch.overrides import TorchFunctionMode

from pymiopen._core.torch_private import in_function_transform
from pymiopen.errors import ArgumentError
from pymiopen.torch._functional import REPLACEMENTS

_FAMILIES = ("Conv", "ConvTranspose", "BatchNorm", "InstanceNorm", "MaxPool", "AvgPool", "AdaptiveMaxPool")
COVERED: tuple[type[nn.Module], ...] = (
    *(getattr(nn, f"{family}{rank}d") for family in (*_FAMILIES, "AdaptiveAvgPool") for rank in (1, 2, 3)),
    nn.GroupNorm,
    nn.LayerNorm,
)
_classes: dict[type[nn.Module], type[nn.Module]] = {}


def _refuse(what: str) -> NoReturn:
    raise ArgumentError(
        f"{what} cannot work on a model that mi.torch.convert has changed. Give it the model as it was; "
        "mi.torch.enable() works beneath it."
    )


class _Replacing(TorchFunctionMode):
    def __init__(self, layer: "Converted") -> None:
        super().__init__()
        self.layer = layer

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: object,
        arguments: Sequence[Any] = (),
        keywords: Mapping[str, Any] | None = None,
    ) -> Any:
        if function in REPLACEMENTS:
            result = REPLACEMENTS[function](self.layer, *arguments, **keywords or {})
            if result is not NotImplemented:
                return result
        return function(*arguments, **keywords or {})


class Converted(nn.Module):
    assume_finite = False
    solvers: Mapping[str, str] | None = None  # by direction
    unconverted: type[nn.Module]

    def forward(self, *arguments: Any, **keywords: Any) -> Any:
        if in_function_transform():
            _refuse("torch.func")
        for argument in (*arguments, *keywords.values()):
            if isinstance(argument, torch.fx.Proxy):
                _refuse("torch.fx.symbolic_trace")
        with _Replacing(self):
            return super().forward(*arguments, **keywords)

    def extra_repr(self) -> str:
        return super().extra_repr() + (f", solvers={self.solvers}" if self.solvers else "")

    def __prepare_scriptable__(self) -> NoReturn:
        _refuse("torch.jit.script")

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        """Pickles the layer by its original class, as pickle cannot find a generated class by name."""
        return new_layer, (self.unconverted,), self.__getstate__()  # type: ignore[no-untyped-call]


def new_layer(unconverted: type[nn.Module]) -> nn.Module:
    return object.__new__(_class_for(unconverted))


def _class_for(theirs: type[nn.Module]) -> type[nn.Module]:
    if theirs not in _classes:
        members = {"unconverted": theirs, "__module__": __name__}
        _classes[theirs] = type(f"MIOpen{theirs.__name__}", (Converted, theirs), members)
    return _classes[theirs]


def convert_layer(layer: nn.Module) -> None:
    """Changes a layer's class. A parametrised layer's own class stays outermost, as remove_parametrizations needs."""
    theirs = type(layer)
    if parametrize.is_parametrized(layer):
        ours = _class_for(parametrize.type_before_parametrizations(layer))
        layer.__class__ = type(f"Parametrized{ours.__name__}", (ours,), dict(vars(theirs)))
    else:
        layer.__class__ = _class_for(theirs)


globals().update({ours.__name__: ours for ours in map(_class_for, COVERED)})  # pickled models may name these classes
