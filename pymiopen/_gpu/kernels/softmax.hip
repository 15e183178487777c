// Softmax of each set or, with LOGARITHM, its logarithm.
#include "passes.hip"

// The largest value so far, and the sum of exp(value - largest) over the other values.
struct Exponentials {
    float largest, others;

    static DEVICE Exponentials empty() { return {-FLOAT_MAX, -1}; }
    DEVICE void merge(Exponentials other) {
        float ratio = exponential(-fabsf(other.largest - largest));
        others = other.largest > largest ? other.others + (others + 1) * ratio : others + (other.others + 1) * ratio;
        largest = fmaxf(largest, other.largest);
    }
};

struct Op : Defaults {
    const Element *x;
    Element *y;

    static constexpr int INPUTS = 1;
    DEVICE const Element *input(int) const { return x; }
    DEVICE Element *output() const { return y; }

    using State = Exponentials;
    DEVICE void add(Exponentials &state, Nothing, const Point &point) const { state.merge({point.value[0], 0}); }

    struct Result { float largest, total; };  // `total` is the sum's logarithm, or its reciprocal
    DEVICE Result finish(Exponentials state, unsigned) const {
        float others = is_finite(state.largest) ? state.others : not_a_number();
        return {state.largest, LOGARITHM ? log_of_1_plus(others) : reciprocal(1 + others)};
    }

    DEVICE float apply(Result result, Nothing, const Point &point) const {
        float below = point.value[0] - result.largest;
        return LOGARITHM ? below - result.total : exponential(below) * result.total;
    }
};

#include "reduction.hip"
