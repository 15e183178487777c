from ._conversion import convert as convert, unsupported as unsupported
from ._enable.enabling import Enabled as Enabled, enable as enable
from ._enable.summary import Caught as Caught
from ._operators.activations import activation as activation, softmax as softmax
from ._operators.batch_norm import batch_norm as batch_norm, batch_norm_training as batch_norm_training
from ._operators.convolution import conv as conv, conv_transpose as conv_transpose
from ._operators.group_and_layer_norm import (
    group_norm as group_norm,
    instance_norm as instance_norm,
    layer_norm as layer_norm,
)
from ._operators.pooling import (
    avg_pool as avg_pool,
    global_avg_pool as global_avg_pool,
    global_max_pool as global_max_pool,
    max_pool as max_pool,
)
