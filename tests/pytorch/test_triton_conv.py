"""pymiopen's convolution in Triton. With no GPU, it runs in Triton's interpreter and is compiled for AMD's GPUs."""

import re
from unittest import mock

import numpy as np
import pytest
import torch

import pymiopen as mi
from pymiopen.torch._enable import convolution_candidates
from pymiopen.torch._triton_conv import tiles
from soak.triton_convolutions import job_of, triton_cases
from support import F, agree, in_new_process

INTERPRETER = {"TRITON_INTERPRET": "1"}


def run_rounds(numbers):
    for number in numbers:
        for name, run, _ in triton_cases(np.random.default_rng([1, number])):
            print(name, flush=True)
            run()


@pytest.mark.virtual
@pytest.mark.parametrize("numbers", [range(4), pytest.param(range(4, 44), marks=pytest.mark.slow)], ids=str)
@pytest.mark.slow
def test_drawn_layers_in_the_interpreter(numbers):
    assert in_new_process(run_rounds, list(numbers), env=INTERPRETER).stdout.count("\n") == 3 * len(numbers)


def compile_for(arch, dtype_names, widest_only):
    """Prints each variant's kernel, its matrix instructions, and its spills."""
    from triton.backends.compiler import GPUTarget

    from pymiopen.torch._triton_conv import launches

    variants = set()
    for dtype in (getattr(torch, name) for name in dtype_names):
        for channels, groups in [(256, 1)] if widest_only else [(16, 1), (32, 1), (64, 1), (128, 1), (256, 1), (8, 8)]:
            for last in (False, True):
                x, w = (1, channels, 9, 9), (channels, channels // groups, 1, 1)
                shapes = launches.ConvShapes(x, w, x, (1, 1), (0, 0), (1, 1), groups, dtype, last, 0)
                variants |= {launches.pack_variant(shapes), launches.add_variant(dtype)}
                for direction in ("forward", "backward_weights"):
                    worthy = launches.tiles_for(shapes, direction, arch)
                    variants |= {launches.main_variant(shapes, direction, tile) for tile in worthy}
    for variant in variants:
        compiled = variant.compile(GPUTarget("hip", arch, 32 if arch.startswith("gfx1") else 64))
        code, name = compiled.asm["amdgcn"], f"{variant.kernel.fn.__module__}.{variant.kernel.__name__}"
        spilled = sum(map(int, re.findall(r"\.(?:vgpr_spill_count|private_segment_fixed_size):\s+(\d+)", code)))
        matrices = set(re.findall(r"v_[wm][mf]ma_\w+", code))
        print(name, variant.dtype, variant.constants, spilled, compiled.metadata.shared, ",".join(matrices), sep=";")


@pytest.mark.virtual
@pytest.mark.parametrize(
    "arch, types, widest_only",
    [
        ("gfx1201", ["bfloat16"], True),
        *(
            pytest.param(arch, ["float16", "bfloat16", "float32"], False, marks=pytest.mark.slow)
            for arch in ("gfx1100", "gfx1201", "gfx942", "gfx950")
        ),
    ],
    ids=str,
)
def test_it_compiles_to_matrix_instructions_with_no_spills(arch, types, widest_only):
    rows = [line.split(";") for line in in_new_process(compile_for, arch, types, widest_only).stdout.splitlines()]
    assert 6 <= len(rows) <= 60
    for name, dtype, constants, spilled, shared, matrices in rows:
        assert (spilled, int(shared) <= (160 if arch == "gfx950" else 64) << 10) == ("0", True), (name, constants)
        if re.search(r"gemm_kernels\.(convolve|weight)", name):
            assert "xf32" not in matrices
            assert matrices or (dtype == "torch.float32" and arch.startswith("gfx1")), (name, dtype, constants)


@pytest.mark.parametrize(
    "columns, widths", [(3, {16}), (16, {16}), (17, {32}), (96, {128}), (129, {128, 256}), (2048, {128, 256})]
)
def test_few_tiles_are_timed(columns, widths):
    worthy = tiles.worth_timing(tiles.INSTINCT.half, columns)
    assert ({tile.columns for tile in worthy}, len(worthy) <= 3) == (widths, True)


def ours(problem):
    job = job_of(problem)
    return convolution_candidates.by_triton(job, next(iter(convolution_candidates.triton_tiles(job).values())), 100)


def problem_of(x, w, **geometry):
    return mi.Problem(*(mi.TensorSpec(each.shape, each.dtype) for each in (x, w)), **geometry)


@pytest.mark.hardware
def test_float32_keeps_all_its_bits_and_a_new_size_compiles_nothing():
    from pymiopen.torch._triton_conv.variants import launcher

    w, compiled = torch.zeros(64, 64, 3, 3, device="cuda"), set()
    w[range(64), range(64), 1, 1] = 1
    for shape in [(2, 64, 16, 16), (1, 64, 1, 1), (3, 64, 37, 5)]:
        x = torch.randn(shape, device="cuda")
        assert torch.equal(ours(problem_of(x, w, padding=1))(x, w), x)
        compiled.add(launcher.cache_info().misses)
    assert len(compiled) == 1


@pytest.mark.hardware
@pytest.mark.large
@pytest.mark.parametrize("groups", [1, 16])
def test_tensors_past_int_max(groups):
    x, dy = (torch.zeros(1, 16, 9000, 16001, device="cuda", dtype=torch.float16) for _ in range(2))
    w = torch.randn(16, 16 // groups, 3, 3, device="cuda").half()
    corner = (..., slice(-7, None), slice(-7, None))
    for tensor in (x, dy):
        tensor[..., -5:, -5:].normal_()
    small = [tensor.cpu().double().requires_grad_() for tensor in (x[corner], w)]
    y = F.conv2d(*small, padding=1, groups=groups)
    wanted = (y, *torch.autograd.grad(y, small, dy[corner].cpu().double()))
    problem = problem_of(x, w, padding=1, groups=groups)
    for direction, right in zip(("forward", "backward_data", "backward_weights"), wanted, strict=True):
        got = ours(problem.replace(direction=direction))(*((x, w) if direction == "forward" else (dy, x, w)))
        agree(got[corner].cpu(), right)
        got[corner] = 0
        assert not got.any()


def a_batch_in_pieces():
    from pymiopen.torch._triton_conv import launches

    x, w, bias = torch.randn(5, 4, 9), torch.randn(8, 4, 3), torch.randn(8)
    launches._MOST_PACKED_BYTES = 2 * x[0].nbytes
    with mock.patch.object(launches, "_in_pieces", wraps=launches._in_pieces) as in_pieces:
        agree(ours(problem_of(x, w))(x, w, bias), F.conv1d(x.double(), w.double(), bias.double()))
    assert in_pieces.call_args.args[2] == 2
    with pytest.raises(mi.ShapeError, match="dy has shape"):
        ours(problem_of(x, w, direction="backward_data"))(x, x, w)


@pytest.mark.virtual
def test_a_large_batch_is_packed_in_pieces():
    in_new_process(a_batch_in_pieces, env=INTERPRETER)


@pytest.mark.hardware
def test_it_needs_no_memory_beyond_a_copy_of_its_operands():
    x, w = torch.randn(1, 96, 6, 122, 210, device="cuda").half(), torch.randn(96, 96, 3, 3, 3, device="cuda").half()
    convolve = ours(problem_of(x, w, padding=1))
    torch.cuda.reset_peak_memory_stats()
    before, y = torch.cuda.memory_allocated(), convolve(x, w)
    assert torch.cuda.max_memory_allocated() - before <= y.nbytes + x.nbytes + w.nbytes + (4 << 20)
