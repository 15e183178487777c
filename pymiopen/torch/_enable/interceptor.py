"""What the kernels for convolutions and for norms share."""

from collections.abc import Callable, Hashable
from typing import Any, Protocol, TypeVar

from pymiopen._core.bounded import Bounded
from pymiopen._core.interrupts import Lock
from pymiopen._core.log import log
from pymiopen._gpu.device.capture import capture_under_way
from pymiopen.errors import LibraryNotFoundError
from pymiopen.torch._enable.decisions import Countdown, Decision
from pymiopen.torch._enable.record import first_sentence

Result = TypeVar("Result")
EVERYTHING = "everything=True"
MOST_SHAPES = 1 << 15
_LONGEST_WAIT = 1 << 10  # calls, after a shape's failures
_IDLE_GRADIENTS = 1 << 12  # that are left alone in a row, before their kernel is withdrawn

_deciding = Lock()  # two races at once would time each other


class Note(Protocol):
    def __call__(self, layer: str, decision: Decision) -> None: ...


class Interceptor:
    """Remembers what has been decided for each shape. `everything` and `note` are those of mi.torch.enable.

    Calling Python costs autograd's GPU threads tens of microseconds. So the kernels for gradients are registered only
    once a shape is trained, and withdrawn if none is taken. `register` is called for that.
    """

    def __init__(self, everything: bool, note: Note, register: Callable[[], None]) -> None:
        self.everything, self.note, self._register = everything, note, register
        self.sees_gradients = self.takes_gradients = everything
        self.layers: Bounded[Hashable, str] = Bounded(MOST_SHAPES)  # for gradients, which no module is seen to ask for
        self.decisions: Bounded[Hashable, Decision] = Bounded(MOST_SHAPES // 4)  # each has a few KiB
        self.reasons_to_leave: Bounded[str, None] = Bounded(8)  # for a summary that has nothing else to say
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

    def remember(self, table: Bounded[Any, Result], key: Hashable, value: Result) -> Result:
        with self._writing:
            return table.remember(key, value)

    def is_left(self, key: Hashable) -> bool:
        return (decision := self.decisions.get(key)) is not None and decision.leaves_for_good

    def take(self, key: Hashable, layer: str, what: object, decide: Callable[[], Decision], *operands: Any) -> Any:
        """The call's result; None if PyTorch is to run it. Nothing is decided during a graph capture.

        After a failure, the shape is decided again: at its next call, and then after ever longer waits.
        """
        decision = self.decisions.get(key)
        failures = decision.failures if decision else 0
        try:
            if (decision is None or (decision.countdown and decision.countdown.is_up())) and not capture_under_way():
                with _deciding:
                    decision = self.remember(self.decisions, key, decide())
                decision.failures = failures
                log.info(
                    "enable() %s %s (%s): %s", "takes" if decision.run else "leaves", layer, decision.what, decision.why
                )
                if decision.run is None:
                    self.remember(self.reasons_to_leave, decision.why, None)
            if decision is None or decision.run is None:
                return None
            result = decision.run(*operands)
        except Exception as error:
            if self.everything and isinstance(error, LibraryNotFoundError):
                raise  # or a test would pass having tested nothing
            log.info("enable() could not run a call of %s", layer, exc_info=error)
            wait = Countdown(min(2**failures - 1, _LONGEST_WAIT))
            failed = Decision(
                None, decision.what if decision else what, first_sentence(error), None, None, wait, failures + 1, True
            )
            self.note(layer, self.remember(self.decisions, key, failed))
            return None
        self.note(layer, decision)
        return result
