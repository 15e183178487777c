// Taking flat indices apart. A GPU divides integers in software, and 64-bit ones many times more slowly.
#include "elements.hip"

template <typename T> DEVICE T smaller(T a, T b) { return a < b ? a : b; }
template <typename T> DEVICE T larger(T a, T b) { return a > b ? a : b; }

DEVICE int64 quotient(int64 a, int64 b) { return (a | b) >> 32 ? a / b : (unsigned)a / (unsigned)b; }

// Takes the innermost index, of an axis with this length, off a flat index.
DEVICE int64 take(int64 &flat, int64 length) {
    int64 rest = quotient(flat, length), index = flat - rest * length;
    flat = rest;
    return index;
}

// Where int may be too narrow for a kernel's indices, the host says which type they have.
#ifndef INDEX
#define INDEX int
#endif
typedef INDEX Index;

DEVICE bool is_below(Index index, Index length) { return (unsigned INDEX)index < (unsigned INDEX)length; }  // and not negative

// A length that the host has prepared for division. What it divides may not be negative.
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
