"""A whole model's actions, and when it has no total."""

import onnx
import pytest
import torch
from torch import nn

import pymiopen as mi

pytestmark = pytest.mark.virtual
ENABLE = "import pymiopen as mi; mi.torch.enable()"


def test_a_gain_in_the_reports_own_table_is_an_action():
    """A similar model was measured to train 4.6 times as fast in bfloat16, on an RX 9070 XT."""
    model = nn.Sequential(nn.Conv1d(12, 64, 7, 2, 3), nn.BatchNorm1d(64), *(nn.Conv1d(64, 64, 7, 1, 3) for _ in "ab"))
    report = mi.sweep(model, inputs=mi.TensorSpec((64, 12, 1000)), training=True, target="RX 9070 XT", rocm="10.1")
    (action,) = report.actions
    assert action.code == 'with torch.autocast("cuda", torch.bfloat16): y = model(x)'
    assert "channels-first bfloat16" in action.text
    assert action.saves_ms > report.total().time_ms / 2


def test_a_gradient_penalty_is_left_with_the_naive_solver():
    """The model's second derivative has dilated layers. Such a step was measured at 340 ms on an RX 9070 XT."""
    critic = nn.Sequential(*(nn.Conv2d(a, b, 4, 2, 1) for a, b in ((3, 64), (64, 128), (128, 256))))

    def penalty(x):
        (slope,) = torch.autograd.grad(critic(x.requires_grad_()).square().sum(), x, create_graph=True)
        return slope.square().sum()

    report = mi.sweep(penalty, inputs=(torch.empty(64, 3, 64, 64),), training=True, target="RX 9070 XT", rocm="7.14")
    assert [layer.naive for layer in report.layers if max(layer.problem.dilation) > 1] == [True] * 3
    assert 340 / 1.5 < report.total().time_ms < 340 * 1.5
    assert {ENABLE, "export MIOPEN_FIND_MODE=FAST"} <= {action.code for action in report.actions}


def test_enable_gets_no_time_where_miopen_has_no_fast_route():
    layer = "convfp16 -n 1 -c 256 -H 1024 -W 1024 -k 128 -p 1 -q 1 -F 1"
    (action,) = (action for action in mi.sweep(layer, target="RX 7900 XTX").actions if action.code == ENABLE)
    assert (action.saves_ms, "cannot be forecast" in action.text) == (None, True)


def test_a_norm_that_compiles_for_each_length_has_an_action(tmp_path):
    model = nn.Sequential(nn.InstanceNorm1d(128, affine=True), nn.Conv1d(128, 128, 7, padding=3)).eval()

    def about_norms(report):
        return [(action.code, action.saves_ms) for action in report.actions if "instance norm" in action.text]

    assert about_norms(mi.sweep(model, inputs=mi.TensorSpec((1, 128, 26881)), target="8060S")) == [(ENABLE, None)]
    with torch.profiler.profile(record_shapes=True) as profile, torch.no_grad():
        for length in range(10, 210, 10):
            model(torch.randn(1, 128, length))
    profile.export_chrome_trace(str(tmp_path / "trace.json"))
    report = mi.sweep(tmp_path / "trace.json", target="8060S")
    assert about_norms(report) == [(ENABLE, 19_000)]
    assert "The same layer comes in 20 sizes" in report.actions[0].text


def test_a_model_with_a_convolution_that_cannot_be_read_has_no_total(tmp_path):
    make = onnx.helper
    nodes = [make.make_node("Conv", ["x", "w"], ["t"]), make.make_node("FusedConv", ["t", "w"], ["y"], domain="other")]
    inputs = [make.make_tensor_value_info("x", 1, [1, 4, 8, 8]), make.make_tensor_value_info("w", 1, [4, 4, 3, 3])]
    onnx.save(make.make_model(make.make_graph(nodes, "two layers", inputs, [])), tmp_path / "model.onnx")
    report = mi.sweep(tmp_path / "model.onnx", target="MI300X")
    report.save(tmp_path / "report.json")
    for each in (report, mi.Report.load(tmp_path / "report.json")):
        assert (len(each.layers), each.total().time_ms, each.total().search_ms) == (1, None, None)
        assert "There is no total for MI300X with ROCm 10.2: 1 convolution could not be read" in str(each)
    assert "no total" in str(mi.compare(tmp_path / "model.onnx", targets=["MI300X", "MI355X"]))
