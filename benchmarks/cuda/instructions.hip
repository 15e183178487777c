// As the package's file of this name, for NVRTC.
DEVICE float widen(float16 value) { float wide; asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits)); return wide; }
DEVICE void narrow(float value, float16 &to) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(to.bits) : "f"(value)); }
DEVICE void narrow(float value, bfloat16 &to) { asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(to.bits) : "f"(value)); }
DEVICE unsigned narrow_pair(float a, float b, float16) {
    unsigned pair;
    asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(a), "f"(b));
    return pair;
}
DEVICE unsigned narrow_pair(float a, float b, bfloat16) {
    unsigned pair;
    asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(a), "f"(b));
    return pair;
}
DEVICE float quick_exp2(float v) { asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(v)); return v; }
DEVICE float quick_log2(float v) { asm("lg2.approx.ftz.f32 %0, %0;" : "+f"(v)); return v; }
DEVICE float quick_reciprocal(float v) { asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(v)); return v; }
DEVICE float maximum(float a, float b) { asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b)); return a; }
