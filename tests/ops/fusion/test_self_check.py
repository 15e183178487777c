"""The check that admits a fused kernel can fail."""

import numpy as np
import pytest

import pymiopen as mi
from pymiopen._gpu.device.array import copy_into
from pymiopen._gpu.runtime import checking
from pymiopen._ops.fusion import attempt
from pymiopen._ops.fusion.fused import FusedLauncher
from support import in_new_process, spec

pytestmark = pytest.mark.virtual


def refusal(plan):
    compiled = plan.compile(fallback=True)
    return None if compiled.fused else compiled.explain()


@pytest.mark.parametrize(
    "plan",
    [
        # On the first three, a check with kind data agrees on all zeros.
        lambda: mi.FusionPlan(spec(1, 3, 3, 3)).conv(spec(3, 1, 3, 3), groups=3).bias().activation("relu"),
        lambda: mi.FusionPlan(spec(2, 2, 16, 16, layout="NHWC")).batch_norm().activation("relu"),
        lambda: mi.FusionPlan(spec(1, 3, 7, 7, layout="NHWC")).batch_norm().activation("relu"),
        lambda: mi.FusionPlan(spec(2, 4, 7, 7)).conv(spec(6, 2, 3, 3), groups=2).activation("sigmoid"),
        lambda: mi.FusionPlan(spec(16, 2, 73, 73)).batch_norm_training().activation("relu"),
        lambda: mi.FusionPlan(spec(16, 2, 35, 35)).batch_norm_backward().activation("relu"),
    ],
    ids=[
        "ignored groups",
        "layout",
        "layout, odd",
        "ignored groups, sigmoid",
        "past a plane",
        "past a plane, backward",
    ],
)
@pytest.mark.quick_cases(1)
def test_it_catches_miopens_real_faults_without_the_table(plan, monkeypatch):
    monkeypatch.setattr(attempt, "fusion_faults", lambda *_: [])
    assert "computes it wrongly" in refusal(plan())


def explain_a_backward_plan_without_the_table():
    attempt.fusion_faults = lambda *_: []
    plan = mi.FusionPlan(spec(8, 2, 28, 28)).batch_norm_backward().activation("identity")
    print(plan.compile(fallback=True).explain())


def test_it_catches_the_lost_terms_on_rdna_without_the_table():
    done = in_new_process(explain_a_backward_plan_without_the_table, device=("--target", "gfx1030"))
    assert "computes it wrongly" in done.stdout


def plant(monkeypatch, position, spoil):
    """A test double: the real fused kernel, given a spoilt copy of one operand."""
    launch_with = FusedLauncher.launch_with

    def spoiling(self, activation):
        launch = launch_with(self, activation)

        def spoilt(arrays, stream, workspace):
            values = arrays[position].numpy()
            spoil(values)
            launch([*arrays[:position], mi.to_device(values), *arrays[position + 1 :]], stream, workspace)

        return spoilt

    monkeypatch.setattr(FusedLauncher, "launch_with", spoiling)


def zero(index):
    return lambda values: values.__setitem__(index, 0)


@pytest.mark.parametrize("activation", ["relu", "sigmoid", "clipped_relu"])
@pytest.mark.parametrize(
    "position, spoil",
    [(2, zero(...)), (2, zero(-1)), (1, zero((-1, -1, -1, -1))), (0, zero((-1, -1, -1, -1))), (5, zero(0))],
    ids=["a dropped bias", "one channel's bias", "one tap", "the last element of x", "one channel's mean"],
)
def test_it_catches_planted_faults(position, spoil, activation, monkeypatch):
    def plan():
        return mi.FusionPlan(spec(2, 16, 3, 3)).conv(spec(6, 16, 3, 3)).bias().batch_norm().activation(activation)

    assert plan().compile(assume_finite=True).fused
    plant(monkeypatch, position, spoil)
    assert "computes it wrongly" in plan().compile(assume_finite=True, fallback=True).explain()


def test_a_fault_that_shows_only_at_the_real_size_is_caught(monkeypatch):
    plant(monkeypatch, 0, zero((slice(None), slice(None), slice(200, None))))
    assert refusal(mi.FusionPlan(spec(2, 2, 100, 100)).conv(spec(2, 2, 3, 3)).bias()) is None
    assert "computes it wrongly" in refusal(mi.FusionPlan(spec(2, 2, 210, 210)).conv(spec(2, 2, 3, 3)).bias())


def test_a_check_whose_result_ignores_an_operand_proves_nothing(monkeypatch):
    """With every sum negative, both paths give zeros."""
    fill = checking.CheckBuffers.fill

    def all_negative(self, draw, derive=None):
        fill(self, draw, derive)
        copy_into(self.inputs["bias"], mi.to_device(np.full(6, -1e3, np.float32)), mi.Handle().stream)

    monkeypatch.setattr(checking.CheckBuffers, "fill", all_negative)
    plan = mi.FusionPlan(spec(2, 4, 7, 7)).conv(spec(6, 4, 3, 3)).bias().activation("relu")
    assert "does not depend on all its operands" in refusal(plan)


def test_it_keeps_to_the_limit_and_brings_back_only_flags(monkeypatch):
    download, take, downloads, taken = mi.DeviceArray.numpy, mi.Workspace._take, [], []
    monkeypatch.setattr(mi.DeviceArray, "numpy", lambda array: downloads.append(array.nbytes) or download(array))
    monkeypatch.setattr(
        mi.Workspace, "_take", lambda self, size, stream: taken.append(size) or take(self, size, stream)
    )
    plan = mi.FusionPlan(spec(1, 8, 40, 40)).conv(spec(4, 8, 3, 3)).bias()
    need = mi.FusionPlan(spec(1, 8, 40, 40)).conv(spec(4, 8, 3, 3)).bias().compile().workspace_size
    taken.clear()
    assert plan.compile(workspace=mi.Workspace(limit=need)).fused
    assert (max(downloads), max(taken)) == (4 * (4 + 1), need)


def compile_a_plan():
    mi.FusionPlan(spec(2, 4, 7, 7)).conv(spec(6, 4, 3, 3)).bias().compile()


@pytest.mark.slow
def test_plans_still_fuse_where_launches_are_skipped():
    in_new_process(compile_a_plan, device=("--skip-kernels",))


def check_with_no_kernels():
    x = spec(2, 4, 7, 7)
    for check in (
        lambda: mi.FusionPlan(x).batch_norm().activation("relu").compile(),
        lambda: mi.Softmax(x),
        lambda: mi.testing.assert_close(mi.to_device(np.ones(3)), np.zeros(3)),
    ):
        with pytest.raises(mi.HipError, match="kernels? (did not run|ran)"):
            check()


def test_a_check_in_which_no_kernel_ran_has_failed():
    in_new_process(check_with_no_kernels, device=("--skip-kernels",), env={"PYMIOPEN_SKIP_CHECKS": "0"})
