"""From a ResNet-50 to the report of its training step on an MI300X, in a new process with warm caches.

PYTHONPATH=tests python benchmarks/tracing.py
"""

import time

import torch

import pymiopen as mi
from networks import resnet50

model, images = resnet50(), torch.empty(256, 3, 224, 224, device="meta")
for label in ("first sweep", "second sweep in the same process"):
    start = time.perf_counter()
    report = mi.sweep(model, inputs=(images,), training=True, autocast=torch.float16, target="MI300X")
    print(f"{label:36} {time.perf_counter() - start:5.1f} s  {len(report.layers)} layers")
