// The gradients of group norm and its activation, given each group's statistics.
// Sums are taken for each image and channel, and then merged both by group and by channel.
#include "norms.hip"

struct Op : Defaults {
    const Element *dy, *x;
    const Parameter *scale, *shift;
    const Statistics *statistics;
    GradientSums *parts;
    Element *grad_input;
    Parameter *grad_scale, *grad_shift;
    float count;  // the number of elements in a group
    unsigned channels;
    Activation activation;

    static constexpr int INPUTS = 2;
    DEVICE const Element *input(int i) const { return i == 0 ? x : dy; }
    DEVICE Element *output() const { return grad_input; }

    struct Local { Statistics statistics; Affine affine; };
    DEVICE Local local(Location place) const { return {statistics[place.set], Affine::of(scale, shift, place.channel)}; }

    using State = GradientSums;
    DEVICE void add(GradientSums &sums, const Local &local, const Point &point) const {
        float normal = local.statistics.normalised(point.value[0]);
        sums.add(activation_gradient(activation, local.affine(normal), point.value[1]), normal);
    }

    // Where a group is one channel, one launch can take its sums and use them.
    using Result = GradientMeans;
    DEVICE GradientMeans finish(const GradientSums &sums, unsigned plane) const {
        parts[plane] = sums;
        return GradientMeans::of(sums.times(scale ? widen(scale[plane % channels]) : 1), count);
    }

    DEVICE float apply(const GradientMeans &means, const Local &local, const Point &point) const {
        float normal = local.statistics.normalised(point.value[0]);
        float gradient = activation_gradient(activation, local.affine(normal), point.value[1]);
        return means(gradient * local.affine.scale, normal) * local.statistics.inverse;
    }
};

KERNEL_FOR(RESIDENT) whole_even(Op op, Tiling tiling) { reduce_and_write<true>(op, tiling); }
KERNEL_FOR(RESIDENT) whole_ragged(Op op, Tiling tiling) { reduce_and_write<false>(op, tiling); }

KERNEL in_parts_even(Op op, Tiling tiling) { reduce_parts<true>(op, tiling, op.parts); }
KERNEL in_parts_ragged(Op op, Tiling tiling) { reduce_parts<false>(op, tiling, op.parts); }

// The first `group_blocks` blocks merge each group's channels, weighted by their scales. The others merge each channel's images.
KERNEL merge(GradientMeans *results, Op op, Merging groups, Merging channels, unsigned group_blocks) {
    bool by_group = blockIdx.x < group_blocks;
    auto weigh = [&](const GradientSums &sums, unsigned index) {
        return sums.times(by_group && op.scale ? widen(op.scale[index % op.channels]) : 1);
    };
    merge_parts(op.parts, by_group ? groups : channels, blockIdx.x - (by_group ? 0 : group_blocks), weigh,
                [&](const GradientSums &sums, unsigned set) {
        if (by_group) results[set] = GradientMeans::of(sums, op.count);
        else op.grad_shift[set] = rounded<Parameter>(sums.plain.value()), op.grad_scale[set] = rounded<Parameter>(sums.product.value());
    });
}

KERNEL elementwise_even(const GradientMeans *results, Op op, Tiling tiling) { write_elements<true>(op, tiling, results); }
KERNEL elementwise_ragged(const GradientMeans *results, Op op, Tiling tiling) { write_elements<false>(op, tiling, results); }
