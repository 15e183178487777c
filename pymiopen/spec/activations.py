"""MIOpen's activations by their usual names, and what its alpha, beta and gamma mean for each."""

import math
import numbers
from dataclasses import dataclass
from typing import Any

from pymiopen.errors import ArgumentError, suggestion

_FLOAT_MAX = 3.4028234663852886e38

# Each activation's parameters, with their defaults.
PARAMETERS: dict[str, dict[str, float]] = {
    "identity": {},
    "sigmoid": {},
    "tanh": {"slope": 1.0, "scale": 1.0},
    "relu": {},
    "softplus": {},
    "abs": {},
    "power": {"shift": 0.0, "scale": 1.0, "exponent": 1.0},
    "clipped_relu": {"max": 6.0},
    "leaky_relu": {"slope": 0.01},
    "elu": {"alpha": 1.0},
    "clamp": {"min": -math.inf, "max": math.inf},
}
_OTHER_NAMES = {"logistic": "sigmoid", "softrelu": "softplus", "relu6": "clipped_relu", "passthru": "identity"}
# miopenActivationMode_t. Its alpha, beta and gamma are the parameters above, in order.
_MODES = {name: mode for mode, name in enumerate(PARAMETERS)}


def real(name: str, value: Any, *, infinite: bool = False) -> float:
    """`value` as a float that float32 can hold."""
    size: Any = abs(value) if isinstance(value, numbers.Real) and not isinstance(value, bool) else math.nan
    if size <= _FLOAT_MAX or (infinite and size == math.inf):
        return float(value)
    raise ArgumentError(
        f"{name} must be a {'' if infinite else 'finite '}number in float32's range, not {value!r:.60}."
    )


@dataclass(frozen=True)
class Activation:
    name: str
    values: tuple[float, ...] = ()

    @classmethod
    def named(cls, name: Any, **given: Any) -> "Activation":
        key = name.strip().lower() if isinstance(name, str) else ""
        defaults = PARAMETERS.get(_OTHER_NAMES.get(key, key))
        if defaults is None:
            raise ArgumentError(
                f"{name!r:.60} is not an activation.{suggestion(name, PARAMETERS)} MIOpen has {', '.join(PARAMETERS)}."
            )
        allowed = () if key == "relu6" else defaults
        for parameter in given.keys() - allowed:
            raise ArgumentError(f"{key} has no parameter {parameter}. It takes {', '.join(allowed) or 'none'}.")
        merged = defaults | {each: value for each, value in given.items() if value is not None}
        values = {each: real(each, value, infinite=each in ("min", "max")) for each, value in merged.items()}
        if values.get("min", 0) > values.get("max", math.inf):
            raise ArgumentError(f"{key} has max={values['max']}, below its lower bound {values.get('min', 0)}.")
        return cls(_OTHER_NAMES.get(key, key), tuple(values.values()))

    @classmethod
    def of(cls, given: Any) -> "Activation":
        """From a name, or from a pair of a name and its parameters."""
        if isinstance(given, tuple | list) and len(given) == 2 and isinstance(given[1], dict):
            return cls.named(given[0], **{str(each): value for each, value in given[1].items()})
        return cls.named(given)

    @property
    def mode(self) -> int:
        return _MODES[self.name]

    @property
    def alpha_beta_gamma(self) -> tuple[float, float, float]:
        alpha, beta, gamma, *_ = (*self.values, 0.0, 0.0, 0.0)
        return alpha, beta, gamma

    def __str__(self) -> str:
        settings = ", ".join(
            f"{name}={value:g}" for name, value in zip(PARAMETERS[self.name], self.values, strict=True)
        )
        return f"{self.name}({settings})" if settings else self.name
