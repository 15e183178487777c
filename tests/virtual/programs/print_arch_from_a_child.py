#!/usr/bin/env python3
import subprocess
import sys

subprocess.run([sys.executable, "-c", "import pymiopen as mi; print(mi.Handle().arch)"])
