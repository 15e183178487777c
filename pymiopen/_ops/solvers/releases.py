"""The releases of ROCm that pymiopen knows, and how their searches differ."""

import re
from enum import Enum
from functools import cache

from pymiopen.errors import ArgumentError

Release = tuple[int, int]
OLDEST, CURRENT = (7, 2), (10, 2)

PULL_REQUESTS = "https://github.com/ROCm/rocm-libraries/pull"


def as_release(given: object) -> Release:
    """Parses text such as "7.2", "7.2.4" or "ROCm 7.14" into a Release."""
    pattern = r"(?i)\s*(?:rocm[\s-]*)?(\d{1,3})(?:\.(\d{1,3})(?:\.\d+)*)?\s*"
    match = re.fullmatch(pattern, given) if isinstance(given, str) else None
    if not match:
        raise ArgumentError(f'rocm must be a release as text, such as "7.2", not {given!r:.60}.')
    release = int(match[1]), int(match[2] or 0)
    if not OLDEST <= release <= CURRENT:
        nearest = name_of(OLDEST if release < OLDEST else CURRENT)
        raise ArgumentError(
            f"pymiopen knows ROCm {name_of(OLDEST)} to {name_of(CURRENT)}, and not {name_of(release)}. "
            f"The nearest is {nearest}."
        )
    return release


@cache
def minimum_release(version: str) -> Release | None:
    """Returns a lower bound on the ROCm release of a MIOpen version; None for 3.5.1, which spans 7.1 to 7.13."""
    return (7, 13) if tuple(map(int, version.split("."))) >= (3, 5, 2) else None


def name_of(release: Release) -> str:
    return f"{release[0]}.{release[1]}"


class NaiveSearch(Enum):
    """What MIOpen's search does with the naive solver when another solver has run."""

    TIMED = "it is timed like any other"
    SKIPPED = f"it is skipped, by {PULL_REQUESTS}/7949"
    ABANDONED = (
        f"it is launched once, and abandoned if it takes three times as long as the best, by {PULL_REQUESTS}/9513"
    )


def naive_search_of(release: Release) -> NaiveSearch:
    if release < (7, 14):
        return NaiveSearch.TIMED
    return NaiveSearch.SKIPPED if release < (10, 2) else NaiveSearch.ABANDONED
