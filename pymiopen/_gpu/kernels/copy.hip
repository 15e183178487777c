// Copies between two tensors of one shape and any strides. Elements are copied as integers of the same width.
#include "indices.hip"
#include "vectors.hip"

constexpr int LANES = 16 / sizeof(Element), DEPTH = 4;

// A length, with the stride in the source and in the target.
struct Axis { Divisor length; int64 from, to; };
struct Outer { Axis a, b, c, d, e; };  // innermost first

// The offsets from the source's first element that are safe to read: from `lowest` up to `end`.
struct Extent { int64 lowest, end; };

DEVICE void move_along(const Axis &axis, Index &index, int64 &from, int64 &to) {
    if (axis.length == 1) return;
    Index steps = take(index, axis.length);
    from += steps * axis.from, to += steps * axis.to;
}

DEVICE void move_along(const Outer &outer, Index index, int64 &from, int64 &to) {
    move_along(outer.a, index, from, to), move_along(outer.b, index, from, to), move_along(outer.c, index, from, to);
    move_along(outer.d, index, from, to), move_along(outer.e, index, from, to);
}

// Each thread copies one vector of the target's innermost axis, `inner`. At any alignment, `vectors` threads cover that axis.
KERNEL copy_runs(const Element *__restrict__ source, Element *__restrict__ target, Axis inner, Divisor vectors, Outer outer,
                 Extent extent, int64 threads) {
    FOR_EACH(i, threads) {
        Index index = i;
        int64 position = (int64)take(index, vectors) * LANES, from = 0, to = 0;
        move_along(outer, index, from, to);
        if (inner.to == 1) position -= misalignment<LANES>(target + to);
        from += position * inner.from, to += position * inner.to;
        unsigned lanes = lanes_within<LANES, int64>(position, inner.length);
        bool readable = inner.from == 1 && from >= extent.lowest && from + LANES <= extent.end;
        store(target + to, load<LANES>(source + from, lanes, readable, inner.from), lanes, inner.to);
    }
}

// A transposition goes through shared memory, a tile at a time. A Side is the axis that is contiguous in one tensor: a
// tile has `tile` elements of it, which are `pitch` apart in shared memory. The tile's runs along it are `stride` apart in
// that tensor, and each takes `vectors` vectors. The runs are `joined` into one if there is no gap between them.
struct Side { Divisor tiles, tile, vectors; int64 length, stride; int pitch, joined; };

// One vector of a tile on one side, and where its lanes are in shared memory.
struct TileVector {
    int64 at;
    unsigned lanes;
    int along, index;

    DEVICE TileVector() {}
    DEVICE TileVector(const Side &side, const Side &other, int64 start, int length, int runs, int run, int vector) {
        if (side.joined) length *= runs, runs = 1;
        start += (unsigned)run * side.stride;
        along = vector * LANES - (unsigned)start % LANES;
        at = start + along, lanes = run < runs ? lanes_within<LANES>(along, length) : 0;
        if (side.joined && along > 0) run = along, along = take(run, side.tile);
        index = along * side.pitch + run * other.pitch;
    }

    // Calls `visit(lane, index)` for each of its lanes. `pitch` is the side's.
    template <class Visit> DEVICE void for_each(const Side &side, const Side &other, int pitch, Visit visit) {
        int tile = side.tile, wrap = other.pitch - tile * pitch;
        if (lanes == Vector<Element, LANES>::ALL && (along + LANES <= tile || !wrap)) {
            UNROLL for (int lane = 0; lane < LANES; lane++) visit(lane, index + lane * pitch);
            return;
        }
        UNROLL for (int lane = 0; lane < LANES; lane++) {
            if (lanes >> lane & 1) visit(lane, index);
            index += pitch;
            if (++along == tile) along = 0, index += wrap;
        }
    }
};

KERNEL transpose(const Element *__restrict__ source, Element *__restrict__ target, Side reading, Side writing, Outer outer,
                 Extent extent, int read_vectors, int written_vectors, int64 tiles) {
    __shared__ Element tile[SHARED];
    for (int64 number = blockIdx.x; number < tiles; number += gridDim.x) {
        Index index = number;
        int64 down = take(index, writing.tiles) * writing.tile, across = take(index, reading.tiles) * reading.tile;
        int64 from = across + down * reading.stride, to = down + across * writing.stride;
        move_along(outer, index, from, to);
        int width = smaller<int64>(reading.tile, reading.length - across);
        int height = smaller<int64>(writing.tile, writing.length - down);
        for (int first = threadIdx.x; first < read_vectors; first += DEPTH * BLOCK) {
            Vector<Element, LANES> vectors[DEPTH];
            TileVector pieces[DEPTH];
            UNROLL for (int depth = 0; depth < DEPTH; depth++) {
                int run = first + depth * BLOCK, vector = take(run, reading.vectors);
                const TileVector &piece = pieces[depth] = TileVector(reading, writing, from, width, height, run, vector);
                bool readable = piece.lanes && piece.at >= extent.lowest && piece.at <= extent.end - LANES;
                vectors[depth] = load<LANES>(source + piece.at, piece.lanes, readable);
            }
            UNROLL for (int depth = 0; depth < DEPTH; depth++)
                if (pieces[depth].lanes)
                    pieces[depth].for_each(reading, writing, 1, [&](int lane, int at) { tile[at] = vectors[depth][lane]; });
        }
        __syncthreads();
        for (int i = threadIdx.x; i < written_vectors; i += BLOCK) {
            // A wave takes four vectors from each of several runs, as a run's further vectors would share their banks.
            int fours = i / 4, run = writing.joined ? 0 : take(fours, reading.tile);
            TileVector piece(writing, reading, to, height, width, run, fours * 4 + i % 4);
            if (!piece.lanes) continue;
            Vector<Element, LANES> vector = {};
            piece.for_each(writing, reading, writing.pitch, [&](int lane, int at) { vector.set(lane, tile[at]); });
            store(target + piece.at, vector, piece.lanes);
        }
        if (number + gridDim.x < tiles) __syncthreads();
    }
}
