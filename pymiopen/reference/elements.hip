// Reading and writing elements as float64. This file and those beside it keep to what HIP and CUDA share, with no headers.
typedef long long int64;

// A 16-bit float with this many mantissa bits and this exponent bias.
template <int MANTISSA, int BIAS> struct Narrow { unsigned short bits; };
typedef Narrow<10, 15> float16_;
typedef Narrow<7, 127> bfloat16_;
typedef float float32_;
typedef double float64_;
typedef signed char int8_;
typedef int int32_;

__device__ inline double power_of_two(int exponent) { return __longlong_as_double((int64)(exponent + 1023) << 52); }

template <typename T> __device__ inline double widen(T value) { return value; }

// Its bits, moved to their places in a double, are the value but for the difference in bias.
template <int MANTISSA, int BIAS> __device__ inline double widen(Narrow<MANTISSA, BIAS> value) {
    unsigned magnitude = value.bits & 0x7fff, high = (value.bits & 0x8000u) << 16 | magnitude << (20 - MANTISSA);
    if (magnitude >> MANTISSA == 2 * BIAS + 1) high |= 0x7ff00000;  // infinity or NaN
    return __longlong_as_double((int64)((unsigned long long)high << 32)) * power_of_two(1023 - BIAS);
}

// Each of these rounds once, to nearest even. Integers saturate.
__device__ inline void store(double *to, double value) { *to = value; }
__device__ inline void store(float *to, double value) { *to = (float)value; }
__device__ inline void store(int *to, double value) { *to = (int)fmin(fmax(rint(value), -2147483648.0), 2147483647.0); }
__device__ inline void store(signed char *to, double value) { *to = (signed char)fmin(fmax(rint(value), -128.0), 127.0); }

template <int MANTISSA, int BIAS> __device__ inline void store(Narrow<MANTISSA, BIAS> *to, double value) {
    double size = fmin(fabs(value), power_of_two(BIAS + 1));  // which encodes as infinity
    int exponent = (int)(__double_as_longlong(size) >> 52) - 1023;
    if (exponent < 1 - BIAS) exponent = 1 - BIAS;
    size = rint(size * power_of_two(MANTISSA - exponent)) * power_of_two(exponent - MANTISSA);
    int64 magnitude = __double_as_longlong(size * power_of_two(BIAS - 1023)) >> (52 - MANTISSA);
    to->bits = value != value ? 0x7fff : (unsigned short)((__double_as_longlong(value) < 0 ? 0x8000 : 0) | magnitude);
}
