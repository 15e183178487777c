"""A race checks and times the candidates for a layer on this GPU. Its result is stored, for other sizes too."""

import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from enum import StrEnum

from pymiopen._core.log import INFO, timed
from pymiopen._gpu.device.streams import Stream
from pymiopen._gpu.runtime.checking import checks_are_on
from pymiopen._ops.solvers.layers import LayerResults, Measured
from pymiopen.errors import NoSolverError, ShapeError, WorkspaceError
from pymiopen.torch._enable.decisions import Countdown, Decision
from pymiopen.torch._enable.summary import first_sentence

NEAR_TIE = 1.05
_COST_OF_TAKING_MS = 0.01  # the host's time to look up, name and count a call that is taken
_ROUNDS, _ROUND_MS, _MOST_CALLS_PER_ROUND = 3, 1.0, 20
FAR_BEHIND = 3  # a candidate that is this many times slower than the best is timed only once
_FIRST_WAIT = 16  # calls, before a race that went wrong is run again. Each further wait is four times as long


class Backend(StrEnum):
    """Says whose kernel a candidate runs. The values are stored."""

    OURS = "ours"  # a kernel of pymiopen's
    PYTORCH = "pytorch"  # PyTorch's own kernel
    MIOPEN = "miopen"  # MIOpen through a plan, with its guards
    MIOPEN_VIA_TORCH = "stock"  # MIOpen as PyTorch calls it. At a new size, that call would search or compile


@dataclass(frozen=True)
class Candidate:
    """Holds a candidate's name (`words`), its tile, layout or solver (`setting`), and its time once measured."""

    kind: Backend
    words: str
    setting: tuple[int, ...] = ()
    ms: float | None = None

    def __str__(self) -> str:
        return f"{self.words} (not timed)" if self.ms is None else f"{self.ms:.3g} ms with {self.words}"


@dataclass(frozen=True)
class Standings:
    """Holds a race's result: the candidates that were right, fastest first, and what would run without pymiopen."""

    entries: list[Candidate]
    before: Candidate
    in_order: bool  # whether the entries are in a fixed order and not by time, as under determinism
    out: list[str]  # why each other candidate was rejected

    def decision(self, entry: Candidate, run: Callable[..., object] | None, what: object) -> Decision:
        """Returns the decision to run a candidate, with the summary's reason. A `run` of None means PyTorch."""
        if run is None:
            return Decision(None, what, f"PyTorch's own choice is within {NEAR_TIE - 1:.0%} of the fastest")
        if entry == self.before:
            return Decision(
                run, what, f"{entry}, where PyTorch's own call would search or might go wrong", None, entry.ms
            )
        why = f"{self.before}, now {entry}"
        if self.before.ms and entry.ms and entry.ms >= self.before.ms:
            why += ", which every run takes" if self.in_order else ", which needs no search or compile"
        return Decision(run, what, "; ".join([why, *self.out]), self.before.ms, entry.ms)


class Race:
    """Collects the candidates' times and failures at one size of a layer."""

    def __init__(self, stream: Stream) -> None:
        self.stream, self.entries = stream, list[Candidate]()
        self.rejections: list[str] = []  # why a candidate is wrong, or can never run this layer
        self.transient_errors: list[str] = []  # failures that may not recur, such as a lack of memory

    @property
    def best_ms(self) -> float:
        return min((entry.ms or 0 for entry in self.entries), default=float("inf"))

    @contextlib.contextmanager
    def catching_errors(self, words: str) -> Iterator[None]:
        """Records an error of the candidate named `words`, so that the race goes on without it."""
        try:
            yield
        except Exception as error:
            lasting = isinstance(error, ShapeError | NoSolverError | WorkspaceError)
            lasting = lasting and not isinstance(error, MemoryError)
            (self.rejections if lasting else self.transient_errors).append(
                f"{words} could not run: {first_sentence(error)}"
            )

    def enter(
        self, entry: Candidate, call: Callable[[], object], check: Callable[[], str | None] | None = None
    ) -> None:
        """Checks and then times a candidate. `check` returns its fault, and runs first, on memory of its own."""
        if check and checks_are_on() and (fault := check()):
            self.rejections.append(f"{entry.words} is wrong: {fault}")
        else:
            self.entries.append(replace(entry, ms=self._milliseconds(call)))

    def _milliseconds(self, call: Callable[[], object]) -> float:
        """Times calls in a row by the wall clock, as a small layer is bound by the host and a large one by the GPU."""

        def mean_ms(calls: int) -> float:
            self.stream.synchronize()
            start = time.perf_counter()
            for _ in range(calls):
                call()
            self.stream.synchronize()
            return (time.perf_counter() - start) * 1e3 / calls

        call()
        once = mean_ms(1)
        if once > max(FAR_BEHIND * self.best_ms, _ROUND_MS):
            return once
        calls = min(int(_ROUND_MS / once) + 1, _MOST_CALLS_PER_ROUND)
        return min(once, *(mean_ms(calls) for _ in range(_ROUNDS)))

    def standings(self, before: Candidate, *, in_order: bool) -> Standings:
        """Ranks the candidates, or with `in_order` keeps their order. `before` and MIOpen win near ties."""

        def weighted_ms(entry: Candidate) -> float:
            ms = entry.ms or 0
            if entry.kind == before.kind:
                return ms / NEAR_TIE
            return (ms / NEAR_TIE if entry.kind == Backend.MIOPEN else ms) + _COST_OF_TAKING_MS

        stand_ins = [before.kind, *[Backend.MIOPEN] * (before.kind == Backend.MIOPEN_VIA_TORCH)]
        timed = next((entry for kind in stand_ins for entry in self.entries if entry.kind == kind), before)
        entries = self.entries if in_order else sorted(self.entries, key=weighted_ms)
        return Standings(entries, timed, in_order, [reason[:200] for reason in self.rejections + self.transient_errors])


class LayerStandings:
    """Keeps the standings of one layer and direction at all sizes. `facts` are all that the standings depend on."""

    def __init__(self, device: int, *facts: object) -> None:
        self._stored = LayerResults(Standings, device, checks_are_on(), *facts)
        self._facts = facts[0]
        self._provisional: Measured[Standings] | None = None
        self._wait = _FIRST_WAIT
        self.countdown: Countdown | None = None  # while the standings are provisional

    def standings(
        self, shape: tuple[int, ...], work: int, run_race: Callable[[], tuple[Standings, bool]]
    ) -> Measured[Standings]:
        """Returns the standings for a size, and calls `run_race` if none are stored for a size near it.

        `run_race` also returns whether it had no transient error. If it had one, its standings are provisional.
        """
        if self._provisional and self.countdown and not self.countdown.is_up():
            return self._provisional
        self._provisional = self.countdown = None
        if found := self._stored.nearest(shape, work):
            return found
        with timed(INFO, "A race for x %s of the layer %s", shape, self._facts) as step:
            standings, went_well = run_race()
            step.outcome = "; ".join([*map(str, standings.entries), *standings.out])
        if went_well:
            self._stored.keep(shape, work, standings)
        else:
            self._provisional, self.countdown = Measured(shape, standings), Countdown(self._wait)
            self._wait *= 4
        return Measured(shape, standings)
