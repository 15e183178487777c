"""Starts a long verification once a line arrives on standard input, and stays alive after Ctrl-C."""

import sys

import pymiopen as mi

solutions = mi.explore("conv -n 64 -c 256 -k 256 -H 56 -W 56 -F 1")
try:
    print(flush=True)
    sys.stdin.readline()
    solutions.verify([85, 91])
except KeyboardInterrupt:
    print("interrupted", flush=True)
    sys.stdin.read()
