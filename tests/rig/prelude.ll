; What translated kernels call. NVIDIA's exponential and logarithm are brought to the 1 or 2 ulp of AMD's.
declare ptr @vd.header()

define internal void @vd.barrier() {
  call void @llvm.nvvm.barrier0()
  ret void
}

define internal float @vd.exp2(float %x) {
  %y = call float asm "ex2.approx.f32 $0, $1;", "=f,f"(float %x)
  ret float %y
}

; x log2(e) is split into a float and a rest, as its rounding alone would cost up to 100 ulp.
define internal float @vd.exp(float %x) {
  %high = fmul float %x, 0x3FF7154760000000
  %minus = fneg float %high
  %error = call float @llvm.fma.f32(float %x, float 0x3FF7154760000000, float %minus)
  %rest = call float @llvm.fma.f32(float %x, float 0x3E54AE0C00000000, float %error)
  %size = call float @llvm.fabs.f32(float %x)
  %moderate = fcmp olt float %size, 200.0
  %used = select i1 %moderate, float %rest, float 0.0
  %factor = call float @llvm.fma.f32(float %used, float 0x3FE62E4300000000, float 1.0)
  %power = call float @vd.exp2(float %high)
  %y = fmul float %power, %factor
  ret float %y
}

; Between 1/2 and 2, the instruction's error is absolute and not relative. There it is 2 atanh((x - 1) / (x + 1)).
define internal double @vd.wide_log(float %x) {
  %coarse = call float asm "lg2.approx.f32 $0, $1;", "=f,f"(float %x)
  %coarse.wide = fpext float %coarse to double
  %far = fmul double %coarse.wide, 0x3FE62E42FEFA39EF
  %wide = fpext float %x to double
  %less = fsub double %wide, 1.0
  %more = fadd double %wide, 1.0
  %s = fdiv double %less, %more
  %q = fmul double %s, %s
  %t13 = call double @llvm.fma.f64(double %q, double 0x3FB1111111111111, double 0x3FB3B13B13B13B14)
  %t11 = call double @llvm.fma.f64(double %q, double %t13, double 0x3FB745D1745D1746)
  %t9 = call double @llvm.fma.f64(double %q, double %t11, double 0x3FBC71C71C71C71C)
  %t7 = call double @llvm.fma.f64(double %q, double %t9, double 0x3FC2492492492492)
  %t5 = call double @llvm.fma.f64(double %q, double %t7, double 0x3FC999999999999A)
  %t3 = call double @llvm.fma.f64(double %q, double %t5, double 0x3FD5555555555555)
  %t1 = call double @llvm.fma.f64(double %q, double %t3, double 1.0)
  %twice = fadd double %s, %s
  %near = fmul double %twice, %t1
  %size = call float @llvm.fabs.f32(float %coarse)
  %is.near = fcmp olt float %size, 1.0
  %y = select i1 %is.near, double %near, double %far
  ret double %y
}

define internal float @vd.log(float %x) {
  %wide = call double @vd.wide_log(float %x)
  %y = fptrunc double %wide to float
  ret float %y
}

define internal float @vd.log2(float %x) {
  %natural = call double @vd.wide_log(float %x)
  %wide = fmul double %natural, 0x3FF71547652B82FE
  %y = fptrunc double %wide to float
  ret float %y
}
