"""Validation of numeric and boolean arguments, rounding, and formatting of byte counts and times."""

import math
import numbers
import operator
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any, TypeVar

from pymiopen.errors import ArgumentError, Error

Value = TypeVar("Value")

INT_MAX = 2**31 - 1
MOST_WORK_ITEMS = 2**32 - 1  # along one axis of a launch
SIZE_MAX = 2**63 - 1
_FLOAT_MAX = 3.4028234663852886e38


def as_int(name: str, value: Any, low: int, high: int, error: type[Error] = ArgumentError) -> int:
    """Returns `value` as an int, or raises unless it is an integer from `low` to `high`."""
    try:
        number = None if isinstance(value, bool) else operator.index(value)
    except TypeError:
        number = None
    if number is None:
        raise error(f"{name} must be a whole number, not {value!r:.60}.")
    if not low <= number <= high:
        bound = f"at least {low}" if number < low else f"at most {high}"
        raise error(f"{name} must be {bound}" + (f", not {number}." if number.bit_length() < 200 else "."))
    return number


def as_float(name: str, value: object, *, infinite: bool = False) -> float:
    """Returns `value` as a float, or raises unless it is in float32's range. `infinite` also allows infinities."""
    size: Any = abs(value) if isinstance(value, numbers.Real) and not isinstance(value, bool) else math.nan
    if isinstance(value, numbers.Real) and (size <= _FLOAT_MAX or (infinite and size == math.inf)):
        return float(value)
    kind = "number" if infinite else "finite number"
    raise ArgumentError(f"{name} must be a {kind} in float32's range, not {value!r:.60}.")


def seconds(name: str, value: object) -> float:
    number = as_float(name, value)
    if number <= 0:
        raise ArgumentError(f"{name} must be a positive number of seconds, not {value}.")
    return number


def between(name: str, value: object, low: float, high: float = math.inf) -> float:
    number = as_float(name, value)
    if not low <= number <= high:
        bound = f"at least {low}" if number < low else f"at most {high}"
        raise ArgumentError(f"{name} must be {bound}, not {number}.")
    return number


def as_bool(name: str, value: object) -> bool:
    """Returns `value` as a bool. Text such as "false" is refused, since it would count as true."""
    if getattr(value, "ndim", 0) or value not in (True, False):
        raise ArgumentError(f"{name} must be True or False, not {value!r:.60}.")
    return bool(value)


def parse_bytes(name: str, value: object) -> int:
    """Returns the byte count for a number, or for text such as "1 GiB" or "1.5GB"."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, str):
        match = re.fullmatch(r"\s*(\d{1,30}(?:\.\d{1,30})?)\s*(?:([kmgt])(i?)b|b|bytes?)?\s*", value, re.IGNORECASE)
        if not match:
            raise ArgumentError(f'{name} must be a number of bytes, or text such as "512 MiB", not {value!r:.60}.')
        power = "kmgt".index(match[2].lower()) + 1 if match[2] else 0
        value = int(Decimal(match[1]) * (1024 if match[3] else 1000) ** power)
    return as_int(name, value, 0, SIZE_MAX)


def ceil_div(number: int, divisor: int) -> int:
    return -(-number // divisor)


def round_up(number: int, multiple: int) -> int:
    return ceil_div(number, multiple) * multiple


def halves_and_powers(value: int) -> set[int]:
    """Returns the value, its half, its quarter and so on, and the powers of two up to the value."""
    shifts = range(value.bit_length())
    return {value >> shift for shift in shifts} | {1 << shift for shift in shifts}


def format_bytes(count: int) -> str:
    for power, unit in ((4, "TiB"), (3, "GiB"), (2, "MiB"), (1, "KiB")):
        if count >= 1024**power:
            return f"{count / 1024**power:.1f} {unit}"
    return f"{count} B"


def exact_bytes(count: int) -> str:
    return f"{count:,} bytes" + (f" ({format_bytes(count)})" if count >= 1024 else "")


def milliseconds(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"


def roughly(value: float) -> str:
    """Formats an estimate to two significant digits."""
    return milliseconds(float(f"{value:.2g}"))


def as_list(given: Value | Iterable[Value]) -> list[Value]:
    """Returns the values of an argument that takes one value or several. A string counts as one."""
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def count(number: int, noun: str) -> str:
    """Returns the number with its noun, such as "1 layer" or "2,000 layers"."""
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"
