import pytest


@pytest.mark.miopen_arch("gfx90a")
def test_it():
    pass
