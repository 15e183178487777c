/* What releases after ROCm 7.2 add. */

typedef enum { miopenMathDefault = 0, miopenMathPedantic = 1 } miopenMathType_t;
enum { MIOPEN_CONVOLUTION_ATTRIB_MATH_TYPE = 3 };
