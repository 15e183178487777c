"""A tensor as commands and keys describe it."""

from typing import NamedTuple

# By the number of spatial axes: channels-first, then channels-last. MIOpen's text has no 1-D convolutions.
LAYOUTS_BY_SPATIAL_RANK = {2: ("NCHW", "NHWC"), 3: ("NCDHW", "NDHWC")}


class Tensor(NamedTuple):
    shape: tuple[int, ...]
    dtype: str  # NumPy's name
    layout: str

    @property
    def channels_first(self) -> bool:
        return self.layout.startswith("NC")
