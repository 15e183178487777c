"""What mi.torch.enable() takes by default. GPU tensors are the test double in pytorch_double.py."""

import pytest
import torch

import pymiopen as mi
from pymiopen.native.build import user_db_folder
from pymiopen.solvers import routes
from pymiopen.solvers.table import find_solver
from pymiopen.solvers.verdicts import Verdicts
from pymiopen.torch.catching import enabling
from pytorch_double import Gpu, GpuTensor
from support import F, agree, python

pytestmark = [pytest.mark.virtual, pytest.mark.without_ck]
ON_THE_NAIVE_SOLVER = (1, 60, 24, 24), (60, 60, 3, 3)  # if channels-last


@pytest.fixture
def gpu(monkeypatch):
    yield Gpu(monkeypatch.setattr)
    mi.synchronize()
    mi.clear_cache()
    enabling._catchers.cache_clear()
    del GpuTensor.gpu


def operands(x, w, dtype=torch.float32, last=False):
    memory_format = torch.channels_last if last else torch.contiguous_format
    return [torch.randn(shape).to(dtype).contiguous(memory_format=memory_format) for shape in (x, w)]


def convolved(gpu, x, w):
    """Checks the result against PyTorch's, and gives what was taken."""
    convolve = F.conv2d if x.dim() == 4 else F.conv3d
    with mi.torch.enable() as enabled:
        y = convolve(gpu.upload(x), gpu.upload(w), padding=1)
    gpu.wait()
    plain = convolve(x, w, padding=1)
    assert (y.dtype, y.stride()) == (plain.dtype, plain.stride())
    assert (type(y) is GpuTensor) == bool(enabled.taken)
    agree(y.clone(), convolve(x.double(), w.double(), padding=1))
    return enabled.taken


@pytest.mark.parametrize(
    "x, w, dtype, last",
    [
        ((2, 8, 9, 9), (4, 8, 3, 3), torch.float32, False),
        ((2, 8, 9, 9), (4, 8, 3, 3), torch.float32, True),
        ((2, 8, 9, 9), (4, 8, 3, 3), torch.float64, False),
    ],
    ids=["a fast solver", "naive but too small to copy", "not MIOpen's"],
)
def test_it_leaves_alone(gpu, x, w, dtype, last):
    assert not convolved(gpu, *operands(x, w, dtype, last))


def test_the_other_layout_in_place_of_the_naive_solver(gpu, monkeypatch):
    x, w = operands(*ON_THE_NAIVE_SOLVER, last=True)
    (taken,) = convolved(gpu, x, w)
    assert taken.why == "MIOpen would take its naive solver; pymiopen runs it channels-first (NCHW)"
    with torch.backends.cudnn.flags(enabled=False):
        assert not convolved(gpu, x, w)


def test_pieces_in_place_of_a_huge_workspace(gpu, monkeypatch):
    x, w = operands((1, 4, 12, 8, 8), (4, 4, 3, 3, 3))
    assert not convolved(gpu, x, w)
    enabling._catchers.cache_clear()
    monkeypatch.setattr(routes, "MOST_BYTES", 100_000)
    convolved(gpu, x, w)
    gpu.sizes = []
    (taken,) = convolved(gpu, x, w)
    assert taken.why == "GemmFwdRest would take 324.0 KiB of workspace; pymiopen runs it in 4 pieces along D"
    assert max(gpu.sizes) <= 100_000


def test_a_solver_that_is_known_to_be_wrong():
    code = f"""
        import runpy, torch
        tests = runpy.run_path({__file__!r})
        x, w = tests["operands"]((8, 32, 8, 8), (64, 32, 3, 3), torch.float16)
        print(*tests["convolved"](tests["Gpu"](setattr), x, w))
    """
    assert "ConvHipImplicitGemmV4R1Fwd is known to be wrong" in python(code, "--target", "gfx1030").stdout


def test_a_solver_that_was_found_to_crash(gpu, empty_store):
    x, w = operands((1, 3, 5, 6, 7), (2, 3, 3, 3, 3))
    verdicts = Verdicts(mi.Problem(*map(mi.TensorSpec, (x.shape, w.shape)), padding=1), 0, user_db_folder())
    gemm = find_solver("GemmFwdRest").id
    verdicts.keep(gemm, verdicts.tuning(gemm), "crashed", "planted")
    (taken,) = convolved(gpu, x, w)
    assert taken.why.startswith("GemmFwdRest is known to crash")


def test_each_gradient_is_decided_by_itself(gpu):
    """GEMM adds up a half-precision batch in half precision, so 512 ones would make 256."""
    x, w, dy = (
        torch.ones(shape, dtype=torch.bfloat16) for shape in [(512, 2, 1, 1, 1), (2, 2, 1, 1, 1), (512, 2, 1, 1, 1)]
    )
    geometry = ([2], [1] * 3, [0] * 3, [1] * 3, False, [0] * 3, 1, [True] * 3)
    with mi.torch.enable() as enabled:
        F.conv3d(gpu.upload(x), gpu.upload(w))
        dx, dw, dbias = torch.ops.aten.convolution_backward(*map(gpu.upload, (dy, x, w)), *geometry)
    gpu.wait()
    assert [entry.what.split()[0] for entry in enabled.taken] == ["backward_weights"]
    assert [gradient.clone().unique().tolist() for gradient in (dx, dw, dbias)] == [[2], [512], [512]]


class InAFunction(torch.autograd.Function):
    """As a compiled model's forward pass is in training."""

    @staticmethod
    def forward(ctx, x, w):
        return F.conv3d(x, w)


def test_gradients_cost_nothing_until_one_is_to_be_taken(gpu):
    def is_caught():
        return any(operator == "convolution_backward" for _, _, operator in enabling._libraries)

    x, w = (gpu.upload(tensor) for tensor in operands((3, 2, 1, 1, 1), (2, 2, 1, 1, 1), torch.bfloat16))
    with mi.torch.enable():
        F.conv3d(*map(gpu.upload, operands(x.shape, w.shape)))
        for mode in (torch.no_grad, torch.inference_mode):
            with mode():
                F.conv3d(x, w)
        assert not is_caught()
        InAFunction.apply(x, w)
        assert is_caught()
    assert not is_caught()


def test_a_new_shape_is_pytorchs_during_a_capture_and_is_decided_afterwards(gpu, monkeypatch):
    x, w = operands(*ON_THE_NAIVE_SOLVER, last=True)
    uploaded = list(map(gpu.upload, (x, w)))
    with monkeypatch.context() as patch, mi.torch.enable() as enabled:
        patch.setattr(torch.cuda, "is_initialized", lambda: True)
        patch.setattr(torch.cuda, "is_current_stream_capturing", lambda: True)
        y = F.conv2d(*uploaded, padding=1)
    assert not enabled.taken + enabled.left
    agree(y, F.conv2d(x.double(), w.double(), padding=1))
    assert convolved(gpu, x, w)


def test_a_call_is_pytorchs_while_there_is_no_memory_for_it(gpu):
    x, w = operands(*ON_THE_NAIVE_SOLVER, last=True)
    gpu.most = x.nbytes - 1
    uploaded = [tensor.as_subclass(GpuTensor) for tensor in (x, w)]
    with mi.torch.enable() as enabled:
        y = F.conv2d(*uploaded, padding=1)
    agree(y, F.conv2d(x.double(), w.double(), padding=1))
    assert ([entry.why for entry in enabled.left], enabled.taken) == (["HIP out of memory."], [])
    gpu.most = float("inf")
    assert convolved(gpu, x, w)


def normalised(gpu, shape, training=True):
    """Checks aten's call of MIOpen, and its gradients, against PyTorch's. It gives what was taken."""
    x, dy, (scale, shift, mean) = torch.randn(shape), torch.randn(shape), torch.randn(3, shape[1])
    wide = [tensor.double().requires_grad_(at < 3) for at, tensor in enumerate((x, scale, shift, mean, mean.abs()))]
    ours = [gpu.upload(tensor).requires_grad_(at < 3) for at, tensor in enumerate((x, scale, shift, mean, mean.abs()))]
    wanted = F.batch_norm(wide[0], *wide[3:], *wide[1:3], training)
    with mi.torch.enable() as enabled, torch.no_grad():
        y, *saved = torch.miopen_batch_norm(*ours, training, 0.1, 1e-5)
        if training:
            got = torch.ops.aten.miopen_batch_norm_backward(ours[0], gpu.upload(dy), ours[1], *ours[3:], *saved, 1e-5)
    gpu.wait()
    pairs = [(y, wanted), *zip(ours[3:], wide[3:], strict=True)]
    if training:
        pairs += zip(got, torch.autograd.grad(wanted, wide[:3], dy.double()), strict=True)
    for one, other in pairs:
        agree(one.clone(), other)
    return enabled.taken


def test_a_norm_that_miopen_would_compile_for_each_length(gpu):
    assert ["each length" in entry.why for entry in normalised(gpu, (2, 3, 50))] == [True, True]
    assert normalised(gpu, (1, 6, 5, 5))
    assert not normalised(gpu, (2, 3, 51), training=False)
    assert [bool(normalised(gpu, (2, 3, size, 4))) for size in (2, 3, 4, 5, 6, 7, 2)] == [0, 0, 0, 0, 1, 1, 0]


@pytest.mark.slow
def test_the_wan_vaes_largest_layer_is_taken_at_its_real_size():
    """Kernels are skipped, so this shows the decision and the launches, and not the values."""
    code = """
        import torch, pymiopen as mi
        from pytorch_double import Gpu
        gpu, shapes = Gpu(setattr), [(1, 96, 6, 482, 834), (96, 96, 3, 3, 3)]
        x, w = (gpu.empty(shape, mi.TensorSpec(shape).strides, torch.bfloat16) for shape in shapes)
        mi.torch.enable()
        print(tuple(torch.nn.functional.conv3d(x, w).shape), max(gpu.sizes) < 2**31)
    """
    variables = {"PYMIOPEN_SKIP_CHECKS": "1"}
    result = python(code, "--target", "RX9070XT", "--skip-kernels", env=variables)
    assert result.stdout == "(1, 96, 4, 480, 832) True\n"
    assert "MIOpen would take its naive solver; pymiopen runs it in 4 pieces along D" in result.stderr
