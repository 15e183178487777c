"""python -m pymiopen.torch."""

import pickle
import sys
import zipapp

import pytest
import torch

import pymiopen as mi
from support import ROOT, run

NOTHING_TAKEN = [
    "pymiopen took no call: this PyTorch is not built for ROCm.\n",
    "pymiopen took no call: no convolution or norm ran on a GPU.\n",
]
PROGRAM = (ROOT / "tests/pytorch/programs/app.py").read_text()


@pytest.fixture
def app(tmp_path):
    (tmp_path / "beside.py").touch()
    (tmp_path / "my app.py").write_text(PROGRAM)
    return tmp_path / "my app.py"


def launched(*words, status, **options):
    return run(sys.executable, "-m", "pymiopen.torch", *words, status=status, **options)


def test_a_program_keeps_its_arguments_output_and_status_and_is_the_first_to_import_pytorch(app):
    words = ["--convolve", "--everything", "-h", "two words"]
    plain, ours = run(sys.executable, app, *words, status=3), launched("--everything", app, *words, status=3)
    assert ours.stdout == plain.stdout
    assert " False " in ours.stdout
    assert ours.stderr.endswith(
        "pymiopen took 1 call of 1 layer:\n  Conv2d (forward float32 NCHW 1x1x4x4 * 1x1x3x3): everything=True\n"
    )


@pytest.mark.parametrize(
    "words", [["-m", "tool"], ["tool"], ["tool.pyz"], ["-m", "script"], ["script.py"]], ids=" ".join
)
def test_main_is_as_python_makes_it_and_outlasts_the_programs_body(words, tmp_path):
    (tmp_path / "tool").mkdir()
    for file, text in {
        "tool/__main__.py": PROGRAM,
        "script.py": PROGRAM,
        "tool/beside.py": "",
        "beside.py": "",
    }.items():
        (tmp_path / file).write_text(text)
    zipapp.create_archive(tmp_path / "tool")
    plain, ours = run(sys.executable, *words, status=3, cwd=tmp_path), launched(*words, status=3, cwd=tmp_path)
    assert (ours.stdout, ours.stderr) == (plain.stdout, "")
    assert ours.stdout.endswith("Own\n")


def test_a_program_may_first_meet_pytorch_in_a_pickled_model(app):
    app.with_name("model").write_bytes(pickle.dumps(mi.torch.convert(torch.nn.Conv2d(1, 2, 1))))
    app.write_text("import pickle; print(pickle.load(open('model', 'rb')).out_channels)")
    assert launched(app, status=0, cwd=app.parent).stdout == "2\n"


@pytest.mark.slow
def test_it_says_when_it_took_nothing(app):
    assert launched(app, "--convolve", status=3).stderr in NOTHING_TAKEN


@pytest.mark.slow
def test_a_program_that_uses_pymiopen_itself(app):
    app.write_text("import pymiopen as mi; print(mi.torch.enable())")
    assert launched(app, status=0).stdout in NOTHING_TAKEN


def test_a_module_and_a_program_that_fails(app):
    (app.parent / "tool.py").write_text("import sys; print(__name__, sys.argv[1:]); 1 / 0")
    result = launched("-m", "tool", "-x", status=1, cwd=app.parent)
    assert (result.stdout, result.stderr.splitlines()[-1]) == (
        "__main__ ['-x']\n",
        "ZeroDivisionError: division by zero",
    )


@pytest.mark.parametrize(
    "words, said", [((), "Usage"), (("--every",), "Usage"), (("absent.py",), "no file 'absent.py'")]
)
def test_a_mistake_is_named(words, said):
    assert said in launched(*words, status=2).stderr
