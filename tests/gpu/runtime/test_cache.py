"""The functions' cache of plans, and the code that is written out for each."""

import numpy as np
from cachetools import LRUCache

import pymiopen as mi
from pymiopen._gpu.runtime import cache


def test_the_plan_that_is_used_most_stays(monkeypatch):
    monkeypatch.setattr(cache, "_plans", LRUCache(8))
    planned, plan = [], cache.Plan
    monkeypatch.setattr(cache, "Plan", lambda *given, **named: planned.append(given[0]) or plan(*given, **named))
    hot = mi.to_device(np.ones(1, np.float32))
    for length in range(2, 20):
        mi.activation(hot, "gelu")
        mi.activation(mi.to_device(np.ones(length, np.float32)), "gelu")
    assert len(planned) == 19


def test_the_code_of_a_launch_can_be_printed(monkeypatch, capsys):
    monkeypatch.setenv("PYMIOPEN_PRINT_LAUNCHES", "1")
    mi.Convolution(mi.TensorSpec((1, 2, 5, 5)), mi.TensorSpec((2, 2, 3, 3)), solver="ConvDirectNaiveConvFwd").explain()
    code = capsys.readouterr().err
    assert "def launch(arrays, stream, workspace):" in code
    assert "def as_planned(arrays, stream):" in code
    assert "miopenConvolutionForwardImmediate" in code
    compile(code, "printed", "exec")
