"""pymiopen's own kernels, for what MIOpen lacks or gets wrong. Their arithmetic is float32 or wider."""

import re
from functools import cache
from pathlib import Path

from pymiopen.device.kernels import Kernel, kernel
from pymiopen.spec.activations import KINDS, Nonlinearity
from pymiopen.spec.tensor import TensorSpec

_CODES = {name: code for code, name in enumerate(KINDS)}
ACTIVATION = "i3f"  # the signature of activations.hip's struct


def _text(file: str) -> str:
    return re.sub(r'#include "(.+)"', lambda found: _text(found[1]), Path(__file__).with_name(file).read_text())


@cache
def _source(file: str, dtype: str) -> str:
    defines = [f"IS_{dtype.upper()}", *(f"{name.upper()} {code}" for name, code in _CODES.items())]
    parts = map(_text, ("elements.hip", "activations.hip", file))
    return "".join(f"#define {define}\n" for define in defines) + "".join(parts)


def own_kernel(file: str, name: str, signature: str, spec: TensorSpec, device: int) -> Kernel:
    """A kernel in one of the files here, for elements of `spec`'s type."""
    return kernel(_source(file, spec.dtype.name), name, signature, device)


def activation_arguments(activation: Nonlinearity) -> tuple[float, ...]:
    return _CODES[activation.name], *activation.alpha_beta_gamma
