// Batch norm in training. With `after_miopen`, it redoes only the channels whose saved statistics show that they went wrong.
// Either way it updates the running statistics, if given. The new and the old ones may be the same arrays.
#include "norms.hip"

struct Op : ForwardNorm {
    const Element *x;
    const float *scale, *shift, *running_mean, *running_variance;
    Element *y;
    float *saved_mean, *saved_inverse_deviation, *new_running_mean, *new_running_variance;
    float epsilon, momentum, unbiasing;
    int after_miopen;
    Activation activation;

    DEVICE const Element *input(int) const { return x; }
    DEVICE Element *output() const { return y; }
    static constexpr bool SPANS_RUNS = true;
    using Local = Affine;
    DEVICE Affine local(Location place) const { return Affine::of(scale, shift, place.channel); }

    DEVICE bool repairs() const { return after_miopen; }
    DEVICE bool wanted(unsigned c) const {
        return !after_miopen || !is_accurate(saved_mean[c], saved_inverse_deviation[c], epsilon) || !is_finite(scale[c] + shift[c]);
    }

    DEVICE NormResult finish(const Moments &moments, unsigned c) const {
        NormResult outcome = {moments.statistics(epsilon), wanted(c)};
        Statistics &found = outcome.statistics;
        float variance = moments.variance();
        if (!outcome.redone) {
            found = {saved_mean[c], 0, saved_inverse_deviation[c]};
            variance = 1 / (found.inverse * found.inverse) - epsilon;
        }
        if (new_running_mean) {
            float mean_before = running_mean[c], variance_before = running_variance[c];
            new_running_mean[c] = (1 - momentum) * mean_before + momentum * found.mean;
            new_running_variance[c] = (1 - momentum) * variance_before + momentum * unbiasing * variance;
        }
        saved_mean[c] = found.mean, saved_inverse_deviation[c] = found.inverse;
        return outcome;
    }

    DEVICE float apply(const NormResult &outcome, Affine affine, const Point &point) const {
        return activate(activation, outcome.statistics.normalised(point.value[0], affine.scale, affine.shift));
    }
};

#include "reduction.hip"
