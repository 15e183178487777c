"""Times for every layer, on every GPU and for each release. AMD's records of a GPU that is hidden are the oracle."""

import bz2
import gzip
import random

import numpy as np
import pytest

import pymiopen as mi
from pymiopen._core.formats.find_db import all_records, gpu_of, write_record
from pymiopen._virtual.install import install
from pymiopen._virtual.targets import TARGETS, find_target
from support import cli, host_environment

pytestmark = pytest.mark.virtual

LAYER = "MIOpenDriver convfp16 -n 256 -c 256 -H 14 -W 14 -k 256 -p 1 -q 1 -F 1"
VIDEO = "convfp16 -n 1 -c 256 --in_d 19 -H 258 -W 130 -k 128 --fil_d 3 -y 3 -x 3 --spatial_dim 3 -F 1"
LAST = " -I NHWC -O NHWC -f NHWC"
KEY = mi.Problem.parse(LAYER)[0].db_key


def installed(name):
    return install().prefix / f"share/miopen/db/{name}.HIP.fdb.txt"


def expected(command, target, **options):
    return mi.explore(command, target=target, **options).expected


def sample(name, count):
    """Returns `count` random lines of a find-db by problem, less those with an impossible geometry."""
    lines, records = random.Random(2).sample(installed(name).read_text().splitlines(), count), {}
    for line in lines:
        try:
            (problem,) = mi.Problem.parse(line)
        except mi.ParseError:
            continue
        records[problem] = line
    return records


def best(line):
    return min(filter(None, (float(entry.split(":")[1].split(",")[0]) for entry in line.split(";"))))


def accuracy(records, **options):
    """Returns the median ratio of the larger time to the smaller, and the fraction of real times within range."""
    found = [solutions.expected for solutions in mi.explore(list(records), **options)]
    pairs = [(each, best(line)) for each, line in zip(found, records.values(), strict=True) if each.time_range]
    assert len(pairs) == len(records)
    ratios = [max(each.time_ms / real, real / each.time_ms) for each, real in pairs]
    return np.median(ratios), np.mean([each.bounds[0] <= real <= each.bounds[1] for each, real in pairs])


@pytest.mark.parametrize(
    "name, product",
    [
        ("RX 7900 XT", "RX7900XT"),
        ("AMD Radeon\u2122 RX 7900 XTX", "RX7900XTX"),
        ("9070 xt", "RX9070XT"),
        ("Radeon AI PRO R9700", "R9700"),
        ("Strix Halo", "8060S"),
        ("Ryzen AI Max+ 395", "8060S"),
        ("AMD RYZEN AI MAX+ PRO 395 w/ Radeon 8060S", "8060S"),
        ("AMD Radeon(TM) 890M Graphics", "890M"),
        ("AMD Instinct MI300X OAM", "MI300X"),
        ("gfx90a:sramecc+:xnack-", "MI210"),
    ],
)
def test_products_are_known_as_people_type_them(name, product):
    assert find_target(name).product == product


@pytest.mark.parametrize(
    "product, teraflops",
    [("MI100", 184.6), ("MI210", 181), ("MI300X", 1307.4), ("MI355X", 2516.6), ("RX7900XTX", 123), ("RX9070XT", 195)],
)
def test_peak_float16_rates_are_those_that_amd_publishes(product, teraflops):
    assert 2 * find_target(product).multiply_adds_per_ms("float16") / 1e9 == pytest.approx(teraflops, rel=0.005)


def test_every_name_leads_to_its_own_product():
    for target in TARGETS:
        assert {find_target(name) for name in (target.product, *target.other_names)} == {target}


@pytest.mark.parametrize("arch", dict.fromkeys(target.arch for target in TARGETS if target.has_matrix_units))
@pytest.mark.slow
def test_every_layer_that_can_run_has_a_solver_and_a_time(arch):
    layers = [
        "convfp16 -n 1 -c 7 -H 3 -W 90000 -k 30011 -y 1 -x 77",
        "convbfp16 -n 1 -c 96 --in_d 1024 -H 1024 -W 1024 -k 32 --fil_d 3 --spatial_dim 3",
        "conv -n 1 -c 24 -H 1505 -W 2255 -k 24 -p 1 -q 1",
        "conv -n 3 -c 64 -H 9 -W 9 -k 64 -g 64 -l 2 -j 2" + LAST,
        "convint8 -n 1 -c 1 -H 1 -W 1 -k 1 -y 1 -x 1 -F 1",
    ]
    for limit in (None, 0):
        for solutions in mi.explore(layers, target=arch, workspace_limit=limit):
            low, high = solutions.expected.bounds
            assert 0 < low <= solutions.expected.time_ms <= high < np.inf
            assert not solutions.expected.over(limit)


def test_a_range_widens_with_the_distance_from_the_records():
    found = [expected(f"convfp16 -n 3 -c 256 -H {size} -W {size} -k 256 -F 1", "MI300X") for size in (57, 700, 2000)]
    widths = [each.bounds[1] / each.bounds[0] for each in found]
    assert widths == sorted(widths)
    assert widths[2] > 1.3 * widths[0]


def test_a_stale_record_is_followed_and_a_search_is_advised():
    solutions = mi.explore(VIDEO, target="MI300X")
    transposed = expected(VIDEO.replace("-H 258 -W 130", "-H 130 -W 258"), "MI300X")
    assert (solutions.expected.naive, solutions.expected.basis, transposed.basis) == (True, *["AMD's record"] * 2)
    assert solutions[transposed.name].time_ms == pytest.approx(transposed.time_ms, rel=0.3)
    assert solutions.findings[0].kind == "stale_record"
    assert expected(VIDEO, "MI300X", find_mode="NORMAL").name == transposed.name


def test_smaller_gpus_do_not_get_the_mi300xs_times():
    whole, apu, cut_down = (expected(LAYER, name) for name in ("MI300X", "MI300A", "MI308X"))
    assert (whole.basis, apu.basis, cut_down.carried_from) == ("AMD's record", "estimated from the MI300X", "MI300X")
    assert 1.1 * whole.time_ms < apu.time_ms < cut_down.time_ms / 2
    assert "db fetch" not in str(mi.explore(LAYER, target="MI308X"))


@pytest.mark.slow
def test_a_gpu_that_is_left_out(tmp_path):
    (tmp_path / installed("gfx90a68").name).symlink_to(installed("gfx90a68"))
    error, in_range = accuracy(
        sample("gfx90878", 600), target="MI100", database=tmp_path, rocm="7.2", find_mode="NORMAL"
    )
    assert error < 1.3
    assert 0.72 < in_range < 0.88


def test_the_users_measurements_correct_other_layers(tmp_path):
    """The MI210's records, with no 3-D layers, play those of a user who has only the MI300X's find-db."""
    records = [(problem, line) for problem, line in sample("gfx90a68", 1200).items() if problem.x.ndim == 4]
    measured, tested = dict(records[:300]), dict(records[300:])
    (tmp_path / installed("gfx942130").name).symlink_to(installed("gfx942130"))
    before, _ = accuracy(tested, target="MI210", database=tmp_path, rocm="7.2")
    (tmp_path / "gfx90a68.HIP.3_5_2_abc.ufdb.txt").write_text("\n".join(measured.values()))
    after, in_range = accuracy(tested, target="MI210", database=tmp_path, rocm="7.2")
    assert after < 1.35 < before
    assert 0.7 < in_range < 0.9
    own, other = mi.explore([next(iter(measured)), next(iter(tested))], target="MI210", database=tmp_path)
    assert (own.expected.basis, other.expected.corrected_by) == ("your record", 300)
    (tmp_path / "VIRTUAL-TIMES.txt").touch()
    assert not expected(other.problem, "MI210", database=tmp_path).corrected_by


def test_the_users_find_db_is_read_from_where_miopen_keeps_it(tmp_path):
    (tmp_path / "gfx950100.HIP.3_5_2_abc.ufdb.txt").write_text(write_record(KEY, {"GemmFwdRest": (7.5, 1)}))
    text = cli("explore", "--target", "MI355X", LAYER, env=host_environment(MIOPEN_USER_DB_PATH=str(tmp_path))).stdout
    assert "7.5 ms, your record" in text
    with pytest.raises(mi.ArgumentError, match="measurements of another GPU"):
        mi.explore(LAYER, target="MI300X", database=tmp_path)


@pytest.mark.parametrize(
    "name, gpu",
    [("gfx942130", ("gfx942", 304)), ("gfx1030_36", ("gfx1030", 36)), ("gfx110060", ("gfx1100", 48))],
)
def test_a_files_gpu_is_as_hip_counts_it(name, gpu):
    assert gpu_of(f"{name}.HIP.fdb.txt.bz2") == gpu_of(f"{name}.HIP.3_5_1_.ufdb.txt") == gpu


@pytest.mark.parametrize(
    "place, given, pack",
    [
        ("gfx120140.HIP.fdb.txt.bz2", "gfx120140.HIP.fdb.txt.bz2", bz2.compress),
        ("mine.gz", "mine.gz", gzip.compress),
        ("rocm/share/miopen/db/gfx120140.HIP.fdb.txt", "rocm", bytes),
        ("torch/share/miopen/db/gfx120140.HIP.fdb.txt.bz2", "torch", bz2.compress),
        ("_rocm_sdk_libraries_gfx120X_all/share/miopen/db/gfx120140.HIP.fdb.txt", "torch", bytes),
        ("env/lib/python3.12/site-packages/torch/share/miopen/db/gfx120140.HIP.fdb.txt", "env", bytes),
    ],
)
def test_database_is_a_compressed_file_or_an_installation(place, given, pack, tmp_path):
    (tmp_path / "torch").mkdir()
    (tmp_path / place).parent.mkdir(parents=True, exist_ok=True)
    record = {"ConvWinoRageRxS<2-3>": (0.5, 0), "ConvHipImplicitGemmGroupFwdXdlops": (0.7, 9), "GemmFwdRest": (9, 9)}
    (tmp_path / place).write_bytes(pack(write_record(KEY, record).encode()))
    found = [expected(LAYER, "RX 9070 XT", database=tmp_path / given, rocm=rocm) for rocm in (None, "7.12")]
    assert [(each.time_ms, each.basis) for each in found] == [(0.5, "AMD's record"), (0.7, "AMD's record")]


@pytest.mark.parametrize(
    "command, target, names",
    [
        (VIDEO, "RX7900XTX", {"7.10": "Naive", "7.11": "3DGroupFwdXdlops"}),
        ("conv -n 8 -c 64 -H 56 -W 56 -k 64 -F 1" + LAST, "RX7900XTX", {"7.12": "Naive", "7.13": "TransposedConv"}),
        ("conv -n 8 -c 64 -H 56 -W 56 -k 9 -y 1 -x 1 -F 1" + LAST, "RX9070XT", {"7.2": "Naive", None: "GemmFwd1x1"}),
        ("convbfp16 -n 1 -c 96 -H 4736 -W 4736 -k 32 -F 1", "MI300X", {"7.13": "Naive", "7.14": "GroupFwdXdlops"}),
    ],
)
def test_each_release_has_its_own_solvers(command, target, names):
    older, newer = (expected(command, target, rocm=rocm, find_mode="HYBRID") for rocm in names)
    assert all(name in each.name for name, each in zip(names.values(), (older, newer), strict=True))
    assert older.time_ms > 5 * newer.time_ms


def test_mlir_is_expected_only_in_the_release_that_has_it():
    key, record = next(
        (key, record)
        for key, record in all_records(installed("gfx90a68"))
        if "Mlir" in min(record, key=record.get) and len(record) > 3
    )
    first, second, *_ = sorted(record, key=record.get)
    assert (expected(key, "MI210", rocm="ROCm 7.2.4").name, expected(key, "MI210").name) == (first, second)
    assert "with ROCm 7.2," in cli("explore", "--target", "MI210", "--rocm", "7.2", key).stdout


@pytest.mark.parametrize(
    "rocm, words", [("6.4", "nearest is 7.2"), ("99", "nearest is"), (7.10, "as text"), ("", "text")]
)
def test_a_release_that_is_not_known(rocm, words):
    with pytest.raises(mi.ArgumentError, match=words):
        mi.explore(LAYER, target="MI300X", rocm=rocm)
