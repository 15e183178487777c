"""Runs an operation on PyTorch's tensors. On a GPU it uses PyTorch's allocator and current stream."""

from collections.abc import Callable, Hashable, Sequence

import torch
from torch import Tensor

from pymiopen._core.bounded import BoundedCache
from pymiopen._core.descriptors.tensor import TensorSpec
from pymiopen._gpu.device.array import DeviceArray, on_device
from pymiopen._gpu.device.exchange import choose_stream
from pymiopen._gpu.device.frameworks import framework_named, unordered_view
from pymiopen._gpu.device.pointers import require_one_runtime
from pymiopen._gpu.device.pool import empty_cache
from pymiopen._gpu.device.runtime import is_built_for_hip
from pymiopen._gpu.device.streams import Stream
from pymiopen._gpu.device.workspace import Workspace, WorkspaceOutOfMemoryError
from pymiopen._gpu.native.library import CData, lock, pointer
from pymiopen._gpu.runtime.cache import function_policy, known_plan, plan_for
from pymiopen._gpu.runtime.operation import Operation, Policy
from pymiopen._gpu.runtime.plan import Plan
from pymiopen.errors import ArgumentError, OutOfMemoryError
from pymiopen.torch._operators.operands import refuse_forward_mode

Describe = Callable[..., Operation]
"""Builds an operation from (tensors, *settings). It reads the first tensors; any others only supply their shapes."""


class _TorchWorkspace(Workspace):
    """Takes a launch's workspace from PyTorch's allocator, which reuses a freed block only on the same stream."""

    def __init__(self) -> None:
        super().__init__()
        self.like: Tensor | None = None  # memory is allocated on this tensor's device
        self.held: dict[str, Tensor] = {}

    def _address(self, purpose: str, nbytes: int) -> int:
        assert self.like is not None
        if purpose not in self.held or self.held[purpose].shape[0] < nbytes:
            self.held.pop(purpose, None)
            self.held[purpose] = self.like.new_empty_strided((nbytes,), (1,), dtype=torch.uint8)
        return self.held[purpose].data_ptr()

    def _take(self, nbytes: int, stream: Stream) -> CData:
        try:
            return pointer(self._address("workspace", nbytes))
        except torch.OutOfMemoryError as error:
            raise WorkspaceOutOfMemoryError(f"PyTorch cannot allocate the workspace. {error}") from None

    def _temporary(self, nbytes: int, stream: Stream) -> DeviceArray:
        assert self.like is not None
        try:
            tensor = self.like.new_empty_strided((nbytes,), (1,), dtype=torch.uint8)
        except torch.OutOfMemoryError as error:
            raise OutOfMemoryError(str(error)) from None
        return unordered_view(TensorSpec((nbytes,), "uint8"), stream.device, tensor.data_ptr(), owner=tensor)

    def _scratch(self, purpose: str, nbytes: int, stream: Stream) -> int:
        return self._address(purpose, nbytes)

    def _copy(self, purpose: str, spec: TensorSpec, stream: Stream) -> DeviceArray:
        return unordered_view(spec, stream.device, self._address(purpose, spec.nbytes))


def torch_workspace(tensor: Tensor) -> Workspace:
    """Returns a workspace on the tensor's device. The `_lease` of each temporary array is a tensor of bytes."""
    workspace = _TorchWorkspace()
    workspace.like = tensor
    return workspace


_workspace = _TorchWorkspace()
_current_stream = framework_named("torch").current_stream


class _PreparedCall:
    """Caches all that follows from a call's settings and its tensors' shapes, strides, types and devices."""

    def __init__(self, operation: Operation, tensors: Sequence[Tensor], policy: Policy) -> None:
        self.operation, self.policy = operation, policy
        self.count, self.device = len(operation.inputs), _one_device(tensors)
        self.repacked: list[tuple[int, TensorSpec]] = []
        for at, (operand, tensor) in enumerate(zip(operation.inputs, tensors, strict=False)):
            given = TensorSpec.of(tensor, operand.name)
            operation.require_fit(operand, given, any_strides=True)
            if not given.fits(operand.spec.layout):
                self.repacked.append((at, given.like(layout=operand.spec.layout)))
        specs = [operand.spec for operand in operation.results]
        self.results = [(spec.shape, spec.strides, getattr(torch, spec.dtype.name)) for spec in specs]
        self.views: list[DeviceArray] = []

    def on_host(self, operands: list[Tensor]) -> None:
        plan = plan_for(self.operation, None, choose_stream((), None), self.policy)
        plan.run([operand.detach() for operand in operands], None, plan.handle._workspace)

    def plan_on_gpu(self, stream: Stream) -> Plan:
        specs = [on_device(operand.spec, operand.spec.layout) for operand in self.operation.operands]
        self.views = [unordered_view(spec, stream.device, 0) for spec in specs]
        return plan_for(self.operation, None, stream, self.policy, call=self)

    def on_gpu(self, device: int, operands: list[Tensor]) -> None:
        stream = _current_stream(device)
        plan = (known := known_plan(self)) or self.plan_on_gpu(stream)
        for at, spec in self.repacked:
            operands[at] = operands[at].new_empty_strided(spec.shape, spec.strides).copy_(operands[at])
        with lock:
            for at, view in enumerate(self.views):
                if (address := operands[at].data_ptr()) != view._start:
                    view._move_to(address)
            _workspace.like = operands[0]
            try:
                plan.run_unchecked(self.views, stream, _workspace)
            finally:
                _workspace.like = None
                _workspace.held.clear()
        if known is None:
            empty_cache()  # PyTorch may need the memory that the first-use checks took


def _one_device(tensors: Sequence[Tensor]) -> int | None:
    """Returns the index of the GPU that all the tensors are on, or None for the CPU."""
    first = tensors[0]
    if any(tensor.device != first.device for tensor in tensors):
        places = ", ".join(str(tensor.device) for tensor in tensors)
        raise ArgumentError(f"The tensors must be on one device, but are on {places}.")
    if first.device.type == "cpu":
        return None
    if first.device.type != "cuda" or not is_built_for_hip(torch):
        raise ArgumentError(f"The tensors are on {first.device}, which is neither the CPU nor a GPU under ROCm.")
    require_one_runtime("torch")
    return first.device.index


def stream_for(tensors: Sequence[Tensor]) -> Stream:
    device = _one_device(tensors)
    return choose_stream((), None) if device is None else _current_stream(device)


_calls: BoundedCache[Hashable, _PreparedCall] = BoundedCache(2048)


def run(describe: Describe, tensors: Sequence[Tensor], assume_finite: bool, *settings: Hashable) -> list[Tensor]:
    """Launches the operation of a custom operator, and refuses forward-mode derivatives."""
    refuse_forward_mode()
    return launch(describe, tensors, settings, assume_finite)


def launch(
    describe: Describe,
    tensors: Sequence[Tensor],
    settings: tuple[Hashable, ...],
    assume_finite: bool = False,
    workspace_limit: int | None = None,
) -> list[Tensor]:
    """Runs the operation that `describe` builds, outside autograd, and returns its results on the tensors' device."""
    key: tuple[Hashable, ...] = (describe, assume_finite, workspace_limit, settings)
    for tensor in tensors:
        key += (tensor.shape, tensor.stride(), tensor.dtype, tensor.device)
    if (call := _calls.get(key)) is None:
        call = _PreparedCall(describe(tensors, *settings), tensors, function_policy(assume_finite, workspace_limit))
        with lock:
            _calls.remember(key, call)
    operands = list(tensors[: call.count])
    for shape, strides, dtype in call.results:
        operands.append(tensors[0].new_empty_strided(shape, strides, dtype=dtype))
    if call.device is None:
        call.on_host(operands)
    else:
        call.on_gpu(call.device, operands)
    return operands[call.count :]
