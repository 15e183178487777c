"""Writes 300 entries to a store, and reads between the writes. Takes the store's path and a prefix for the names."""

import sys
from pathlib import Path

from pymiopen._ops.solvers.store import Store

store = Store(Path(sys.argv[1]))
for number in range(300):
    store.write("topic", f"{sys.argv[2]}-{number}", "right")
    store.read("other")
