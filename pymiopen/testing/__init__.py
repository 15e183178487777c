"""Helpers for tests: random tensors, comparison, and the pytest plugin."""

from typing import TYPE_CHECKING

from pymiopen._lazy import exports

if TYPE_CHECKING:
    from pymiopen.reference.sampling import random as random
    from pymiopen.testing.assertions import assert_close as assert_close
else:
    __all__, __getattr__ = exports(
        __name__,
        {
            "reference.sampling": "random",
            "testing.assertions": "assert_close",
        },
    )
