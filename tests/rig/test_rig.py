"""With no GPU: the rig still builds and translates, and its calls of MIOpen are right."""

import os
import re
import sqlite3
from bz2 import decompress
from pathlib import Path

import pytest
import torch
import triton

import pymiopen as mi
from pymiopen._gpu.device import kernels
from pymiopen._gpu.kernels.calls import INCLUDE_PATH
from pytorch_double import Gpu
from rig import stock
from rig.launch import built, python_and_variables
from support import ROOT, F, agree, host_environment, in_new_process, run, sample, torch_all

pytestmark = pytest.mark.virtual
PTXAS = Path(triton.__file__).parent / "backends/nvidia/bin/ptxas"


def test_its_runtime_has_every_call_of_hip_that_pymiopen_makes():
    sources = "".join(path.read_text() for path in (ROOT / "pymiopen/_gpu/device").glob("*.py"))
    called = set(re.findall(r'(?:call\("|hip\.|api\(\)\.)(hip[A-Z][A-Za-z]+(?:_v2)?)(?:"|\()', sources))
    symbols = run("nm", "-D", "--defined-only", built().runtime / "libamdhip64.so").stdout
    defined = {name.removesuffix("R0600") for name in re.findall(r" T (hip\w+)", symbols)}
    assert len(called) > 20
    assert called <= defined


def test_python_starts_on_it_and_loads_miopen():
    python, variables = python_and_variables()
    code = "from pymiopen._gpu.device import dlpack, kernels; print(dlpack.ROCM, kernels.load().hip_path)"
    number, hip = run(python, "-c", code, env=host_environment(**variables)).stdout.split()
    assert (number, Path(hip).parent) == ("2", built().runtime)


def test_its_changes_to_pymiopen_hold_under_pytest(tmp_path):
    (tmp_path / "conftest.py").write_text("import pytest; pytest.register_assert_rewrite('pymiopen')")
    (tmp_path / "test_it.py").write_text("def test(): from pymiopen._gpu.device import dlpack; assert dlpack.ROCM == 2")
    python, variables = python_and_variables()
    assert "1 passed" in run(python, "-m", "pytest", cwd=tmp_path, env=host_environment(**variables)).stdout


def run_some_kernels(folder):
    """Saves the code object of each kernel that MIOpen compiles for these, and of each of ours with the rig's words."""
    os.environ["MIOPEN_CUSTOM_CACHE_DIR"] = folder
    INCLUDE_PATH.insert(0, ROOT / "tests/rig")
    x, w = sample((2, 8, 14, 14), "float16"), sample((8, 8, 3, 3), "float16")
    mi.conv(x, w, w[:, 0, 0, 0], activation="softplus")
    mi.conv(x, w, solver="ConvDirectNaiveConvFwd")
    mi.Softmax(x.astype("f"))(x.astype("f"))
    mi.softmax(sample((300, 8)), log=True)
    objects = [kernels._code(source, "gfx1100") for source, _ in kernels._modules]
    for cache in Path(folder).glob("*.ukdb"):
        blobs = sqlite3.connect(cache).execute("SELECT kernel_blob FROM kern_db").fetchall()
        objects += [decompress(blob) if blob.startswith(b"BZh") else blob for (blob,) in blobs]
    for number, code in enumerate(objects):
        Path(folder, f"{number}.object").write_bytes(code)


@pytest.mark.slow
def test_miopens_kernels_and_ours_become_ptx_that_nvidias_assembler_takes(tmp_path):
    in_new_process(run_some_kernels, str(tmp_path), device=("--target", "gfx1100"))
    (python, variables), done = python_and_variables(), {}
    for path in tmp_path.glob("*.object"):
        code = path.read_bytes()
        for name in sorted({name.decode() for name in re.findall(rb"\0(\w+)\.kd\0", code)})[:2]:
            path.write_bytes(code)
            run(python, "-m", "rig.to_ptx", path, name, tmp_path / "kernel.ptx", env=host_environment(**variables))
            run(PTXAS, "-arch=sm_90", "-o", tmp_path / "kernel.cubin", tmp_path / "kernel.ptx")
            machine_code = run(PTXAS.with_name("nvdisasm"), tmp_path / "kernel.cubin").stdout
            assert not re.search(r"F2IP?\.U8", machine_code), f"{name} converts a float where it should take its bits"
            done[name] = (tmp_path / "kernel.ptx").read_text()
    assert all(any(part in name for name in done) for part in ("Im2d2Col", "naive_conv", "Softmax", "compare_samples"))
    assert re.search(r"ld\.global\S*\.v4", done["elementwise_even"])


@pytest.fixture
def gpu(monkeypatch):
    """The test double for PyTorch's GPU tensors."""
    yield Gpu(monkeypatch.setattr)
    stock._convolutions.clear()


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("size", [(11,), (7, 6)])
def test_its_convolutions_are_pytorchs(gpu, transposed, size):
    x, w, rank = torch.randn(2, 4, *size), torch.randn(4, 2, *[3] * len(size)), len(size)
    geometry = ([2] * rank, [1] * rank, [1] * rank, transposed, [0] * rank, 2)
    dy = torch.randn_like(torch.convolution(x, w, None, *geometry))
    wanted = torch_all(x, w, dy, stride=2, padding=1, groups=2, transposed=transposed)
    for direction, operands in {"forward": (x, w), "backward_data": (dy, w), "backward_weights": (dy, x)}.items():
        got = stock.convolution(direction, x, w, geometry, False)(*map(gpu.upload, operands))
        gpu.wait()
        agree(got.clone(), wanted[direction])
    assert stock.convolution("forward", x, w, ([1], [0], [2], False, [0], 2), False) is None


def test_its_batch_norm_is_pytorchs(gpu):
    x, dy, (scale, shift, mean) = torch.randn(3, 4, 10), torch.randn(3, 4, 10), torch.randn(3, 4)
    wide = [each.double().requires_grad_(at < 3) for at, each in enumerate((x, scale, shift, mean, mean.abs()))]
    ours = [gpu.upload(each) for each in (x, scale, shift, mean, mean.abs())]
    y, *saved = stock.batch_norm(*ours, True, 0.1, 1e-5)
    gradients = stock.batch_norm_backward(ours[0], gpu.upload(dy), ours[1], None, None, *saved, 1e-5)
    frozen = stock.batch_norm(*ours, False, 0.1, 1e-5)[0]
    gpu.wait()
    trained = F.batch_norm(wide[0], *wide[3:], *wide[1:3], True)
    wanted = (
        trained,
        *torch.autograd.grad(trained, wide[:3], dy.double()),
        F.batch_norm(wide[0], *wide[3:], *wide[1:3]),
    )
    for got, right in zip((y, *gradients, frozen), wanted, strict=True):
        agree(got.clone(), right)
