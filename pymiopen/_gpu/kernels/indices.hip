// Splits flat indices into coordinates. A GPU divides integers in software, and 64-bit ones many times more slowly.
#include "elements.hip"

template <typename T> DEVICE T smaller(T a, T b) { return a < b ? a : b; }
template <typename T> DEVICE T larger(T a, T b) { return a > b ? a : b; }

DEVICE int64 quotient(int64 a, int64 b) { return (a | b) >> 32 ? a / b : (unsigned)a / (unsigned)b; }

// Returns flat % length, the innermost coordinate, and leaves flat / length in `flat`.
DEVICE int64 take(int64 &flat, int64 length) {
    int64 rest = quotient(flat, length), index = flat - rest * length;
    flat = rest;
    return index;
}

// The host defines INDEX for kernels whose indices may not fit an int.
#ifndef INDEX
#define INDEX int
#endif
typedef INDEX Index;

DEVICE bool is_below(Index index, Index length) { return (unsigned INDEX)index < (unsigned INDEX)length; }  // and not negative

// A length with the host's constants for dividing by multiplication. The dividend must not be negative.
struct Divisor {
    Index value;
    unsigned multiplier, shift;

    DEVICE operator Index() const { return value; }
};

DEVICE int quotient(int a, Divisor b) { return (__umulhi(a, b.multiplier) + a) >> b.shift; }
DEVICE int64 quotient(int64 a, Divisor b) { return quotient(a, (int64)b.value); }

template <typename T> DEVICE T take(T &flat, Divisor length) {
    T rest = quotient(flat, length), index = flat - rest * length;
    flat = rest;
    return index;
}
