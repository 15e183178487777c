"""What a part of the self-test finds."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

from pymiopen.errors import NoSolverError, UnsupportedFusionError


class State(StrEnum):
    """The worst first. The two in capitals break pymiopen's promise."""

    WRONG = "WRONG"
    CRASHED = "CRASHED"
    HUNG = "hung"
    INTERRUPTED = "interrupted"
    ERROR = "error"
    MIOPENS_FAULT = "MIOpen's fault"
    DISAGREES = "disagrees"  # pymiopen's check or its list of faults, with what the solver did
    NOT_RUN = "not run"
    OK = "ok"


@dataclass(frozen=True)
class Row:
    case: str
    state: State
    detail: str = ""
    solver: str = ""
    ms: float | None = None


def tried(case: str, work: Callable[[], str]) -> Row:
    """`work` says what it ran, or raises AssertionError if that was wrong."""
    try:
        return Row(case, State.OK, work())
    except AssertionError as error:
        return Row(case, State.WRONG, str(error))
    except (MemoryError, NoSolverError, UnsupportedFusionError) as error:
        return Row(case, State.NOT_RUN, str(error))
    except Exception as error:
        return Row(case, State.ERROR, "".join(traceback.format_exception_only(error)))
