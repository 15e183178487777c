import numpy as np
import pytest

import pymiopen as mi
from pymiopen._gpu.device.runtime import api
from support import Producer, agree, in_new_process, sample, spec, torch_conv

W = sample((4, 3, 3, 3))


def gemm(size, workspace):
    """x, a plan, and the bytes of the im2col buffer that it needs."""
    x = sample((1, 3, size, size))
    return x, mi.Convolution(x, W, padding=1, solver="GemmFwdRest", workspace=workspace), 27 * size * size * 4


def test_it_is_allocated_on_first_need_grows_and_shrinks_only_on_release():
    workspace = mi.Workspace(limit="1 GiB")
    (x, small, little), (y, large, much) = gemm(6, workspace), gemm(12, workspace)
    assert (small.solution().workspace_size, workspace.size, workspace.limit) == (little, 0, 2**30)
    sizes = []
    for step in (lambda: small(x, W), lambda: large(y, W), lambda: small(x, W), workspace.release, lambda: small(x, W)):
        step()
        sizes.append(workspace.size)
    assert (sizes, workspace.peak) == ([little, much, much, 0, little], much)
    small.close()
    agree(large(y, W), torch_conv(y, W, padding=1))


def test_growing_sharing_and_releasing_under_queued_work():
    workspace, w, results = mi.Workspace(), mi.to_device(W), []
    for size in (6, 12, 8, 16):
        x, conv, _ = gemm(size, workspace)
        results.append((x, conv(mi.to_device(x), w, stream=mi.Stream())))
    workspace.release()
    for x, y in reversed(results):
        agree(y, torch_conv(x, W, padding=1))


@pytest.mark.virtual
def test_streams_take_turns_on_it():
    x, conv, _ = gemm(6, mi.Workspace())
    first, second = mi.Stream(), mi.Stream()
    results = [conv(mi.to_device(x), mi.to_device(W), stream=stream) for stream in (first, second)]
    second.synchronize()
    assert api().hipStreamQuery(first.ptr)[0] == 0
    agree(results[0], results[1].numpy())


def test_a_callers_buffer_backs_it():
    whole = Producer.of(sample((8192,), "int8"))
    buffer = Producer(whole.array, 3, spec(8000, dtype="int8"), whole.stream)
    workspace = mi.Workspace(buffer=buffer)
    assert (workspace.ptr, workspace.size, workspace.limit) == (whole.array.ptr + 256, 8000 - 253, 8000 - 253)
    x, conv, _ = gemm(6, workspace)
    agree(conv(x, W), torch_conv(x, W, padding=1))
    x, conv, _ = gemm(12, workspace)
    with pytest.raises(mi.WorkspaceError, match="7,747 bytes"):
        conv(x, W)


def test_a_buffer_must_be_on_the_device_and_no_operand():
    with pytest.raises(mi.ArgumentError, match="device array"):
        mi.Workspace(buffer=sample((100,)))
    x = mi.to_device(sample((40, 3, 6, 6)))
    with pytest.raises(mi.ArgumentError, match="workspace overlaps x"):
        mi.conv(x, mi.to_device(W), solver=91, workspace=mi.Workspace(buffer=x))


def run_out_of_memory():
    x, w, workspace = np.ones((1, 4, 200, 200), "f"), np.ones((1, 4, 5, 5), "f"), mi.Workspace()
    conv = mi.Convolution(x, w, solver="GemmFwdRest", workspace=workspace)
    hog = mi.empty(mi.TensorSpec((10 << 20,), "uint8"))
    try:
        conv(x, w)
    except mi.WorkspaceError as error:
        print(isinstance(error, MemoryError), error)
    hog.close()
    assert (conv(x, w) == 100).all()


@pytest.mark.virtual
def test_running_out_of_memory_leaves_everything_usable():
    text = in_new_process(run_out_of_memory, device=("--memory", "20 MiB")).stdout
    assert text.startswith("True GemmFwdRest needs 15,366,400 bytes")
    assert "free" in text
    assert "ConvDirectNaiveConvFwd (0 B)" in text
