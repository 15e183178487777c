"""The arithmetic of solvers that cannot run here, to show that tolerances allow for it."""

import numpy as np

POINTS = (0, 1, -1, 2, -2, 0.5, -0.5, 4)


def _toom_cook(tile, taps=3):
    """The three transforms for F(tile, taps), from the usual points and infinity."""
    size = tile + taps - 1
    points = np.array(POINTS[: size - 1], float)

    def powers(count):
        return np.vstack([np.vander(points, count, increasing=True), np.eye(count)[-1]])

    scale = np.array([*(np.prod([a - b for b in points if b != a]) for a in points), 1])
    return powers(tile).T, powers(taps) / scale[:, None], np.linalg.inv(powers(size)).T * scale[:, None]


def winograd(x, w, tile, accumulator):
    """A 3x3 convolution with no padding. Transforms are rounded to `accumulator`, and so is each channel's addition."""
    to_y, of_w, of_x = _toom_cook(tile)
    tiles = np.lib.stride_tricks.sliding_window_view(x.astype(float), (tile + 2,) * 2, (2, 3))[:, :, ::tile, ::tile]
    data = (of_x @ tiles @ of_x.T).astype(accumulator).astype(float)
    filters = (of_w @ w.astype(float) @ of_w.T).astype(accumulator).astype(float)
    sums = np.zeros((len(x), len(w), *data.shape[2:]), accumulator)
    for channel in range(x.shape[1]):
        sums = (sums + data[:, None, channel] * filters[None, :, channel, None, None]).astype(accumulator)
    y = to_y @ sums.astype(float) @ to_y.T
    return y.transpose(0, 1, 2, 4, 3, 5).reshape(len(x), len(w), x.shape[2] - 2, -1).astype(x.dtype)


def multi_pass_error(rows, columns, dtype):
    """The largest error on data of 1 and -1, as a share of a typical result, if each pass stores `dtype`.

    `rows` and `columns` are the tile and the taps along each axis.
    """
    (rows_y, rows_w, rows_x), (columns_y, columns_w, columns_x) = _toom_cook(*rows), _toom_cook(*columns)
    random, terms = np.random.default_rng(0), 64
    data = rows_x @ random.choice([-1.0, 1], (200, terms, len(rows_x), len(columns_x))) @ columns_x.T
    filters = rows_w @ random.choice([-1.0, 1], (200, terms, rows[1], columns[1])) @ columns_w.T

    def stored(values):
        return values.astype(dtype).astype(float)

    errors = rows_y @ (stored((stored(data) * stored(filters)).sum(1)) - (data * filters).sum(1)) @ columns_y.T
    return np.abs(errors).max() / np.sqrt(terms * rows[1] * columns[1])
