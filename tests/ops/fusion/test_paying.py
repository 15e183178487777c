"""Fusion only where it pays. CK's half-precision kernels are played by the test double in ck_fusion_double.c."""

import ctypes
import os

import numpy as np
import pytest

import pymiopen as mi
from pymiopen._gpu.runtime import checking
from pymiopen._ops.fusion.fused import FusedLauncher
from pymiopen._ops.solvers import measuring
from pymiopen._ops.solvers.results import Search
from support import ROOT, agree, in_new_process, library_double, python, sample, torch_conv

pytestmark = pytest.mark.virtual
X, W, BIAS = sample((2, 8, 14, 14)), sample((16, 8, 3, 3)), sample((16,))


@pytest.fixture(scope="module")
def with_ck(tmp_path_factory):
    double = library_double(ROOT / "tests/gpu/native/ck_fusion_double.c", tmp_path_factory.mktemp("ck"))
    return {"PYMIOPEN_LIBRARY": str(double), "MIOPEN_FIND_MODE": "FAST"}  # or times would decide whether to fuse


def compiled():
    return ctypes.c_int.in_dll(ctypes.CDLL(os.environ["PYMIOPEN_LIBRARY"]), "half_plans_compiled").value


def nan_is_kept_unless_waived(last):
    x, w, bias = sample(X.shape, "float16", last), sample(W.shape, "float16", last), BIAS.astype("float16")
    with_nan = x.copy(order="K")
    with_nan[0, 0, 0, 0] = np.nan
    for activation in "relu", None:
        finish = (lambda y: y.relu()) if activation else (lambda y: y)
        before = compiled()
        agree(mi.conv(with_nan, w, bias, activation=activation), finish(torch_conv(with_nan, w, bias)))
        assert "assume_finite=True" in mi.explain(x, w, bias, activation=activation)
        assert compiled() == before
        agree(mi.conv(x, w, bias, activation=activation, assume_finite=True), finish(torch_conv(x, w, bias)))
        assert mi.explain(x, w, bias, activation=activation, assume_finite=True).fused
        assert not np.isnan(mi.conv(with_nan, w, bias, activation=activation, assume_finite=True)).any()

    plan = mi.FusionPlan(x).conv(w).bias().activation("relu")
    with pytest.raises(mi.UnsupportedFusionError, match="assume_finite=True"):
        plan.compile()
    assert plan.compile(assume_finite=True).fused


@pytest.mark.parametrize("last", [True, False])
@pytest.mark.slow
def test_nan_is_kept_unless_waived_and_nothing_is_compiled_in_vain(with_ck, last):
    in_new_process(nan_is_kept_unless_waived, last, env=with_ck)


@pytest.mark.slow
def test_the_demo_fuses_with_ck(with_ck):
    demo = (ROOT / "examples/fused_conv_bias_relu.py").read_text()
    assert python(demo, env=with_ck).stdout.count("fused by MIOpen") == 4


def test_with_nothing_measured_a_function_leaves_the_float32_kernel_alone(monkeypatch):
    monkeypatch.setenv("MIOPEN_FIND_MODE", "FAST")
    mi.clear_cache()
    how = mi.explain(X, W, BIAS, activation="sigmoid")
    assert not how.fused
    assert "MIOPEN_FIND_MODE" in how
    assert mi.FusionPlan(X).conv(W).bias().activation("sigmoid").compile().fused


@pytest.mark.parametrize("slowed", ["fused", "unfused"])
def test_a_function_takes_whichever_is_measured_faster(monkeypatch, slowed):
    """One side is made slow by being run many times over."""
    milliseconds, fused_launches = checking.CheckBuffers.milliseconds, []
    create = FusedLauncher.launch_with
    monkeypatch.setattr(
        FusedLauncher, "launch_with", lambda *given: fused_launches.append(create(*given)) or fused_launches[-1]
    )

    def handicapped(bench, launch):
        times = 50 if (launch in fused_launches) == (slowed == "fused") else 1
        return milliseconds(bench, lambda *given: [launch(*given) for _ in range(times)])

    monkeypatch.setattr(checking.CheckBuffers, "milliseconds", handicapped)
    monkeypatch.setenv("MIOPEN_FIND_MODE", "DYNAMIC_HYBRID")
    monkeypatch.setattr(measuring, "measure_if_unknown", lambda ranking: Search())
    mi.clear_cache()
    x, w, bias = sample((2, 8, 14, 15)), sample((24, 8, 3, 3)), sample((24,))  # which no other test has measured
    how = mi.explain(x, w, bias, activation="sigmoid")
    assert how.fused == (slowed == "unfused")
    assert ("it is slower" in how) == (slowed == "fused")
    agree(mi.conv(x, w, bias, activation="sigmoid"), torch_conv(x, w, bias).sigmoid())
    assert not mi.explain(x, w, bias, activation="relu").fused  # which only the slow kernel's ELU would get right
    mi.clear_cache()


@pytest.mark.parametrize("taps, fuses", [(1, False), (3, True)])
def test_assume_finite_is_advised_only_where_it_gets_a_fused_kernel(taps, fuses):
    def compiled_plan(**options):
        plan = mi.FusionPlan(X).conv(sample((24, 8, taps, taps))).batch_norm().activation("relu6")
        return plan.compile(fallback=True, **options)

    assert ("assume_finite=True admits" in compiled_plan().explain()) == fuses
    assert compiled_plan(assume_finite=True).fused == fuses
