"""MIOpen's find modes, and the PyTorch flags that also decide how MIOpen chooses a solver."""

from pymiopen.errors import ArgumentError, suggestion

DEFAULT, FAST = "DYNAMIC_HYBRID", "FAST"
# Each mode, with the number that MIOPEN_FIND_MODE also takes, or with the switch of PyTorch's that selects it.
_OTHER_NAMES = {
    DEFAULT: "5",
    "HYBRID": "3",
    "NORMAL": "1",
    FAST: "2",
    "immediate": "torch.backends.miopen.immediate",
    "benchmark": "torch.backends.cudnn.benchmark",
}
NEVER_SEARCH = (FAST, "immediate")  # these take a record, or else MIOpen's guess
ALWAYS_SEARCH = ("NORMAL", "benchmark")  # these ignore records, and search again in every process


def find_mode_named(name: str) -> str | None:
    """Returns the mode that has this name or number, in any case; or None if there is none."""
    word = name.strip().lower()
    for mode, other in _OTHER_NAMES.items():
        if word in (mode.lower(), other, other.removeprefix("torch.backends.")):
            return mode
    return None


def as_find_mode(given: object) -> str:
    """Returns the mode that a user's `find_mode` argument names, or raises ArgumentError."""
    if mode := find_mode_named(str(given)):
        return mode
    hint = suggestion(str(given), _OTHER_NAMES)
    raise ArgumentError(f"find_mode must be one of {', '.join(_OTHER_NAMES)}; not {given!r:.60}.{hint}")


def in_words(mode: str) -> str:
    """Returns the setting that selects a mode, such as "MIOPEN_FIND_MODE=FAST"."""
    return f"MIOPEN_FIND_MODE={mode}" if mode.isupper() else _OTHER_NAMES[mode]


def code_to_switch(mode: str) -> str:
    """Returns the line of shell or Python that switches from `mode` to `alternative_mode(mode)`."""
    if mode not in NEVER_SEARCH:
        return f"export {in_words(FAST)}" + f"  # and leave {in_words(mode)} off" * mode.islower()
    return "unset MIOPEN_FIND_MODE" if mode.isupper() else f"{_OTHER_NAMES[mode]} = False"


def alternative_mode(mode: str) -> str:
    """Returns the mode that is worth comparing with: FAST for one that searches, and otherwise the default."""
    return DEFAULT if mode in NEVER_SEARCH else FAST
