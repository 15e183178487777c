import ctypes
import types

import numpy as np
import pytest
import torch

import pymiopen as mi
from pymiopen._gpu.device import dlpack
from pymiopen._gpu.device.runtime import api, call as hip
from support import FLOATS, Producer, agree, live, sample, spec, torch_conv

X, W = sample((2, 3, 6, 6)), sample((4, 3, 3, 3))
WANTED = torch_conv(X, W)


@pytest.mark.parametrize("dtype", [*FLOATS, "int8", "float64"])
@pytest.mark.parametrize("shape, layout", [((2, 3, 4), "NWC"), ((2, 3, 4, 5), "NHWC"), ((2, 3, 4, 5, 2), "NDHWC")])
def test_upload_convert_and_download(dtype, shape, layout):
    array = sample(shape, dtype)
    first = mi.to_device(array)
    last = mi.to_device(first, layout)
    assert (last.shape, last.dtype, last.layout) == (shape, array.dtype, layout)
    assert mi.to_device(last) is last
    assert mi.TensorSpec.of(last.numpy()).layout == layout
    for each in (first, last, mi.to_device(last, "channels_first"), mi.to_device(array, layout)):
        np.testing.assert_array_equal(each.numpy(), array)


def test_a_producers_queued_work_comes_first_and_nothing_is_copied():
    x, w, stream = Producer.of(X), Producer.of(W), mi.Stream()
    agree(mi.Convolution(x, w).forward(x, w, stream=stream), WANTED)
    assert x.exports[-1] == stream.ptr
    assert mi.to_device(x).ptr == x.array.ptr


@pytest.mark.virtual
def test_operands_are_held_until_the_work_ends_and_then_let_go():
    x, w, stream = Producer.of(X), Producer.of(W), mi.Stream()
    recycled = x.recycled
    y = mi.conv(x, w, stream=stream)
    del x, w
    mi.softmax(X)  # other work, on another stream
    assert not recycled
    agree(y, WANTED)
    assert recycled


def test_a_write_into_a_foreign_array_is_ordered_before_its_owners_work():
    out, got = Producer.of(np.zeros((2, 4, 4, 4), np.float32)), np.empty((2, 4, 4, 4), np.float32)
    mi.conv(mi.to_device(X), W, out=out, stream=mi.Stream())
    hip(
        "hipMemcpyWithStream",
        got.ctypes.data,
        out.array.ptr,
        got.nbytes,
        api().hipMemcpyKind.hipMemcpyDeviceToHost,
        out.stream.ptr,
    )
    agree(got, WANTED)


def test_a_view_of_a_foreign_array_sees_its_later_writes():
    producer, w = Producer.of(X), mi.to_device(W)
    view = mi.to_device(producer)
    agree(mi.conv(view, w), WANTED)
    hip("hipMemsetAsync", producer.array.ptr, 0, X.nbytes, producer.stream.ptr)
    assert not mi.conv(view, w).numpy().any()


def exporting(make, device=(dlpack.ROCM, 0)):
    return types.SimpleNamespace(__dlpack_device__=lambda: device, __dlpack__=make)


def test_older_producers_and_byte_offsets():
    padded = mi.to_device(np.concatenate([np.zeros(4, np.float32), X.ravel()]))

    def unversioned(stream):
        capsule = dlpack.produce(spec(*X.shape), padded.ptr, 0, padded, None)
        tensor, _ = dlpack._open(capsule, "x")
        tensor.byte_offset, tensor.strides = 16, None
        return capsule

    agree(mi.conv(exporting(unversioned), W), WANTED)


def test_arrays_that_cannot_be_used_are_refused():
    x, y = mi.to_device(X), mi.empty(spec(2, 4, 4, 4))

    def changed(array, **fields):
        def make(**options):
            capsule = array.__dlpack__(**options)
            managed = dlpack._Versioned.from_address(dlpack._capsule_pointer(capsule, b"dltensor_versioned"))
            for name, value in fields.items():
                setattr(managed if hasattr(managed, name) else managed.tensor, name, value)
            return capsule

        return exporting(make)

    for operand, out, words in [
        (exporting(None, (4, 0)), None, "neither the host nor ROCm"),
        (exporting(lambda **_: "no capsule"), None, "not an unused DLPack capsule"),
        (changed(x, version=(2, 0)), None, "DLPack 2"),
        (changed(x, data=X.ctypes.data), None, "not this HIP runtime's memory"),
        (changed(x, byte_offset=1), None, "not aligned"),
        (changed(x, lanes=4), None, "lanes"),
        (x, changed(y, flags=1), "read-only"),
        (x, changed(y, flags=2), "copy"),
        (
            x,
            type(
                "Array",
                (),
                {"__module__": "jaxlib", "__dlpack__": y.__dlpack__, "__dlpack_device__": y.__dlpack_device__},
            )(),
            "read-only",
        ),
    ]:
        with pytest.raises(mi.Error, match=words):
            mi.conv(operand, W, out=out)


def consumed_by_pytorch(array, **options):
    """PyTorch's own C++ reads the capsule. Its CPU build takes only host memory, which virtual device memory is."""
    capsule = array.__dlpack__(**options)
    tensor, _ = dlpack._open(capsule, "array")
    assert (tensor.device_type, tensor.device) == array.__dlpack_device__() == (10, 0)
    tensor.device_type = 1
    return torch.from_dlpack(capsule)


@pytest.mark.virtual
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("max_version", [None, (1, 0)])
@pytest.mark.quick_cases(1)
def test_export_to_a_consumer_that_we_did_not_write(dtype, max_version):
    x, w, consumer = sample(X.shape, dtype, last=True), sample(W.shape, dtype), mi.Stream()
    x_there, w_there = mi.to_device(x), mi.to_device(w, "NHWC")
    mi.conv(x_there, w_there)
    mi.empty_cache()  # so that y is new memory
    y = mi.conv(x_there, w_there, stream=mi.Stream())
    tensor = consumed_by_pytorch(y, stream=consumer.ptr, max_version=max_version)
    assert (tensor.data_ptr(), tensor.stride(), tensor.dtype) == (y.ptr, y.strides, getattr(torch, dtype))
    assert tensor.isnan().all()  # nothing has run yet
    consumer.synchronize()
    y.close()
    mi.empty_cache()
    agree(tensor, torch_conv(x, w))
    before = live()["allocations"]
    del tensor
    mi.empty_cache()
    assert live()["allocations"] == before - 1


def test_exports_that_cannot_be_given():
    y = mi.to_device(X)
    for options in ({"copy": True}, {"dl_device": (1, 0)}):
        with pytest.raises(BufferError):
            y.__dlpack__(**options)
    for stream in {1, 2} - {dlpack.NULL_STREAM}:
        with pytest.raises(mi.ArgumentError, match="default stream is 0"):
            y.__dlpack__(stream=stream)
    with pytest.raises(ZeroDivisionError):  # and not SystemError, as the capsule is dropped on the way
        _ = [y.__dlpack__(), 1 / 0]


class OnGpu(torch.Tensor):
    """A test double for PyTorch on ROCm, which needs a GPU: a CPU tensor that stands for device memory."""

    is_cuda = True

    @classmethod
    def of(cls, array):
        tensor = torch.from_numpy(array).as_subclass(cls)
        tensor.producer = Producer.of(array)
        return tensor

    def data_ptr(self):
        return self.producer.array.ptr

    def get_device(self):
        return 0

    def __dlpack_device__(self):
        return 10, 0

    def __dlpack__(self, **options):
        return self.producer.__dlpack__(**options)


@pytest.mark.virtual
def test_pytorchs_current_stream_is_read_at_each_call(monkeypatch):
    def written():
        values = (ctypes.c_float * 128).from_address(out.producer.array.ptr)
        return np.array(values).reshape(2, 4, 4, 4)

    monkeypatch.setattr(torch.version, "hip", "7.0")
    x, w, out = OnGpu.of(X), OnGpu.of(W), OnGpu.of(np.zeros((2, 4, 4, 4), np.float32))
    conv = mi.Convolution(x, w)
    for current, factor in (mi.Stream(), 1), (mi.Stream(), 2), (mi.Stream(), 3):
        monkeypatch.setattr(
            torch.cuda, "current_stream", lambda device, ptr=current.ptr: types.SimpleNamespace(cuda_stream=ptr)
        )
        x, version = OnGpu.of(factor * X), out._version
        mi.synchronize()
        conv(x, w, out=out)
        assert x.producer.exports == [current.ptr] * (factor == 1)  # later calls take the fast path
        assert out._version == version + 1
        current.synchronize()
        agree(written(), factor * WANTED)
    conv(OnGpu.of(X), w, out=out, stream=mi.Stream())
    current.synchronize()
    agree(written(), WANTED)
    with pytest.raises(mi.ArgumentError, match="requires grad"):
        conv(x.requires_grad_(), w)


def test_jax_is_never_given_a_stream_that_does_not_exist():
    """A test double for JAX, which needs a GPU. Like jaxlib, it waits on whatever number it is given."""

    class Array(Producer):
        __module__ = "jaxlib._jax"

        def __dlpack__(self, *, stream=None, **options):
            if stream == -1:
                raise RuntimeError("INTERNAL: invalid resource handle")
            return super().__dlpack__(stream=stream, **options)

    x, w = Array.of(X), Array.of(W)
    agree(mi.conv(x, w), WANTED)
    agree(mi.Convolution(x, w)(x, w, stream=mi.Stream()), WANTED)
