"""Every example, notebook and snippet of the manual runs."""

import doctest
import inspect
import re
import shutil
import sys

import numpy as np
import pytest

import pymiopen as mi
from pymiopen._virtual.tools import host_python
from support import ROOT, cli, host_environment, run

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("name, oks", [("fused_conv_bias_relu", 4), ("apex_conv_bias", 4), ("resnet_block", 2)])
@pytest.mark.quick_cases(1)
def test_an_example(name, oks):
    assert run(sys.executable, ROOT / f"examples/{name}.py").stdout.count("OK  ") >= oks


@pytest.mark.slow
def test_resnet18_names_the_picture_with_pytorchs_logits():
    text = run(sys.executable, ROOT / "examples/resnet18.py", "--check").stdout
    assert "OK  the logits" in text
    assert "uniform" in text


@pytest.mark.without_ck
@pytest.mark.slow
@pytest.mark.parametrize(
    "solvers, status, words",
    [
        ([], 1, "absent from this build: it has no Composable Kernel (CK).\n0 of 18 passed"),
        (["ConvDirectNaiveConvFwd"], 0, "compiles for forward float32 NCHW 1x96x16384x16384"),
        (["GemmFwdRest"], 1, "FAILS  GemmFwdRest compiles up to"),
    ],
)
def test_the_large_stride_sweep_passes_only_if_it_compiled_past_int_max(solvers, status, words):
    example = ROOT / "examples/large_stride_sweep.py"
    assert (
        words
        in run(host_python(), example, "--target", "gfx942", *solvers, status=status, env=host_environment()).stdout
    )


@pytest.mark.parametrize("name", ["raw_find_2", "raw_lstm"])
@pytest.mark.slow
def test_an_example_of_the_c_api(name):
    assert run(sys.executable, ROOT / f"examples/{name}.py").stdout.startswith("OK  ")


@pytest.mark.virtual
@pytest.mark.parametrize(
    "name, kernel",
    [
        ("explore_solvers", "python3"),
        ("model_verdict", "python3"),
        ("fusion_and_workspace", "pymiopen-gfx90a"),
    ],
)
@pytest.mark.slow
def test_a_notebook(name, kernel, tmp_path, monkeypatch):
    import nbformat
    from nbclient import NotebookClient

    cli("virtual", "kernel", "--prefix", tmp_path)
    run(host_python(), "-m", "ipykernel", "install", "--prefix", tmp_path, env=host_environment())
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "share/jupyter"))
    notebook = nbformat.read(ROOT / f"examples/{name}.ipynb", 4)
    assert all(cell.outputs or "import" in cell.source for cell in notebook.cells if cell.cell_type == "code")
    client = NotebookClient(notebook, kernel_name=kernel, resources={"metadata": {"path": ROOT / "examples"}})
    client.execute(env=host_environment())
    shown = {kind for cell in notebook.cells for output in cell.get("outputs", ()) for kind in output.get("data", ())}
    assert shown >= {"text/html", "image/png"}
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []


def snippets(page, language):
    """A block after the comment <!-- needs hardware --> or <!-- setup --> is not run here."""
    blocks = re.findall(rf"^(<!--.*-->\n)?```{language}\n((?:.*\n)*?)```", page.read_text(), re.M)
    return [code for marker, code in blocks if not marker]


@pytest.mark.virtual
@pytest.mark.parametrize("page", [page for page in PAGES if snippets(page, "python")], ids=lambda page: page.stem)
@pytest.mark.quick_cases(1)
def test_the_python_of_a_page(page, tmp_path):
    (tmp_path / "test_page.py").write_text("\n".join(snippets(page, "python")))
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    has_tests = "def test_" in page.read_text()
    run(sys.executable, *["-m", "pytest"] * has_tests, "test_page.py", cwd=tmp_path)


@pytest.mark.virtual
@pytest.mark.parametrize("page", [page for page in PAGES if snippets(page, "sh")], ids=lambda page: page.stem)
@pytest.mark.quick_cases(2)
def test_the_commands_of_a_page(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    variables = host_environment(JUPYTER_DATA_DIR=str(tmp_path))
    variables["PATH"] = f"{host_python().parent}:{variables['PATH']}"
    run("bash", "-ec", "\n".join(snippets(page, "sh")), cwd=tmp_path, env=variables)


def test_links_lead_somewhere_and_the_api_page_has_every_public_name():
    for page in PAGES:
        for link, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / link if link else page
            assert path.exists(), (page, link)
            headings = re.findall(r"^#+ \[?([^]\n]*)", path.read_text(), re.M) if anchor else [""]
            assert anchor in {re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings}, (
                page,
                anchor,
            )
    words = set(re.findall(r"\w+", (ROOT / "docs/api.md").read_text()))
    assert {*mi.__all__, *mi.reference.__all__, *mi.testing.__all__, *mi.torch.__all__} <= words


def public_callables():
    for module in (mi, mi.reference, mi.testing, mi.torch):
        for value in (getattr(module, name) for name in module.__all__):
            if inspect.isfunction(value):
                yield value, value.__doc__
            elif inspect.isclass(value) and not issubclass(value, BaseException):
                for name, member in inspect.getmembers(
                    value, lambda each: inspect.isfunction(each) or inspect.ismethod(each)
                ):
                    ours = member.__module__.startswith("pymiopen") and member.__code__.co_filename.endswith(".py")
                    if ours and (name in ("__init__", "__call__") or not name.startswith("_")):
                        yield member, value.__doc__ if name == "__init__" else inspect.getdoc(getattr(value, name))


def test_help_explains_every_parameter_of_every_public_call():
    unexplained = [
        f"{function.__qualname__}({name})"
        for function, text in public_callables()
        for name, parameter in [("", None), *inspect.signature(function).parameters.items()]
        if name != "self" and not name.startswith("_") and function is not mi.DeviceArray.__init__  # not for users
        if not text or (parameter and (not re.search(rf"\b{name}\b", text) or parameter.annotation is parameter.empty))
    ]
    assert unexplained == []


def with_examples():
    documented = {"pymiopen": mi.__doc__} | {function.__qualname__: text for function, text in public_callables()}
    return {name: text for name, text in documented.items() if text and ">>>" in text}


@pytest.mark.virtual
@pytest.mark.parametrize("name", with_examples())
def test_the_example_in_a_docstring(name):
    test = doctest.DocTestParser().get_doctest(with_examples()[name], {"mi": mi, "np": np}, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(test)
    assert attempted and not failed


def test_the_main_names_say_what_they_return_and_raise_and_have_an_example():
    for function in (mi.conv, mi.batch_norm, mi.group_norm, mi.to_device, mi.explain, mi.explore, mi.sweep, mi.diff):
        assert all(f"{title}:" in function.__doc__ for title in ("Args", "Returns", "Raises", "Examples")), function


def test_the_changelog_starts_with_this_version():
    assert re.search("^## (.*)", (ROOT / "CHANGELOG.md").read_text(), re.M)[1] == mi.__version__
