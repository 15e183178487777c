"""A reference convolution that shares no code with MIOpen: float64 sums, on the GPU or in NumPy."""

import lazy_loader

# The public names are listed in __init__.pyi, and each is imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
