"""The GPUs that the virtual device can present, each with the figures of its data sheet.

In targets.csv, the architectures, compute units and memory of most products agree with ROCm's table of GPUs,
https://rocm.docs.amd.com/en/latest/reference/gpu-specs.html. Clocks, memory speeds and the newest products have not
been checked against AMD's pages. An MI250 or MI250X is one of its two dies. Ryzen GPUs share the host's memory, so its
size and speed are a typical machine's.
"""

import csv
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from pymiopen.errors import ArgumentError, suggestion

DEFAULT = "gfx90a"
_NUMBER = re.compile(r"90[a-f]|\d+")
_BRANDING = re.compile(r":.*|\((tm|r)\)|[™®]|amd|instinct|radeon|ryzen|graphics|\bai\b|\boam\b|pro|max|rx|[\s_+-]")
_DTYPES = ("float32", "float16", "bfloat16", "int8")
# A compute unit's multiply-adds in one cycle for each of those types, by the start of the architecture's name.
_MULTIPLY_ADDS = {
    "gfx900": (64, 128, 64, 128),
    "gfx906": (64, 128, 64, 256),
    "gfx908": (128, 512, 256, 512),
    "gfx90a": (128, 512, 512, 512),
    "gfx942": (128, 1024, 1024, 2048),
    "gfx950": (128, 2048, 2048, 4096),
    "gfx103": (64, 128, 64, 256),
    "gfx11": (128, 256, 256, 256),
    "gfx120": (128, 512, 512, 1024),
}


@dataclass(frozen=True)
class Target:
    """A GPU. MIOpen picks its databases by its architecture and `units`."""

    product: str
    arch: str
    compute_units: int
    megahertz: int  # the boost clock
    gigabytes_per_second: int
    gibibytes: int
    other_names: tuple[str, ...] = ()

    @property
    def is_rdna(self) -> bool:
        return self.arch.startswith("gfx1")

    @property
    def units(self) -> int:
        """The compute units as HIP counts them. On RDNA, HIP counts pairs (workgroup processors)."""
        return self.compute_units // 2 if self.is_rdna else self.compute_units

    @property
    def features(self) -> str:
        return "" if self.is_rdna else ":xnack-" if self.arch == "gfx900" else ":sramecc+:xnack-"

    @property
    def has_matrix_units(self) -> bool:
        return not self.arch.startswith(("gfx900", "gfx906", "gfx103"))

    def multiply_adds_per_ms(self, dtype: str | None) -> float:
        """Returns the peak rate for a dtype, with any matrix units; for None, that of plain float32 instructions."""
        rates = next(rates for start, rates in _MULTIPLY_ADDS.items() if self.arch.startswith(start))
        return self.compute_units * self.megahertz * 1e3 * (rates[_DTYPES.index(dtype)] if dtype else 64)


def _read_targets() -> tuple[Target, ...]:
    _, *rows = csv.reader(Path(__file__).with_name("targets.csv").read_text().splitlines())
    return tuple(
        Target(product, arch, int(units), int(clock), int(speed), int(size), tuple(filter(None, names.split(";"))))
        for product, arch, units, clock, speed, size, names in rows
    )


# The first product of an architecture is the one that the architecture's name means.
TARGETS = _read_targets()


def _strip_branding(name: str) -> str:
    """Normalises a GPU's name for matching. "Ryzen AI Max+ 395 w/ Radeon 8060S" is reduced to its GPU, "8060s"."""
    return _BRANDING.sub("", re.split(r"w/|\bwith\b", name.lower())[-1])


def _has_name(target: Target, name: str) -> bool:
    return _strip_branding(name) in map(_strip_branding, (target.arch, target.product, *target.other_names))


def find_target(name: str) -> Target:
    """Returns the target for an architecture ("gfx942", with or without features) or a product ("RX 7900 XT")."""
    for target in TARGETS:
        if _has_name(target, str(name)):
            return target
    known = [*dict.fromkeys(target.arch for target in TARGETS), *(target.product for target in TARGETS)]
    # Another number is another GPU, however alike the names look.
    alike = [product for product in known if _NUMBER.findall(product) == _NUMBER.findall(_strip_branding(str(name)))]
    raise ArgumentError(f"{name!r} is not a known target.{suggestion(name, alike)} Known: {', '.join(known)}.")


def data_sheet(arch: str, units: int, name: str = "") -> Target | None:
    """Returns the target for a GPU as HIP reports it. An unlisted GPU gets its nearest sibling's, scaled by units."""
    siblings = [target for target in TARGETS if target.arch == arch]
    if not siblings:
        return None
    nearest = min(siblings, key=lambda target: (abs(target.units - units), not _has_name(target, name)))
    if nearest.units == units:
        return nearest
    return replace(
        nearest,
        product=f"{arch} of {units} units",
        compute_units=nearest.compute_units * units // nearest.units,
        gigabytes_per_second=nearest.gigabytes_per_second * units // nearest.units,
    )


def current_target() -> Target | None:
    """Returns the target that this process was started on, or None off the virtual device."""
    product = os.environ.get("PYMIOPEN_VIRTUAL_TARGET")
    return find_target(product) if product else None
