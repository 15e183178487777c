import os
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

import pymiopen as mi
from pymiopen._virtual import pruning, tools
from pymiopen._virtual.debian import mirrors
from pymiopen._virtual.install import install
from pymiopen._virtual.targets import find_target
from pymiopen._virtual.tools import host_python
from support import cli, host_environment, in_new_process

pytestmark = pytest.mark.virtual


def convolve_and_print_the_arch():
    x = np.ones((1, 2, 5, 5), "f")
    assert (mi.conv(x, x[:, :, :3, :3], np.ones(1, "f"), solver="GemmFwdRest") == 19).all()
    print(mi.Handle().arch)


@pytest.mark.parametrize("target", ["gfx908", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201"])
@pytest.mark.quick_cases(1)
def test_kernels_run_on_every_target(target):
    assert in_new_process(convolve_and_print_the_arch, device=("--target", target)).stdout == f"{target}\n"


@pytest.mark.parametrize("name", ["gfx942", "GFX942:sramecc+:xnack-", "MI300X", "AMD Instinct mi300x"])
def test_a_target_by_any_name(name):
    assert find_target(name).units == 304


def test_children_scripts_and_shells_inherit_the_device(tmp_path):
    script = tmp_path / "a script.py"
    shutil.copyfile(Path(__file__).with_name("programs") / "print_arch_from_a_child.py", script)
    script.chmod(0o755)
    for command in ([host_python(), script], [script], ["sh", "-c", 'python "$0"', script]):
        assert cli("virtual", "run", "--", *command).stdout == "gfx90a\n"


def test_the_exit_status_is_the_commands():
    cli("virtual", "run", "--", "sh", "-c", "exit 7", status=7)
    cli("virtual", "run", "--", "sh", "-c", "kill -TERM $$", status=128 + signal.SIGTERM)
    assert "command not found" in cli("virtual", "run", "--", "no-such-program", status=2).stderr
    assert "Did you mean gfx942" in cli("virtual", "run", "--target", "gxf942", "--", "true", status=2).stderr


def tune_with_an_empty_user_db():
    assert not list(Path(os.environ["MIOPEN_USER_DB_PATH"]).iterdir())
    conv = mi.Convolution(mi.TensorSpec((1, 2, 5, 5), layout="NHWC"), mi.TensorSpec((2, 2, 1, 1)))
    print(len(conv.tune().timings))


@pytest.mark.slow
def test_the_users_find_db_and_kernel_cache_are_never_touched(tmp_path):
    cache = str(tools.home().parents[1])
    variables = {"HOME": str(tmp_path), "XDG_CACHE_HOME": cache}
    variables |= dict.fromkeys(("MIOPEN_USER_DB_PATH", "MIOPEN_CUSTOM_CACHE_DIR"), str(tmp_path))
    assert in_new_process(tune_with_an_empty_user_db, device=("--target", "gfx1100"), env=variables).stdout == "1\n"
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_an_existing_rocm_installation_can_be_used(tmp_path):
    """Debian's tree stands in for AMD's."""
    variables = {"XDG_CACHE_HOME": str(tmp_path / "a cache")}
    assert "not a ROCm installation" in cli("virtual", "install", "--rocm", tmp_path, status=2, env=variables).stderr
    cli("virtual", "install", "--rocm", install().prefix, env=variables)
    done = in_new_process(convolve_and_print_the_arch, device=("--target", "gfx90a"), env=variables)
    assert done.stdout == "gfx90a\n"
    assert not list(tmp_path.rglob("build.json"))  # nothing was downloaded


def test_what_is_missing_is_named(tmp_path):
    def complaint(*options, **variables):
        return cli("virtual", "install", *options, status=2, env={"XDG_CACHE_HOME": str(tmp_path), **variables}).stderr

    text = complaint(PATH=str(tmp_path))
    for words in ("the program cc", "Debian and Ubuntu: sudo apt-get install gcc", "Fedora: sudo dnf install gcc"):
        assert words in text
    assert "Cannot use the Debian mirror" in complaint("--mirror", (tmp_path / "no-mirror").as_uri())
    assert "is not an http, https or file URL" in complaint(PYMIOPEN_MIRROR="ftp.debian.org")
    (tmp_path / "file").touch()
    assert "Cannot write" in complaint("--rocm", install().prefix, XDG_CACHE_HOME=str(tmp_path / "file"))


@pytest.mark.slow
def test_debians_own_packages_install_with_no_apt_and_survive_a_kill_and_a_twin(tmp_path):
    (tmp_path / "bin").mkdir()
    for program in ("cc", "as", "ld", "objdump"):
        (tmp_path / "bin" / program).symlink_to(shutil.which(program))
    mirror = mirrors.candidates(None)[0].url
    variables = host_environment(XDG_CACHE_HOME=str(tmp_path), PATH=str(tmp_path / "bin"), PYMIOPEN_MIRROR=mirror)
    command = [host_python(), "-m", "pymiopen", "virtual", "install", "--suite", "unstable"]
    options = {"env": variables, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, start_new_session=True, **options) as killed:
        assert any("Downloading" in line for line in killed.stdout)
        os.killpg(killed.pid, signal.SIGKILL)
    assert not list(tmp_path.rglob("build.json"))
    pair = [subprocess.Popen(command, **options) for _ in range(2)]
    outputs = [each.communicate()[0] for each in pair]
    assert [each.returncode for each in pair] == [0, 0], outputs
    assert sum("Downloading" in output for output in outputs) == 1
    assert not list(tmp_path.rglob("*.draft"))
    shutil.rmtree(tmp_path)


def test_only_folders_that_nothing_uses_are_pruned(tmp_path):
    folders = {
        name: tmp_path / f"runtime-{name}" for name in ("new", "mine", "theirs", "orphan", "unclaimed", "running")
    }
    for folder in (*folders.values(), tmp_path / "kernels-other", tmp_path / "runtime-next.draft"):
        (folder / "users").mkdir(parents=True)
    for name, user, python_path in (
        ("mine", "me", host_python()),
        ("theirs", "them", host_python()),
        ("orphan", "gone", tmp_path / "gone"),
    ):
        (folders[name] / "users" / user).symlink_to(python_path)
    pruning.hold(folders["running"])
    pruning.claim(folders["new"], "me")
    left = {each.name.partition("-")[2] for each in tmp_path.iterdir() if each.is_dir()}
    assert left == {"new", "theirs", "running", "other", "next.draft"}
    stale = install().folder / "runtime-000000000000"
    stale.mkdir(exist_ok=True)
    install()
    assert not stale.exists()
