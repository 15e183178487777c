// Runs after a gradient's solver, and recomputes each "suspect" element: one that is not below the largest finite number.
// Solvers clamp to that number, overflow in partial sums, and turn an infinity that they should skip into NaN.
//
// Either gradient is a batch of matrix products, of `a`, rows by terms, and `b`, terms by columns. LAST means channels-last.
//
// With WEIGHTS, a is dy and b is x. There is a product for each group; rows are filters, columns are channels and taps, and
// terms are y's pixels in all images. Otherwise a is w and b is dy. There is a product for each group and each remainder of
// x's pixels by the stride; rows are channels, columns are those pixels in all images, and terms are taps and filters.
#include "indices.hip"

struct Axis { Divisor x, y, taps, stride, phases; Index padding, dilation; };  // `phases` is x over the stride, rounded up
struct Steps { Index image, channel, pixel; };  // a packed tensor's strides; for w, an image is a filter
struct Gradient {
    Axis d, h, w;
    Divisor channels, filters, padded_filters;  // per group; the padding makes each tap's terms whole steps
    Steps of_x, of_y, of_w;
    Index rows, columns, terms, terms_a_split;
    Divisor splits;
};

// What a row, column or term adds to the offsets into a, b and the result. An element of b exists only if the d, h and w
// of its column and its term add up to a pixel inside the tensor.
struct Site { bool exists; Index a, b, result, d, h, w; };

struct Product {
    const Gradient &g;
    Index group, d, h, w;  // the last three are the remainders

    DEVICE Product(const Gradient &gradient, Index batch) : g(gradient) {
        if (!WEIGHTS) w = take(batch, g.w.stride), h = take(batch, g.h.stride), d = take(batch, g.d.stride);
        group = batch;
    }

    static DEVICE Index pixel(Index height, Index width, Index d, Index h, Index w) {
        return (d * height + h) * width + w;
    }

    DEVICE Site row(Index i) const {
        Site site = {i < g.rows};
        Index filter = group * g.filters, channel = group * g.channels;
        if (WEIGHTS) site.a = (filter + i) * g.of_y.channel, site.result = (filter + i) * g.of_w.image;
        else site.a = filter * g.of_w.image + i * g.of_w.channel, site.result = (channel + i) * g.of_x.channel;
        return site;
    }

    DEVICE Site column(Index i) const {
        Site site = {i < g.columns};
        if (WEIGHTS) {
            site.result = i;  // in the order of dw's memory
            Index channel = LAST ? take(i, g.channels) : 0;
            site.w = take(i, g.w.taps) * g.w.dilation, site.h = take(i, g.h.taps) * g.h.dilation;
            site.d = take(i, g.d.taps) * g.d.dilation;
            site.b = (group * g.channels + channel + i) * g.of_x.channel + pixel(g.h.x, g.w.x, site.d, site.h, site.w) * g.of_x.pixel;
            return site;
        }
        site.w = take(i, g.w.phases), site.h = take(i, g.h.phases), site.d = take(i, g.d.phases);
        Index x_d = site.d * g.d.stride + d, x_h = site.h * g.h.stride + h, x_w = site.w * g.w.stride + w;
        site.exists &= x_d < g.d.x && x_h < g.h.x && x_w < g.w.x;
        site.result = i * g.of_x.image + pixel(g.h.x, g.w.x, x_d, x_h, x_w) * g.of_x.pixel;
        site.b = i * g.of_y.image + group * g.filters * g.of_y.channel + pixel(g.h.y, g.w.y, site.d, site.h, site.w) * g.of_y.pixel;
        return site;
    }

    // Returns the offset from a column's pixel to y's, through a tap. Clears `reaches` if the tap misses this remainder.
    static DEVICE Index shift(const Axis &a, Index remainder, Index tap, bool &reaches) {
        Index extra = a.taps * a.dilation, distance = remainder + a.padding - tap * a.dilation + extra * a.stride;
        reaches &= take(distance, a.stride) == 0;
        return distance - extra;
    }

    DEVICE Site term(Index i, Index end) const {
        Site site = {i < end};
        if (WEIGHTS) {
            Index y_w = take(i, g.w.y), y_h = take(i, g.h.y), y_d = take(i, g.d.y);
            site.d = y_d * g.d.stride - g.d.padding, site.h = y_h * g.h.stride - g.h.padding;
            site.w = y_w * g.w.stride - g.w.padding;
            site.a = i * g.of_y.image + pixel(g.h.y, g.w.y, y_d, y_h, y_w) * g.of_y.pixel;
            site.b = i * g.of_x.image + pixel(g.h.x, g.w.x, site.d, site.h, site.w) * g.of_x.pixel;
            return site;
        }
        Index filter = take(i, g.padded_filters);
        site.exists &= filter < g.filters;
        site.a = filter * g.of_w.image + i * g.of_w.pixel;
        site.w = shift(g.w, w, take(i, g.w.taps), site.exists), site.h = shift(g.h, h, take(i, g.h.taps), site.exists);
        site.d = shift(g.d, d, i, site.exists);
        site.b = filter * g.of_y.channel + pixel(g.h.y, g.w.y, site.d, site.h, site.w) * g.of_y.pixel;
        return site;
    }

    DEVICE bool meet(const Site &column, const Site &term) const {
        auto within = [](Index at, const Axis &a) { return is_below(at, WEIGHTS ? a.x : a.y); };
        return column.exists & term.exists & within(column.d + term.d, g.d) &
               within(column.h + term.h, g.h) & within(column.w + term.w, g.w);
    }
};

DEVICE bool is_suspect(Element value) { return !(fabsf(widen(value)) < LARGEST<Element>); }

// Stores a sum in the result. If long sums are split, it goes to `parts` instead, for add_splits to add up.
DEVICE void deliver(float sum, Index at, Index split, const Gradient &g, float *parts, Element *result) {
    if (g.splits == 1) result[at] = rounded(sum);
    else parts[(int64)at * g.splits + split] = sum;
}

template <class Visit> DEVICE void for_each_of_16(const Product &product, Index first_row, Index first_column, Visit visit) {
    UNROLL for (int j = 0; j < 4; j++) {
        Site column = product.column(first_column + j);
        UNROLL for (int i = 0; i < 4; i++)
            if (Site row = product.row(first_row + i); row.exists && column.exists) visit(i, j, row.result + column.result);
    }
}

constexpr int TILE = 64, STEP = 16;

// A block has a tile, and each thread 4x4 of its elements. A block skips a tile that has no suspect element.
KERNEL_FOR(2) redo_tiles(const Element *__restrict__ a, const Element *__restrict__ b, Element *result, float *parts,
                         const int *any_suspect, Gradient g, Divisor row_tiles, Divisor column_tiles, int64 blocks) {
    struct alignas(16) Four { float value[4]; };
    __shared__ Four of_a[STEP][TILE / 4 + 1], of_b[STEP][TILE / 4 + 1];
    __shared__ bool in_tile;
    if (any_suspect && !*any_suspect) return;
    const int low = threadIdx.x % 16, high = threadIdx.x / 16;
    const bool by_rows = LAST && !WEIGHTS, terms_adjoin = LAST != WEIGHTS;  // which way the result and b are contiguous
    const int down = by_rows ? low : high, across = by_rows ? high : low;                 // a thread's sums
    const int own_term = terms_adjoin ? low : high, other = terms_adjoin ? high : low;  // and its loads
    for (int64 block = blockIdx.x; block < blocks; block += gridDim.x) {
        Index batch = block, first_row = take(batch, row_tiles) * TILE, first_column = take(batch, column_tiles) * TILE;
        Index split = take(batch, g.splits);
        Product product(g, batch);
        unsigned suspects = 0;
        for_each_of_16(product, first_row + down * 4, first_column + across * 4, [&](int i, int j, Index at) {
            suspects |= is_suspect(result[at]) << (i * 4 + j);
        });
        __syncthreads();
        if (threadIdx.x == 0) in_tile = false;
        __syncthreads();
        if (suspects) in_tile = true;
        __syncthreads();
        if (!in_tile) continue;

        Site rows[4], columns[4];
        UNROLL for (int i = 0; i < 4; i++) {
            rows[i] = product.row(first_row + other + 16 * i);
            columns[i] = product.column(first_column + other + 16 * i);
        }
        float sums[4][4] = {};
        Index end = smaller(g.terms, (split + 1) * g.terms_a_split);
        Element from_a[4], from_b[4];
        auto fetch = [&](Index &first) {  // the next step whose tap reaches these columns
            while (!WEIGHTS && first < end && !product.term(first, end).exists) first += STEP;
            Site term = product.term(first + own_term, end);
            UNROLL for (int i = 0; i < 4; i++) {
                from_a[i] = from_b[i] = {};
                if (rows[i].exists & term.exists) from_a[i] = a[rows[i].a + term.a];
                if (product.meet(columns[i], term)) from_b[i] = b[columns[i].b + term.b];
            }
        };
        Index first = split * g.terms_a_split;
        for (fetch(first); first < end;) {
            __syncthreads();
            UNROLL for (int i = 0; i < 4; i++) {
                of_a[own_term][other / 4 + 4 * i].value[other % 4] = widen(from_a[i]);
                of_b[own_term][other / 4 + 4 * i].value[other % 4] = widen(from_b[i]);
            }
            fetch(first += STEP);
            __syncthreads();
            UNROLL for (int k = 0; k < STEP; k++) {
                Four left = of_a[k][down], right = of_b[k][across];
                UNROLL for (int i = 0; i < 16; i++) sums[i / 4][i % 4] += left.value[i / 4] * right.value[i % 4];
            }
        }
        for_each_of_16(product, first_row + down * 4, first_column + across * 4, [&](int i, int j, Index at) {
            if (suspects >> (i * 4 + j) & 1) deliver(sums[i][j], at, split, g, parts, result);
        });
    }
}

// For groups too narrow to fill a tile, a thread has one element. Neighbouring threads take alternate terms
// or, if channels-last, neighbouring groups.
KERNEL redo_elements(const Element *__restrict__ a, const Element *__restrict__ b, Element *result, float *parts,
                     const int *any_suspect, Gradient g, Divisor groups, Divisor rows, Divisor columns, int64 threads) {
    if (any_suspect && !*any_suspect) return;
    FOR_EACH(i, threads) {
        Index batch = i, group = LAST ? take(batch, groups) : 0, split = take(batch, g.splits);
        Index across = take(batch, columns), down = take(batch, rows);
        Product product(g, batch);
        product.group += group;
        Site row = product.row(down), column = product.column(across);
        if (!column.exists || !is_suspect(result[row.result + column.result])) continue;
        float sum = 0;
        Index together = WEIGHTS ? 1 : g.filters;  // a tap's terms either all meet the column, or none does
        _Pragma("unroll 2") for (Index index = split * together; index < g.terms; index += g.splits * together) {
            Site term = product.term(index, g.terms);
            if (!product.meet(column, term)) continue;
            const Element *from_a = a + (row.a + term.a), *from_b = b + (column.b + term.b);
            for (Index k = 0; k < together; k++) sum += widen(from_a[k * g.of_w.image]) * widen(from_b[k * g.of_y.channel]);
        }
        deliver(sum, row.result + column.result, split, g, parts, result);
    }
}

KERNEL add_splits(const float *parts, Element *result, int64 count, int64 splits) {
    FOR_EACH(i, count) {
        if (!is_suspect(result[i])) continue;
        float sum = 0;
        for (int64 split = 0; split < splits; split++) sum += parts[i * splits + split];
        result[i] = rounded(sum);
    }
}
