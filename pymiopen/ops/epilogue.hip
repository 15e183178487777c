// Everything after the convolution, in one pass. Defined above this line: the element type, and STEPS, a list of the
// statements below. The arithmetic is float32, with one rounding at the end.
#if defined(IS_BFLOAT16)
typedef unsigned short Element;
__device__ float load(Element bits) { return __builtin_bit_cast(float, (unsigned)bits << 16); }
__device__ Element rounded(float value) {
    unsigned bits = __builtin_bit_cast(unsigned, value);
    return value != value ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}
#else
#if defined(IS_FLOAT16)
typedef _Float16 Element;
#else
typedef float Element;
#endif
__device__ float load(Element value) { return value; }
__device__ Element rounded(float value) { return value; }
#endif

#define BIAS v += load(bias[channel]);
#define ADD v += z_scale * load(z[i]);
#define BATCH_NORM v = (v - mean[channel]) / sqrtf(variance[channel] + epsilon) * scale[channel] + shift[channel];

// a, b and c are MIOpen's alpha, beta and gamma. Comparisons are written so that a NaN passes through, as in PyTorch.
#define IDENTITY
#define SIGMOID v = 1 / (1 + expf(-v));
#define TANH v = b * tanhf(a * v);
#define RELU v = v < 0 ? 0 : v;
#define SOFTPLUS v = v > 20 ? v : log1pf(expf(v));
#define ABS v = fabsf(v);
#define POWER v = powf(a + b * v, c);
#define CLIPPED_RELU v = v < 0 ? 0 : v > a ? a : v;
#define LEAKY_RELU v = v > 0 ? v : a * v;
#define ELU v = v > 0 ? v : a * expm1f(v);
#define CLAMP v = v < a ? a : v > b ? b : v;

// `run` is how many elements of one channel lie side by side. `from` may be `to`.
extern "C" __global__ void __launch_bounds__(256)
epilogue(const Element *from, Element *to, const Element *bias, const Element *z, const float *scale, const float *shift,
         const float *mean, const float *variance, long long count, long long channels, long long run, float z_scale,
         float epsilon, float a, float b, float c) {
    for (long long i = blockIdx.x * 256LL + threadIdx.x; i < count; i += gridDim.x * 256LL) {
        long long channel = i / run % channels;
        float v = load(from[i]);
        STEPS
        to[i] = rounded(v);
    }
}
