"""ONNX files. PyTorch's own exporter and its trace of the same model are the oracle."""

import contextlib
import json
import random

import numpy as np
import onnx
import pytest
import torch
from explorer.workloads.test_pytorch import traced
from onnx import helper, numpy_helper
from torch import nn

import pymiopen as mi
from networks import small_resnet
from pymiopen._explorer.workloads import onnx_models
from pymiopen._explorer.workloads.inputs import read_workload
from pymiopen._gpu.workers.process import Worker
from pymiopen.cli.options import as_inputs
from support import cli, spec

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def read(path, inputs=None):
    return read_workload(path, inputs, False, None)


def saved(path, nodes, x_shape, w_shape, domain="", functions=()):
    x, y = (helper.make_tensor_value_info(name, 1, shape) for name, shape in (("x", x_shape), ("y", None)))
    weights = [
        numpy_helper.from_array(np.zeros(w_shape, np.float32), "w"),
        numpy_helper.from_array(np.array(True), "c"),
    ]
    opsets = [helper.make_opsetid(domain, 17), helper.make_opsetid("local", 1)]
    graph = helper.make_graph(nodes, "graph", [x], [y], weights)
    onnx.save(helper.make_model(graph, ir_version=9, opset_imports=opsets, functions=functions), path)
    return path


def conv(x, y, **settings):
    return helper.make_node("Conv", [x, "w"], [y], **settings)


def constant(name, value):
    return helper.make_node("Constant", [], [name], value=numpy_helper.from_array(np.array(value)))


def voice(path, *first):
    """A model whose second convolution has as many samples as the largest value in x."""
    nodes = [
        *first,
        conv("x", "a"),
        helper.make_node("ReduceMax", ["x"], ["most"], axes=[1, 2], keepdims=0),
        helper.make_node("Cast", ["most"], ["length"], to=7),
        constant("leading", [1, 4]),
        helper.make_node("Concat", ["leading", "length"], ["shape"], axis=0),
        helper.make_node("ConstantOfShape", ["shape"], ["samples"]),
        conv("samples", "y"),
    ]
    return saved(path, nodes, (1, 4, "phonemes"), (4, 4, 3))


def lengths(found):
    return [problem.x.shape[-1] for problem in found.calls]


EXAMPLE = np.full((1, 4, 8), 50.0)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    model = nn.Sequential(small_resnet(), nn.Unflatten(1, (-1, 1, 1)), nn.LazyConvTranspose2d(3, 3, 2, 1, 1)).eval()
    path, axes = tmp_path_factory.mktemp("onnx") / "model.onnx", {"image": {0: "batch", 2: "height", 3: "width"}}
    model(torch.randn(1, 3, 24, 24))
    torch.onnx.export(model, (torch.randn(1, 3, 24, 24),), path, input_names=["image"], dynamic_axes=axes, dynamo=False)
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="weights")
    path.with_name("weights").unlink()
    return model, path


@pytest.mark.parametrize("inputs", [{"batch": 5, "height": 40, "width": 32}, {"image": spec(5, 3, 40, 32)}])
def test_an_exported_model_has_the_same_layers_without_its_weights(exported, inputs):
    model, path = exported
    found, wanted = read(path, inputs), traced(model, spec(5, 3, 40, 32))
    assert (found.calls, found.other_multiply_adds) == (wanted.calls, wanted.other_multiply_adds)


@pytest.mark.parametrize(
    "inputs, words",
    [
        (None, "dynamic axes: batch, height, width.*--input batch=1"),
        ({"bach": 1}, "no input or dynamic axis 'bach'"),
        ({"image": (1, 4, 9, 9)}, "fixed at 3"),
        ({"image": (1, 3, 9, 9), "batch": 2}, "both 2 and 1"),
        ({"image": 3}, "has 4 axes"),
        ({"batch": 0, "height": 9, "width": 9}, "batch"),
    ],
)
def test_axes_that_are_not_fixed_rightly(exported, inputs, words):
    with pytest.raises(mi.ArgumentError, match=words):
        read(exported[1], inputs)


@pytest.mark.parametrize(
    "operator, settings, x_length, y_length",
    [
        ("Conv", {"pads": [0, 0, 1, 1], "strides": [2, 2]}, 9, 4),
        ("Conv", {"auto_pad": "SAME_UPPER", "strides": [2, 2]}, 9, 4),
        ("Conv", {"auto_pad": "SAME_LOWER"}, 8, 8),
        ("ConvTranspose", {"pads": [1] * 4, "strides": [2, 2], "output_padding": [1, 1]}, 8, 16),
    ],
)
def test_padding(operator, settings, x_length, y_length, tmp_path):
    node = helper.make_node(operator, ["x", "w"], ["y"], **settings)
    (problem,) = read(saved(tmp_path / "a.onnx", [node], (1, 4, 8, 8), (4, 4, 3, 3))).calls
    assert (problem.x.shape[2], problem.y.shape[2]) == (x_length, y_length)


def test_what_cannot_be_counted_is_named_and_junk_is_refused(tmp_path):
    inner = helper.make_graph(
        [helper.make_node("Conv", ["x", "w"], ["z"])], "branch", [], [helper.make_tensor_value_info("z", 1, None)]
    )
    nodes = [
        helper.make_node("Conv", ["x", "w"], ["a"]),
        helper.make_node("If", ["c"], ["y"], "choice", then_branch=inner, else_branch=inner),
    ]
    found = read(saved(tmp_path / "a.onnx", nodes, (1, 4, 8, 8), (4, 4, 3, 3)))
    assert (found.calls.total(), [(left.names, left.calls) for left in found.left_out]) == (1, [(["choice"], 2)])
    assert found.left_out[0].missing
    for junk in (b"", b"not a model at all"):
        (tmp_path / "a.onnx").write_bytes(junk)
        with pytest.raises(mi.ParseError, match="not an ONNX model"):
            read(tmp_path / "a.onnx")


@pytest.mark.parametrize("domain", ["", "ai.onnx"])
def test_functions_of_another_opset_count_and_foreign_convolutions_are_missing(domain, tmp_path):
    opsets = [helper.make_opsetid(domain, 16)]
    block = helper.make_function("local", "Block", ["p", "w"], ["q"], [conv("p", "q", domain=domain)], opsets)
    nodes = [
        conv("x", "a", domain=domain),
        helper.make_node("Block", ["a", "w"], ["y"], domain="local"),
        conv("x", "b", domain="local"),
        helper.make_node("ConvInteger", ["x", "w"], ["d"]),
        helper.make_node("ConvertColour", ["x"], ["e"], domain="local"),
    ]
    found = read(saved(tmp_path / "a.onnx", nodes, (1, 4, 8), (4, 4, 3), domain, [block]))
    assert lengths(found) == [8, 6]
    assert [(left.what, left.missing) for left in found.left_out] == [("local.Conv", True), ("ConvInteger", True)]


def test_example_values_give_the_lengths_that_depend_on_them(tmp_path):
    path = voice(tmp_path / "a.onnx")
    np.save(tmp_path / "x.npy", EXAMPLE)
    for inputs in (as_inputs([f"x={tmp_path}/x.npy"]), {"x": torch.tensor(EXAMPLE, requires_grad=True)}):
        found = read(path, inputs)
        assert (lengths(found), found.left_out) == ([8, 50], [])
    found = read(path, {"x": torch.empty(1, 4, 8, device="meta")})
    assert (lengths(found), found.left_out[0].missing) == ([8], True)
    assert "Give example values for x" in found.left_out[0].reason


def test_a_model_is_not_run_if_its_shapes_are_known(exported):
    found = read(exported[1], {"image": np.zeros((1, 3, 24, 24), np.float32)})
    assert (found.left_out, len(found.notes)) == ([], 1)


def test_a_npy_file_with_a_pickle_or_too_little_data_is_refused(tmp_path):
    np.save(tmp_path / "pickle.npy", np.array([{}]))
    np.save(tmp_path / "short.npy", EXAMPLE)
    (tmp_path / "short.npy").write_bytes((tmp_path / "short.npy").read_bytes()[:-8])
    for name in ("pickle", "short", "absent"):
        with pytest.raises(mi.ArgumentError, match="Cannot read an array"):
            as_inputs([f"x={tmp_path / name}.npy"])


@pytest.mark.parametrize("location, is_read", [("inside", True), ("../outside", False), ("link", False)])
def test_external_weights_are_read_only_from_the_models_folder(location, is_read, tmp_path):
    (folder := tmp_path / "model").mkdir()
    model = onnx.load(voice(folder / "a.onnx"))
    weights = model.graph.initializer[0]
    for path in (folder / "inside", tmp_path / "outside"):
        path.write_bytes(weights.raw_data)
    (folder / "link").symlink_to(tmp_path / "outside")
    weights.ClearField("raw_data")
    weights.data_location = weights.EXTERNAL
    weights.external_data.add(key="location", value=location)
    (folder / "a.onnx").write_bytes(model.SerializeToString())
    found = read(folder / "a.onnx", {"x": EXAMPLE})
    assert lengths(found) == ([8, 50] if is_read else [8])
    assert is_read or "outside the model's folder" in found.left_out[0].reason


def test_a_model_that_never_ends_leaves_its_convolution_missing(tmp_path, monkeypatch):
    turn, go, again = (helper.make_tensor_value_info(*each, []) for each in (("turn", 7), ("go", 9), ("again", 9)))
    kept, passed = (helper.make_tensor_value_info(name, 9, []) for name in ("kept", "passed"))
    copies = [helper.make_node("Identity", ["go"], ["again"]), helper.make_node("Not", ["kept"], ["passed"])]
    body = helper.make_graph(copies, "body", [turn, go, kept], [again, passed])
    path = voice(tmp_path / "a.onnx", helper.make_node("Loop", ["", "c", "c"], ["never"], body=body))
    call = Worker.call
    monkeypatch.setattr(Worker, "call", lambda self, limit, *task, **run: call(self, 2 if run else limit, *task, **run))
    (left,) = read(path, {"x": EXAMPLE}).left_out
    assert (left.missing, "could not run the model: No answer within 2 s" in left.reason) == (True, True)


def test_shapes_are_read_where_no_worker_can_start(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.executable", "")
    found = read(voice(tmp_path / "a.onnx"), {"x": EXAMPLE})
    assert (lengths(found), "No worker can start" in found.left_out[0].reason) == ([8], True)


def test_a_damaged_model_is_read_or_refused(tmp_path, monkeypatch):
    path = voice(tmp_path / "a.onnx", conv("x", "b", strides=[2], pads=[1, 1], dilations=[1], group=1))
    whole, draw, outcomes = path.read_bytes(), random.Random(0), set()
    with Worker(onnx_models.WorkerConfig()) as worker:
        monkeypatch.setattr(onnx_models, "Worker", lambda _: contextlib.nullcontext(worker))
        for _ in range(300):
            damaged = bytearray(whole)
            damaged[draw.randrange(len(whole))] = draw.choice([0, 1, 2, 120, 255])
            path.write_bytes(damaged)
            try:
                outcomes.add(bool(read(path, {"x": EXAMPLE}).left_out))
            except (mi.ParseError, mi.ArgumentError):
                outcomes.add("refused")
    assert outcomes == {False, True, "refused"}
    nodes = [helper.make_node("Relu", ["x"], []), helper.make_node("Conv", ["x"], [])]
    monkeypatch.undo()
    with pytest.raises(mi.ParseError, match="not a valid ONNX model"):
        read(saved(path, nodes, (1, 4, 8), (4, 4, 3)))


@pytest.mark.slow
def test_piper_has_all_its_convolutions():
    from huggingface_hub import hf_hub_download

    path = hf_hub_download("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
    inputs = {"input": np.arange(120)[None] % 50, "input_lengths": np.array([120]), "scales": np.array([0.667, 1, 0.8])}
    found = read(path, inputs)
    assert (found.calls.total(), found.left_out) == (132, [])
    assert read(path, inputs).calls == found.calls


@pytest.mark.virtual
def test_one_report_for_several_gpus(exported, tmp_path):
    model, path = exported
    outputs = ("--output", tmp_path / "a.json", "--html", tmp_path / "a.html", "--csv", tmp_path / "a.csv")
    text = cli(
        "sweep", path, "--input", "image=5x3x40x32", "--target", "MI300X", "--target", "RX 9070 XT", *outputs
    ).stdout
    compared = mi.compare(model, inputs=spec(5, 3, 40, 32), targets=["MI300X", "RX9070XT"])
    again = mi.ModelComparison.load(tmp_path / "a.json")
    assert [report.total() for report in again] == [pytest.approx(report.total()) for report in compared]
    assert compared[1].total() == mi.sweep(model, inputs=spec(5, 3, 40, 32), target="RX9070XT").total()
    assert all("on 2 GPUs" in shown for shown in (text, str(compared), (tmp_path / "a.html").read_text()))
    assert (tmp_path / "a.csv").read_text().count(",RX9070XT\n") == len(compared[0].layers)
    assert len(json.loads(compared.to_json())["reports"]) == 2
    with pytest.raises(mi.ParseError, match="ModelComparison.load"):
        mi.Report.load(tmp_path / "a.json")
    with pytest.raises(mi.ArgumentError, match="targets and releases alone"):
        mi.compare(path, targets="MI300X", batch=[1, 2])
