"""The forecast's accuracy on what it has not seen. Run it in a plain process.

python benchmarks/forecast.py families [ARCH ...]   families of layers that are hidden from it
python benchmarks/forecast.py distance              how its error grows with the distance from the records
python benchmarks/forecast.py left-out              GPUs whose records are hidden, alone and with 300 measurements
python benchmarks/forecast.py measured FOLDER       user find-dbs from real GPUs, and their models' commands (*.txt)
python benchmarks/forecast.py reported CSV [DB ...] times that users reported, and the constants that fit them

The CSV's columns are gpu, rocm, command, ms, solver and source; rocm and solver may be blank. Each DB is a user
find-db, which counts as one more source.
"""

import contextlib
import csv
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.optimize import least_squares

import pymiopen as mi
from pymiopen._core.formats.find_db import SYSTEM_ENDING, all_records, gpu_of, write_record
from pymiopen._core.formats.keys import read_key
from pymiopen._explorer.forecast.algorithms import algorithm_of
from pymiopen._explorer.forecast.carrying import GFX950_FACTORS, Gfx950Factors, scaled_to_gpu
from pymiopen._explorer.forecast.learning import learn
from pymiopen._explorer.forecast.radeons import RATES, Rates
from pymiopen._explorer.forecast.records import Records
from pymiopen._explorer.forecast.shapes import KINDS, Shapes
from pymiopen._explorer.forecast.store import forecast_for
from pymiopen._gpu.workers.process import Worker
from pymiopen._gpu.workers.targets import config_for
from pymiopen._ops.solvers import query_tasks, releases
from pymiopen._ops.solvers.table import find_solver
from pymiopen._virtual.install import install
from pymiopen._virtual.targets import data_sheet, find_target

DATABASES = {"gfx942": "gfx942130", "gfx90a": "gfx90a68", "gfx908": "gfx90878", "gfx1030": "gfx1030_36"}
PARTS, TURNS, SEED, FALLBACK_SAMPLE = 5, 3, 7, 300
LEFT_OUT_SAMPLE, MEASURED, LAYERS_OF_A_MODEL = 3000, 300, 50
HEADING = "records   median     90th in range   solver | roofline: median, 90th | fallback: solver"
# Where a fit starts, and stays if its sources say nothing: round figures from RX 6800 XT and MI300X records.
UNFITTED = {
    "rates": Rates(0.014, 0.5, 0.5, 0.5, 1, 140, 1, 4.5, 0.016, 8, 1.8, 1.5, 400),
    "gaps": Gfx950Factors(1, 1, 1, 1),
}


def database(arch):
    return install().prefix / f"share/miopen/db/{DATABASES[arch]}{SYSTEM_ENDING}"


def errors(guess, truth, quantiles=(0.5, 0.9)):
    """The larger time over the smaller, less 1."""
    return np.quantile(np.maximum(guess / truth, truth / guess) - 1, quantiles)


def near_best(records, columns):
    """A solver that the record lacks counts as a miss."""
    return records.times[np.arange(len(records)), columns] <= 1.1 * records.best_ms


def possible(keys):
    problems = {}
    for key in keys:
        with contextlib.suppress(mi.ParseError):
            problems[key] = mi.Problem.parse(key)[0]
    return problems


def fallback_share(records, arch):
    """How often MIOpen's first offer is near the best, when it has no find-db. Debian's MIOpen cannot offer CK."""
    sample = np.random.default_rng(SEED).permutation(len(records))[:FALLBACK_SAMPLE]
    rows = {records.keys[row].decode(): row for row in sample}
    problems = possible(rows)
    with Worker(config_for(arch).with_variables(MIOPEN_DEBUG_DISABLE_FIND_DB="1")) as worker:
        offered = worker.call(600, query_tasks.offered, list(problems.values()))
    hits = []
    for key, offers in zip(problems, offered, strict=True):
        times = dict(zip(records.solvers, records.times[rows[key]], strict=True))
        first = find_solver(offers[0].id).name if offers else ""
        hits.append(times.get(first, np.inf) <= 1.1 * min(times.values()))
    return np.mean(hits)


def families(arch):
    start = time.perf_counter()
    records = Records.read(database(arch))
    reading, family = time.perf_counter() - start, records.shapes.family
    part = np.random.default_rng(SEED).integers(PARTS, size=family.max() + 1)[family]
    tested = (part < TURNS) & ~records.stale()
    hidden = records[tested]
    guess, spread, named = np.zeros(len(hidden)), np.zeros(len(hidden)), np.zeros(len(hidden), int)
    for turn in range(TURNS):
        start = time.perf_counter()
        forecast, now = learn(records[part != turn]), part[tested] == turn
        learning = time.perf_counter() - start
        prediction = forecast.predict(hidden[now].shapes)
        guess[now], spread[now], named[now] = prediction.best_ms, prediction.best_spread, prediction.chances.argmax(1)
    print(f"\n{arch}: {len(records):,} records, read in {reading:.0f} s; four fifths learnt in {learning:.0f} s")
    print(f"{'':16}{HEADING}")
    for kind, name in enumerate(KINDS):
        own = hidden.shapes.kind == kind
        truth, roofline = hidden.best_ms[own], hidden.shapes.roofline_ms()[own]
        shares = [
            *errors(guess[own], truth),
            (np.abs(np.log(guess[own] / truth)) <= spread[own]).mean(),
            near_best(hidden, named)[own].mean(),
            *errors(roofline * np.median(truth / roofline), truth),  # with the constant that suits it best
            fallback_share(hidden[own], arch),
        ]
        print(f"{name:15}{own.sum():8,}", *(f"{share:8.1%}" for share in shares), flush=True)


def distance():
    """Hides some families and all of the largest images. The error's growth gives `GROWTH`."""
    records = Records.read(database("gfx942"))
    positions = records.shapes.rows[:, 11:14].prod(1)
    hidden = records.some_families(0.15, SEED) | (positions > np.quantile(positions, 0.94))
    forecast, tested = learn(records[~hidden]), records[hidden & ~records.stale()]
    missed = np.abs(np.log(forecast.predict(tested.shapes).best_ms / tested.best_ms))
    doublings = np.round(forecast.nearest(tested.shapes)[0])
    for each in np.unique(doublings):
        own = missed[doublings == each]
        print(f"{each:.0f} doublings: {len(own):7,} records, 80% within a logarithm of {np.quantile(own, 0.8):.2f}")


def compared(label, truth, **options):
    """Prints how `mi.explore` does against these times, by key; and returns its own."""
    problems = possible(truth)
    expected = [solutions.expected for solutions in mi.explore(list(problems.values()), **options)]
    timed = {key: each for key, each in zip(problems, expected, strict=True) if each and each.time_ms}
    real, guess = np.array([truth[key] for key in timed]), np.array([each.time_ms for each in timed.values()])
    ranges = [(truth[key], *each.time_range) for key, each in timed.items() if each.time_range]
    (median, ninetieth), within = errors(guess, real), np.mean([low <= time <= high for time, low, high in ranges])
    print(
        f"{label}: {len(timed):,} of {len(problems):,} answered, {sorted({each.basis for each in timed.values()})}; "
        f"error {median:.0%}, {ninetieth:.0%}; in range {within:.0%}"
    )
    return {key: each.time_ms for key, each in timed.items()}


def print_totals(models, truth, guess):
    sums = np.array([[sum(times[key] for key in keys) for times in (guess, truth)] for keys in models])
    print("    totals of {}: median {:.0%}, worst {:.0%}".format(len(models), *errors(*sums.T, (0.5, 1))), flush=True)


def best_times(records):
    return {key: min(time for time, _ in record.values() if time) for key, record in records.items()}


def left_out(arch):
    """These find-dbs were made by searching every solver, MLIR too, so the answers are for that mode and release."""
    records = Records.read(database(arch))
    fresh = np.random.default_rng(SEED).permutation(np.flatnonzero(~records.stale()))
    tested = {key.decode() for key in records.keys[fresh[:LEFT_OUT_SAMPLE]]}
    measured = {key.decode() for key in records.keys[fresh[-MEASURED:]]}
    chosen = {key: record for key, record in all_records(database(arch)) if key in tested or key in measured}
    truth = best_times({key: chosen[key] for key in sorted(tested)})
    with tempfile.TemporaryDirectory() as folder:
        for other in DATABASES.keys() - {arch}:
            Path(folder, database(other).name).symlink_to(database(other))
        for label in (f"{arch}, left out", f"{arch}, with {MEASURED} measurements"):
            guess = compared(label, truth, target=arch, database=folder, rocm="7.2", find_mode="NORMAL")
            keys, random = list(guess), np.random.default_rng(SEED)
            print_totals([random.choice(keys, LAYERS_OF_A_MODEL) for _ in range(200)], truth, guess)
            lines = (write_record(key, chosen[key]) for key in measured)
            Path(folder, f"{DATABASES[arch]}.HIP.3_5_1_.ufdb.txt").write_text("".join(lines))


def measured_elsewhere(folder):
    logs = [log for log in sorted(folder.glob("*.txt")) if not gpu_of(log.name)]
    models = [[problem.db_key for problem in mi.Problem.parse(log.read_text())] for log in logs]
    for path in sorted(folder.glob("*.ufdb.txt")):
        product, truth = data_sheet(*gpu_of(path.name)).product, best_times(dict(all_records(path)))
        print_totals(models, truth, compared(product, truth, target=product))


def read_reports(table, databases):
    rows = list(csv.DictReader(Path(table).read_text().splitlines()))
    for path in map(Path, databases):
        common = {"gpu": data_sheet(*gpu_of(path.name)).product, "rocm": "", "solver": "", "source": path.name}
        rows += [common | {"command": key, "ms": ms} for key, ms in best_times(dict(all_records(path))).items()]
    for row in rows:
        row["gpu"], row["problem"] = find_target(row["gpu"]), mi.Problem.parse(row["command"])[0]
        # A Radeon's report that names no release, or one that is too old, is taken to be from before it had CK.
        rocm = releases.name_of(releases.OLDEST if row["gpu"].is_rdna else releases.CURRENT)
        with contextlib.suppress(mi.ArgumentError):
            rocm = releases.name_of(releases.as_release(row["rocm"]))
        row["expected"] = mi.explore(row["problem"], target=row["gpu"].product, rocm=rocm).expected
    return rows


def print_figures(label, missed, spreads):
    """`missed` has the logarithms of the estimates over the real times."""
    (median, ninetieth), lean = np.exp(np.quantile(np.abs(missed), (0.5, 0.9))), np.exp(np.median(missed))
    print(
        f"    {label}: {len(missed)} layers; error {median:.2f}x, {ninetieth:.2f}x; lean {lean:.2f}; "
        f"in range {np.mean(np.abs(missed) <= spreads):.0%}, of a range {np.exp(2 * np.median(spreads)):.1f}x wide"
    )


def judge(rows, name, shipped):
    """Prints the figures of the constants `name` of `scaled_to_gpu`: as shipped, and with each source left out."""
    truth, sources = np.array([float(row["ms"]) for row in rows]), np.array([row["source"] for row in rows])
    times, tops = np.array([(row["expected"].time_ms, row["expected"].time_range[1]) for row in rows]).T
    print_figures("the solver that explore expects", np.log(times / truth), np.log(tops / times))

    shapes = Shapes.of(read_key(row["problem"].db_key) for row in rows)
    ran = np.arange(len(rows)), [algorithm_of(row["solver"] or row["expected"].name) for row in rows]
    prediction, gpus = forecast_for(database("gfx942")).predict(shapes), list({row["gpu"]: 0 for row in rows})
    own, start = ([gpus.index(row["gpu"]) for row in rows], *ran), np.log(UNFITTED[name])

    def outcome(logarithms):
        constants = {name: type(shipped)(*np.exp(logarithms))}
        each = [scaled_to_gpu(prediction, shapes, find_target("gfx942"), gpu, **constants)[:2] for gpu in gpus]
        times, spreads = np.array(each).swapaxes(0, 1)
        return np.array([np.log(times[own] / truth), spreads[own]])

    def fitted(taught):
        def residuals(logarithms):
            return np.append(outcome(logarithms)[0, taught], 0.3 * (logarithms - start))

        return least_squares(residuals, start, loss="soft_l1", f_scale=0.2).x

    print_figures("the solver that ran", *outcome(np.log(shipped)))
    hidden = np.zeros((2, len(rows)))
    for source in np.unique(sources):
        hidden[:, sources == source] = outcome(fitted(sources != source))[:, sources == source]
        print_figures(f"    without {source}", *hidden[:, sources == source])
    print_figures("each source left out", *hidden)
    print("    best fit:", type(shipped)(*(float(f"{value:.3g}") for value in np.exp(fitted(slice(None))))))


def reported(table, *databases):
    rows = read_reports(table, databases)
    for archs, name, shipped in ((("gfx11", "gfx12"), "rates", RATES), (("gfx950",), "gaps", GFX950_FACTORS)):
        if chosen := [row for row in rows if row["gpu"].arch.startswith(archs)]:
            print(" and ".join(archs))
            judge(chosen, name, shipped)


def main(mode="families", *arguments):
    if mode == "measured":
        measured_elsewhere(Path(*arguments))
    elif mode == "reported":
        reported(*arguments)
    elif mode == "distance":
        distance()
    elif mode == "left-out":
        for arch in arguments or DATABASES:
            left_out(arch)
    else:
        for arch in arguments or ("gfx942", "gfx90a", "gfx1030"):
            families(arch)


if __name__ == "__main__":
    main(*sys.argv[1:])
