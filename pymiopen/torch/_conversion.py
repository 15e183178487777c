"""mi.torch.convert, which has a model's layers run through pymiopen's operators, and mi.torch.unsupported."""

import operator
import re
from collections.abc import Mapping
from typing import TypeVar

import torch
from torch import nn
from torch.nn.modules import normalization, pooling
from torch.nn.modules.lazy import LazyModuleMixin

from pymiopen._core.descriptors.directions import DIRECTIONS
from pymiopen._core.descriptors.sizes import as_bool
from pymiopen._core.torch_private import BatchNormBase, ConvBase, InstanceNormBase
from pymiopen._ops.solvers.table import find_solver
from pymiopen.errors import ArgumentError, suggestion
from pymiopen.torch._functional import is_global
from pymiopen.torch._operators.convolution import Solvers, by_direction
from pymiopen.torch.layers import COVERED, Converted, convert_layer

Model = TypeVar("Model", bound=nn.Module)

_FLOATS = (torch.float32, torch.float16, torch.bfloat16)
_KINDS: tuple[type[nn.Module], ...] = (
    ConvBase,
    BatchNormBase,
    InstanceNormBase,
    *(getattr(normalization, name) for name in normalization.__all__),
    *(getattr(pooling, name) for name in pooling.__all__),
)
_NAMES = re.compile(r"Conv(Transpose)?\dd|(?<!Weight)(?<!Spectral)(Norm|_norm)|Pool(ing)?\dd")


def _why_unsupported(layer: nn.Module) -> str | None:
    if isinstance(layer, Converted):
        return None
    if isinstance(layer, LazyModuleMixin):
        return "it is lazy, and changes its class when it first runs; convert the model after that"
    if not isinstance(layer, COVERED):
        return f"pymiopen has no {type(layer).__name__}"
    if "forward" in vars(layer):
        return "its forward has been replaced"
    for tensor in (*layer.parameters(), *layer.buffers()):
        if (tensor.is_floating_point() or tensor.is_complex()) and tensor.dtype not in _FLOATS:
            return f"MIOpen has no {tensor.dtype}"
    if getattr(layer, "return_indices", False):
        return "it returns indices"
    if isinstance(layer, InstanceNormBase) and layer.track_running_stats:
        return "it keeps running statistics"
    if not is_global(size := getattr(layer, "output_size", 1)):
        return f"it pools to a size of {size}, and only 1 is supported"
    if isinstance(layer, ConvBase) and any(map(operator.ge, layer.output_padding, layer.stride)):
        return "its output_padding is not below its stride"
    return None


def _layers(model: nn.Module) -> dict[str, nn.Module]:
    if not isinstance(model, nn.Module):
        raise ArgumentError(f"model must be a torch.nn.Module, not a {type(model).__name__}.")
    if any(isinstance(module, torch.jit.ScriptModule) for module in model.modules()):
        raise ArgumentError("The layers of a TorchScript module cannot be changed. Give the model as it was before.")
    return {name: module for name, module in model.named_modules() if _is_conv_norm_or_pool(module)}


def _is_conv_norm_or_pool(module: nn.Module) -> bool:
    """Goes by a module's base class; or by its name, for one written from scratch such as FrozenBatchNorm2d."""
    return isinstance(module, _KINDS) or (not any(module.children()) and bool(_NAMES.search(type(module).__name__)))


def unsupported(model: nn.Module) -> dict[str, str]:
    """Returns why `convert` leaves a convolution, norm or pooling layer alone, by the layer's name.

    Args:
        model: converted or not.
    """
    return {name: why for name, layer in _layers(model).items() if (why := _why_unsupported(layer))}


def convert(model: Model, *, solvers: Mapping[str, Solvers] | None = None, assume_finite: bool = False) -> Model:
    """Has a model's convolution, norm and pooling layers run through pymiopen, and returns the same model.

    Each layer keeps its identity, parameters, buffers and hooks, and a subclass its own `forward`. `unsupported` lists
    those that are left alone.

    Args:
        model: it is changed in place. Converting it again replaces the options.
        solvers: by a convolution's name in `named_modules()`: a solver's name, id or Solution for the forward
            direction, or a dict by direction.
        assume_finite: admit kernels that are right except for NaN and infinity.

    Raises:
        ArgumentError: if `solvers` names no convolution of the model.

    Examples:
        >>> import torch
        >>> type(mi.torch.convert(torch.nn.Conv2d(2, 3, 3))).__name__
        'MIOpenConv2d'
    """
    layers, assume_finite = _layers(model), as_bool("assume_finite", assume_finite)
    if not isinstance(solvers, Mapping | None):
        raise ArgumentError(f'solvers is a dict by layer, such as {{"conv1": "GemmFwdRest"}}, not {solvers!r:.60}.')
    pinned = {name: _pinned(layers, name, solver) for name, solver in (solvers or {}).items()}
    for name, layer in layers.items():
        if not isinstance(layer, Converted) and _why_unsupported(layer) is None:
            convert_layer(layer)
        if isinstance(layer, Converted):
            layer.assume_finite, layer.solvers = assume_finite, pinned.get(name)
    return model


def _pinned(layers: Mapping[str, nn.Module], name: str, solver: Solvers) -> dict[str, str]:
    convolutions = [called for called, layer in layers.items() if isinstance(layer, ConvBase)]
    if name not in convolutions:
        raise ArgumentError(f"The model has no convolution named {name!r:.80}.{suggestion(name, convolutions)}")
    if why := _why_unsupported(layers[name]):
        raise ArgumentError(f"{name} cannot take a solver, as it is left to PyTorch: {why}.")
    return {
        direction: find_solver(wanted).name
        for direction, wanted in zip(DIRECTIONS, by_direction(solver), strict=True)
        if wanted
    }
