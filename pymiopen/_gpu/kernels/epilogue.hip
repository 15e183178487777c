// Up to three stages and then an activation, in one pass and with one rounding. FIRST, SECOND and THIRD name the stages.
// With BACKWARD, the result is the gradient at the activation's input.
#include "activations.hip"
#include "passes.hip"

enum { NO_STAGE, BIAS, ADD, NORMALISE, NORMALISE_BY_SAVED };  // as in epilogue.py

constexpr DEVICE bool has(int stage) { return FIRST == stage || SECOND == stage || THIRD == stage; }

// `target` may be `source`. `spread` is the variance, or for NORMALISE_BY_SAVED the inverse deviation.
struct Op : Defaults {
    const Element *source, *dy, *z, *bias;
    const float *scale, *shift, *mean, *spread;
    Element *target;
    float z_scale, epsilon;
    Activation activation;

    static constexpr int INPUTS = BACKWARD || has(ADD) ? 2 : 1;
    DEVICE const Element *input(int i) const { return i == 0 ? source : BACKWARD ? dy : z; }
    DEVICE Element *output() const { return target; }

    struct Local { float bias, mean, inverse, scale, shift; };
    DEVICE Local local(Location place) const {
        unsigned c = place.channel;
        Local local = {has(BIAS) ? widen(bias[c]) : 0};
        if (has(NORMALISE) || has(NORMALISE_BY_SAVED))
            local = {local.bias, mean[c], has(NORMALISE) ? inverse_root(spread[c] + epsilon) : spread[c], scale[c], shift[c]};
        return local;
    }

    DEVICE float stage(int kind, float v, const Local &local, const Point &point) const {
        if (kind == BIAS) return v + local.bias;
        if (kind == ADD) return v + z_scale * point.value[1];
        return kind == NO_STAGE ? v : (v - local.mean) * local.inverse * local.scale + local.shift;
    }

    DEVICE float apply(Nothing, const Local &local, const Point &point) const {
        float v = stage(THIRD, stage(SECOND, stage(FIRST, point.value[0], local, point), local, point), local, point);
        return BACKWARD ? activation_gradient(activation, v, point.value[1]) : activate(activation, v);
    }
};

KERNEL elementwise_even(Op op, Tiling tiling) { write_elements<true>(op, tiling, (const Nothing *)nullptr); }
KERNEL elementwise_ragged(Op op, Tiling tiling) { write_elements<false>(op, tiling, (const Nothing *)nullptr); }
