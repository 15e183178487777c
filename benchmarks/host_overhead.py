"""Host time per call, beside the bare cffi calls, with every guard on.

pymiopen virtual run --skip-kernels -- python benchmarks/host_overhead.py
"""

import warnings

import cupy
from timing import CALLS, ROUNDS, report

import pymiopen as mi

ARRAYS = 8
X, W, BIAS = mi.TensorSpec((2, 8, 14, 14)), mi.TensorSpec((16, 8, 3, 3)), mi.TensorSpec((1, 16, 1, 1))
SOLVER = 85  # one launch and no GEMM, so the least for MIOpen to do, and the hardest ratio


class OnlyDLPack:
    """An array of a library that pymiopen does not know."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def main():
    warnings.simplefilter("ignore", mi.PerformanceWarning)
    ffi, lib, owner = mi.raw.ffi, mi.raw.lib, mi.Handle()
    conv = mi.Convolution(X, W, padding=1, solver=SOLVER, handle=owner)
    plan = mi.FusionPlan(X).conv(W, padding=1).bias().activation("relu").compile(handle=owner)
    arrays = [[mi.empty(spec) for spec in (X, W, BIAS, conv.y)] for _ in range(ARRAYS)]
    pointers = [[mi.raw.pointer(array.ptr) for array in row] for row in arrays]
    foreign = [[cupy.empty(array.shape, array.dtype) for array in row] for row in arrays]
    conv.forward(*arrays[0][:2])
    plan(*arrays[0][:3])

    descriptors = [mi.raw.tensor_descriptor(spec) for spec in (X, W, conv.y)]
    x_desc, w_desc, y_desc = (each.handle for each in descriptors)
    handle, conv_desc, raw_plan, null = owner.raw, conv.raw, plan.raw, ffi.NULL
    immediate = lib.miopenConvolutionForwardImmediate
    assert (
        immediate(
            handle, w_desc, pointers[0][1], x_desc, pointers[0][0], conv_desc, y_desc, pointers[0][3], null, 0, SOLVER
        )
        == 0
    )

    def bare(calls):
        for x, w, _, y in calls:
            immediate(handle, w_desc, w, x_desc, x, conv_desc, y_desc, y, null, 0, SOLVER)

    def planned(calls):
        for x, w, _, y in calls:
            conv.forward(x, w, out=y)

    def function(calls):
        for x, w, _, y in calls:
            mi.conv(x, w, padding=1, solver=SOLVER, out=y)

    def planned_allocating(calls):
        for x, w, _, _ in calls:
            conv.forward(x, w)

    def function_allocating(calls):
        for x, w, _, _ in calls:
            mi.conv(x, w, padding=1, solver=SOLVER)

    def on_cupy_stream(calls):
        with cupy_stream:
            planned(calls)

    def planned_unseen(calls):
        for _, w, _, y in calls:
            conv.forward(next(unseen), w, out=y)

    cupy_stream, room = cupy.cuda.Stream(non_blocking=True), cupy.empty(X.size + ROUNDS * CALLS, "float32")
    unseen = iter([room[start : start + X.size].reshape(X.shape) for start in range(ROUNDS * CALLS)])
    others = [[OnlyDLPack(array) for array in row] for row in foreign]
    loops = {
        "bare miopenConvolutionForwardImmediate": (bare, pointers),
        "Convolution.forward": (planned, arrays),
        "mi.conv": (function, arrays),
        "Convolution.forward, no out=": (planned_allocating, arrays),
        "Convolution.forward, CuPy": (planned, foreign),
        "mi.conv, CuPy, no out=": (function_allocating, foreign),
        "Convolution.forward, CuPy, on a CuPy stream": (on_cupy_stream, foreign),
        "Convolution.forward, CuPy, x never seen before": (planned_unseen, foreign),
        "Convolution.forward, other DLPack arrays": (planned, others),
    }
    report(loops)

    ops, made = ffi.new("miopenFusionOpDescriptor_t[3]"), ffi.new("miopenOperatorArgs_t *")
    assert not any(
        [lib.miopenCreateOperatorArgs(made), *(lib.miopenFusionPlanGetOp(raw_plan, i, ops + i) for i in range(3))]
    )
    args, (conv_op, bias_op, relu_op) = made[0], ops
    workspace, size = mi.raw.pointer(plan.workspace.ptr), plan.workspace_size
    set_conv, set_bias = lib.miopenSetOpArgsConvForward, lib.miopenSetOpArgsBiasForward
    set_relu, execute = lib.miopenSetOpArgsActivForward, lib.miopenExecuteFusionPlan_v2

    def bare_fused(calls):
        for x, w, bias, y in calls:
            set_conv(args, conv_op, null, null, w)
            set_bias(args, bias_op, null, null, bias)
            set_relu(args, relu_op, null, null, 0.0, 0.0, 0.0)
            status = execute(handle, raw_plan, x_desc, x, y_desc, y, args, workspace, size)
        assert status == 0

    def fused(calls):
        for x, w, bias, y in calls:
            plan(x, w, bias, out=y)

    print()
    report(
        {"bare set arguments and execute": (bare_fused, pointers), "FusionPlan": (fused, arrays)},
    )


if __name__ == "__main__":
    main()
