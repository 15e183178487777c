// The activations and their gradients. Comparisons are written so that NaN and infinity come out as in PyTorch.
struct Activation { int kind; float a, b, c; };  // a, b and c are its parameters, in order

constexpr float ROOT_HALF = 0.70710678f, ROOT_2_OVER_PI = 0.79788456f, CUBIC = 0.044715f;

__device__ float logistic(float v) { return 1 / (1 + expf(-v)); }
__device__ float normal_below(float v) { return 0.5f * erfcf(-v * ROOT_HALF); }
__device__ float nearly_normal_below(float v) { return logistic(2 * ROOT_2_OVER_PI * (v + CUBIC * v * v * v)); }

__device__ float activate(Activation f, float v) {
    switch (f.kind) {
        case SIGMOID: return logistic(v);
        case TANH: return f.b * tanhf(f.a * v);
        case RELU: return v < 0 ? 0 : v;
        case SOFTPLUS: return v > 20 ? v : log1pf(expf(v));
        case ABS: return fabsf(v);
        case POWER: return powf(f.a + f.b * v, f.c);
        case CLIPPED_RELU: return v < 0 ? 0 : v > f.a ? f.a : v;
        case LEAKY_RELU: return v > 0 ? v : f.a * v;
        case ELU: return v > 0 ? v : f.a * expm1f(v);
        case CLAMP: return v < f.a ? f.a : v > f.b ? f.b : v;
        case SILU: return v * logistic(v);
        case GELU: return v * normal_below(v);
        case GELU_TANH: return v * nearly_normal_below(v);
        case HARDSWISH: return v * (fminf(fmaxf(v + 3, 0), 6) / 6);
        default: return v;
    }
}

// The gradient of v, given that of activate(f, v).
__device__ float through(Activation f, float v, float dy) {
    switch (f.kind) {
        case SIGMOID: return dy * (logistic(v) * logistic(-v));
        case TANH: return dy * (4 * f.a * f.b * logistic(2 * f.a * v) * logistic(-2 * f.a * v));
        case RELU: return v <= 0 ? 0 : dy;
        case SOFTPLUS: return dy * logistic(v);
        case ABS: return dy * ((v > 0) - (v < 0));
        case POWER: return f.c == 0 ? 0 : dy * (f.b * f.c * powf(f.a + f.b * v, f.c - 1));
        case CLIPPED_RELU: return v <= 0 || v >= f.a ? 0 : dy;
        case LEAKY_RELU: return v > 0 ? dy : f.a * dy;
        case ELU: return v > 0 ? dy : dy * (f.a * expf(v));
        case CLAMP: return v >= f.a && v <= f.b ? dy : 0;
        case SILU: return dy * (logistic(v) * (1 + v * logistic(-v)));
        case GELU: return dy * (normal_below(v) + v * (0.5f * ROOT_2_OVER_PI * expf(-0.5f * v * v)));
        case GELU_TANH: {
            float share = nearly_normal_below(v), bell = share * nearly_normal_below(-v);
            return dy * (share + (bell == 0 ? 0 * v : v * bell * 2 * ROOT_2_OVER_PI * (1 + 3 * CUBIC * v * v)));
        }
        case HARDSWISH: return v <= -3 ? 0 : v >= 3 ? dy : dy * (v / 3 + 0.5f);
        default: return dy;
    }
}
