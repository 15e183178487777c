"""Queries that run no kernel. test_older_build.py also runs this file on Debian's MIOpen 6.4.3."""

import html
import itertools
import json
import os
import pickle
import re
import sys

import pytest

import pymiopen as mi
from pymiopen._gpu.workers.process import Worker
from pymiopen._ops.solvers import query_tasks
from pymiopen._ops.solvers.table import solver_table
from pymiopen._virtual.install import install
from pymiopen._virtual.launch import WITHOUT_ASSEMBLY
from support import DIRECTIONS, cli, has_ck, sample, spec

pytestmark = pytest.mark.virtual

SMALL = mi.Problem(spec(2, 16, 14, 14), spec(32, 16, 3, 3), padding=1)


def kinds(solutions):
    return {finding.kind: finding for finding in solutions.findings}


def test_every_solver_is_applicable_or_has_a_reason():
    solutions = mi.explore(SMALL, workspace_limit="100 KiB")
    assert {"ConvOclDirectFwd", "ConvDirectNaiveConvFwd"} <= {each.name for each in solutions}
    assert sorted(each.id for each in (*solutions, *solutions.rejected)) == sorted(solver_table())
    for solver, applicable, reason in [
        ("GemmFwdRest", True, "over the workspace limit"),
        ("GemmBwdRest", False, "wrong direction"),
        ("GemmFwd1x1_0_1", False, "not applicable"),
        (216, False, "absent from this build"),
        (9999, None, "unknown"),
    ]:
        assert solver not in solutions
        assert solutions[solver].applicable is applicable
        assert solutions[solver].reason.startswith(reason)
    assert (solutions[9999].name, solutions["GemmFwdRest"].workspace_size) == ("#9999", 16 * 9 * 14 * 14 * 4)
    assert "nonsense" not in solutions
    assert solutions[137].reason.startswith("absent from this build: it has no Composable Kernel") != has_ck()
    assert has_ck() or (137 not in solutions and solutions[137].applicable is False)


def test_invented_times_are_never_shown_and_the_build_is_named():
    solutions = mi.explore(SMALL)
    assert {(each.time_ms, each.time_source) for each in solutions.ranked} == {(None, "none")}
    assert {each.time_source for each in solutions} <= {"estimated", "none"}
    assert solutions.pick.usable
    assert solutions.setup.has_ck == has_ck()
    for text in (str(solutions), html.unescape(solutions._repr_html_())):
        assert re.search(f"Debian's libmiopen1 {re.escape(install().version)}.*not AMD's own build", text)
        assert "Virtual MI210" in text
        assert "Database:" in text


def test_a_problem_arrays_or_text():
    wanted = mi.explore(SMALL).to_dict()
    assert mi.explore(sample(SMALL.x.shape), mi.TensorSpec(SMALL.w.shape), padding=1).to_dict() == wanted
    assert mi.explore(SMALL.db_key).to_dict() == mi.explore([SMALL])[0].to_dict() == wanted
    assert [each.problem.direction for each in mi.explore(SMALL.driver_command + " -F 0")] == list(DIRECTIONS)
    for arguments, keywords in [
        ((3,), {}),
        ((SMALL,), {"padding": 1}),
        ((SMALL,), {"target": "H100"}),
        ((SMALL.x, SMALL.w), {"pad": 1}),
    ]:
        with pytest.raises(mi.ArgumentError):
            mi.explore(*arguments, **keywords)


@pytest.mark.parametrize(
    "command",
    [
        "conv -n 2 -c 16 -H 14 -W 14 -k 32 -p 1 -q 1 -F 1",
        "convfp16 -n 8 -c 64 -H 7 -W 7 -k 32 -y 1 -x 1 -u 2 -v 2 -F 2",
        "convbfp16 -n 4 -c 8 -k 8 -g 2 -I NHWC -f NHWC -O NHWC -F 4",
        "conv -n 1 -c 4 -k 4 -_ 3 -! 5 -H 6 -W 6 -F 1",
        "conv -m trans -n 2 -c 8 -H 9 -W 9 -k 4 -u 2 -v 2 -F 1",
        "convfp16 -n 128 -c 256 -H 14 -W 14 -k 256 -p 1 -q 1 -F 1",
    ],
)
def test_the_solutions_agree_with_miopendriver(command):
    variables = dict.fromkeys(WITHOUT_ASSEMBLY, "1") | {"PYMIOPEN_VIRTUAL_BUILD": install().name}
    options = ["--skip-kernels", "--", "MIOpenDriver", *f"{command} -S 0 -V 0 -G 1".split()]
    listing = cli("virtual", "run", *options, "-i", "1", env=variables, status=None).stdout
    theirs = [
        (int(id), name, int(size)) for id, size, name in re.findall(r"- id: (\d+) .* ws: (\d+), name: (\S+)", listing)
    ]
    solutions = mi.explore(f"MIOpenDriver {command}")
    assert theirs
    ours = [(each.id, each.name, each.workspace_size) for each in solutions.ranked]
    fast = list(itertools.takewhile(lambda each: "Naive" not in each[1], theirs))  # ours has the naive solver later
    assert ours[: len(fast)] == fast
    assert set(theirs) <= set(ours)
    assert solutions.miopen_pick.id == theirs[0][0]


@pytest.mark.parametrize(
    "x, w, keywords",
    [
        (spec(2, 1, 5, 1, layout="NHWC"), spec(1, 1, 3, 1, layout="NHWC"), {}),
        (spec(2, 1, 5, 5, layout="NHWC"), spec(4, 1, 3, 3, layout="NHWC"), {}),
        (spec(2, 4, 1, 1, layout="NHWC"), spec(4, 4, 1, 1, layout="NHWC"), {"direction": "backward_weights"}),
        (spec(2, 4, 9, layout="NWC"), spec(4, 2, 2, layout="NWC"), {"groups": 2, "padding": "same"}),
        (spec(2, 4, 5, 5, dtype="int8"), spec(4, 4, 3, 3, dtype="int8"), {}),
        (
            spec(2, 4, 5, 5),
            spec(4, 2, 3, 3),
            {"transposed": True, "stride": 2, "output_padding": 1, "direction": "backward_data"},
        ),
    ],
)
def test_miopen_finds_our_record_under_awkward_keys(x, w, keywords):
    solutions = mi.explore(x, w, **keywords)
    assert solutions.pick
    assert None not in {each.applicable for each in solutions.rejected}


def test_a_huge_problem_has_exact_sizes_and_findings():
    solutions = mi.explore(
        spec(1, 96, 1024, 1024, 1024, dtype="float16"), spec(32, 96, 3, 3, 3, dtype="float16"), target="gfx942"
    )
    found = kinds(solutions)
    assert [each.name for each in solutions if each.solver.needs != "ck"] == ["ConvDirectNaiveConvFwd"]
    assert "103,079,215,104" in found["int_max"].text
    assert "128 overlapping slices along D" in found["int_max"].remedy  # 10 planes of x fit, and give 8 of y's 1022
    if solutions.setup.database:  # which Debian's older build lacks
        assert solutions.expected.name == "ConvHipImplicitGemm3DGroupFwdXdlops"
    assert "exceeds the GPU's memory" in found["workspace_memory"].text


def test_int_max_is_where_the_finding_starts():
    within, past, batch = mi.explore(
        [
            mi.Problem(spec(*shape), spec(1, 1, 1, 1))
            for shape in ((1, 1, 1, 2**31 - 1), (1, 1, 2, 2**30), (5, 1, 2, 2**29))
        ]
    )
    assert "int_max" not in kinds(within)
    assert "overlapping slices" in kinds(past)["int_max"].remedy
    assert "each of one image" in kinds(batch)["int_max"].remedy


def test_a_mixed_layout_and_an_impossible_geometry_are_findings():
    mixed, impossible = mi.explore(
        f"{SMALL.driver_command} -O NHWC\nMIOpenDriver conv -m trans -H 4 -W 4 -x 1 -y 1 -p 2 -q 2 -F 1"
    )
    assert (mixed.pick, impossible.pick) == (None, None)
    assert "torch.channels_last" in kinds(mixed)["mixed_layout"].remedy
    assert "impossible" in kinds(impossible)


@pytest.mark.parametrize("question", ["applicable", "offered"])
def test_a_problem_that_crashes_the_query_spoils_only_its_own_answer(question, monkeypatch):
    """A test double: no valid problem is known to crash a query, so the worker is made to."""
    call, fatal = Worker.call, SMALL.replace(dtype="float16")

    def crashing(worker, timeout, task, *arguments):
        if task is getattr(query_tasks, question) and fatal in arguments[0]:
            call(worker, 60, os.abort)
        return call(worker, timeout, task, *arguments)

    monkeypatch.setattr(Worker, "call", crashing)
    found = mi.explore([SMALL, fatal, SMALL.replace(direction="backward_data")])
    assert [bool(each.miopen_pick) for each in found] == [True, False, True]
    assert bool(found[1].pick) == (question == "offered")
    assert "SIGABRT" in kinds(found[1])["query_failed"].text
    assert "SIGABRT" in pickle.loads(pickle.dumps(found[1])).failure
    assert found[1]["ConvDirectNaiveConvFwd"].applicable is (True if question == "offered" else None)


def test_unpickled_solutions_answer_as_the_first_did():
    solutions, other = mi.explore(SMALL), SMALL.replace(dtype="float16")
    again = pickle.loads(pickle.dumps(solutions))
    assert (again.failure, again.through_pymiopen) == ("", False)
    assert again.what_if(other).pick == solutions.what_if(other).pick


def test_miopens_own_offer_is_asked_for_only_when_it_is_looked_at(monkeypatch):
    call, tasks = Worker.call, []
    monkeypatch.setattr(Worker, "call", lambda *arguments: tasks.append(arguments[2]) or call(*arguments))
    found = mi.explore([f"{problem.db_key}=GemmFwdRest:0.5,0,x" for problem in (SMALL, SMALL.replace(dtype="float16"))])
    assert [solutions.expected.name for solutions in found] == ["GemmFwdRest"] * 2
    assert query_tasks.offered not in tasks
    assert all(solutions.miopen_pick for solutions in found)
    assert tasks.count(query_tasks.offered) == 1


def test_a_late_question_is_asked_under_the_variables_of_the_call(monkeypatch):
    with monkeypatch.context() as patched:
        patched.setenv("MIOPEN_DEBUG_CONV_GEMM", "0")
        solutions = mi.explore(SMALL)
    assert "GEMM" not in {solution.algorithm for solution in (*solutions, solutions.miopen_pick)}


def test_there_is_one_solution_which_is_frozen_and_has_a_short_repr():
    solutions = mi.explore(f"{SMALL.db_key}=GemmFwdRest:0.5,0,x")
    assert mi.Solution is type(solutions.expected) is type(solutions.pick)
    assert pickle.loads(pickle.dumps(solutions.pick)) == solutions.pick
    with pytest.raises(AttributeError):
        solutions.pick.workspace_size = 0
    assert repr(solutions.expected) == "<Solution GemmFwdRest (id 91, GEMM); workspace 110.2 KiB; 0.5 ms, your record>"
    for value in (solutions, solutions.setup, mi.explore([SMALL]), mi.compare(SMALL), mi.diagnose("no news")):
        assert len(repr(value)) < 120


def test_the_users_find_db_decides_miopens_pick_and_is_not_written(tmp_path, monkeypatch):
    version = mi.explore(SMALL).setup.version.replace(".", "_")
    database = tmp_path / f"gfx90a68.HIP.{version}_.ufdb.txt"
    database.write_text(record := f"{SMALL.db_key}=ConvOclDirectFwd:0.5,0,miopenConvolutionFwdAlgoDirect\n")
    monkeypatch.setenv("MIOPEN_USER_DB_PATH", str(tmp_path))
    solutions = mi.explore(SMALL)
    assert (solutions.miopen_pick.name, solutions.pick.name, solutions.pick.time_ms) == (
        "ConvOclDirectFwd",
        "ConvOclDirectFwd",
        0.5,
    )
    assert "GemmFwdRest" in solutions
    assert (list(tmp_path.iterdir()), database.read_text()) == ([database], record)


def test_tables_keep_solver_names_as_text():
    name = "ConvOclBwdWrW2<1>"  # its record gives it a row, whether or not it applies
    solutions = mi.explore(f"{SMALL.replace(direction='backward_weights').db_key}={name}:1,0,x")
    assert name in str(solutions)
    assert "ConvOclBwdWrW2&lt;1&gt;" in solutions._repr_html_()
    frame = solutions.to_pandas(rejected=True)
    assert len(frame) == len(solver_table())
    assert {each.name for each in solutions} <= set(frame.name[: len(solutions) + 5])
    assert mi.Solutions.from_dict(json.loads(json.dumps(solutions.to_dict()))).to_dict() == solutions.to_dict()


def test_missing_extras_are_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(mi.LibraryNotFoundError, match="pip install pandas"):
        mi.explore(SMALL).to_pandas()


def test_problems_that_are_shared_among_workers_get_the_same_answers(monkeypatch):
    def answers():
        found = mi.explore([f"conv -n {batch} -c 8 -k 8 -y {1 + batch % 2} -F 1" for batch in range(1, 10)])
        return [[(solution.name, solution.workspace_size) for solution in solutions] for solutions in found]

    alone = answers()
    for name, value in {"_OFFERS_PER_WORKER": 2, "_LISTS_PER_WORKER": 2, "cores": lambda: 3}.items():
        monkeypatch.setattr(f"pymiopen._explorer.listing.query.{name}", value)
    assert answers() == alone
