"""The forecast, learnt from a part of AMD's records. benchmarks/forecast.py has its accuracy at full size."""

import numpy as np
import pytest

from pymiopen._explorer.forecast import learning, store
from pymiopen._explorer.forecast.records import Records
from pymiopen._virtual.install import install

pytestmark = pytest.mark.virtual


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    path = tmp_path_factory.mktemp("forecast") / "part.fdb.txt"
    path.write_text(
        "\n".join((install().prefix / "share/miopen/db/gfx942130.HIP.fdb.txt").read_text().splitlines()[::17])
    )
    return path


@pytest.fixture(autouse=True)
def few_rounds(monkeypatch):
    for name, rounds in {"_TIME": 100, "_LAST": 20, "_ALGORITHM": 20, "_SOLVER": 15}.items():
        monkeypatch.setattr(learning, f"{name}_ROUNDS", rounds)


def test_it_beats_the_roofline_on_families_that_it_never_saw(database):
    records = Records.read(database)
    hidden = records.some_families(0.25, seed=3)
    assert not set(records.shapes.family[hidden]) & set(records.shapes.family[~hidden])
    unseen = records[hidden]
    predicted = learning.learn(records[~hidden]).predict(unseen.shapes)
    truth, roofline = unseen.best_ms, unseen.shapes.roofline_ms()
    ours, theirs = (
        np.median(np.abs(guess / truth - 1)) for guess in (predicted.best_ms, roofline * np.median(truth / roofline))
    )
    assert ours < min(0.17, theirs / 2)
    assert 0.7 < (np.abs(np.log(predicted.best_ms / truth)) <= predicted.best_spread).mean() < 0.9
    assert (unseen.times[np.arange(len(unseen)), predicted.chances.argmax(1)] <= 1.1 * unseen.best_ms).mean() > 0.75


def test_it_is_learnt_once_and_again_if_the_cache_is_damaged(database, tmp_path, monkeypatch):
    learn, learnt = store.learn, []
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(store, "learn", lambda *given: learnt.append(1) or learn(*given))

    shapes = Records.read(database).shapes[np.arange(50)]

    def as_a_new_process():
        store._forecast.cache_clear()
        forecast = store.forecast_for(database)
        return forecast.predict(shapes).best_ms.tolist()

    assert as_a_new_process() == as_a_new_process()
    assert len(learnt) == 1
    (kept,) = tmp_path.glob("pymiopen/forecasts/*.npz")
    kept.write_bytes(kept.read_bytes()[:1000])
    as_a_new_process()
    assert len(learnt) == 2


def test_planted_stale_records_are_found_and_teach_nothing(database):
    records = Records.read(database)
    naive = records.solvers.index("ConvDirectNaiveConvFwd")
    large = (records.shapes.direction == 0) & ~records.shapes.grouped & (records.best_ms > 1) & ~records.stale()
    spoilt = large & (np.arange(len(records)) % 3 > 0)
    truth = records.best_ms
    records.times[spoilt], records.times[spoilt, naive] = np.inf, 1000 * truth[spoilt]
    assert spoilt.sum() > 50
    assert records.stale()[spoilt].all()
    forecast = learning.learn(records)
    assert np.median(forecast.predict(records.shapes[spoilt]).best_ms / truth[spoilt]) < 1.3
    assert not set(forecast.keys) & set(records.keys[spoilt])
