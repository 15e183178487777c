"""Activations by their usual names, and what MIOpen's alpha, beta and gamma mean for each."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from pymiopen._core.descriptors.sizes import as_float
from pymiopen.errors import ArgumentError, suggestion

ActivationLike: TypeAlias = str | tuple[str, Mapping[str, float]]


class _Kind(NamedTuple):
    mode: str | None  # its miopenActivationMode_t, if MIOpen has it
    defaults: dict[str, float]  # its parameters, which are MIOpen's alpha, beta and gamma in order


KINDS = {
    "identity": _Kind("miopenActivationPASTHRU", {}),
    "sigmoid": _Kind("miopenActivationLOGISTIC", {}),
    "tanh": _Kind("miopenActivationTANH", {"slope": 1.0, "scale": 1.0}),
    "relu": _Kind("miopenActivationRELU", {}),
    "softplus": _Kind("miopenActivationSOFTRELU", {}),
    "abs": _Kind("miopenActivationABS", {}),
    "power": _Kind("miopenActivationPOWER", {"shift": 0.0, "scale": 1.0, "exponent": 1.0}),
    "clipped_relu": _Kind("miopenActivationCLIPPEDRELU", {"max": 6.0}),
    "leaky_relu": _Kind("miopenActivationLEAKYRELU", {"slope": 0.01}),
    "elu": _Kind("miopenActivationELU", {"alpha": 1.0}),
    "clamp": _Kind("miopenActivationCLAMP", {"min": -math.inf, "max": math.inf}),
    "silu": _Kind(None, {}),
    "gelu": _Kind(None, {}),
    "gelu_tanh": _Kind(None, {}),
    "hardswish": _Kind(None, {}),
}
_ALIASES = {
    "logistic": "sigmoid",
    "softrelu": "softplus",
    "relu6": "clipped_relu",
    "passthru": "identity",
    "swish": "silu",
}


@dataclass(frozen=True)
class Nonlinearity:
    """An activation with its parameters."""

    name: str
    values: tuple[float, ...] = ()

    @classmethod
    def named(cls, name: object, /, **given: object) -> "Nonlinearity":
        key = name.strip().lower() if isinstance(name, str) else ""
        kind = KINDS.get(_ALIASES.get(key, key))
        if kind is None:
            raise ArgumentError(
                f"{name!r:.60} is not an activation.{suggestion(name, KINDS)} They are {', '.join(KINDS)}."
            )
        allowed = () if key == "relu6" else kind.defaults
        if unknown := [parameter for parameter in given if parameter not in allowed]:
            raise ArgumentError(f"{key} has no parameter {unknown[0]}. It takes {', '.join(allowed) or 'none'}.")
        merged = kind.defaults | {parameter: value for parameter, value in given.items() if value is not None}
        values = {
            parameter: as_float(parameter, value, infinite=parameter in ("min", "max"))
            for parameter, value in merged.items()
        }
        if values.get("min", 0) > values.get("max", math.inf):
            raise ArgumentError(f"{key} has max={values['max']}, below its lower bound {values.get('min', 0)}.")
        return cls(_ALIASES.get(key, key), tuple(values.values()))

    @classmethod
    def of(cls, given: object, /, **parameters: object) -> "Nonlinearity":
        """Returns the activation for a name, or for a pair (name, parameters)."""
        if isinstance(given, tuple | list) and len(given) == 2 and isinstance(given[1], Mapping):
            return cls.named(given[0], **{str(parameter): value for parameter, value in given[1].items()} | parameters)
        return cls.named(given, **parameters)

    @property
    def mode(self) -> str | None:
        return KINDS[self.name].mode

    @property
    def alpha_beta_gamma(self) -> tuple[float, float, float]:
        alpha, beta, gamma, *_ = (*self.values, 0.0, 0.0, 0.0)
        return alpha, beta, gamma

    def __str__(self) -> str:
        named = zip(KINDS[self.name].defaults, self.values, strict=True)
        settings = ", ".join(f"{name}={value:g}" for name, value in named)
        return f"{self.name}({settings})" if settings else self.name


IDENTITY = Nonlinearity("identity")
