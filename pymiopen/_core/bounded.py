"""A size-limited cache for values that are looked up at every launch or log line and are cheap to recompute."""

from typing import TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


class BoundedCache(dict[Key, Value]):
    """A dict that evicts its oldest entries when `remember` exceeds the capacity. Reads cost the same as a dict's."""

    def __init__(self, capacity: int) -> None:
        super().__init__()
        self.capacity = capacity

    def remember(self, key: Key, value: Value) -> Value:
        self[key] = value
        while len(self) > self.capacity:
            del self[next(iter(self))]
        return value
