/* Find 1.0: search by algorithm, then run. Forward takes w before x in the size query, and x before w elsewhere. */

typedef enum {
    miopenConvolutionFwdAlgoGEMM = 0,
    miopenConvolutionFwdAlgoDirect = 1,
    miopenConvolutionFwdAlgoFFT = 2,
    miopenConvolutionFwdAlgoWinograd = 3,
    miopenConvolutionFwdAlgoImplicitGEMM = 5
} miopenConvFwdAlgorithm_t;

typedef enum {
    miopenConvolutionBwdDataAlgoGEMM = 0,
    miopenConvolutionBwdDataAlgoDirect = 1,
    miopenConvolutionBwdDataAlgoFFT = 2,
    miopenConvolutionBwdDataAlgoWinograd = 3,
    miopenConvolutionBwdDataAlgoImplicitGEMM = 5
} miopenConvBwdDataAlgorithm_t;

typedef enum {
    miopenConvolutionBwdWeightsAlgoGEMM = 0,
    miopenConvolutionBwdWeightsAlgoDirect = 1,
    miopenConvolutionBwdWeightsAlgoWinograd = 3,
    miopenConvolutionBwdWeightsAlgoImplicitGEMM = 5
} miopenConvBwdWeightsAlgorithm_t;

typedef struct {
    union {
        miopenConvFwdAlgorithm_t fwd_algo;
        miopenConvBwdWeightsAlgorithm_t bwd_weights_algo;
        miopenConvBwdDataAlgorithm_t bwd_data_algo;
    };
    float time;
    size_t memory;
} miopenConvAlgoPerf_t;

miopenStatus_t miopenConvolutionForwardGetWorkSpaceSize(
    miopenHandle_t handle, miopenTensorDescriptor_t w_desc, miopenTensorDescriptor_t x_desc,
    miopenConvolutionDescriptor_t conv, miopenTensorDescriptor_t y_desc, size_t *bytes);
miopenStatus_t miopenFindConvolutionForwardAlgorithm(
    miopenHandle_t handle, miopenTensorDescriptor_t x_desc, const void *x, miopenTensorDescriptor_t w_desc,
    const void *w, miopenConvolutionDescriptor_t conv, miopenTensorDescriptor_t y_desc, void *y, int capacity,
    int *count, miopenConvAlgoPerf_t *results, void *workspace, size_t workspace_bytes, bool exhaustive);
miopenStatus_t miopenConvolutionForward(
    miopenHandle_t handle, const void *alpha, miopenTensorDescriptor_t x_desc, const void *x,
    miopenTensorDescriptor_t w_desc, const void *w, miopenConvolutionDescriptor_t conv,
    miopenConvFwdAlgorithm_t algorithm, const void *beta, miopenTensorDescriptor_t y_desc, void *y, void *workspace,
    size_t workspace_bytes);

miopenStatus_t miopenConvolutionBackwardDataGetWorkSpaceSize(
    miopenHandle_t handle, miopenTensorDescriptor_t dy_desc, miopenTensorDescriptor_t w_desc,
    miopenConvolutionDescriptor_t conv, miopenTensorDescriptor_t dx_desc, size_t *bytes);
miopenStatus_t miopenFindConvolutionBackwardDataAlgorithm(
    miopenHandle_t handle, miopenTensorDescriptor_t dy_desc, const void *dy, miopenTensorDescriptor_t w_desc,
    const void *w, miopenConvolutionDescriptor_t conv, miopenTensorDescriptor_t dx_desc, void *dx, int capacity,
    int *count, miopenConvAlgoPerf_t *results, void *workspace, size_t workspace_bytes, bool exhaustive);
miopenStatus_t miopenConvolutionBackwardData(
    miopenHandle_t handle, const void *alpha, miopenTensorDescriptor_t dy_desc, const void *dy,
    miopenTensorDescriptor_t w_desc, const void *w, miopenConvolutionDescriptor_t conv,
    miopenConvBwdDataAlgorithm_t algorithm, const void *beta, miopenTensorDescriptor_t dx_desc, void *dx,
    void *workspace, size_t workspace_bytes);

miopenStatus_t miopenConvolutionBackwardWeightsGetWorkSpaceSize(
    miopenHandle_t handle, miopenTensorDescriptor_t dy_desc, miopenTensorDescriptor_t x_desc,
    miopenConvolutionDescriptor_t conv, miopenTensorDescriptor_t dw_desc, size_t *bytes);
miopenStatus_t miopenFindConvolutionBackwardWeightsAlgorithm(
    miopenHandle_t handle, miopenTensorDescriptor_t dy_desc, const void *dy, miopenTensorDescriptor_t x_desc,
    const void *x, miopenConvolutionDescriptor_t conv, miopenTensorDescriptor_t dw_desc, void *dw, int capacity,
    int *count, miopenConvAlgoPerf_t *results, void *workspace, size_t workspace_bytes, bool exhaustive);
miopenStatus_t miopenConvolutionBackwardWeights(
    miopenHandle_t handle, const void *alpha, miopenTensorDescriptor_t dy_desc, const void *dy,
    miopenTensorDescriptor_t x_desc, const void *x, miopenConvolutionDescriptor_t conv,
    miopenConvBwdWeightsAlgorithm_t algorithm, const void *beta, miopenTensorDescriptor_t dw_desc, void *dw,
    void *workspace, size_t workspace_bytes);

miopenStatus_t miopenConvolutionForwardBias(
    miopenHandle_t handle, const void *alpha, miopenTensorDescriptor_t b_desc, const void *b, const void *beta,
    miopenTensorDescriptor_t y_desc, void *y);
miopenStatus_t miopenConvolutionBackwardBias(
    miopenHandle_t handle, const void *alpha, miopenTensorDescriptor_t dy_desc, const void *dy, const void *beta,
    miopenTensorDescriptor_t db_desc, void *db);
