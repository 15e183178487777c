// The gradient of softmax or, with LOGARITHM, of its logarithm.
#include "passes.hip"
#include "states.hip"

struct Op : Defaults {
    const Element *dy, *y;
    Element *dx;

    static constexpr int INPUTS = 2;
    DEVICE const Element *input(int i) const { return i == 0 ? dy : y; }
    DEVICE Element *output() const { return dx; }

    using State = Sum;
    DEVICE void add(Sum &sum, Nothing, const Point &point) const { sum.add(point.value[0] * (LOGARITHM ? 1 : point.value[1])); }

    using Result = float;
    DEVICE float finish(Sum sum, unsigned) const { return sum.value(); }

    DEVICE float apply(float sum, Nothing, const Point &point) const {
        return LOGARITHM ? point.value[0] - exponential(point.value[1]) * sum : point.value[1] * (point.value[0] - sum);
    }
};

#include "reduction.hip"
