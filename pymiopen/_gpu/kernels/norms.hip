// What the norms share. PARAMETER is the type of scale and shift, either of which may be null.
#include "activations.hip"
#include "passes.hip"
#include "states.hip"

typedef PARAMETER Parameter;

struct Affine {
    float scale, shift;

    static DEVICE Affine of(const Parameter *scale, const Parameter *shift, unsigned channel) {
        return {scale ? widen(scale[channel]) : 1, shift ? widen(shift[channel]) : 0};
    }
    DEVICE float operator()(float normal) const { return normal * scale + shift; }
};

// Returns a vector with `value` in every lane, which replaces a missing scale or shift of layer norm.
DEVICE Vector<Parameter, LANES> all_lanes(float value) {
    Vector<Parameter, LANES> vector = {};
    UNROLL for (int lane = 0; lane < LANES; lane++) vector.set(lane, rounded<Parameter>(value));
    return vector;
}

// Whether MIOpen's saved statistics are accurate. MIOpen takes the variance as E[x²] - E[x]², whose error grows with
// (mean / deviation)². And a variance far below epsilon cannot be recovered from them. A NaN fails each comparison.
DEVICE bool is_accurate(float mean, float inverse, float epsilon) {
    return inverse > 0 && fabsf(mean) * inverse <= 2 && inverse * inverse * epsilon <= 0.5f;
}

// A forward pass's result for one set. `redone` is false if MIOpen's result is kept.
struct NormResult { Statistics statistics; int redone; };

// The parts of an Op that all forward passes have.
struct ForwardNorm : Defaults {
    static constexpr int INPUTS = 1;
    using State = Moments;
    using Result = NormResult;
    template <class Local> DEVICE void add(Moments &moments, const Local &, const Point &point) const { moments.add(point.value[0]); }
    DEVICE void start(Moments &moments, float sample) const { moments.start(sample); }
    DEVICE void tally(Moments &moments, int added) const { moments.count = added; }
    DEVICE bool retries(Moments (&states)[SLOTS]) const { return start_again_if_too_large(states); }
    DEVICE bool changes(const NormResult &outcome) const { return outcome.redone; }
};

// The means of GradientSums, which are subtracted from every element's gradient.
struct GradientMeans {
    float plain, product;
    int redone;

    static DEVICE GradientMeans of(const GradientSums &sums, float count) {
        return {sums.plain.value() / count, sums.product.value() / count, true};
    }
    DEVICE float operator()(float gradient, float normal) const { return gradient - plain - normal * product; }
};
