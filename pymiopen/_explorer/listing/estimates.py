"""The forecast as a source of times, for problems that have no record."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.formats.find_db import Record
from pymiopen._core.formats.keys import read_key
from pymiopen._explorer.forecast.algorithms import Algorithm, algorithm_of
from pymiopen._explorer.forecast.carrying import dissimilarity, is_modelled, scaled_to_gpu
from pymiopen._explorer.forecast.correction import Correction, subsample
from pymiopen._explorer.forecast.model import Forecast, Prediction
from pymiopen._explorer.forecast.records import Records
from pymiopen._explorer.forecast.shapes import Shapes
from pymiopen._explorer.forecast.store import forecast_for
from pymiopen._explorer.listing.databases import FindDb, plain_text
from pymiopen._gpu.native.fusion import transposes_size
from pymiopen._ops.solvers.results import Setup
from pymiopen._ops.solvers.table import Solver
from pymiopen._ops.solvers.time import Neighbour
from pymiopen._virtual.targets import Target, data_sheet
from pymiopen.errors import LibraryNotFoundError

_LEAST_CHANCE = 0.02
# The MI300X's forecast is too fast for an image that is larger than the nearest record's, by this factor for each of
# the first two doublings. Holding out a find-db's largest images shows the bias for the MI300X, and not for the MI210.
_BIAS_OF_GFX942, _BIASED_DOUBLINGS = 1.05, 2


class Estimate(NamedTuple):
    """A problem's forecast times, as they would be after MIOpen's search."""

    times: list[float]  # by Algorithm; NaN for an algorithm with no forecast
    spreads: list[float]  # by Algorithm: the range is from time / exp(spread) to time * exp(spread)
    likely: list[str]  # the solvers that may be the fastest, the likeliest first
    nearest: tuple[Neighbour, ...]

    def of(self, solver: str) -> tuple[float, tuple[float, float]] | None:
        """Returns a solver's time and its range; None if its algorithm has no forecast."""
        time, factor = self.times[algorithm_of(solver)], math.exp(self.spreads[algorithm_of(solver)])
        return None if math.isnan(time) else (time, (time / factor, time * factor))


@dataclass
class Estimator:
    """The forecast of one find-db; carried over if that is another GPU's, and corrected by the user's measurements."""

    forecast: Forecast
    gpus: tuple[Target, Target] | None  # the find-db's GPU and the user's GPU, if they differ
    correction: Correction | None = None
    large_image_bias: float = 1

    @classmethod
    def best_for(cls, setup: Setup, databases: Sequence[FindDb], measured: Mapping[str, Record]) -> "Estimator | str":
        """Returns an Estimator from the most suitable of `databases`, or the reason why there is none."""
        for database, gpus in _best_first(setup, databases):
            try:
                forecast = forecast_for(plain_text(database.path))
            except LibraryNotFoundError as error:
                return f"there is no record, and no forecast. {error}"
            if forecast:
                bias = _BIAS_OF_GFX942 if setup.arch == database.arch == "gfx942" else 1
                estimator = cls(forecast, gpus, large_image_bias=bias)
                if len(records := subsample(Records.of(measured.items()))):
                    estimator.correction = Correction.learnt(records, estimator._predict(records.shapes))
                return estimator
        if not data_sheet(setup.arch, setup.units):
            return f"there are no records for {setup.arch}, and pymiopen has no data sheet for it"
        return "there is no find-db to learn from. `pymiopen db fetch` downloads AMD's"

    @property
    def carried_from(self) -> str:
        """The GPU whose records the times are scaled from; empty if they are this GPU's own, or are modelled."""
        return self.gpus[0].product if self.gpus and not is_modelled(*self.gpus) else ""

    @property
    def corrected_by(self) -> int:
        return self.correction.count if self.correction else 0

    def _predict(self, shapes: Shapes) -> Prediction:
        prediction = self.forecast.predict(shapes)
        nearest = prediction.nearest[:, 0]
        doublings = (shapes.coordinates() - self.forecast.coordinates[nearest])[:, 4]  # of y's spatial volume
        larger = doublings.clip(0, _BIASED_DOUBLINGS) * (nearest >= 0)
        prediction = prediction._replace(times=prediction.times * self.large_image_bias ** larger[:, None])
        if self.gpus:
            prediction = scaled_to_gpu(prediction, shapes, *self.gpus)
        return self.correction.applied_to(prediction, shapes) if self.correction else prediction

    def estimate_all(self, problems: Sequence[Problem]) -> list[Estimate]:
        forecast, estimates = self.forecast, []
        prediction = self._predict(Shapes.of(read_key(problem.db_key) for problem in problems))

        def neighbour(row: int) -> Neighbour:
            fastest = forecast.solvers[forecast.winners[row]]
            return Neighbour(forecast.keys[row].decode(), fastest, float(str(forecast.best_ms[row])))

        for times, spreads, chances, rows in zip(*prediction, strict=True):
            likely = [forecast.solvers[column] for column in (-chances).argsort() if chances[column] >= _LEAST_CHANCE]
            nearest = tuple(neighbour(row) for row in rows if row >= 0 and not (self.gpus and is_modelled(*self.gpus)))
            estimates.append(Estimate(times.tolist(), spreads.tolist(), likely, nearest))
        return estimates


def _best_first(setup: Setup, databases: Sequence[FindDb]) -> list[tuple[FindDb, tuple[Target, Target] | None]]:
    """Returns the GPU's own find-dbs, and then those of other GPUs with known data sheets, most similar first."""
    own = [database for database in databases if (database.arch, database.units) == (setup.arch, setup.units)]
    wanted, others = data_sheet(setup.arch, setup.units, setup.gpu), []
    for database in databases:
        if wanted and database not in own and (recorded := data_sheet(database.arch, database.units)):
            others.append((database, (recorded, wanted)))
    return [*((database, None) for database in own), *sorted(others, key=lambda other: dissimilarity(*other[1]))]


def estimated_workspace(problem: Problem, solver: Solver) -> int:
    """Estimates the workspace of a solver that cannot be asked: transposed tensors, or a gradient's float32 sums."""
    plain = problem.plain
    if (solver.needs == "ck" and plain.x.fits(None)) or solver.name.startswith("Transposed"):
        return transposes_size(plain.x, plain.w, plain.y)
    if algorithm_of(solver.name) is Algorithm.GEMM:
        return 0
    return 4 * plain.w.size if plain.direction == "backward_weights" and plain.w.dtype.itemsize == 2 else 0
