"""The rig: Debian's real MIOpen, and pymiopen above it, on an NVIDIA GPU. docs/architecture.md describes it."""

import os


def is_running():
    """Whether this process is on the rig. One that it has started off the rig, or on the virtual device, is not."""
    return {"RIG_ARCH", "PYMIOPEN_LIBRARY"} <= set(os.environ) and "PYMIOPEN_VIRTUAL_TARGET" not in os.environ
