"""Conv + bias (+ ReLU) with the shapes of ROCm/apex issue 309, where channels-first failed for want of a workspace."""

import warnings

import numpy as np

import pymiopen as mi

R = mi.reference
warnings.simplefilter("ignore", mi.PerformanceWarning)  # each line below names its solver
handle = mi.Handle()
print(f"Device: {handle.name}, {handle.arch}\n")

random = np.random.default_rng(0)
x = random.standard_normal((2, 256, 7, 7)).astype(np.float16)
w = (random.standard_normal((256, 256, 3, 3)) / 48).astype(np.float16)
bias = random.standard_normal((1, 256, 1, 1)).astype(np.float16)
w_last = mi.to_device(w, layout="NHWC")

print("mi.conv in float16: x 2x256x7x7, w 256x256x3x3 channels-last, checked against a float64 reference")
for layout in ("NHWC", "NCHW"):
    for activation in (None, "relu"):
        operands = (mi.to_device(x, layout), w_last, bias)
        options = {"activation": activation, "padding": 1, "assume_finite": True}  # AMD's fused kernels lose NaN
        y = mi.conv(*operands, **options)
        wanted = R.conv(x, w, padding=1, then=[R.bias(bias), R.activation(activation or "identity")])
        mi.testing.assert_close(y.numpy(), wanted)
        how = mi.explain(*operands, **options)
        ops = "conv + bias + relu" if activation else "conv + bias"
        print(
            f"  OK  x {layout}  {ops:18}  {how.solver or 'fused by MIOpen':24}  workspace {how.workspace_size:,} bytes"
        )

print("\nA plan that MIOpen fuses, in float32:")
x32, w32, bias32 = (random.standard_normal(shape, np.float32) for shape in ((2, 8, 14, 14), (16, 8, 3, 3), (16,)))
try:
    plan = mi.FusionPlan(x32).conv(w32, padding=1).bias().activation("relu").compile()
except (mi.UnsupportedFusionError, mi.LayoutError) as reason:
    print(f"  Not on this GPU. {reason}")
else:
    mi.testing.assert_close(plan(x32, w32, bias32), R.conv(x32, w32, padding=1, then=[R.bias(bias32), R.relu()]))
    print(f"  OK  {plan}, workspace {plan.workspace_size:,} bytes")

print("\nA plan never converts a layout. With x channels-first and w channels-last it says:")
try:
    mi.FusionPlan(mi.to_device(x)).conv(w_last, padding=1)
except mi.LayoutError as error:
    print(f"LayoutError: {error}")
else:
    raise SystemExit("The mixed layout was not refused.")

print("\nWhere MIOpen has no right kernel, pymiopen runs its own. A U-Net block, channels-last in float16:")
operands, options = (mi.to_device(x, "NHWC"), w_last, bias), {"activation": "relu", "padding": 1}
hidden = mi.conv(*operands, **options)
mi.testing.assert_close(hidden.numpy(), R.conv(x, w, padding=1, then=[R.bias(bias), R.relu()]))
(how,) = (line for line in mi.explain(*operands, **options).splitlines() if line.startswith("runs as"))
print(f"  OK  {how.removeprefix('runs as').strip()}")
y = mi.group_norm(hidden, 32, activation="silu")
groups = hidden.numpy().astype(np.float64).reshape(2, 32, -1)
normal = (groups - groups.mean(2, keepdims=True)) / np.sqrt(groups.var(2, keepdims=True) + 1e-5)
mi.testing.assert_close(y.numpy(), (normal / (1 + np.exp(-normal))).reshape(y.shape))
print("  OK  group norm + SiLU, in pymiopen's kernel")
