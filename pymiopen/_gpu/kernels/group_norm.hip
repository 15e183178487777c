// Group norm and an activation. Either y or `statistics` may be null. If MIOpen's mean and inverse deviation
// are given, the kernel follows MIOpen's and recomputes only the groups that went wrong.
#include "norms.hip"

struct Op : ForwardNorm {
    const Element *x, *miopen_mean, *miopen_inverse;
    const Parameter *scale, *shift;
    Element *y;
    Statistics *statistics;
    float epsilon;
    Activation activation;

    DEVICE const Element *input(int) const { return x; }
    DEVICE Element *output() const { return y; }
    static constexpr bool LOCAL_VARIES = !COLUMNS;  // a cell may be all of a group's channels
    static constexpr bool SPANS_RUNS = true;
    using Local = Affine;
    DEVICE Affine local(Location place) const { return Affine::of(scale, shift, place.channel); }

    DEVICE bool repairs() const { return miopen_mean; }
    DEVICE bool wanted(unsigned group) const {
        return !miopen_mean || !is_accurate(widen(miopen_mean[group]), widen(miopen_inverse[group]), epsilon);
    }

    DEVICE NormResult finish(const Moments &moments, unsigned group) const {
        NormResult outcome = {moments.statistics(epsilon), wanted(group)};
        if (statistics) statistics[group] = outcome.statistics;
        return outcome;
    }

    DEVICE float apply(const NormResult &outcome, Affine affine, const Point &point) const {
        return activate(activation, outcome.statistics.normalised(point.value[0], affine.scale, affine.shift));
    }
};

#include "reduction.hip"
