"""Exits with work queued, and with a plan, arrays and a capsule alive in a reference cycle."""

import numpy as np

import pymiopen as mi

x = mi.to_device(np.ones((1, 2, 5, 5), "f"))
conv = mi.Convolution(x, x, solver=91, handle=mi.Handle(stream=mi.Stream()))
cycle = [conv, conv(x, x), x.__dlpack__(), mi.conv(x, x, solver=85)]
cycle.append(cycle)
