"""Fits and runs LightGBM models, kept as text. Each call uses one thread, as OpenMP's threads spin on busy cores."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pymiopen._core.extras import optional
from pymiopen._explorer.forecast.shapes import Floats

_COMMON = {
    "verbosity": -1,
    "deterministic": True,
    "force_col_wise": True,
    "feature_fraction": 0.5,
    "seed": 0,
    "num_threads": 1,
}


def fit(
    features: NDArray[Any],
    labels: NDArray[Any],
    settings: dict[str, Any],
    rounds: int,
    after_each_round: Callable[[], object] = lambda: None,
    start: str = "",
) -> str:
    """Trains for `rounds` and returns the model as text. `start` is a model to continue from."""
    lightgbm = optional("lightgbm", "forecast")
    data = lightgbm.Dataset(features, labels)
    first = lightgbm.Booster(model_str=start) if start else None
    trees = lightgbm.train(_COMMON | settings, data, rounds, init_model=first, callbacks=[lambda _: after_each_round()])
    return str(trees.model_to_string())


def predict(trees: str, features: NDArray[Any]) -> Floats:
    return np.asarray(_booster(trees).predict(features, num_threads=1))


@lru_cache(32)
def _booster(trees: str) -> Any:
    return optional("lightgbm", "forecast").Booster(model_str=trees)
