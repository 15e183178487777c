"""Imports every public name and describes a problem, and fails if that has loaded any of ROCm."""

from pathlib import Path

import pymiopen as mi
from pymiopen import *  # noqa: F403

assert mi.Problem.parse("MIOpenDriver conv -n 1")[0].db_key
maps = Path("/proc/self/maps").read_text()
assert not any(name in maps for name in ("libMIOpen", "libamdhip64", "libhiprtc", "rocm/bindings"))
