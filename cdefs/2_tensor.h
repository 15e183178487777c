/* Tensor descriptors, and the operations on whole tensors. The int getters wrap silently past INT_MAX. */

typedef struct miopenTensorDescriptor *miopenTensorDescriptor_t;

typedef enum {
    miopenHalf = 0,
    miopenFloat = 1,
    miopenInt32 = 2,
    miopenInt8 = 3,
    miopenBFloat16 = 5,
    miopenDouble = 6,
    miopenFloat8_fnuz = 7,
    miopenBFloat8_fnuz = 8,
    miopenInt64 = 9
} miopenDataType_t;

typedef enum {
    miopenTensorNCHW = 0,
    miopenTensorNHWC = 1,
    miopenTensorCHWN = 2,
    miopenTensorNCHWc4 = 3,
    miopenTensorNCHWc8 = 4,
    miopenTensorCHWNc4 = 5,
    miopenTensorCHWNc8 = 6,
    miopenTensorNCDHW = 7,
    miopenTensorNDHWC = 8
} miopenTensorLayout_t;

typedef enum {
    miopenTensorOpAdd = 0,
    miopenTensorOpMul = 1,
    miopenTensorOpMin = 2,
    miopenTensorOpMax = 3
} miopenTensorOp_t;

miopenStatus_t miopenCreateTensorDescriptor(miopenTensorDescriptor_t *tensor);
miopenStatus_t miopenDestroyTensorDescriptor(miopenTensorDescriptor_t tensor);
miopenStatus_t miopenSetTensorDescriptorV2(
    miopenTensorDescriptor_t tensor, miopenDataType_t type, int rank, const size_t *lengths, const size_t *strides);
miopenStatus_t miopenSetTensorDescriptor(
    miopenTensorDescriptor_t tensor, miopenDataType_t type, int rank, const int *lengths, const int *strides);
miopenStatus_t miopenSetNdTensorDescriptorWithLayout(
    miopenTensorDescriptor_t tensor, miopenDataType_t type, miopenTensorLayout_t layout, const int *lengths,
    int rank);
miopenStatus_t miopenSet4dTensorDescriptor(
    miopenTensorDescriptor_t tensor, miopenDataType_t type, int n, int c, int h, int w);
miopenStatus_t miopenSet4dTensorDescriptorEx(
    miopenTensorDescriptor_t tensor, miopenDataType_t type, int n, int c, int h, int w, int n_stride, int c_stride,
    int h_stride, int w_stride);
miopenStatus_t miopenSetTensorCastType(miopenTensorDescriptor_t tensor, miopenDataType_t type);
miopenStatus_t miopenGetTensorDescriptorSize(miopenTensorDescriptor_t tensor, int *rank);
miopenStatus_t miopenGetTensorDescriptor(
    miopenTensorDescriptor_t tensor, miopenDataType_t *type, int *lengths, int *strides);
miopenStatus_t miopenGet4dTensorDescriptor(
    miopenTensorDescriptor_t tensor, miopenDataType_t *type, int *n, int *c, int *h, int *w, int *n_stride,
    int *c_stride, int *h_stride, int *w_stride);
miopenStatus_t miopenGetTensorNumBytes(miopenTensorDescriptor_t tensor, size_t *bytes);

miopenStatus_t miopenOpTensor(
    miopenHandle_t handle, miopenTensorOp_t op, const void *alpha1, miopenTensorDescriptor_t a_desc, const void *a,
    const void *alpha2, miopenTensorDescriptor_t b_desc, const void *b, const void *beta,
    miopenTensorDescriptor_t c_desc, void *c);
miopenStatus_t miopenSetTensor(miopenHandle_t handle, miopenTensorDescriptor_t y_desc, void *y, const void *value);
miopenStatus_t miopenScaleTensor(miopenHandle_t handle, miopenTensorDescriptor_t y_desc, void *y, const void *factor);
miopenStatus_t miopenTransformTensor(
    miopenHandle_t handle, const void *alpha, miopenTensorDescriptor_t x_desc, const void *x, const void *beta,
    miopenTensorDescriptor_t y_desc, void *y);
