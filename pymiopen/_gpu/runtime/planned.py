"""The base of the public plan classes: a Plan for each direction, on one handle and one workspace."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

from pymiopen._core.closing import Closing
from pymiopen._core.descriptors.sizes import as_bool
from pymiopen._core.descriptors.tensor import TensorSpec
from pymiopen._gpu.device.exchange import choose_stream
from pymiopen._gpu.device.typing import Array, StreamLike
from pymiopen._gpu.device.workspace import Workspace, as_workspace
from pymiopen._gpu.native.library import lock
from pymiopen._gpu.runtime.explanation import Explanation
from pymiopen._gpu.runtime.handle import Handle, as_handle
from pymiopen._gpu.runtime.operation import Operation, Policy
from pymiopen._gpu.runtime.plan import Plan
from pymiopen._gpu.runtime.typing import Result, array_method
from pymiopen.errors import ArgumentError, StateError, suggestion


class Planned(Closing, ABC):
    _directions: tuple[str, ...] = ("forward", "backward")
    _closed = False

    def _set_up(
        self,
        device: int | None,
        workspace: Workspace | None,
        handle: Handle | None,
        fallback: bool = False,
        assume_finite: bool = False,
    ) -> None:
        self._plans: dict[str, Plan] = {}
        self._workspace, self._owns_workspace = as_workspace(workspace), workspace is None
        self._policy = Policy(
            as_bool("fallback", fallback), as_bool("assume_finite", assume_finite), self._workspace.limit
        )
        self._handle = as_handle(handle, device)

    @abstractmethod
    def _operation(self, direction: str) -> Operation: ...

    def _plan(self, direction: str, stream: StreamLike | None = None) -> Plan:
        """Returns the plan of a direction. The first use prepares it, without holding the lock."""
        if not isinstance(direction, str) or direction not in self._directions:
            known, hint = ", ".join(self._directions), suggestion(direction, self._directions)
            raise ArgumentError(f"direction is one of {known}, not {direction!r:.60}.{hint}")
        self._require_open()
        self._handle._require_open()
        if (plan := self._plans.get(direction)) is None:
            chosen = choose_stream((), stream, self._handle.stream)
            plan = Plan(self._operation(direction), self._handle, self._policy, chosen)
        with lock:
            self._require_open()
            return self._plans.setdefault(direction, plan)

    def _require_open(self) -> None:
        if self._closed:
            raise StateError(f"This {type(self).__name__} has been closed.")

    @property
    def y(self) -> TensorSpec:
        """The TensorSpec of the forward result."""
        return self._operation("forward").results[0].spec

    @property
    def workspace(self) -> Workspace:
        """The scratch memory that this plan's calls use."""
        return self._workspace

    def explain(self, direction: str = "forward") -> Explanation:
        """Describes the operands, the workspace, and whose kernel runs.

        Args:
            direction: the name of the method that runs it.
        """
        return self._plan(direction).explain()

    def close(self) -> None:
        """Releases MIOpen's objects, and the workspace unless it was given."""
        with lock:
            self._closed = True
            self._plans.clear()
            if self._owns_workspace:
                self._workspace.close()

    def __repr__(self) -> str:
        operation = self._operation("forward")
        state = ", closed" if self._closed else ""
        return f"<{type(self).__name__} {operation}, {operation.operands[0].spec}{state}>"


class UnaryPlan(Planned):
    """A plan whose only input is x. Its operation has a field `backward`, which selects the gradient."""

    _forward: Any

    def _operation(self, direction: str) -> Operation:
        operation: Operation = replace(self._forward, backward=direction == "backward")
        return operation

    @array_method
    def forward(self, x: Array, *, out: Array | None = None, stream: StreamLike | None = None) -> Result:
        """Runs the operation on x.

        Args:
            x: as planned.
            out: takes the result.
            stream: where the work is queued.
        """
        plan = self._plans.get("forward") or self._plan("forward", stream)
        return plan.run((x, out), stream, self._workspace)[-1]

    __call__ = forward
