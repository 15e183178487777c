"""Learning a find-db's forecast on first use, and keeping it in the user's cache."""

import contextlib
import hashlib
import zipfile
import zlib
from functools import cache
from pathlib import Path

from filelock import FileLock

from pymiopen._core.caches import cache_entry
from pymiopen._core.extras import optional
from pymiopen._core.interrupts import Lock
from pymiopen._core.progress import progress_bars
from pymiopen._explorer.forecast.learning import ROUNDS, learn
from pymiopen._explorer.forecast.model import Forecast
from pymiopen._explorer.forecast.records import Records

FEWEST_RECORDS = 1000
_MODULES_IN_CACHE_KEY = ("algorithms", "learning", "model", "records", "shapes", "trees")
_learning = Lock()


def forecast_for(database: Path) -> Forecast | None:
    """Returns a find-db's forecast, from the cache or newly learnt; None if the find-db has too few records."""
    optional("lightgbm", "forecast")
    stat = database.stat()
    with _learning:
        return _forecast(database, stat.st_size, stat.st_mtime_ns)


@cache
def _forecast(database: Path, *version: int) -> Forecast | None:
    code = [Path(__file__).with_name(f"{module}.py").read_bytes() for module in _MODULES_IN_CACHE_KEY]
    name = hashlib.sha256(repr((str(database.resolve()), version, code)).encode()).hexdigest()[:16]
    path = cache_entry("forecasts", f"{name}.npz")
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # with no cache, the next process learns again
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(path.with_suffix(".lock")))
        with contextlib.suppress(
            OSError, ValueError, LookupError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error
        ):
            return Forecast.load(path)
        forecast = _learnt(database)
        if forecast:
            with contextlib.suppress(OSError):
                forecast.save(path)
        return forecast


def _learnt(database: Path) -> Forecast | None:
    with progress_bars() as progress:
        task = progress.add_task(f"Learning from {database.name}, once", total=None)
        records = Records.read(database)
        if len(records) < FEWEST_RECORDS:
            return None
        progress.update(task, total=ROUNDS)
        return learn(records, lambda: progress.advance(task))
