"""How the calls of one shape are run."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Kernel = Callable[..., Any]


class Countdown:
    """A number of calls, after which something is to be decided again."""

    def __init__(self, calls: float) -> None:
        self._calls = calls

    def is_up(self) -> bool:
        """Counts a call."""
        self._calls -= 1
        return self._calls < 0


@dataclass(eq=False, slots=True)
class Decision:
    """With no `run`, the calls are PyTorch's. `what` is printed only if it is asked for."""

    run: Kernel | None
    what: object
    why: str
    before_ms: float | None = None
    after_ms: float | None = None
    countdown: Countdown | None = None  # if it is provisional
    failures: int = 0  # of the shape, so far
    is_failure: bool = False  # whether it stands in for a way that has just failed

    @property
    def leaves_for_good(self) -> bool:
        return self.run is None and self.countdown is None
