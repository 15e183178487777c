// The gradients of batch norm, and of an activation after it. With `frozen`, the statistics are constants, and `spread` is
// the variance; otherwise it is the inverse deviation. With `after_miopen`, it redoes only the channels with a gradient that
// is not finite: MIOpen multiplies by an activation's slope where PyTorch selects.
#include "norms.hip"

struct Op : Defaults {
    const Element *dy, *x;
    const float *scale, *shift, *mean, *spread;
    Element *grad_input;
    float *grad_scale, *grad_shift;
    float count, epsilon;
    int frozen, after_miopen;
    Activation activation;

    static constexpr int INPUTS = 2;
    static constexpr bool SPANS_RUNS = true;
    DEVICE const Element *input(int i) const { return i == 0 ? x : dy; }
    DEVICE Element *output() const { return grad_input; }

    struct Local { float mean, inverse; Affine affine; };
    DEVICE Local local(Location place) const {
        unsigned c = place.channel;
        return {mean[c], frozen ? 1 / sqrtf(spread[c] + epsilon) : spread[c], Affine::of(scale, shift, c)};
    }
    DEVICE float normal(const Local &local, const Point &point) const { return (point.value[0] - local.mean) * local.inverse; }
    DEVICE float gradient(const Local &local, const Point &point) const {
        return activation_gradient(activation, local.affine(normal(local, point)), point.value[1]);
    }

    DEVICE bool repairs() const { return after_miopen; }
    DEVICE bool wanted(unsigned c) const {
        return !after_miopen || !is_finite(grad_scale[c] + grad_shift[c] + Affine::of(scale, shift, c)(1));
    }

    using State = GradientSums;
    DEVICE void add(GradientSums &sums, const Local &local, const Point &point) const {
        sums.add(gradient(local, point), normal(local, point));
    }

    using Result = GradientMeans;
    DEVICE GradientMeans finish(const GradientSums &sums, unsigned c) const {
        bool redone = wanted(c);
        float plain = redone ? sums.plain.value() : grad_shift[c], product = redone ? sums.product.value() : grad_scale[c];
        grad_shift[c] = plain, grad_scale[c] = product;
        return {plain / count, product / count, redone};
    }
    DEVICE bool changes(const GradientMeans &means) const { return means.redone; }

    DEVICE float apply(const GradientMeans &means, const Local &local, const Point &point) const {
        float g = gradient(local, point);
        return (frozen ? g : means(g, normal(local, point))) * (local.inverse * local.affine.scale);
    }
};

#include "reduction.hip"
