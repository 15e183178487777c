"""What enable() has decided about the calls of one shape."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Kernel = Callable[..., Any]


class Countdown:
    """Counts the calls that remain until a decision is made again."""

    def __init__(self, calls: float) -> None:
        self._calls = calls

    def is_up(self) -> bool:
        """Counts one call, and returns whether the countdown has run out."""
        self._calls -= 1
        return self._calls < 0


@dataclass(eq=False, slots=True)
class Decision:
    """Says which function runs the calls of one shape, and why."""

    run: Kernel | None  # None leaves the calls to PyTorch
    what: object  # describes the call. It is turned into text only when a summary or a log needs it
    why: str
    before_ms: float | None = None
    after_ms: float | None = None
    countdown: Countdown | None = None  # set if the decision is provisional
    is_failure: bool = False  # whether it replaces a decision whose function has just raised an error


@dataclass(slots=True)
class ShapeState:
    """Holds all that an interceptor remembers about one key."""

    decision: Decision | None = None
    failures: int = 0
    trained_layer: str | None = None  # names the layer for its gradients, which run outside any module's call

    @property
    def is_left_for_good(self) -> bool:
        return self.decision is not None and self.decision.run is None and self.decision.countdown is None
