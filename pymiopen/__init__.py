"""Python bindings for AMD's MIOpen. Importing this package loads no ROCm library."""

import lazy_loader

__version__ = "0.1.0"

# The public names are listed in __init__.pyi, and each is imported on first use.
__getattr__, _, _names = lazy_loader.attach_stub(__name__, __file__)
# Neither help() nor `from pymiopen import *` may import PyTorch, or take its name.
__all__ = [name for name in _names if name != "torch"]
__dir__ = __all__.copy
