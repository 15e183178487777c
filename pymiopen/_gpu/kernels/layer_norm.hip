// Layer norm, over each row. Either y or `statistics` may be null. If MIOpen's mean and inverse deviation are given,
// the kernel follows MIOpen's and recomputes only the rows that went wrong.
#include "norms.hip"

struct Op : ForwardNorm {
    const Element *x, *miopen_mean, *miopen_inverse;
    const Parameter *scale, *shift;
    Element *y;
    Statistics *statistics;
    float epsilon;

    DEVICE const Element *input(int) const { return x; }
    DEVICE Element *output() const { return y; }
    static constexpr int ROWS = 2;
    DEVICE const Parameter *row(int i) const { return i == 0 ? scale : shift; }
    DEVICE auto instead_of_row(int i) const { return all_lanes(i == 0 ? 1 : 0); }

    DEVICE bool repairs() const { return miopen_mean; }
    DEVICE bool wanted(unsigned row) const {
        return !miopen_mean || !is_accurate(widen(miopen_mean[row]), widen(miopen_inverse[row]), epsilon);
    }

    DEVICE NormResult finish(const Moments &moments, unsigned row) const {
        NormResult outcome = {moments.statistics(epsilon), wanted(row)};
        if (statistics) statistics[row] = outcome.statistics;
        return outcome;
    }

    DEVICE float apply(const NormResult &outcome, Nothing, const Point &point) const {
        return outcome.statistics.normalised(point.value[0]) * point.value[1] + point.value[2];
    }
};

#include "reduction.hip"
