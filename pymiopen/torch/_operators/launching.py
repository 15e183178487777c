"""Running an operation on tensors. On a GPU, PyTorch's allocator and current stream do all the bookkeeping."""

from collections.abc import Callable, Hashable, Sequence

import torch
from torch import Tensor

from pymiopen._core.bounded import Bounded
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
"""Takes the sequence of tensors, then the settings. The operation reads the first tensors; any others lend shapes."""


class _TorchWorkspace(Workspace):
    """Memory of PyTorch's for one launch. Its allocator gives a block that is let go to the same stream only."""

    def __init__(self) -> None:
        super().__init__()
        self.like: Tensor | None = None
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
    """One in PyTorch's memory. Each of its temporary arrays has a tensor of bytes as its `_lease`."""
    workspace = _TorchWorkspace()
    workspace.like = tensor
    return workspace


_workspace = _TorchWorkspace()
_current_stream = framework_named("torch").current_stream


class _PreparedCall:
    """All that follows from the tensors' shapes, strides, types and devices, and the settings."""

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
            empty_cache()  # what the checks have used, PyTorch may need


def _one_device(tensors: Sequence[Tensor]) -> int | None:
    """The GPU's index, or None for the CPU."""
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


_calls: Bounded[Hashable, _PreparedCall] = Bounded(2048)


def run(describe: Describe, tensors: Sequence[Tensor], assume_finite: bool, *settings: Hashable) -> list[Tensor]:
    """The results of one of pymiopen's operators, on the tensors' device."""
    refuse_forward_mode()
    return launch(describe, tensors, settings, assume_finite)


def launch(
    describe: Describe,
    tensors: Sequence[Tensor],
    settings: tuple[Hashable, ...],
    assume_finite: bool = False,
    workspace_limit: int | None = None,
) -> list[Tensor]:
    """The results, on the tensors' device. Autograd knows nothing of it."""
    facts: tuple[Hashable, ...] = (describe, assume_finite, workspace_limit, settings)
    for tensor in tensors:
        facts += (tensor.shape, tensor.stride(), tensor.dtype, tensor.device)
    if (call := _calls.get(facts)) is None:
        call = _PreparedCall(describe(tensors, *settings), tensors, function_policy(assume_finite, workspace_limit))
        with lock:
            _calls.remember(facts, call)
    operands = list(tensors[: call.count])
    for shape, strides, dtype in call.results:
        operands.append(tensors[0].new_empty_strided(shape, strides, dtype=dtype))
    if call.device is None:
        call.on_host(operands)
    else:
        call.on_gpu(call.device, operands)
    return operands[call.count :]
