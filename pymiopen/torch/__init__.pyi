from .activations import activation as activation, softmax as softmax
from .catching.enabling import Enabled as Enabled, enable as enable
from .catching.record import Caught as Caught
from .conversion import convert as convert, unsupported as unsupported
from .convolution import conv as conv, conv_transpose as conv_transpose
from .normalisation import batch_norm as batch_norm, batch_norm_training as batch_norm_training
from .norms import group_norm as group_norm, instance_norm as instance_norm, layer_norm as layer_norm
from .pooling import (
    avg_pool as avg_pool,
    global_avg_pool as global_avg_pool,
    global_max_pool as global_max_pool,
    max_pool as max_pool,
)
