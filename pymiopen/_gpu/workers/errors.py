"""The ways in which a worker fails, and which of them count against the solver that it was running."""

from pymiopen.errors import HipError, OutOfMemoryError, WorkerError


class WorkerTimeoutError(WorkerError):
    """A worker gave no answer in time, and was killed."""


class WorkerUnavailableError(WorkerError):
    """A worker could not start, or failed in pymiopen's own code. That says nothing of MIOpen or of a solver."""


class WorkerKilledError(WorkerUnavailableError):
    """A worker was killed from outside, or closed."""


def is_crash(error: Exception) -> bool:
    """Whether a task ended its worker or faulted the GPU, and so would do the same in the user's process."""
    blameless = (WorkerTimeoutError, WorkerUnavailableError, OutOfMemoryError)
    return isinstance(error, WorkerError | HipError) and not isinstance(error, blameless)
