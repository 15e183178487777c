// Global max pooling or, with BACKWARD, its gradient. As in PyTorch, the last NaN wins, or else the first of equal maxima.
#include "passes.hip"

struct ArgMax {
    float value;
    int pixel;

    static DEVICE ArgMax empty() { return {-infinity(), 0x7fffffff}; }
    DEVICE void merge(ArgMax other) {
        bool later = other.pixel > pixel, is_nan = value != value;
        if (!BACKWARD) value = maximum(value, other.value);
        else if (other.value != other.value ? later || !is_nan : other.value > value || (other.value == value && !later)) *this = other;
    }
};

struct Op : Defaults {
    const Element *x, *dy;
    Element *y, *dx;

    static constexpr int INPUTS = 1;
    DEVICE const Element *input(int) const { return x; }
    DEVICE Element *output() const { return BACKWARD ? dx : nullptr; }

    using State = ArgMax;
    DEVICE void add(ArgMax &winner, Nothing, const Point &point) const {  // a thread visits its pixels in order
        float value = point.value[0];
        if (!BACKWARD) winner.value = maximum(winner.value, value);
        else if (value > winner.value || value != value || winner.pixel > (int)point.pixel) winner = {value, (int)point.pixel};
    }

    using Result = ArgMax;  // its `value` is then the gradient
    DEVICE ArgMax finish(ArgMax winner, unsigned plane) const {
        if (BACKWARD) winner.value = widen(dy[plane]);
        else y[plane] = rounded(winner.value);
        return winner;
    }
    DEVICE float apply(ArgMax winner, Nothing, const Point &point) const { return (int)point.pixel == winner.pixel ? winner.value : 0; }
};

#include "reduction.hip"
