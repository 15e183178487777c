// The accumulators of reductions. All use float32, as most GPUs are 16 to 64 times slower in float64.
#include "elements.hip"

// A compensated sum. In half precision, add() skips the compensation, as a thread's few values lose too little to matter.
struct Sum {
    float rounded, lost;

    static DEVICE Sum empty() { return {}; }
    DEVICE void add(float value, bool one_of_many = false) {
        float next = rounded + value;
        if (!HALF || one_of_many) lost += value - (next - rounded);
        rounded = next;
    }
    DEVICE void merge(Sum other) {
        float next = rounded + other.rounded, taken = next - rounded;
        lost += other.lost + ((rounded - (next - taken)) + (other.rounded - taken));
        rounded = next;
    }
    DEVICE Sum times(float factor) const { return {rounded * factor, lost * factor}; }
    DEVICE float value() const { return is_finite(lost) ? rounded + lost : rounded; }
};

// The sums that a norm's gradients need: of the gradient, and of that times the normalised x.
struct GradientSums {
    Sum plain, product;

    static DEVICE GradientSums empty() { return {}; }
    DEVICE void add(float gradient, float normal) { plain.add(gradient), product.add(gradient * normal); }
    DEVICE GradientSums times(float factor) const { return {plain.times(factor), product.times(factor)}; }
    DEVICE void merge(const GradientSums &other) { plain.merge(other.plain), product.merge(other.product); }
};

// A set's mean and inverse deviation. The mean has two parts, as one float would lose small deviations from a large mean.
struct Statistics {
    float mean, rest_of_mean, inverse;

    // The difference from the mean is halved, so that it cannot overflow.
    DEVICE float normalised(float x, float scale = 1, float shift = 0) const {
        return (0.5f * x - 0.5f * mean) * (2 * inverse * scale) + (shift - rest_of_mean * inverse * scale);
    }
};

// Mean and variance, as sums about a pivot that is near the mean, so that nothing cancels. A thread's pivot is one of its
// values, and a merge moves to the mean of both. If squares would overflow, the values are summed again times a small `unit`.
struct Moments {
    float count, pivot, sum, squares, unit;
    static constexpr float SMALL_UNIT = 0x1p-80f;

    static DEVICE Moments empty(float unit = 1) { return {0, 0, 0, 0, unit}; }
    DEVICE void start(float sample) { pivot = sample * unit; }
    DEVICE void add(float value) {
        float distance = fmaf(value, unit, -pivot);
        sum += distance, squares += distance * distance;
    }
    DEVICE bool too_large() const { return count && unit == 1 && !(squares < 0x1p88f && fabsf(pivot) < 0x1p44f); }
    DEVICE void shrink() {
        if (unit == 1) pivot *= SMALL_UNIT, sum *= SMALL_UNIT, squares = squares * SMALL_UNIT * SMALL_UNIT, unit = SMALL_UNIT;
    }
    DEVICE void move_to(float new_pivot) {
        float by = pivot - new_pivot, moved = sum + count * by;
        squares += by * (sum + moved), sum = moved, pivot = new_pivot;
    }
    DEVICE void merge(Moments other) {
        if (!count || !other.count) {
            if (!count) *this = other;
            return;
        }
        if (unit != other.unit) shrink(), other.shrink();
        float both = count + other.count;
        float mean = pivot + (sum + other.sum + other.count * (other.pivot - pivot)) * quick_reciprocal(both);
        move_to(mean), other.move_to(mean);
        count = both, sum += other.sum, squares += other.squares;
    }

    DEVICE float variance_in_units() const {
        float offset = sum * reciprocal(count), variance = squares * reciprocal(count) - offset * offset;
        return variance < 0 ? 0 : variance;
    }
    DEVICE float variance() const { return variance_in_units() * per_unit() * per_unit(); }
    DEVICE float per_unit() const { return unit == 1 ? 1 : 1 / SMALL_UNIT; }
    DEVICE Statistics statistics(float epsilon) const {
        float offset = sum * reciprocal(count), mean = pivot + offset, plain = variance() + epsilon;
        float inverse = (is_finite(plain) ? 1 : unit) * inverse_root(is_finite(plain) ? plain : variance_in_units());
        return {mean * per_unit(), (offset - (mean - pivot)) * per_unit(), inverse};
    }
};

// For an Op's retries(): if any of a thread's states is too large, resets them all, giving the large ones a small unit.
template <class State, int N> DEVICE bool start_again_if_too_large(State (&states)[N]) {
    bool again = false;
    UNROLL for (int slot = 0; slot < N; slot++) again |= LARGEST<Element> > 0x1p44f && states[slot].too_large();
    UNROLL for (int slot = 0; slot < N; slot++)
        if (again) states[slot] = State::empty(states[slot].too_large() ? Moments::SMALL_UNIT : 1);
    return again;
}
