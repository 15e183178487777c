"""The versions of Debian's MIOpen that pymiopen is tested with."""

import re

SUITES = ("experimental", "unstable", "testing", "stable")
TESTED = "7.2.4"
_TESTED_FOR_QUERIES = "6.4.3"


def upstream(version: str) -> str:
    """Returns the ROCm release in a package version, such as 7.2.4 for 7.2.4+dfsg-1."""
    return re.split(r"[-+~]", version.rpartition(":")[2])[0]


def caveat(version: str) -> str:
    """Returns a warning about a package version, or "" for the tested version."""
    if upstream(version) == TESTED:
        return ""
    if upstream(version) == _TESTED_FOR_QUERIES:
        return f"MIOpen {version} is tested for queries only: it cannot compile kernels on the virtual device."
    return f"MIOpen {version} is untested: pymiopen is tested with {TESTED}. A newer pymiopen may know it."
