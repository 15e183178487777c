"""Primitive: an operation for which MIOpen has one call, and pymiopen a kernel of its own."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar, NamedTuple

from pymiopen._core.descriptors import operand_errors
from pymiopen._core.descriptors.sizes import INT_MAX, exact_bytes
from pymiopen._core.descriptors.tensor import TensorSpec
from pymiopen._core.log import DEBUG, log, timed
from pymiopen._gpu.device.array import DeviceArray, memset
from pymiopen._gpu.device.runtime import compute_units
from pymiopen._gpu.device.streams import Stream
from pymiopen._gpu.device.workspace import Workspace
from pymiopen._gpu.kernels.calls import KernelCall
from pymiopen._gpu.native.objects import Owned
from pymiopen._gpu.runtime.binding import Pointers, bind
from pymiopen._gpu.runtime.checking import CheckBuffers, RandomInputs
from pymiopen._gpu.runtime.handle import Handle
from pymiopen._gpu.runtime.operation import FixedLauncher, Launch, LaunchInfo, Operation, Policy
from pymiopen.errors import MIOpenError, NoSolverError, WorkspaceError

COMPILES_FOR_EACH_SHAPE = "MIOpen compiles its kernel anew for each shape"


class Fault(NamedTuple):
    """A reason not to run MIOpen's kernel, and whether it holds for this operation."""

    holds: bool
    reason: str
    only_if_not_finite: bool = False


def first_fault(faults: Iterable[Fault], assume_finite: bool) -> Fault | None:
    """Returns the first fault that holds and is not waived. Those that `assume_finite` could waive come last."""
    holding = (fault for fault in faults if fault.holds and not (fault.only_if_not_finite and assume_finite))
    return min(holding, key=lambda fault: fault.only_if_not_finite, default=None)


class Primitive(Operation):
    miopen_runs_as = "MIOpen's kernel"
    why_slower: ClassVar[str] = ""  # if set, why functions take pymiopen's kernel though MIOpen's is right

    @abstractmethod
    def faults(self) -> list[Fault]: ...

    @abstractmethod
    def miopen_launch(self, handle: Owned, device: int) -> Launch: ...

    @abstractmethod
    def own_calls(self, units: int) -> list[KernelCall]:
        """Returns the launches of pymiopen's kernel for a GPU with `units` compute units. No operand is empty."""

    @property
    def pointer_aliases(self) -> Mapping[str, str]:
        """Maps a pointer's name in pymiopen's kernels to its operand's name, where the two differ."""
        return {}

    def pointers(self, device: int) -> Pointers:
        at = self.positions
        aliased = {pointer: at[name] for pointer, name in self.pointer_aliases.items() if name in at}
        return Pointers(device, at | aliased)

    def own_launch(self, device: int) -> Launch:
        if not all(operand.spec.size for operand in self.operands):
            return self._fill_with_zeros
        return bind(*self.own_calls(compute_units(device)), pointers=self.pointers(device))

    def _fill_with_zeros(self, arrays: Sequence[DeviceArray], stream: Stream, _: Workspace) -> None:
        """Zeroes the results. With an empty input, any result that has elements is a sum of no terms."""
        for result in arrays[len(self.inputs) :]:
            memset(result, 0, stream)

    @property
    def workspace_size(self) -> int:
        """The bytes of workspace that MIOpen's kernel needs."""
        return 0

    def check_inputs(self) -> list[RandomInputs]:
        """Returns the sets of random inputs on which MIOpen's kernel is checked."""
        return [RandomInputs()]

    def prepare(self, handle: Handle, policy: Policy) -> FixedLauncher:
        context = handle._context()
        if not any(operand.spec.size for operand in self.results):
            return FixedLauncher(context, lambda *_: None, LaunchInfo("nothing, as the result is empty", False))
        fault, own = self._first_fault(policy), self.own_launch(handle.device)
        if fault is None:
            launch = self.miopen_launch(context.native, handle.device)
            with timed(DEBUG, "Checking MIOpen's kernel for %s", self) as step:
                fault = self._fault_shown_by_check(launch, own, handle, policy)
                step.outcome = fault.reason if fault else "right"
            if fault is None:
                log.info("MIOpen's kernel runs %s for %s", self, self.operands[0].spec)
                return FixedLauncher(context, launch, LaunchInfo(self.miopen_runs_as, True, self.workspace_size))
        if not policy.fallback:
            raise self._refusal(fault, policy)
        log.info("pymiopen's kernel runs %s for %s: %s", self, self.operands[0].spec, fault.reason)
        return FixedLauncher(context, own, LaunchInfo("pymiopen's kernel", False, notes={"not MIOpen's": fault.reason}))

    def _first_fault(self, policy: Policy) -> Fault | None:
        if not all(operand.spec.size for operand in self.operands):
            return Fault(True, "MIOpen takes no empty tensor")
        if max(operand.spec.nbytes for operand in self.operands) > INT_MAX:
            return Fault(True, "MIOpen's kernels index with 32 bits, too few at this size")
        too_large = f"it needs {exact_bytes(self.workspace_size)} of workspace, over the limit"
        faults = [
            *self.faults(),
            Fault(policy.fastest and bool(self.why_slower), self.why_slower),
            Fault(self._over_limit(policy), too_large),
        ]
        return first_fault(faults, policy.assume_finite)

    def _over_limit(self, policy: Policy) -> bool:
        return policy.workspace_limit is not None and self.workspace_size > policy.workspace_limit

    def _fault_shown_by_check(self, launch: Launch, own: Launch, handle: Handle, policy: Policy) -> Fault | None:
        """Runs MIOpen's kernel against pymiopen's, and returns any fault that shows.

        Only a run can tell: MIOpen's choice of kernel depends on its release and tuning, and it compiles on launch.
        """
        try:
            buffers = CheckBuffers(self.operands, handle._context(), handle.stream, policy.workspace_limit)
            if not all(buffers.agree(launch, own, inputs) for inputs in self.check_inputs()):
                return Fault(True, "it is wrong at this size, as a check against pymiopen's kernel showed")
        except MIOpenError as error:
            detail = error.text.rpartition("\n")[2][:200]
            return Fault(True, f"this MIOpen cannot run it ({detail or error})")
        except MemoryError:
            return Fault(True, "there is too little memory to check it")
        return None

    def _refusal(self, fault: Fault, policy: Policy) -> NoSolverError | WorkspaceError:
        first = self.operands[0]
        lines = [f"MIOpen's kernel cannot run {self} for {first.name} {first.spec}: {fault.reason}."]
        if fault.only_if_not_finite:
            lines.append("  If your values are always finite, assume_finite=True admits it.")
        lines.append(f"  With fallback=True, or through mi.{self.function}(), pymiopen's own kernel runs it.")
        return (WorkspaceError if self._over_limit(policy) else NoSolverError)("\n".join(lines))


def planned_spec(name: str, spec: TensorSpec, function: str) -> TensorSpec:
    """Returns the spec that a plan is made for. Raises LayoutError unless the array is packed."""
    if not spec.packed:
        raise operand_errors.not_packed(name, spec, spec.nearest_layout, function)
    return spec.like()
