// The activations and their gradients. Comparisons are written so that NaN and infinity come out as in PyTorch.
#include "elements.hip"

enum { IDENTITY, SIGMOID, TANH, RELU, SOFTPLUS, ABS, POWER, CLIPPED_RELU, LEAKY_RELU, ELU, CLAMP, SILU, GELU, GELU_TANH, HARDSWISH };

struct Activation { float a, b, c; };  // the parameters of ACTIVATION, in order

constexpr float ROOT_2_OVER_PI = 0.79788456f, CUBIC = 0.044715f;

DEVICE float logistic(float v) { return reciprocal(1 + exponential(-v)); }

// Returns logistic(v) * logistic(-v), and sets `value` to logistic(v), with one exponential.
DEVICE float logistic_slope(float v, float &value) {
    float small = exponential(-fabsf(v)), upper = reciprocal(1 + small), lower = small * upper;
    value = v < 0 ? lower : upper;
    return lower * upper;
}

DEVICE float logistic_slope(float v) { float value; return logistic_slope(v, value); }

DEVICE float gaussian(float v) { return exponential(-0.5f * v * v); }

// The normal distribution's CDF. Its tail divided by exp(-v²/2) is a polynomial in t, fitted to a relative error of 1e-7.
DEVICE float normal_cdf(float v) {
    float t = quick_reciprocal(1 + 0.305f * fabsf(v));
    float high = -0.0376653782f + t * (0.185365466f + t * (-0.15277663f + t * 0.0366465f));
    float tail = gaussian(v) * t * (0.121640179f + t * (0.122459701f + t * (0.103467071f + t * (0.120863128f + t * high))));
    return v < 0 ? tail : 1 - tail;
}

DEVICE float gelu_tanh_argument(float v) { return 2 * ROOT_2_OVER_PI * (v + CUBIC * v * v * v); }

DEVICE float softplus(float v) {
    float small = exponential(-fabsf(v));
    if (!HALF) return fmaxf(v, 0) + log_of_1_plus(small);
    return fmaxf(v, 0) + (small < 1 / 64.0f ? small * (1 + small * (small * (1 / 3.0f) - 0.5f)) : quick_log2(1 + small) * 0.69314718f);
}

DEVICE float power(float base, float exponent) { return exponent == 1 ? base : exponent == 2 ? base * base : powf(base, exponent); }

DEVICE float activate(Activation f, float v) {
    switch (ACTIVATION) {
        case SIGMOID: return logistic(v);
        case TANH: return f.b * tanhf(f.a * v);
        case RELU: return v < 0 ? 0 : v;
        case SOFTPLUS: return softplus(v);
        case ABS: return fabsf(v);
        case POWER: return power(f.a + f.b * v, f.c);
        case CLIPPED_RELU: return v < 0 ? 0 : v > f.a ? f.a : v;
        case LEAKY_RELU: return v > 0 ? v : f.a * v;
        case ELU: return v > 0 ? v : f.a * expm1f(v);
        case CLAMP: return v < f.a ? f.a : v > f.b ? f.b : v;
        case SILU: return v * logistic(v);
        case GELU: return v * normal_cdf(v);
        case GELU_TANH: return v * logistic(gelu_tanh_argument(v));
        case HARDSWISH: return v >= 3 ? v : v * (fmaxf(v + 3, 0) * (1 / 6.0f));
        default: return v;
    }
}

// Returns the gradient of v, given the gradient `dy` of activate(f, v).
DEVICE float activation_gradient(Activation f, float v, float dy) {
    float share, slope;
    switch (ACTIVATION) {
        case SIGMOID: return dy * logistic_slope(v);
        case TANH: return dy * (4 * f.a * f.b * logistic_slope(2 * f.a * v));
        case RELU: return v <= 0 ? 0 : dy;
        case SOFTPLUS: return dy * logistic(v);
        case ABS: return dy * (v > 0 ? 1.0f : v < 0 ? -1.0f : 0.0f);
        case POWER: return f.c == 0 ? 0 : dy * (f.b * f.c * power(f.a + f.b * v, f.c - 1));
        case CLIPPED_RELU: return v <= 0 || v >= f.a ? 0 : dy;
        case LEAKY_RELU: return v > 0 ? dy : f.a * dy;
        case ELU: return v > 0 ? dy : dy * (f.a * exponential(v));
        case CLAMP: return v >= f.a && v <= f.b ? dy : 0;
        case SILU:
            slope = logistic_slope(v, share);
            return dy * (share + v * slope);
        case GELU: return dy * (normal_cdf(v) + v * (0.5f * ROOT_2_OVER_PI * gaussian(v)));
        case GELU_TANH:
            slope = logistic_slope(gelu_tanh_argument(v), share);
            return dy * (share + (slope == 0 ? 0 * v : v * slope * (2 * ROOT_2_OVER_PI * (1 + 3 * CUBIC * v * v))));
        case HARDSWISH: return v <= -3 ? 0 : v >= 3 ? dy : dy * (v * (1 / 3.0f) + 0.5f);
        default: return dy;
    }
}
