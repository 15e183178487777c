"""The tiles that the kernels come in, and which of them are worth timing for a layer."""

from typing import NamedTuple


class Tile(NamedTuple):
    """Gives the block that one program computes (M = rows, N = columns), its step along K (depth), and its warps."""

    rows: int
    columns: int
    depth: int
    warps: int

    def __str__(self) -> str:
        return f"{self.rows}x{self.columns}x{self.depth}"


class Tiles(NamedTuple):
    """Lists the tiles for one family of GPUs. No tile may spill registers there."""

    half: list[Tile]
    half_for_weights: list[Tile]
    float32: list[Tile]


_NARROW_FLOAT32 = [Tile(128, 16, 16, 4), Tile(128, 32, 16, 4), Tile(64, 64, 16, 4)]
RADEON = Tiles(
    half=[Tile(128, 16, 32, 4), Tile(128, 32, 32, 4), Tile(64, 64, 32, 4), Tile(128, 128, 32, 8)],
    half_for_weights=[Tile(64, 16, 32, 4), Tile(64, 32, 32, 4), Tile(64, 64, 32, 4), Tile(128, 128, 32, 8)],
    float32=[Tile(64, 16, 16, 4), Tile(64, 32, 16, 4), Tile(64, 64, 16, 8)],
)
INSTINCT = Tiles(
    half=[
        *(Tile(256, columns, 32, 4) for columns in (16, 32, 64)),
        Tile(64, 64, 64, 4),
        Tile(128, 128, 64, 4),
        Tile(64, 128, 64, 4),
        Tile(128, 256, 64, 8),
    ],
    half_for_weights=[
        *(Tile(128, columns, 64, 4) for columns in (16, 32, 64, 128)),
        Tile(64, 64, 64, 4),
        Tile(128, 256, 64, 8),
    ],
    float32=[*_NARROW_FLOAT32, Tile(128, 128, 16, 8)],
)


def tiles_of(arch: str) -> Tiles:
    """Returns the tiles for an architecture, as Triton names it."""
    return RADEON if arch.startswith("gfx1") else INSTINCT


def worth_timing(tiles: list[Tile], columns: int) -> list[Tile]:
    """Returns the tiles of the least width that fits; for the widest, which may idle the GPU, also the next."""
    widths = sorted({tile.columns for tile in tiles})
    fitting = next((width for width in widths if width >= columns), widths[-1])
    wanted = widths[-2:] if fitting == widths[-1] else [fitting]
    return [tile for tile in tiles if tile.columns in wanted]
