import pytest

import pymiopen as mi

COMMAND = "MIOpenDriver conv -n 1 -F 1"


@pytest.mark.parametrize(
    "function, switch",
    [(mi.sweep, "compile"), (mi.sweep, "verify"), (mi.sweep, "benchmark"), (mi.compare, "benchmark")],
)
def test_text_is_not_taken_for_true(function, switch):
    with pytest.raises(mi.ArgumentError, match=f"{switch} must be True or False, not 'false'"):
        function(COMMAND, **{switch: "false"})
