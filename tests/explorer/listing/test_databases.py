"""AMD's own find-dbs are the oracle."""

import random
from collections import Counter

import pytest

import pymiopen as mi
from pymiopen._ops.solvers.table import find_solver
from pymiopen._virtual.install import install
from support import has_ck

pytestmark = pytest.mark.virtual

RECORDED = "MIOpenDriver convfp16 -n 256 -c 256 -H 14 -W 14 -k 256 -p 1 -q 1 -F 1"


def survey(target, database):
    """Counts how each of 5,000 random records fares."""
    lines = (install().prefix / "share/miopen/db" / database).read_text().splitlines()
    outcomes, records = Counter(), {}
    for key, _, entries in (line.partition("=") for line in random.Random(0).sample(lines, 5000)):
        try:
            (problem,) = mi.Problem.parse(key)
        except mi.ParseError as error:
            assert "impossible geometry" in str(error) or "filter spans" in str(error)
            outcomes["impossible geometry"] += 1
            continue
        assert problem.db_key == key
        records[problem] = {
            name: rest.split(",") for name, _, rest in (entry.partition(":") for entry in entries.split(";"))
        }
    for solutions in mi.explore(list(records), target=target):
        trouble = set()
        for name, (time, size, _) in records[solutions.problem].items():
            solution = solutions[name]
            assert (solution.time_ms, solution.time_source) == (float(time), "database")
            assert solution.reason != "wrong direction"
            if not solution.applicable and find_solver(name).needs not in ("ck", "mlir"):
                trouble.add("a recorded solver no longer applies")
            elif solution.workspace_size != int(size):
                trouble.add("stale workspace size")
        outcomes[min(trouble, default="equal")] += 1
    return outcomes


@pytest.mark.parametrize(
    "target, database, least",
    [
        ("gfx942", "gfx942130.HIP.fdb.txt", 4975),
        pytest.param("gfx90a", "gfx90a68.HIP.fdb.txt", 4900, marks=pytest.mark.slow),
    ],
)
@pytest.mark.slow
def test_records_come_back_as_recorded(target, database, least):
    outcomes = survey(target, database)
    print(target, dict(outcomes))
    assert outcomes.total() == 5000
    assert outcomes["equal"] >= least, outcomes


def test_amds_times_stand_beside_this_builds_pick():
    solutions = mi.explore(RECORDED, target="MI300X")
    best = solutions.best_recorded
    assert (best.name, best.in_build, best.time_source) == ("ConvHipImplicitGemmGroupFwdXdlops", has_ck(), "database")
    assert has_ck() or (solutions.miopen_pick.id, solutions.pick.name) == (107, "GemmFwdRest")
    assert (solutions.pick is best) == has_ck()
    assert {"faster_layout"} == {finding.kind for finding in solutions.findings}
    assert best.name in str(solutions)
    assert "gfx942130.HIP.fdb.txt" in str(solutions)
    assert best.name in [label.get_text() for label in solutions.plot().axes[0].texts]


def test_solvers_known_to_be_wrong_are_marked():
    found = mi.explore("convfp16 -n 256 -c 256 -k 256 -H 224 -W 224 -I NHWC -f NHWC -O NHWC", target="gfx942")
    assert [[each.id for each in solutions if each.known_wrong] for solutions in found] == [[107], [108], [110]]
    for solutions in found:
        assert solutions.pick.naive
        assert "known_wrong" in {finding.kind for finding in solutions.findings}


def test_compare_gives_one_table():
    table = mi.compare(RECORDED, targets=["gfx942", "gfx1100"], layouts=["NCHW", "NHWC"], dtypes=["float16", "float32"])
    frame = table.to_pandas()
    assert len(frame.groupby(["target", "layout", "dtype"])) == len(frame) == 8
    assert frame[frame.target == "gfx1100"].best_recorded_ms.isna().all()
    assert frame.best_recorded_ms[0] == mi.explore(RECORDED, target="gfx942").best_recorded.time_ms
    assert "none for gfx1100" in str(table)
