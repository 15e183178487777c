// Conversions and quick functions, by the GPU's own instructions where it has them.
// The quick functions are accurate to about 1 ulp, and flush subnormals. `maximum` propagates NaN.
DEVICE float widen(float16 value) { return __builtin_bit_cast(_Float16, value.bits); }
DEVICE void narrow(float value, float16 &to) { to.bits = __builtin_bit_cast(unsigned short, (_Float16)value); }
DEVICE void narrow(float value, bfloat16 &to) {
    unsigned bits = __float_as_uint(value);
    to.bits = value != value ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}
template <typename T> DEVICE unsigned narrow_pair(float a, float b, T low) {
    T high;
    narrow(a, low), narrow(b, high);
    return low.bits | (unsigned)high.bits << 16;
}
DEVICE float quick_exp2(float v) { return __builtin_amdgcn_exp2f(v); }
DEVICE float quick_log2(float v) { return __builtin_amdgcn_logf(v); }
DEVICE float quick_reciprocal(float v) { return __builtin_amdgcn_rcpf(v); }
DEVICE float maximum(float a, float b) { return a > b || a != a ? a : b; }
