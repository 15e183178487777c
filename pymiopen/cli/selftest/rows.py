"""The self-test's results: one row for each case."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

from pymiopen.errors import NoSolverError, UnsupportedFusionError


class State(StrEnum):
    """Lists a case's outcomes, worst first. WRONG and CRASHED are faults of pymiopen itself."""

    WRONG = "WRONG"
    CRASHED = "CRASHED"
    HUNG = "hung"
    INTERRUPTED = "interrupted"
    ERROR = "error"
    MIOPENS_FAULT = "MIOpen's fault"
    DISAGREES = "disagrees"  # the first-use check or the list of faults contradicts what the solver did
    NOT_RUN = "not run"
    OK = "ok"


@dataclass(frozen=True)
class Row:
    case: str
    state: State
    detail: str = ""
    solver: str = ""
    ms: float | None = None


def run_case(case: str, work: Callable[[], str]) -> Row:
    """Runs `work` and returns its row. `work` returns a description, or raises AssertionError for a wrong result."""
    try:
        return Row(case, State.OK, work())
    except AssertionError as error:
        return Row(case, State.WRONG, str(error))
    except (MemoryError, NoSolverError, UnsupportedFusionError) as error:
        return Row(case, State.NOT_RUN, str(error))
    except Exception as error:
        return Row(case, State.ERROR, "".join(traceback.format_exception_only(error)))
