"""A ResNet basic block as two plans on one shared Workspace."""

import pymiopen as mi

R = mi.reference
x = mi.testing.random(mi.TensorSpec((2, 16, 14, 14)), seed=0)
w1, w2 = (mi.testing.random(mi.TensorSpec((16, 16, 3, 3)), seed, low=-0.2, high=0.2) for seed in (1, 2))
# Scale, shift, mean and variance for each batch norm.
norm1, norm2 = (
    [mi.testing.random(mi.TensorSpec((16,)), first + i, low=0.5, high=1) for i in range(4)] for first in (10, 20)
)

workspace = mi.Workspace(limit="64 MiB")
first = mi.FusionPlan(x).conv(w1, padding=1).batch_norm().activation("relu").compile(fallback=True, workspace=workspace)
second = mi.FusionPlan(first.y).conv(w2, padding=1).batch_norm().add().activation("relu")
second.compile(fallback=True, workspace=workspace)

y = second(first(x, w1, *norm1), w2, *norm2, x)

hidden = R.conv(x, w1, padding=1, then=[R.batch_norm(*norm1), R.relu()])
mi.testing.assert_close(y, R.conv(hidden, w2, padding=1, then=[R.batch_norm(*norm2), R.bilinear(x), R.relu()]))
print(f"OK  {first}\nOK  {second}\nBoth ran on {workspace}")
