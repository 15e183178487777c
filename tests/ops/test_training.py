import pytest

import pymiopen as mi
from support import spec


@pytest.mark.parametrize("op", ["batch_norm_training", "batch_norm_backward"])
def test_fused_training_is_refused(op):
    with pytest.raises(mi.UnsupportedFusionError, match="mix channels"):
        getattr(mi.FusionPlan(spec(16, 2, 35, 35)), op)().activation("relu").compile()
