"""Learning a Forecast from a find-db's records, and measuring its ranges on families that are held back."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import partial

import numpy as np
from numpy.typing import NDArray

from pymiopen._explorer.forecast import trees
from pymiopen._explorer.forecast.algorithms import Algorithm
from pymiopen._explorer.forecast.model import COVERED, Forecast, Neighbours, range_growth, with_algorithm
from pymiopen._explorer.forecast.records import Records
from pymiopen._explorer.forecast.shapes import KINDS, Floats, Integers, Mask

_HELD_BACK = 0.15  # the share of families on which the ranges are measured
_FEWEST = 30  # samples needed to measure a range, or to learn an algorithm's time
# The most examples of each kind of layer, or algorithm. 1x1 filters would swamp the rest, and take most of the time.
_MOST_TIMES, _MOST_WINNERS, _MOST_OF_AN_ALGORITHM = 60_000, 18_000, 20_000
_TIME_ROUNDS, _LAST_ROUNDS, _ALGORITHM_ROUNDS, _SOLVER_ROUNDS = 500, 150, 120, 40
ROUNDS = _TIME_ROUNDS + _LAST_ROUNDS + _ALGORITHM_ROUNDS + 3 * _SOLVER_ROUNDS

OnRound = Callable[[], object]
Fitted = tuple[str, Floats]
"""A model as text, and the spread of its errors in each group."""


def learn(records: Records, after_each_round: OnRound = lambda: None) -> Forecast:
    """Trains a Forecast. Stale records train only the algorithms' times, not the best time or the winning solver."""
    stale, held_back = records.stale(), records.some_families(_HELD_BACK, seed=0)
    features, shapes = records.shapes.features(), records.shapes
    widths = np.ones(len(records))
    widths[held_back] = range_growth(Neighbours.of(shapes[~held_back & ~stale]).nearest(shapes[held_back])[0])
    fresh, abandoned = records[~stale], threading.Event()

    def step() -> None:
        if abandoned.is_set():
            raise CancelledError
        after_each_round()

    with ThreadPoolExecutor() as pool:
        try:
            best = pool.submit(_fit_best_time, fresh, features[~stale], held_back[~stale], widths[~stale], step)
            others = pool.submit(_fit_algorithm_times, records, features, held_back, widths, step)
            fit_solver = partial(_fit_solver, fresh, features[~stale], step)
            solver_models, classes = zip(*map(fit_solver, range(3)), strict=True)
            (best_model, errors), (algorithm_model, algorithm_errors) = best.result(), others.result()
        finally:
            abandoned.set()
    return Forecast(
        **vars(Neighbours.of(fresh.shapes)),
        models=[best_model, algorithm_model, *solver_models],
        classes=np.array(classes),
        algorithms=np.isfinite(records.by_algorithm()).sum(0) >= _FEWEST,
        errors=errors,
        algorithm_errors=algorithm_errors,
        solvers=fresh.solvers,
        keys=fresh.keys,
        best_ms=fresh.times.min(1),
        winners=fresh.times.argmin(1),
    )


def _fit_best_time(
    records: Records, features: NDArray[np.float32], held_back: Mask, widths: Floats, step: OnRound
) -> Fitted:
    kinds, excess = records.shapes.kind, np.log(records.best_ms / records.shapes.roofline_ms())
    kept = _capped_groups(kinds, _MOST_TIMES)
    training = kept & ~held_back
    settings = {"objective": "huber", "alpha": 0.1, "learning_rate": 0.25, "num_leaves": 96, "min_data_in_leaf": 10}
    model = trees.fit(features[training], excess[training], settings, _TIME_ROUNDS, step)
    log_errors = (excess[held_back] - trees.predict(model, features[held_back])) / widths[held_back]
    # Once they have given the ranges, the families that were held back are learnt too.
    model = trees.fit(features[kept], excess[kept], settings, _LAST_ROUNDS, step, start=model)
    return model, _spreads(log_errors, kinds[held_back], len(KINDS))


def _fit_algorithm_times(
    records: Records, features: NDArray[np.float32], held_back: Mask, widths: Floats, step: OnRound
) -> Fitted:
    times = records.by_algorithm()
    rows, algorithms = np.nonzero(np.isfinite(times))
    kept = _capped_groups(algorithms, _MOST_OF_AN_ALGORITHM)
    rows, algorithms = rows[kept], algorithms[kept]
    excess = np.log(times[rows, algorithms] / records.shapes.roofline_ms()[rows])
    features, hidden = with_algorithm(features[rows], algorithms), held_back[rows]
    settings = {"objective": "huber", "alpha": 1.0, "learning_rate": 0.25, "num_leaves": 64, "feature_fraction": 1.0}
    model = trees.fit(features[~hidden], excess[~hidden], settings, _ALGORITHM_ROUNDS, step)
    log_errors = (excess[hidden] - trees.predict(model, features[hidden])) / widths[rows][hidden]
    return model, _spreads(log_errors, algorithms[hidden], len(Algorithm))


def _fit_solver(records: Records, features: NDArray[np.float32], step: OnRound, direction: int) -> tuple[str, Mask]:
    """Returns a classifier for the winning solver in one direction, and a mask of the solvers that are its classes."""
    winners = records.times.argmin(1)
    chosen = _capped_groups(records.shapes.kind, _MOST_WINNERS) & (records.shapes.direction == direction)
    classes = np.bincount(winners[chosen], minlength=len(records.solvers)) > chosen.sum() / 1000
    chosen &= classes[winners]
    count, labels = int(classes.sum()), np.cumsum(classes)[winners[chosen]] - 1
    settings = {"objective": "multiclass", "num_class": count, "learning_rate": 0.2, "lambda_l2": 1.0}
    return trees.fit(features[chosen], labels, settings, _SOLVER_ROUNDS, step) if count > 1 else "", classes


def _spreads(log_errors: Floats, groups: Integers, count: int) -> Floats:
    """Returns each group's COVERED quantile of absolute error. A small group gets twice the overall quantile."""
    sizes = np.abs(log_errors)
    overall = 2 * np.quantile(sizes, COVERED) if len(sizes) >= _FEWEST else 1.0
    each = (sizes[groups == group] for group in range(count))
    return np.array([np.quantile(own, COVERED) if len(own) >= _FEWEST else overall for own in each])


def _capped_groups(groups: Integers, most: int) -> Mask:
    """Returns a random mask that keeps about `most` members of each group, and all of a smaller group."""
    return np.asarray(np.random.default_rng(0).random(len(groups)) * np.bincount(groups)[groups] < most)
