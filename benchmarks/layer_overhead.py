"""Host time per planned call of each operation but convolution, with `out=`, beside the bare cffi calls.

pymiopen virtual run --skip-kernels -- python benchmarks/layer_overhead.py
"""

from timing import report

import pymiopen as mi

ffi, lib, NULL = mi.raw.ffi, mi.raw.lib, mi.raw.ffi.NULL
ONE, ZERO = ffi.new("float *", 1), ffi.new("float *", 0)
X, POOLED, VECTOR = mi.TensorSpec((2, 8, 14, 14)), mi.TensorSpec((2, 8, 7, 7)), mi.TensorSpec((8,))
owner = mi.Handle()
descriptors = [mi.raw.tensor_descriptor(spec) for spec in (X, POOLED, mi.TensorSpec((1, 8, 1, 1)))]
handle, (x_desc, pooled_desc, vector_desc) = owner.raw, (each.handle for each in descriptors)


def compare(name, specs, bare, planned):
    """Each takes one call's pointers or arrays, so the time of calling an empty function is taken off both."""
    arrays = [[mi.empty(spec) for spec in specs] for _ in range(8)]
    pointers = [[mi.raw.pointer(array.ptr) for array in row] for row in arrays]
    assert not bare(*pointers[0])
    planned(*arrays[0])

    def looping(call):
        def loop(calls):
            for operands in calls:
                call(*operands)

        return loop

    idle = (looping(lambda *_: None), arrays)
    report({f"bare {name}": (looping(bare), pointers), name: (looping(planned), arrays)}, idle)


def created(kind):
    result = ffi.new(f"miopen{kind}Descriptor_t *")
    assert not getattr(lib, f"miopenCreate{kind}Descriptor")(result)
    return result[0]


def activations():
    plan, kind = mi.Activation(X, "relu", assume_finite=True, handle=owner), created("Activation")
    lib.miopenSetActivationDescriptor(kind, lib.miopenActivationRELU, 0, 0, 0)
    forward, backward = lib.miopenActivationForward, lib.miopenActivationBackward

    def bare_forward(x, y):
        return forward(handle, kind, ONE, x_desc, x, ZERO, x_desc, y)

    compare("Activation.forward", [X, X], bare_forward, lambda x, y: plan.forward(x, out=y))
    compare(
        "Activation.backward",
        [X, X, X],
        lambda dy, x, dx: backward(handle, kind, ONE, x_desc, x, x_desc, dy, x_desc, x, ZERO, x_desc, dx),
        lambda dy, x, dx: plan.backward(dy, x, out=dx),
    )
    own = mi.Activation(X, "gelu", fallback=True, handle=owner)
    compare("Activation.forward, pymiopen's gelu", [X, X], bare_forward, lambda x, y: own.forward(x, out=y))


def softmax():
    plan, how = mi.Softmax(X, handle=owner), (lib.MIOPEN_SOFTMAX_ACCURATE, lib.MIOPEN_SOFTMAX_MODE_CHANNEL)
    forward, backward = lib.miopenSoftmaxForward_V2, lib.miopenSoftmaxBackward_V2
    compare(
        "Softmax.forward",
        [X, X],
        lambda x, y: forward(handle, ONE, x_desc, x, ZERO, x_desc, y, *how),
        lambda x, y: plan.forward(x, out=y),
    )
    compare(
        "Softmax.backward",
        [X, X, X],
        lambda dy, y, dx: backward(handle, ONE, x_desc, y, x_desc, dy, ZERO, x_desc, dx, *how),
        lambda dy, y, dx: plan.backward(dy, y, out=dx),
    )


def pooling():
    forward, backward = lib.miopenPoolingForward, lib.miopenPoolingBackward
    average, maximum = mi.AvgPool(X, 2, handle=owner), mi.MaxPool(X, 2, assume_finite=True, handle=owner)
    means, maxima = created("Pooling"), created("Pooling")
    lib.miopenSet2dPoolingDescriptor(means, lib.miopenPoolingAverageInclusive, 2, 2, 0, 0, 2, 2)
    lib.miopenSet2dPoolingDescriptor(maxima, lib.miopenPoolingMax, 2, 2, 0, 0, 2, 2)
    for name, kind, plan in (("AvgPool", means, average), ("MaxPool", maxima, maximum)):
        compare(
            f"{name}.forward",
            [X, POOLED],
            lambda x, y, kind=kind: forward(handle, kind, ONE, x_desc, x, ZERO, pooled_desc, y, False, NULL, 0),
            lambda x, y, plan=plan: plan.forward(x, out=y),
        )
    compare(
        "AvgPool.backward",
        [POOLED, X],
        lambda dy, dx: backward(
            handle, means, ONE, pooled_desc, dy, pooled_desc, dy, x_desc, dx, ZERO, x_desc, dx, NULL
        ),
        lambda dy, dx: average.backward(dy, out=dx),
    )
    compare(
        "MaxPool.backward, which finds the maxima again",
        [POOLED, X, X, POOLED, POOLED],
        lambda dy, x, dx, y, at: (
            forward(handle, maxima, ONE, x_desc, x, ZERO, pooled_desc, y, True, at, POOLED.nbytes)
            or backward(handle, maxima, ONE, pooled_desc, y, pooled_desc, dy, x_desc, x, ZERO, x_desc, dx, at)
        ),
        lambda dy, x, dx, y, at: maximum.backward(dy, x, out=dx),
    )


def batch_norm():
    plan, mode = mi.BatchNorm(X, handle=owner), lib.miopenBNSpatial
    infer, train = lib.miopenBatchNormalizationForwardInference, lib.miopenBatchNormalizationForwardTraining
    backward = lib.miopenBatchNormalizationBackward
    compare(
        "BatchNorm.forward",
        [X, X, *[VECTOR] * 4],
        lambda x, y, a, b, m, v: infer(handle, mode, ONE, ZERO, x_desc, x, x_desc, y, vector_desc, a, b, m, v, 1e-5),
        lambda x, y, a, b, m, v: plan.forward(x, a, b, m, v, out=y),
    )
    compare(
        "BatchNorm.training",
        [X, X, *[VECTOR] * 6],
        lambda x, y, a, b, m, v, s, i: train(
            handle, mode, ONE, ZERO, x_desc, x, x_desc, y, vector_desc, a, b, 0.1, m, v, 1e-5, s, i
        ),
        lambda x, y, a, b, m, v, s, i: plan.training(x, a, b, m, v, out=(y, s, i)),
    )
    compare(
        "BatchNorm.training_backward",
        [X, X, X, *[VECTOR] * 5],
        lambda dy, x, dx, a, s, i, da, db: backward(
            handle, mode, ONE, ZERO, ONE, ZERO, x_desc, x, x_desc, dy, x_desc, dx, vector_desc, a, da, db, 1e-5, s, i
        ),
        lambda dy, x, dx, a, s, i, da, db: plan.training_backward(dy, x, a, s, i, out=(dx, da, db)),
    )


def bias():
    plan, add_up = mi.BiasGradient(X, handle=owner), lib.miopenConvolutionBackwardBias
    compare(
        "BiasGradient",
        [X, VECTOR],
        lambda dy, db: add_up(handle, ONE, x_desc, dy, ZERO, vector_desc, db),
        lambda dy, db: plan(dy, out=db),
    )


if __name__ == "__main__":
    for measure in (activations, softmax, pooling, batch_norm, bias):
        measure()
