"""A table that cannot grow without end, for what is looked up at every launch or line and is cheap to make again."""

from typing import TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


class Bounded(dict[Key, Value]):
    """A dict that forgets its oldest entries. Reading it costs no more than reading a dict."""

    def __init__(self, capacity: int) -> None:
        super().__init__()
        self.capacity = capacity

    def remember(self, key: Key, value: Value) -> Value:
        self[key] = value
        while len(self) > self.capacity:
            del self[next(iter(self))]
        return value
