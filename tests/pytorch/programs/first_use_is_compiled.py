"""Checks that pymiopen does not import PyTorch, and that mi.torch may first be used within a compiled function."""

import pydoc
import sys

import pymiopen as mi
from pymiopen import *  # noqa: F403

pydoc.render_doc(mi)
assert "torch" not in sys.modules

import torch  # noqa: E402

step = torch.compile(lambda x: mi.torch.conv(x, x).sum(), fullgraph=True, backend="eager")
assert step(torch.ones(1, 2, 3, 3)) == 18
