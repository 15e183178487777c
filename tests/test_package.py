"""The package works outside the checkout, in a new environment."""

import shutil
import zipfile

import pytest

from pymiopen._virtual.tools import host_python
from support import ROOT, host_environment, run

pytestmark = pytest.mark.virtual


@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.slow
def test_an_installed_package_runs_on_the_virtual_device(source, tmp_path):
    options = {"cwd": tmp_path, "env": host_environment()}
    checkout = tmp_path / "checkout"
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).stdout.splitlines():
        if (ROOT / name).exists():
            (checkout / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, checkout / name)
    if source == "wheel":
        run(host_python(), "-m", "pip", "wheel", "--no-deps", checkout, **options)
        (wheel,) = tmp_path.glob("pymiopen-*-py3-none-any.whl")
        assert "pymiopen/py.typed" in zipfile.ZipFile(wheel).namelist()
        requirement = f"{wheel}[virtual]"
    else:
        for words in ("init", "add .", "-c user.name=test -c user.email=test@invalid commit -m test"):
            run("git", *words.split(), cwd=checkout)
        requirement = f"pymiopen[virtual] @ git+file://localhost{checkout}"
    run(host_python(), "-m", "venv", "env", **options)
    run("env/bin/pip", "install", "--no-compile", requirement, **options)
    shutil.rmtree(checkout)

    demo = run(
        "env/bin/pymiopen", "virtual", "run", "--", "python", ROOT / "examples/fused_conv_bias_relu.py", **options
    )
    assert demo.stdout.count("OK  ") == 7
    log = ROOT / "examples/small_model.log"
    run("env/bin/pymiopen", "sweep", log, "--target", "gfx942", "--html", "report.html", **options)
    assert "expect these convolutions" in (tmp_path / "report.html").read_text()
