"""The workspace of fused plans. Debian's builds have no CK, so its need is played by the test double in ck_double.c."""

import io
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

import pymiopen as mi
from pymiopen._gpu.native.fusion import transposes_size
from pymiopen._gpu.native.library import load
from support import agree, library_double, python, sample, spec, torch_conv

X, W, BIAS = sample((2, 4, 9, 9)), sample((32, 4, 3, 3)), sample((1, 32, 1, 1))
NEED = 2816 + 4608 + 20736


@pytest.mark.parametrize(
    "x, w, dtype, padding, size",
    [
        ((1, 16, 16, 16), (16, 16, 1, 1), "float32", 0, 33_792),
        ((32, 256, 100, 100), (256, 256, 3, 3), "float16", 1, 328_859_648),
        ((2, 256, 7, 7), (256, 256, 3, 3), "float16", 1, 1_280_000),
    ],
)
def test_the_rule_gives_the_published_figures(x, w, dtype, padding, size):
    problem = mi.Problem(spec(*x, dtype=dtype), spec(*w, dtype=dtype), padding=padding)
    assert transposes_size(problem.x, problem.w, problem.y) == size


def bare_calls():
    """Runs a plan as a C program would. Returns the reported size, and the statuses without and with a workspace."""
    ffi, lib, handle = mi.raw.ffi, mi.raw.lib, mi.Handle()
    conv = mi.Convolution(X, W, padding=1, solver="GemmFwdRest")  # named, so that nothing is measured
    arrays = [*map(mi.to_device, (X, W, BIAS)), mi.empty(conv.y)]
    descriptors = [mi.raw.tensor_descriptor(array.spec) for array in arrays]
    (x, w, bias, y), (x_desc, w_desc, bias_desc, y_desc) = (
        [mi.raw.pointer(a.ptr) for a in arrays],
        [d.handle for d in descriptors],
    )
    plan, ops = ffi.new("miopenFusionPlanDescriptor_t *"), ffi.new("miopenFusionOpDescriptor_t[2]")
    args, size = ffi.new("miopenOperatorArgs_t *"), ffi.new("size_t *")
    assert not lib.miopenCreateFusionPlan(plan, lib.miopenVerticalFusion, x_desc)
    assert not lib.miopenCreateOpConvForward(plan[0], ops, conv.raw, w_desc)
    assert not lib.miopenCreateOpBiasForward(plan[0], ops + 1, bias_desc)
    assert not lib.miopenCompileFusionPlan(handle.raw, plan[0])
    assert not lib.miopenFusionPlanGetWorkSpaceSize(handle.raw, plan[0], size, 0)
    assert not lib.miopenCreateOperatorArgs(args)
    assert not lib.miopenSetOpArgsConvForward(args[0], ops[0], ffi.NULL, ffi.NULL, w)
    assert not lib.miopenSetOpArgsBiasForward(args[0], ops[1], ffi.NULL, ffi.NULL, bias)
    workspace, head = mi.empty(spec(size[0], dtype="uint8")), (handle.raw, plan[0], x_desc, x, y_desc, y, args[0])
    return (
        size[0],
        lib.miopenExecuteFusionPlan(*head),
        lib.miopenExecuteFusionPlan_v2(*head, mi.raw.pointer(workspace.ptr), size[0]),
    )


def through_a_plan():
    plan = mi.FusionPlan(X).conv(W, padding=1).bias().activation("relu").compile()
    agree(plan(X, W, BIAS), torch_conv(X, W, BIAS, padding=1).relu())
    return plan.fused, plan.workspace_size, plan.workspace.size


@pytest.mark.virtual
@pytest.mark.parametrize("generation, bare", [(72, (4 * 9 * 81 * 4, 7, 7)), (2026, (NEED, 3, 0))])
@pytest.mark.quick_cases(1)
def test_bare_calls_fail_as_reported_and_a_plan_passes(generation, bare, tmp_path):
    double = library_double(Path(__file__).with_name("ck_double.c"), tmp_path, f"-DGENERATION={generation}")
    code = "from gpu.native.test_fusion_workspace import *; print((bare_calls(), through_a_plan()))"
    done = python(code, env={"PYMIOPEN_LIBRARY": str(double), "MIOPEN_FIND_MODE": "DYNAMIC_HYBRID"})
    assert eval(done.stdout) == (bare, (True, NEED, NEED))
    assert (f"Required: {NEED} Given: 0" in done.stderr) == (generation == 2026)


@pytest.mark.virtual
def test_without_the_newer_call_the_older_one_runs_the_plan(tmp_path):
    """A copy of the library that hides the symbol: 6.4.3, which really lacks it, cannot compile kernels here."""
    content, older = bytearray(load().path.read_bytes()), tmp_path / "libMIOpen.so.1"
    symbols = ELFFile(io.BytesIO(content)).get_section_by_name(".dynsym")
    number = next(n for n, symbol in enumerate(symbols.iter_symbols()) if symbol.name == "miopenExecuteFusionPlan_v2")
    content[symbols["sh_offset"] + number * symbols["sh_entsize"] + 5] = 2  # st_other, as STV_HIDDEN
    older.write_bytes(content)
    code = "from gpu.native.test_fusion_workspace import *; print(through_a_plan())"
    assert python(code, env={"PYMIOPEN_LIBRARY": str(older)}).stdout == "(True, 0, 0)\n"


@pytest.mark.virtual
def test_a_limit_below_the_need():
    plan, workspace = mi.FusionPlan(X).conv(W, padding=1).bias(), mi.Workspace(limit=NEED - 1)
    with pytest.raises(mi.WorkspaceError, match=f"{NEED:,} bytes.*{NEED - 1:,} bytes"):
        plan.compile(workspace=workspace)
    assert not plan.compile(workspace=workspace, fallback=True).fused
    agree(plan(X, W, BIAS), torch_conv(X, W, BIAS, padding=1))
