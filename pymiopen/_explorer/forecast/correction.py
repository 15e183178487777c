"""Correcting predictions by the user's own measurements of other layers."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pymiopen._explorer.forecast import trees
from pymiopen._explorer.forecast.algorithms import Algorithm
from pymiopen._explorer.forecast.model import COVERED, Neighbours, Prediction, range_growth, with_algorithm
from pymiopen._explorer.forecast.records import Records
from pymiopen._explorer.forecast.shapes import Floats, Shapes

FEWEST_MEASURED = 20
_MOST_MEASURED = 2000
_FOLDS, _ROUNDS = 4, 120
_SETTINGS = {
    "objective": "huber",
    "alpha": 0.5,
    "learning_rate": 0.2,
    "num_leaves": 8,
    "min_data_in_leaf": 4,
    "max_bin": 31,
    "extra_trees": True,
}


@dataclass(frozen=True)
class Correction:
    """A small model of the log ratio between the user's measured times and their predictions."""

    model: str
    spread: float  # of the remaining error, at distance 0 from a measurement
    measured: Neighbours
    count: int

    @classmethod
    def learnt(cls, measured: Records, predicted: Prediction) -> "Correction | None":
        """Fits a correction, and cross-validates its spread by family. Returns None for too few measurements."""
        times, shapes = measured.by_algorithm(), measured.shapes
        log_errors, features = np.log(times / predicted.times), _features(shapes, predicted)
        known = np.isfinite(log_errors)
        fold = np.random.default_rng(0).permutation(len(measured))[shapes.family] % _FOLDS
        usable = known.any(1)
        if usable.sum() < FEWEST_MEASURED or len(set(fold[usable])) < 2:
            return None
        residuals = []
        for held_back in (usable & (fold == number) for number in set(fold[usable])):
            training = known & ~held_back[:, None]
            model = trees.fit(features[training], log_errors[training], _SETTINGS, _ROUNDS)
            shifts = _shifts(model, features[held_back])
            best = np.where(known[held_back], predicted.times[held_back] * np.exp(shifts), np.inf).min(1)
            distance, _ = Neighbours.of(shapes[~held_back]).nearest(shapes[held_back])
            residuals.append(np.abs(np.log(best / measured.best_ms[held_back])) / _slower_range_growth(distance))
        model = trees.fit(features[known], log_errors[known], _SETTINGS, _ROUNDS)
        return cls(model, float(np.quantile(np.concatenate(residuals), COVERED)), Neighbours.of(shapes), len(measured))

    def applied_to(self, prediction: Prediction, shapes: Shapes) -> Prediction:
        shifts = _shifts(self.model, _features(shapes, prediction))
        spreads = max(self.spread, 0.02) * _slower_range_growth(self.measured.nearest(shapes)[0])
        return prediction._replace(
            times=prediction.times * np.exp(shifts), spreads=np.tile(spreads, (len(Algorithm), 1)).T
        )


def subsample(measured: Records) -> Records:
    """Returns a random sample of the records that is small enough to learn from in a moment."""
    return measured[np.random.default_rng(0).permutation(len(measured))[:_MOST_MEASURED]]


def _shifts(model: str, features: NDArray[np.float32]) -> Floats:
    return trees.predict(model, features.reshape(-1, features.shape[-1])).reshape(features.shape[:2])


def _slower_range_growth(distance: Floats) -> Floats:
    """Returns a range's growth with distance, which is slower than the forecast's, as a correction only refines it."""
    return np.sqrt(range_growth(distance))


def _features(shapes: Shapes, prediction: Prediction) -> NDArray[np.float32]:
    """Returns the correction's features, by problem and Algorithm."""
    features, excess = shapes.features(), prediction.times / shapes.roofline_ms()[:, None]
    each = [with_algorithm(np.column_stack([features, excess[:, algorithm]]), algorithm) for algorithm in Algorithm]
    return np.stack(each, axis=1)
