"""Captures stderr on a Python that has no os.memfd_create, and prints the text."""

import os

vars(os).pop("memfd_create", None)

from pymiopen._gpu.native.stderr import captured_stderr  # noqa: E402

with captured_stderr() as text:
    os.write(2, b"said")
print(text.decode())
