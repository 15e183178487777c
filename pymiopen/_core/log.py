"""The "pymiopen" logger. Choices, searches and races are at INFO; checks, compiles and workers' tasks at DEBUG.

Nothing is logged above INFO, so the logger is silent by default. Calls that hit a cached plan log nothing.
"""

import contextlib
import logging
import time
from collections.abc import Iterator
from logging import DEBUG, INFO
from types import SimpleNamespace

__all__ = ["DEBUG", "INFO", "log", "timed"]

log = logging.getLogger("pymiopen")


@contextlib.contextmanager
def timed(level: int, message: str, *values: object) -> Iterator[SimpleNamespace]:
    """Logs `message` when the block ends, with its error or the `outcome` that it sets, and its duration.

    The duration is also the log record's `milliseconds` attribute.
    """
    step, start = SimpleNamespace(outcome="ended"), time.perf_counter()
    try:
        yield step
    except BaseException as error:
        step.outcome = f"failed: {str(error) or type(error).__name__}"
        raise
    finally:
        ms = (time.perf_counter() - start) * 1e3
        log.log(level, f"{message}: %s (%.1f ms)", *values, step.outcome, ms, extra={"milliseconds": ms})
