import os
import sys


def test_it():
    assert "pymiopen.testing.plugin" in sys.modules
    assert not {"numpy", "cffi", "_cffi_backend", "rich", "pymiopen.errors"} & set(sys.modules)
    assert not [name for name in os.environ if "MIOPEN" in name]
