import os
import pathlib

import pytest

import pymiopen as mi


def test_private(miopen_handle, worker_id):
    folders = os.environ["MIOPEN_USER_DB_PATH"], os.environ["MIOPEN_CUSTOM_CACHE_DIR"]
    pathlib.Path(worker_id).write_text("\n".join(folders))


def test_seeds(miopen_random, worker_id):
    first, second = (miopen_random(mi.TensorSpec((4,))).numpy().tolist() for _ in range(2))
    assert first != second
    pathlib.Path(f"seeds-{worker_id}").write_text(str(first))


@pytest.mark.miopen_arch("gfx90a", "gfx94")
@pytest.mark.miopen_needs_solver("GemmFwdRest")
@pytest.mark.miopen_memory("1 MiB")
def test_met():
    pass


@pytest.mark.miopen_arch("gfx11")
def test_arch():
    pytest.fail("This test must not run.")


@pytest.mark.miopen_needs_solver("GemmFwdRest", "ConvHipConv", 9999)
def test_solver():
    pytest.fail("This test must not run.")


@pytest.mark.miopen_memory("1 TiB")
def test_memory():
    pytest.fail("This test must not run.")


@pytest.mark.miopen_large
def test_large():
    pytest.fail("This test must not run.")
