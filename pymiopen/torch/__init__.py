"""MIOpen for PyTorch: `enable` for a whole program, `convert` for a model's layers, and each layer as an operator."""

import importlib
import sys

import lazy_loader

# The public names are listed in __init__.pyi.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

# Importing this registers the operators. But a program that `python -m pymiopen.torch` runs must be the first to import
# PyTorch, which reads some variables only then.
if not (sys.argv[:1] == ["-m"] and any(word.removeprefix("-m") == __name__ for word in sys.orig_argv)):
    importlib.import_module("torch")  # first: the launcher's hook imports our modules, so none may be half imported
    importlib.import_module("pymiopen.torch._conversion")
