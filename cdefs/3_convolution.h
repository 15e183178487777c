/* Convolution descriptors and their attributes. */

typedef struct miopenConvolutionDescriptor *miopenConvolutionDescriptor_t;

typedef enum {
    miopenConvolution = 0,
    miopenTranspose = 1,
    miopenGroupConv = 2,
    miopenDepthwise = 3
} miopenConvolutionMode_t;

typedef enum {
    MIOPEN_CONVOLUTION_ATTRIB_FP16_ALT_IMPL = 0,
    MIOPEN_CONVOLUTION_ATTRIB_DETERMINISTIC = 1,
    MIOPEN_CONVOLUTION_ATTRIB_FP8_ROUNDING_MODE = 2,
    MIOPEN_CONVOLUTION_ATTRIB_MATH_TYPE = 3
} miopenConvolutionAttrib_t;

typedef enum {
    miopenMathDefault = 0,
    miopenMathPedantic = 1
} miopenMathType_t;

typedef enum {
    miopenConvolutionFindModeNormal = 1,
    miopenConvolutionFindModeFast = 2,
    miopenConvolutionFindModeHybrid = 3,
    miopenConvolutionFindModeDynamicHybrid = 5,
    miopenConvolutionFindModeTrustVerify = 6,
    miopenConvolutionFindModeTrustVerifyFull = 7
} miopenConvolutionFindMode_t;

miopenStatus_t miopenCreateConvolutionDescriptor(miopenConvolutionDescriptor_t *conv);
miopenStatus_t miopenDestroyConvolutionDescriptor(miopenConvolutionDescriptor_t conv);
miopenStatus_t miopenInitConvolutionNdDescriptor(
    miopenConvolutionDescriptor_t conv, int rank, const int *padding, const int *stride, const int *dilation,
    miopenConvolutionMode_t mode);
miopenStatus_t miopenInitConvolutionDescriptor(
    miopenConvolutionDescriptor_t conv, miopenConvolutionMode_t mode, int pad_h, int pad_w, int stride_h,
    int stride_w, int dilation_h, int dilation_w);
miopenStatus_t miopenGetConvolutionSpatialDim(miopenConvolutionDescriptor_t conv, int *rank);
miopenStatus_t miopenGetConvolutionNdDescriptor(
    miopenConvolutionDescriptor_t conv, int capacity, int *rank, int *padding, int *stride, int *dilation,
    miopenConvolutionMode_t *mode);
miopenStatus_t miopenGetConvolutionDescriptor(
    miopenConvolutionDescriptor_t conv, miopenConvolutionMode_t *mode, int *pad_h, int *pad_w, int *stride_h,
    int *stride_w, int *dilation_h, int *dilation_w);
miopenStatus_t miopenSetConvolutionGroupCount(miopenConvolutionDescriptor_t conv, int groups);
miopenStatus_t miopenGetConvolutionGroupCount(miopenConvolutionDescriptor_t conv, int *groups);
miopenStatus_t miopenSetTransposeConvNdOutputPadding(
    miopenConvolutionDescriptor_t conv, int rank, const int *output_padding);
miopenStatus_t miopenSetTransposeConvOutputPadding(miopenConvolutionDescriptor_t conv, int pad_h, int pad_w);
miopenStatus_t miopenGetConvolutionNdForwardOutputDim(
    miopenConvolutionDescriptor_t conv, miopenTensorDescriptor_t x_desc, miopenTensorDescriptor_t w_desc, int *rank,
    int *lengths);
miopenStatus_t miopenGetConvolutionForwardOutputDim(
    miopenConvolutionDescriptor_t conv, miopenTensorDescriptor_t x_desc, miopenTensorDescriptor_t w_desc, int *n,
    int *c, int *h, int *w);
miopenStatus_t miopenSetConvolutionAttribute(
    miopenConvolutionDescriptor_t conv, miopenConvolutionAttrib_t attribute, int value);
miopenStatus_t miopenGetConvolutionAttribute(
    miopenConvolutionDescriptor_t conv, miopenConvolutionAttrib_t attribute, int *value);
miopenStatus_t miopenSetConvolutionFindMode(miopenConvolutionDescriptor_t conv, miopenConvolutionFindMode_t mode);
miopenStatus_t miopenGetConvolutionFindMode(miopenConvolutionDescriptor_t conv, miopenConvolutionFindMode_t *mode);
