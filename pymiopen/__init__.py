"""AMD's MIOpen from Python: for scripts, for exploring solvers, and for integration tests. Import it as `mi`.

Every call gives the right result, or raises an error.

Run a layer, on the arrays of NumPy, CuPy or PyTorch. Functions convert layouts and choose a kernel for you:

    >>> x, w = np.ones((1, 2, 4, 4), np.float32), np.ones((3, 2, 3, 3), np.float32)
    >>> mi.conv(x, w, padding=1, activation="relu").shape
    (1, 3, 4, 4)

Plan once and run often, with `Convolution`, `FusionPlan`, `BatchNorm` and the other plans. They run exactly MIOpen's
kernel or say why not, and a `Workspace` holds their scratch memory:

    >>> plan = mi.Convolution(x, w)
    >>> plan.forward(x, w).shape
    (1, 3, 2, 2)

Ask which solver will run and how fast, on your GPU or on one that you do not own:

    >>> mi.explore(plan.problem, target="MI300X")["GemmFwdRest"].applicable
    True

`sweep` does that for a whole model or its log. `compare` sets GPUs, releases, sizes or two builds side by side, and
`diagnose` explains MIOpen's warnings. `mi.reference` and `mi.testing` check results. `mi.torch.enable()` speeds up a
PyTorch program, and `mi.raw` is the C API with no guards. Every error derives from `mi.Error`.

With no AMD GPU, start Python as `pymiopen virtual run -- python`. Importing this package loads no ROCm library.
"""

import lazy_loader

__version__ = "0.5.0"

# The public names are listed in __init__.pyi, and each is imported on first use.
_import, _, _names = lazy_loader.attach_stub(__name__, __file__)
# Neither help() nor `from pymiopen import *` may import PyTorch, or take its name.
__all__ = [name for name in _names if name != "torch"]
__dir__ = __all__.copy


def __getattr__(name: str) -> object:
    value = globals()[name] = _import(name)
    return value
