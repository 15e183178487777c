// The gradients of layer norm, given each row's statistics.
#include "norms.hip"

// Like GradientSums, but uncompensated, so it takes half the registers.
struct Pair {
    float plain, product;

    static DEVICE Pair empty() { return {}; }
    DEVICE void merge(Pair other) { plain += other.plain, product += other.product; }
};

// Computes only the gradient of x.
struct Op : Defaults {
    const Element *dy, *x;
    const Parameter *scale;
    const Statistics *statistics;
    Element *grad_input;
    Parameter *grad_scale, *grad_shift;
    float length;

    static constexpr int INPUTS = 2, ROWS = 1;
    DEVICE const Element *input(int i) const { return i == 0 ? x : dy; }
    DEVICE Element *output() const { return grad_input; }
    DEVICE const Parameter *row(int) const { return scale; }
    DEVICE auto instead_of_row(int) const { return all_lanes(1); }
    using Local = Statistics;
    DEVICE Statistics local(Location place) const { return statistics[place.set]; }

    using State = GradientSums;
    DEVICE void add(GradientSums &sums, const Statistics &found, const Point &point) const {
        sums.add(point.value[1] * point.value[2], found.normalised(point.value[0]));
    }

    using Result = GradientMeans;
    DEVICE GradientMeans finish(const GradientSums &sums, unsigned) const { return GradientMeans::of(sums, length); }

    DEVICE float apply(const GradientMeans &means, const Statistics &found, const Point &point) const {
        return means(point.value[1] * point.value[2], found.normalised(point.value[0])) * found.inverse;
    }
};

#include "reduction.hip"

// Also sums the gradients of scale and shift. A row must be one step of whole vectors, so a thread keeps to the same columns.
struct WithColumns : Op {
    Pair columns[DEPTH * LANES];

    DEVICE void add(GradientSums &sums, const Statistics &found, const Point &point) {
        Op::add(sums, found, point);
        columns[point.index].merge({point.value[1], point.value[1] * found.normalised(point.value[0])});
    }
};

// Each block leaves its sums of all the columns in `parts`, which merge_columns adds up.
KERNEL with_columns_even(Pair *parts, Op op, Tiling tiling) {
    __shared__ Pair shared[BLOCK * LANES];
    WithColumns both = {op, {}};
    reduce_and_write<true>(both, tiling);
    Share share(tiling, 0, false);
    UNROLL for (int depth = 0; depth < DEPTH; depth++) {
        if (share.team < share.teams)
            UNROLL for (int lane = 0; lane < LANES; lane++) shared[threadIdx.x * LANES + lane] = both.columns[depth * LANES + lane];
        int width = share.team_size * LANES;
        merge_in_block(shared, width, share.teams);
        for (int i = threadIdx.x; i < width && depth * width + i < tiling.length; i += BLOCK)
            parts[blockIdx.x * tiling.length + depth * width + i] = shared[i];
        __syncthreads();
    }
}

KERNEL merge_columns(const Pair *parts, Op op, Merging merging) {
    merge_parts(parts, merging, blockIdx.x, [](Pair pair, unsigned) { return pair; }, [&](Pair sums, unsigned column) {
        op.grad_scale[column] = rounded<Parameter>(sums.product), op.grad_shift[column] = rounded<Parameter>(sums.plain);
    });
}
