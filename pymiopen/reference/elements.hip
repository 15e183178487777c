// Reading and writing elements as float64.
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
__device__ inline double widen(float16_ value) { return __half2float(__ushort_as_half(value.bits)); }
__device__ inline double widen(bfloat16_ value) { return __uint_as_float((unsigned)value.bits << 16); }

// Each of these rounds once, to nearest even. Integers saturate.
__device__ inline void store(double *to, double value) { *to = value; }
__device__ inline void store(float *to, double value) { *to = (float)value; }
__device__ inline void store(int *to, double value) { *to = (int)fmin(fmax(rint(value), -2147483648.0), 2147483647.0); }
__device__ inline void store(signed char *to, double value) { *to = (signed char)fmin(fmax(rint(value), -128.0), 127.0); }

template <int MANTISSA, int BIAS> __device__ inline void store(Narrow<MANTISSA, BIAS> *to, double value) {
    double size = fmin(fabs(value), power_of_two(BIAS + 1));  // which encodes as infinity
    int exponent = (int)(__double_as_longlong(size) >> 52) - 1023;
    if (exponent < 1 - BIAS) exponent = 1 - BIAS;
    // Adding this power of two rounds `size` to whole steps of the narrow type, and leaves their number in the low bits.
    int steps = (int)__double_as_longlong(size + power_of_two(exponent - MANTISSA + 52));
    int sign = __double_as_longlong(value) < 0 ? 0x8000 : 0;
    to->bits = value != value ? 0x7fff : sign | (steps + ((exponent + BIAS - 1) << MANTISSA));
}
