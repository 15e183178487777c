"""pymiopen doctor --full. On a GPU its parts run at their real sizes."""

import getpass
import os
import platform
import time
from functools import partial
from pathlib import Path
from unittest import mock

import pytest
import torch

import pymiopen as mi
from pymiopen._explorer.reports.display import Table
from pymiopen._ops.solvers.runner import SolverRunner
from pymiopen._virtual.targets import current_target
from pymiopen.cli.selftest import operations, pytorch, report, running, solvers
from pymiopen.cli.selftest.cases import LAYERS, problems_of
from pymiopen.cli.selftest.rows import Row, State
from pymiopen.torch._enable import enabling
from support import cli, in_new_process

SMALL, ROOM = current_target() is not None, 4 << 30
BAD = {State.WRONG, State.CRASHED, State.HUNG, State.ERROR}


def require_good(rows):
    assert [row for row in rows if row.state in BAD] == []
    assert any(row.state == State.OK for row in rows)


@pytest.mark.parametrize("layer", LAYERS if not SMALL else LAYERS[::7])
@pytest.mark.slow
def test_a_layers_solvers_and_plans(layer):
    require_good(solvers.every_solver(layer, SMALL, ROOM))
    assert [row.state for row in solvers.plans(layer, SMALL, ROOM)] == [State.OK] * 3


@pytest.mark.parametrize(
    "part",
    [
        operations.streams_and_graphs,
        operations.fusion,
        solvers.past_int_max,
        partial(operations.own_kernels, "float16", SMALL),
    ],
    ids=["streams", "fusion", "past INT_MAX", "kernels"],
)
@pytest.mark.slow
def test_the_other_parts(part):
    assert {row.state for row in part()} == {State.OK}


@pytest.mark.hardware
def test_pytorch_on_a_gpu():
    assert {row.state for row in pytorch.on("cuda", small=False)} == {State.OK}


@pytest.mark.virtual
@pytest.mark.slow
def test_pytorch_with_a_test_double(monkeypatch):
    """CPU tensors stand for the GPU's."""
    monkeypatch.setattr(torch.version, "hip", "7.0")
    monkeypatch.setattr(enabling, "GPU", "CPU")
    rows = pytorch.on("cpu", small=True)
    enabling._interceptors.cache_clear()
    assert [row for row in rows if row.state != State.OK] == []
    assert "ms under enable()" in rows[-1].detail


def test_every_layer_is_a_problem_at_both_sizes_and_none_runs_without_room():
    assert len({problem for layer in LAYERS for problem in problems_of(layer, small=False)}) == 90
    assert max(problem.multiply_adds for layer in LAYERS for problem in problems_of(layer, small=True)) < 1e7
    rows = solvers.every_solver("Whisper", True, 100) + solvers.plans("Whisper", True, 100)
    assert {(row.state, row.detail.partition(", and ")[2]) for row in rows} == {(State.NOT_RUN, "may use 100 B.")}


@pytest.mark.virtual
@pytest.mark.parametrize(
    "verdict, check, state, words",
    [
        ("wrong", "it differs", State.DISAGREES, "The list of faults lacks it."),
        ("wrong", None, State.WRONG, "The first-use check passes it."),
        ("crashed", None, State.DISAGREES, "Crashed."),
        ("right", "it differs", State.DISAGREES, "the first-use check says: it differs"),
    ],
)
def test_it_notes_where_a_guard_disagrees_with_a_solver(verdict, check, state, words):
    """The solver's verdict and the check's are test doubles."""
    problem = problems_of("Whisper", small=True)[0]
    runner = mock.Mock(SolverRunner)
    runner.verify.return_value, runner.check.return_value = mi.Verification("", verdict, 1, ""), check
    row = solvers._solver_row(mi.explore(problem)["GemmFwdRest"], runner, ROOM)
    assert (row.state, words in row.detail) == (state, True)


def with_a_planted_fault():
    with mock.patch.object(mi, "softmax", lambda x: mi.activation(x, "sigmoid")):
        return operations.own_kernels("float32", True)


def stage_of(**works):
    return lambda small, memory_limit: [[running.Part(name, name, work) for name, work in works.items()]]


def run_planted():
    with mock.patch.object(running, "_PART_SECONDS", 10):
        hung = running.run(True, stage_of(hang=partial(time.sleep, 100)))
    sections = hung | running.run(True, stage_of(crash=os.abort, fault=with_a_planted_fault))
    assert report.exit_status(hung) == 0
    assert report.exit_status(sections) == 1
    print(
        *(f"{row.state}: {row.case}" for rows in sections.values() for row in rows if row.state != State.OK), sep="\n"
    )


@pytest.mark.slow
def test_a_planted_crash_hang_and_fault_are_rows_and_the_rest_goes_on():
    tests = str(Path(__file__).parents[1])
    done = in_new_process(run_planted, env={"PYTHONPATH": os.pathsep.join([tests, os.getenv("PYTHONPATH", "")])})
    assert done.stdout.splitlines() == [
        "hung: hang",
        "CRASHED: crash",
        "WRONG: softmax, float32 channels_first",
        "WRONG: softmax, float32 channels_last",
    ]


def test_ctrl_c_keeps_what_has_finished(monkeypatch):
    def in_this_process(config, part):
        return part.work()

    def interrupt():
        raise KeyboardInterrupt

    def stages(small, memory_limit):
        return [
            [running.Part(name, name, work)] for name, work in [("a", lambda: [Row("a", State.OK)]), ("b", interrupt)]
        ]

    monkeypatch.setattr(running, "_run_in_worker", in_this_process)
    sections = running.run(True, stages)
    assert [rows[0].state for rows in sections.values()] == [State.OK, State.INTERRUPTED]
    assert report.exit_status(sections) == 130


def test_the_report_names_nobody_and_keeps_text_as_text():
    detail = f"{platform.node()}:{Path.home()}/a.cpp:7 in /tmp/pytest-of-{getpass.getuser()}/b | <b>x</b>\n[a](b)"
    sections = {"Fusion plans": [Row("a case", State.ERROR, detail)]}
    text = report.markdown(Table(["check"], [["MIOpen"]]), sections, virtual=False)
    assert r"| error | a case | HOST:\~/a.cpp:7 in /tmp/pytest-of-USER/b \| \<b\>x\</b\> \[a\](b) |" in text
    assert report.exit_status(sections) == 0


@pytest.mark.virtual
@pytest.mark.slow
def test_the_command_writes_one_file_and_leaves_the_users_databases_alone(tmp_path):
    """With two of the layers, so that it takes one minute and not ten."""
    (tmp_path / "sitecustomize.py").write_text(
        "from pymiopen.cli.selftest import cases\ncases.LAYERS = cases.LAYERS[-2:]\n"
    )
    folders = {name: tmp_path / name for name in ("MIOPEN_USER_DB_PATH", "MIOPEN_CUSTOM_CACHE_DIR")}
    variables = [f"{name}={folder}" for name, folder in (folders | {"PYTHONPATH": tmp_path}).items()]
    command = ["env", *variables, "python", "-m", "pymiopen", "doctor", "--full", "--output", tmp_path / "report.md"]
    assert "Every solver" in cli("virtual", "run", "--target", "gfx1100", "--", *command).stdout
    text = (tmp_path / "report.md").read_text()
    assert all(words in text for words in ("## Times", "GemmWrwUniversal", "a graph, replayed", "not built for ROCm"))
    assert str(Path.home()) not in text
    assert [path for folder in folders.values() for path in folder.rglob("*") if path.is_file()] == []
