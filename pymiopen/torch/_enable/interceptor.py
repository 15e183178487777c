"""The base of the interceptors, whose kernels replace PyTorch's convolutions and norms in its dispatcher."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from pymiopen._core.bounded import BoundedCache
from pymiopen._core.interrupts import Lock
from pymiopen._core.log import log
from pymiopen._gpu.device.capture import capture_under_way
from pymiopen.errors import LibraryNotFoundError
from pymiopen.torch._enable.decisions import Countdown, Decision, ShapeState
from pymiopen.torch._enable.summary import first_sentence

Value = TypeVar("Value")
CountCall = Callable[[str, Decision], None]
"""Adds one call of the named layer to the summary."""

EVERYTHING = "everything=True"
MOST_SHAPES = 1 << 15
_LONGEST_WAIT = 1 << 10  # calls, before a shape that keeps failing is tried again
_IDLE_GRADIENTS = 1 << 12  # after this many gradients in a row are left to PyTorch, their kernels are withdrawn

_deciding = Lock()  # two races at once would time each other


class Interceptor:
    """Decides how each shape runs, and keeps the decisions in one table. `everything` is mi.torch.enable's argument.

    Calling Python costs autograd's GPU threads tens of microseconds. So the kernels for gradients are registered only
    once a shape is trained, and withdrawn if no gradient is taken. `register` updates the dispatcher at those times.
    """

    def __init__(self, everything: bool, count_call: CountCall, register: Callable[[], None]) -> None:
        self.everything, self._count_call, self._register = everything, count_call, register
        self.sees_gradients = self.takes_gradients = everything
        self.states: BoundedCache[Hashable, ShapeState] = BoundedCache(MOST_SHAPES // 4)  # a decision holds a few KiB
        self._idle_gradients, self._writing = Countdown(_IDLE_GRADIENTS), Lock()

    def expect_gradients(self) -> None:
        self._idle_gradients = Countdown(_IDLE_GRADIENTS)
        if not self.sees_gradients:
            self.sees_gradients = True
            self._register()

    def count_idle_gradient(self) -> None:
        if not self.takes_gradients and self._idle_gradients.is_up():
            self.sees_gradients = False
            self._register()

    def remember(self, table: BoundedCache[Any, Value], key: Hashable, value: Value) -> Value:
        with self._writing:
            return table.remember(key, value)

    def state_of(self, key: Hashable) -> ShapeState:
        return self.states.get(key) or self.remember(self.states, key, ShapeState())

    def reasons_to_leave(self) -> list[str]:
        """Returns the last eight distinct reasons for leaving a shape to PyTorch."""
        decisions = [state.decision for state in list(self.states.values())]
        return list(dict.fromkeys(each.why for each in decisions if each and each.run is None))[-8:]

    def take(self, state: ShapeState, layer: str, what: object, decide: Callable[[], Decision], *operands: Any) -> Any:
        """Runs a call as decided for its shape, and returns the result; or returns None if PyTorch is to run the call.

        `decide` is called for a new shape, but never during a graph capture. After a failure it is called again: at the
        shape's next call, and then after ever longer waits.
        """
        decision = state.decision
        try:
            if (decision is None or (decision.countdown and decision.countdown.is_up())) and not capture_under_way():
                with _deciding:
                    decision = state.decision = decide()
                verb = "takes" if decision.run else "leaves"
                log.info("enable() %s %s (%s): %s", verb, layer, decision.what, decision.why)
            if decision is None or decision.run is None:
                return None
            result = decision.run(*operands)
        except Exception as error:
            if self.everything and isinstance(error, LibraryNotFoundError):
                raise  # or a test would pass having tested nothing
            log.info("enable() could not run a call of %s", layer, exc_info=error)
            what, wait = decision.what if decision else what, Countdown(min(2**state.failures - 1, _LONGEST_WAIT))
            state.failures += 1
            state.decision = Decision(None, what, first_sentence(error), countdown=wait, is_failure=True)
            self._count_call(layer, state.decision)
            return None
        self._count_call(layer, decision)
        return result
