// The sum of each set, divided by `divisor`: the bias gradient, and global average pooling. Values are multiplied by `unit`, a
// power of two, so that a mean does not overflow on the way.
#include "passes.hip"
#include "states.hip"

struct Op : Defaults {
    const Element *x;
    Element *y;
    float unit, divisor;

    static constexpr int INPUTS = 1;
    static constexpr bool SPANS_RUNS = true;
    DEVICE const Element *input(int) const { return x; }
    DEVICE Element *output() const { return nullptr; }

    using State = Sum;
    DEVICE void add(Sum &sum, Nothing, const Point &point) const { sum.add(point.value[0] * unit); }
    DEVICE Nothing finish(Sum sum, unsigned set) const { return y[set] = rounded(sum.value() / (divisor * unit)), Nothing{}; }
    DEVICE float apply(Nothing, Nothing, const Point &) const { return 0; }
};

#include "reduction.hip"
