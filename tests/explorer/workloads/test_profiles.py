"""Traces from PyTorch's profiler. The CPU's are real. A GPU's kernels are written into one, as a test double."""

import gzip
import io
import json
import random
import tracemalloc

import pytest
import torch
from explorer.workloads.test_pytorch import traced
from torch import nn

import pymiopen as mi
from pymiopen._explorer.workloads import kernel_names
from pymiopen._explorer.workloads.inputs import read_workload
from pymiopen._explorer.workloads.logs import read_logs
from support import cli

TRANSPOSE, BIAS = "batched_transpose_32x32_half", "void at::native::elementwise_kernel<128, 4>(int)"
DATA = [TRANSPOSE, TRANSPOSE, "igemm_bwd_gtcx3_nhwc_bf16_bx0", TRANSPOSE]
WEIGHTS = [TRANSPOSE, "SubTensorOpWithScalar1d", "_ZN2ck6device37kernel_batched_gemm_xdlops_bwd_weightI", TRANSPOSE]
NAIVE = "naive_conv_ab_nonpacked_fwd_nchw_float_double_float"


def profiled(path, model, x, **options):
    with torch.profiler.profile(**{"record_shapes": True} | options) as profile:
        model(x).sum().backward()
    profile.export_chrome_trace(str(path))
    return path


def read(path):
    return read_workload(path, None, False, None)


def with_a_gpu(path, name, forward, backward):
    """Gives each convolution these kernels, with their microseconds; and the trace 1 ms of another kernel."""
    trace, added = json.loads(path.read_text()), []
    for call in trace["traceEvents"]:
        kernels = {"aten::_convolution": forward, "aten::convolution_backward": backward}.get(call.get("name"), ())
        for kernel, time in kernels:
            arguments = {"correlation": len(added) + 1}
            added.append(call | {"cat": "cuda_runtime", "name": "launch", "args": arguments})
            added.append({"cat": "kernel", "name": kernel, "pid": 0, "tid": 0, "ts": 0, "dur": time, "args": arguments})
    added.append({"cat": "kernel", "name": "Cijk_other", "ts": 0, "dur": 1000, "args": {"correlation": 0}})
    device = {"name": name, "computeMajor": 12, "computeMinor": 0, "numSms": 32}
    whole = {"deviceProperties": [device], "traceEvents": added[::-1] + trace["traceEvents"]}
    path.write_text(json.dumps(whole))
    return path


@pytest.fixture
def one_layer(tmp_path):
    return profiled(tmp_path / "step.json", nn.Conv2d(64, 64, 3), torch.randn(2, 64, 30, 30, requires_grad=True))


@pytest.mark.parametrize("last", [False, True])
def test_a_real_trace_has_the_layers_that_the_model_has(last, tmp_path):
    layers = (
        nn.Conv2d(4, 6, 3, 2, 1),
        nn.ConvTranspose2d(6, 4, 3, 2, output_padding=1, groups=2),
        nn.Conv2d(4, 4, 3, dilation=2, groups=2),
    )
    model, x = nn.Sequential(*layers, nn.Flatten(2), nn.Conv1d(4, 5, 4, padding="same")), torch.randn(2, 4, 9, 9)
    model = model.to(memory_format=torch.channels_last) if last else model
    path, wanted = profiled(tmp_path / "step.json", model, x), traced(model, x, training=True)
    (tmp_path / "step.gz").write_bytes(gzip.compress(b"\xef\xbb\xbf" + path.read_bytes()))
    for found in map(read, (path, tmp_path / "step.gz")):
        assert (found.calls, found.measured_ms) == (wanted.calls, {})
        assert [left.what for left in found.left_out] == [left.what for left in wanted.left_out]


@pytest.mark.virtual
def test_measured_stands_beside_expected_and_a_slow_layer_gets_an_action(one_layer, tmp_path):
    backward = [(kernel, 5) for kernel in DATA] + [(kernel, 7) for kernel in WEIGHTS] + [(BIAS, 52)]
    report = mi.sweep(with_a_gpu(one_layer, "AMD Instinct MI300X", [(NAIVE, 2900)], backward))
    assert [(layer.measured_ms, layer.ran[0].name) for layer in report.layers] == [
        (2.9, "ConvDirectNaiveConvFwd"),
        (0.02, "ConvAsmImplicitGemmGTCDynamicBwdXdlopsNHWC"),
        (0.028, "ConvHipImplicitGemmGroupWrwXdlops"),
    ]
    assert (report.setup.gpu, "74% of all GPU time" in str(report)) == ("MI300X", True)
    worst = report.actions[0]
    assert worst.saves_ms == pytest.approx(2.9 - report.layers[0].expected.time_ms)
    assert ("ConvDirectNaiveConvFwd" in worst.text, worst.code.startswith("export MIOPEN_FIND_MODE")) == (True, True)
    report.save(tmp_path / "report.json")
    assert str(mi.Report.load(tmp_path / "report.json")) == str(report)
    assert not any("it took" in action.text for action in mi.sweep(one_layer, target="MI355X").actions)


@pytest.mark.virtual
def test_a_trace_from_nvidia_is_answered_for_the_target(one_layer):
    backward = [("sm90_xmma_dgrad_implicit_gemm", 3), ("void cudnn::wgrad_alg0_engine<float>(int)", 4)]
    with_a_gpu(one_layer, "NVIDIA H100", [("nchwToNhwcKernel", 1), ("sm90_xmma_fprop", 1)], backward)
    data = json.loads(cli("sweep", one_layer, "--target", "MI300X", "--json").stdout)
    assert [layer["measured_ms"] for layer in data["layers"]] == [0.002, 0.003, 0.004]
    assert (data["profile"]["target"], data["totals"]["time_ms"] > 0) == (None, True)


def test_a_search_is_no_layers_time_and_a_nameless_radeon_is_known_by_its_size(one_layer):
    found = read(with_a_gpu(one_layer, "AMD Radeon Graphics", [(NAIVE, 9), ("miopenSp3AsmConvFury_v2", 1)], []))
    assert (found.measured_ms, found.profile.target, "search" in found.notes[0]) == ({}, "RX9070XT", True)


@pytest.mark.parametrize(
    "data, weights",
    [
        (DATA, WEIGHTS),
        (["miopenSp3AsmConv_v30_f2x3"], ["miopenSp3AsmConv_v30_f2x3"]),
        (["Cijk_Ailk_Bjlk", "Col2Im2dU"] * 3, ["SubTensorOpWithScalar1d", *["Im2d2Col_v2", "Cijk_Alik_Bljk"] * 3]),
        (["transpose_NCHW2CNHW", "Cijk_Ailk_Bjlk", "transpose_CNHW2NCHW"], WEIGHTS),
        (["igemm_bwd_gtcx3_nhwc_a", "igemm_bwd_gtcx3_nhwc_b"], ["SubTensorOpWithScalar1d", "igemm_wrw_gtcx3_nhwc"]),
    ],
)
def test_the_two_gradients_of_one_call_are_told_apart(data, weights):
    assert kernel_names.end_of_data_gradient(data + weights) == len(data)


def test_with_no_shapes_it_says_how_to_record_them_and_gives_the_time_by_solver(tmp_path):
    path = profiled(tmp_path / "step.json", nn.Conv2d(4, 4, 3), torch.randn(2, 4, 9, 9), record_shapes=False)
    with_a_gpu(path, "AMD Instinct MI300X", [(NAIVE, 2900)], [(kernel, 5) for kernel in WEIGHTS])
    with pytest.raises(mi.ParseError, match=r"(?s)record_shapes=True.*2.900 ms  ConvDirectNaiveConvFwd.*GroupWrw"):
        read(path)
    assert "2.9 ms ConvDirectNaiveConvFwd" in " ".join(str(mi.diagnose(path)).split())


def test_only_convolutions_of_miopens_that_have_no_layer_are_missing(one_layer, tmp_path):
    model = nn.Sequential(nn.Conv2d(4, 4, 3), nn.Conv2d(4, 4, 3, dilation=2, groups=2))
    assert {left.missing for left in read(profiled(tmp_path / "a.json", model, torch.randn(1, 4, 9, 9))).left_out} == {
        False
    }
    trace = json.loads(with_a_gpu(one_layer, "AMD Instinct MI300X", [(NAIVE, 9)], []).read_text())

    def missing(*events):
        one_layer.write_text(json.dumps(trace | {"traceEvents": [*trace["traceEvents"], *events]}))
        return [left.what for left in read(one_layer).left_out if left.missing]

    kernel = {"cat": "kernel", "name": NAIVE, "dur": 5, "args": {"correlation": 0}}
    graph = {"cat": "cuda_runtime", "name": "hipGraphLaunch", "pid": 0, "tid": 0, "ts": 0, "args": {"correlation": 99}}
    assert missing(kernel) == []  # it was launched before the trace began
    assert missing(graph, kernel | {"args": graph["args"]}) == ["kernels of convolutions"]
    assert missing(graph | {"cat": "cpu_op", "name": "aten::_convolution", "dur": 1}) == ["aten::_convolution"]


def norms_of(found):
    return {left.what: (left.calls, left.compiles, left.sizes) for left in found.left_out if left.compiles}


def test_norms_that_compile_are_counted_once_with_their_shapes(tmp_path):
    never = nn.InstanceNorm1d(8), nn.BatchNorm1d(8).eval(), nn.GroupNorm(2, 8)
    twice = nn.InstanceNorm1d(8, affine=True), nn.InstanceNorm1d(8, affine=True)
    model = nn.Sequential(
        nn.Conv1d(8, 8, 1), *twice, *never, nn.BatchNorm1d(8), nn.Conv1d(8, 16, 1), nn.BatchNorm1d(16)
    )

    def speak(x):
        return sum(model(x[..., :length]).sum() for length in (5, 6, 7, 7))

    x = torch.randn(2, 8, 9)
    path, wanted = (
        profiled(tmp_path / "a.json", speak, x),
        {"instance norm": (8, 3, 3), "batch norm in training": (8, 6, 3)},
    )
    assert norms_of(read(path)) == norms_of(traced(speak, x, training=True)) == wanted
    # A trace from ROCm shows whether PyTorch really chose MIOpen.
    assert norms_of(read(with_a_gpu(path, "AMD Instinct MI300X", [(NAIVE, 9)], []))) == {}
    path.write_text(path.read_text().replace('aten::native_batch_norm"', 'aten::miopen_batch_norm"'))
    assert norms_of(read(path)) == wanted


@pytest.mark.parametrize("start", ['{"traceEvents": [', '{"deviceProperties": [', '{"a": "\\\\", "b": "\\"", "c": ['])
def test_deep_nesting_is_refused_in_little_memory(start, tmp_path):
    (tmp_path / "a.json").write_text('{"schemaVersion": 1, ' + start[1:] + "[" * 20000 + "]" * 20001 + "}")
    tracemalloc.start()
    try:
        with pytest.raises(mi.ParseError, match="nested over 100"):
            read(tmp_path / "a.json")
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


def test_brackets_in_a_name_are_no_nesting(one_layer):
    name = '\\"[{' * 40000  # longer than what is read at once
    assert len(read(with_a_gpu(one_layer, "NVIDIA H100", [(name, 9)], [])).measured_ms) == 1


def places_in(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places_in(value[key])


def test_any_value_in_any_place_is_read_or_refused(tmp_path):
    model = nn.Sequential(nn.Conv2d(4, 4, 3), nn.InstanceNorm2d(4, affine=True), nn.ConvTranspose2d(4, 4, 2))
    path = profiled(tmp_path / "a.json", model, torch.randn(2, 4, 9, 9))
    trace = json.loads(with_a_gpu(path, "AMD Radeon Graphics", [(NAIVE, 9)], [(DATA[2], 1)]).read_text())
    names = ("_convolution", "convolution_backward", "::batch_norm", "instance_norm", "launch", NAIVE, DATA[2])
    trace["traceEvents"] = [event for event in trace["traceEvents"] if event["name"].endswith(names)]
    odd = [None, -1, 0, 1.5, 1e308, 2**70, True, "", "x", "[]", "[0]", "[-1, 1.5]", "0", "[" * 5000, [], [[]], [0], {}]
    places, draw, outcomes = list(places_in(trace)), random.Random(0), set()
    for _ in range(1500):
        holder, key = draw.choice(places)
        kept, holder[key] = holder[key], draw.choice(odd)
        try:
            outcomes.add(bool(read_logs(io.BytesIO(json.dumps(trace).encode())).calls))
        except mi.ParseError:
            outcomes.add("refused")
        holder[key] = kept
    assert outcomes >= {True, "refused"}


def test_bad_traces(one_layer):
    with pytest.raises(mi.ArgumentError, match="sweep it alone"):
        read([one_layer, one_layer])
    text = one_layer.read_text()
    for damaged, words in {
        text[:-900]: "cut short",
        '{"traceEvents": [1]}': "not as PyTorch",
        '{"traceEvents": []}': "no conv",
    }.items():
        one_layer.write_text(damaged)
        with pytest.raises(mi.ParseError, match=words):
            read(one_layer)


@pytest.mark.parametrize("name, python", [("model.pt2", "torch.export.load"), ("model.PTH", "torch.load")])
def test_a_file_that_would_run_code_is_refused(name, python, tmp_path):
    torch.save(nn.Conv2d(1, 1, 1), tmp_path / name)
    assert python in cli("sweep", tmp_path / name, status=2).stderr


@pytest.mark.virtual
def test_a_narrow_terminal_gets_fewer_columns_and_whole_words(one_layer):
    with_a_gpu(one_layer, "AMD Instinct MI300X", [(NAIVE, 2900)], [(kernel, 5) for kernel in DATA + WEIGHTS])
    narrow, wide = (
        cli("sweep", one_layer, env={"COLUMNS": width}).stdout.partition("Layers")[2] for width in ("80", "170")
    )
    assert all(word in narrow for word in ("direction", "measured ms", " 2x64x30x30 ", " weights "))
    assert ("TFLOP/s" in narrow, "TFLOP/s" in wide) == (False, True)
