"""What the user's ROCm will run. AMD's own find-db is the oracle."""

import json
import pickle
import random
import sys
from dataclasses import replace

import pytest

import pymiopen as mi
from pymiopen._explorer.listing.estimates import estimated_workspace
from pymiopen._explorer.listing.query import Query, QueryOptions
from pymiopen._gpu.workers.targets import config_for
from pymiopen._ops.solvers.table import find_solver
from pymiopen._virtual.install import install
from support import cli, spec

pytestmark = pytest.mark.virtual

UNRECORDED = "MIOpenDriver convfp16 -n 48 -c 200 -H 30 -W 30 -k 232 -p 1 -q 1 -F 1"
RECORDED = mi.Problem.parse("convfp16 -n 256 -c 256 -H 14 -W 14 -k 256 -p 1 -q 1 -F 1")[0]


def lines_of(name):
    return (install().prefix / "share/miopen/db" / name).read_text().splitlines()


def sampled(name, count):
    """Returns random problems of a find-db, each with its solvers' times and workspace sizes."""
    found = {}
    for key, _, entries in (line.partition("=") for line in random.Random(1).sample(lines_of(name), count)):
        fields = [entry.replace(":", ",").split(",") for entry in entries.split(";")]
        fields = [each[1:] if each[0].startswith("miopen") else each for each in fields]
        try:
            found[mi.Problem.parse(key)[0]] = {each[0]: (float(each[1]), int(each[2])) for each in fields}
        except mi.ParseError:
            continue
    return found


@pytest.mark.parametrize(
    "target, database, least", [("MI300X", "gfx942130.HIP.fdb.txt", 0.99), ("gfx1030", "gfx1030_36.HIP.fdb.txt", 0.9)]
)
@pytest.mark.slow
def test_amds_winner_is_expected_in_either_form_of_record(target, database, least):
    records = sampled(database, 1000)
    agreeing = 0
    for solutions in mi.explore(list(records), target=target, rocm="7.2"):
        name, (time, _) = min(records[solutions.problem].items(), key=lambda entry: entry[1])
        expected = solutions.expected
        agreeing += bool(expected) and (expected.name, expected.time_ms, expected.time_source) == (
            name,
            time,
            "database",
        )
    print(target, agreeing / len(records))
    assert agreeing >= least * len(records)


def test_the_workspace_of_ck_is_worked_out_as_amd_recorded_it():
    close = []
    for problem, record in sampled("gfx942130.HIP.fdb.txt", 2000).items():
        for name, (_, size) in record.items():
            if "Group" in name:
                close.append(abs(estimated_workspace(problem, find_solver(name)) - size) <= 0.05 * size)
    assert len(close) > 500
    assert sum(close) > 0.9 * len(close)


def test_an_estimate_is_marked_and_has_its_range_and_its_neighbours():
    solutions = mi.explore(UNRECORDED, target="MI300X")
    expected, (low, high) = solutions.expected, solutions.expected.time_range
    assert (expected.time_source, solutions.best_recorded) == ("estimated", None)
    assert expected.time_ms / 2 < low < expected.time_ms < high < 2 * expected.time_ms
    for near in expected.nearest:
        theirs = mi.explore(near.db_key, target="MI300X").best_recorded
        assert (theirs.name, theirs.recorded_ms) == (near.name, near.time_ms)
        assert near.db_key in str(solutions)
    assert len(expected.nearest) == 3
    assert "after MIOpen's search" in str(solutions)
    assert solutions.to_pandas().iloc[0][["name", "time_source", "expected"]].tolist() == [
        expected.name,
        "estimated",
        True,
    ]
    assert mi.Solutions.from_dict(json.loads(json.dumps(solutions.to_dict()))).expected == expected
    assert pickle.loads(pickle.dumps(solutions)).expected == expected


def test_no_estimate_names_a_solver_that_is_known_not_to_apply():
    found = mi.compare(UNRECORDED, targets="MI300X", batch=[1, 7, 64], channels=[3, 50, 512], size=[5, 113])
    found += mi.compare(UNRECORDED + " -l 3 -j 3 -u 2 -v 2", targets="MI300X", dtypes=["float32", "bfloat16"])
    estimated = [each for each in found if each.expected and each.expected.time_source == "estimated"]
    assert len(estimated) > 15
    for each in estimated:
        assert each[each.expected.name].reason not in ("not applicable", "wrong direction")


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    assert "pip install lightgbm" in mi.explore(UNRECORDED, target="MI300X").outlook.why_no_time
    report = mi.sweep([RECORDED, *mi.Problem.parse(UNRECORDED)], target="MI300X")
    assert (report.total(), json.loads(report.to_json())["totals"]["time_ms"]) == ((None, 1), None)
    text = " ".join(str(report).split())
    assert "There is no total for MI300X with ROCm 10.2: 1 of 2 layers have no time" in text
    assert "Where the arithmetic is" in text


def test_another_find_db(tmp_path):
    database = tmp_path / "newer.HIP.fdb.txt"
    database.write_text(f"{RECORDED.db_key}=ConvHipConv:0.01,64,miopenConvolutionFwdAlgoDirect;GemmFwdRest:9,0,x\n")
    found, other = mi.explore([RECORDED, UNRECORDED], target="MI300X", database=database)
    assert (found.expected.name, found.expected.time_ms, found.setup.database) == ("ConvHipConv", 0.01, database.name)
    assert other.expected == mi.explore(UNRECORDED, target="MI300X").expected  # as one record teaches nothing
    assert "ConvHipConv" in cli("explore", "--target", "MI300X", "--database", database, RECORDED.db_key).stdout
    assert mi.sweep(RECORDED.driver_command, target="MI300X", database=database).total() == (0.01, 0)
    for wrong, words in (
        (tmp_path / "none", "Cannot read"),
        (tmp_path, "no find-db in"),
        (__file__, "not a find-db"),
        (3, "must be the path"),
    ):
        with pytest.raises(mi.ArgumentError, match=words):
            mi.explore(RECORDED, target="MI300X", database=wrong)
    with pytest.raises(mi.ArgumentError, match="another architecture"):
        mi.explore(RECORDED, target="MI300X", database=database.rename(tmp_path / "gfx90a68.HIP.fdb.txt"))


def test_a_users_record_is_shown_as_theirs_however_it_comes(tmp_path):
    record = f"{RECORDED.db_key}=ConvDirectNaiveConvFwd:5072.33,0,miopenConvolutionFwdAlgoDirect"
    solutions = mi.explore(record, target="MI300X")
    assert (solutions.expected.time_ms, solutions.expected.yours) == (5072.33, True)
    assert f"overrides {solutions.best_recorded.name}" in solutions.findings[0].text
    (tmp_path / "mine.ufdb.txt").write_text(record + "\r\n")
    for given in record, tmp_path / "mine.ufdb.txt":
        assert "5,072 ms, your record" in cli("explore", "--target", "gfx1201", given).stdout
    assert mi.sweep(tmp_path / "mine.ufdb.txt", target="gfx1201").total() == (5072.33, 0)
    (amds,) = (line for line in lines_of("gfx942130.HIP.fdb.txt") if line.startswith(RECORDED.db_key + "="))
    assert not mi.explore(amds, target="MI300X").expected.yours


def test_on_a_real_gpu_only_the_local_librarys_solvers_count():
    """A test double for a GPU under Debian's MIOpen: a target's answer, with its Setup marked as real."""
    solutions = mi.explore("512-28-28-1x1-128-28-28-128-0x0-1x1-1x1-0-NHWC-NHWC-NHWC-FP16-F", target="MI300X")
    query = Query([solutions.problem], QueryOptions(), replace(config_for("MI300X"), virtual=False))
    (local,) = mi.Solutions.of([solutions.problem], query)
    assert local.expected.name == solutions.pick.name != solutions.expected.name


def test_what_miopen_cannot_run_is_explained():
    backward = mi.explore("convint8 -n 2 -c 4 -k 4 -F 2")
    assert (backward.expected, backward.pick, backward.findings[0].kind) == (None, None, "int8_backward")
    with pytest.raises(mi.DTypeError, match="only forward"):
        mi.Convolution(backward.problem).solution("backward_data")
    sliced = mi.TensorSpec((2, 4, 5, 5), strides=(400, 100, 20, 2))
    solutions = mi.explore(sliced, spec(4, 4, 3, 3))
    assert (solutions.findings[0].kind, solutions.problem.x) == ("unpacked", spec(2, 4, 5, 5))
