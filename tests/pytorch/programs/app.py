"""Prints what a program can see of how it was started. A test puts a module named `beside` next to it."""

import atexit
import pickle
import sys
from pathlib import Path

import beside  # noqa: F401


class Own:
    pass


print(__name__, sys.argv[1:], "torch" in sys.modules, Path(__file__).name, Path(sys.argv[0]).name)
print(sorted(globals()), type(__builtins__), type(__loader__), __package__, sys.path[:2])
atexit.register(lambda: print(type(pickle.loads(pickle.dumps(Own()))).__name__))
if "--convolve" in sys.argv:
    import torch

    print(torch.nn.Conv2d(1, 1, 3)(torch.ones(1, 1, 4, 4)).shape)
sys.exit(3)
