"""Prints its worker's process id, and then waits for a task that never ends."""

import os
import signal

from pymiopen._gpu.workers.config import WorkerConfig
from pymiopen._gpu.workers.process import Worker

worker = Worker(WorkerConfig())
print(worker.call(60, os.getpid), flush=True)
worker.call(None, signal.pause)
