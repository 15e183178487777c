"""The forecast model: boosted trees predict times and solvers, and the nearest records set the error ranges."""

import io
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pymiopen._core.extras import optional
from pymiopen._core.files import replace_file
from pymiopen._explorer.forecast import trees
from pymiopen._explorer.forecast.algorithms import Algorithm, algorithm_of
from pymiopen._explorer.forecast.shapes import Floats, Integers, Mask, Shapes

NEAREST = 3
COVERED = 0.8  # the fraction of real times that fall within their predicted range
# How much a range grows for each unit of distance (a doubling) between a problem and its nearest record.
# `benchmarks/forecast.py distance` measures it.
GROWTH = 0.5
_FARTHEST = 8.0  # the cap on that distance, and the distance in a category that has no records


class Prediction(NamedTuple):
    """The predicted times and solvers of many problems. Each array has a row for each problem."""

    times: Floats  # milliseconds by Algorithm; NaN for an algorithm with too few records
    spreads: Floats  # by Algorithm: the range is from time / exp(spread) to time * exp(spread)
    chances: Floats  # each solver's probability of being the fastest
    nearest: Integers  # the indices of the nearest records; -1 for none

    @property
    def best_ms(self) -> Floats:
        """Each problem's best time, if every solver applies."""
        return np.asarray(np.nanmin(self.times, 1))

    @property
    def best_spread(self) -> Floats:
        return np.asarray(self.spreads[np.arange(len(self.times)), np.nanargmin(self.times, 1)])


def with_algorithm(features: NDArray[np.float32], algorithms: Integers | int) -> NDArray[np.float32]:
    return np.column_stack([features, np.broadcast_to(algorithms, len(features))]).astype(np.float32)


def range_growth(distance: Floats) -> Floats:
    return 1 + GROWTH * distance


@dataclass(frozen=True, eq=False)
class Neighbours:
    """A find-db's records as points, for nearest-neighbour search."""

    categories: Integers
    coordinates: NDArray[np.float32]

    @staticmethod
    def of(shapes: Shapes) -> "Neighbours":
        return Neighbours(shapes.category, shapes.coordinates().astype(np.float32))

    def nearest(self, shapes: Shapes) -> tuple[Floats, Integers]:
        """Returns each problem's distance to the nearest record of its category, and the nearest records' indices."""
        distance, nearest = np.zeros(len(shapes)), np.full((len(shapes), NEAREST), -1)
        categories, coordinates = shapes.category, shapes.coordinates()
        for category in np.unique(categories):
            tree, members = _kd_tree(self, int(category))
            rows = categories == category
            distances, found = tree.query(coordinates[rows], NEAREST)
            distance[rows], nearest[rows] = distances[:, 0], np.append(members, -1)[found]
        return np.minimum(distance, _FARTHEST), nearest


@lru_cache(256)
def _kd_tree(neighbours: Neighbours, category: int) -> tuple[Any, Integers]:
    members = np.flatnonzero(neighbours.categories == category)
    return optional("scipy.spatial", "forecast").KDTree(neighbours.coordinates[members], balanced_tree=False), members


@dataclass(frozen=True, eq=False)
class Forecast(Neighbours):
    """A learnt model. `models` has trees for the best time, each algorithm's time, and each direction's solver."""

    models: list[str]
    classes: Mask  # by direction, the solvers that the classifier chooses among
    algorithms: Mask  # the algorithms whose times were learnt
    errors: Floats  # by kind of layer, the spread of the best time at distance 0 from a record
    algorithm_errors: Floats  # by algorithm, the spread of its time at distance 0
    solvers: list[str]
    keys: NDArray[np.bytes_]
    best_ms: NDArray[np.float32]
    winners: Integers

    def predict(self, shapes: Shapes) -> Prediction:
        """Predicts all times. The likeliest solver's algorithm gets the best time, and the others a longer one."""
        features, roofline = shapes.features(), shapes.roofline_ms()
        best = roofline * np.exp(trees.predict(self.models[0], features))
        times = np.full((len(shapes), len(Algorithm)), np.nan)
        for algorithm in np.flatnonzero(self.algorithms):
            own = roofline * np.exp(trees.predict(self.models[1], with_algorithm(features, int(algorithm))))
            times[:, algorithm] = np.maximum(own, 1.01 * best)
        spreads = np.tile(self.algorithm_errors, (len(shapes), 1))

        chances = self._chances(shapes, features)
        likeliest = np.array([algorithm_of(name) for name in self.solvers])[chances.argmax(1)]
        likeliest[~chances.any(1)] = Algorithm.IMPLICIT_GEMM
        rows = np.arange(len(shapes))
        times[rows, likeliest], spreads[rows, likeliest] = best, self.errors[shapes.kind]
        distance, nearest = self.nearest(shapes)
        return Prediction(times, spreads * range_growth(distance)[:, None], chances, nearest)

    def _chances(self, shapes: Shapes, features: NDArray[np.float32]) -> Floats:
        chances, categories = np.zeros((len(shapes), len(self.solvers))), shapes.category
        for direction, classes in enumerate(self.classes):
            chosen, model = shapes.direction == direction, self.models[2 + direction]
            if chosen.any():
                chances[np.ix_(chosen, classes)] = trees.predict(model, features[chosen]) if model else 1
        for category in np.unique(categories):  # a solver that never won in a category is taken not to apply
            _, members = _kd_tree(self, int(category))
            chances[categories == category] *= np.isin(np.arange(len(self.solvers)), self.winners[members])
        return chances

    def save(self, path: Path) -> None:
        content = io.BytesIO()
        arrays: dict[str, Any] = vars(self) | {"models": np.frombuffer("\0".join(self.models).encode(), np.uint8)}
        np.savez(content, **arrays)
        replace_file(path, content.getvalue())

    @classmethod
    def load(cls, path: Path) -> "Forecast":
        with np.load(path) as stored:
            lists = {"models": stored["models"].tobytes().decode().split("\0"), "solvers": stored["solvers"].tolist()}
            return cls(**dict(stored) | lists)
