/* Immediate mode: list the solutions, size the workspace, compile and run. Forward takes w before x. */

typedef enum {
    miopenConvolutionAlgoGEMM = 0,
    miopenConvolutionAlgoDirect = 1,
    miopenConvolutionAlgoFFT = 2,
    miopenConvolutionAlgoWinograd = 3,
    miopenConvolutionAlgoImplicitGEMM = 5
} miopenConvAlgorithm_t;

typedef struct {
    float time;
    size_t workspace_size;
    uint64_t solution_id;
    miopenConvAlgorithm_t algorithm;
} miopenConvSolution_t;

miopenStatus_t miopenGetSolverIdConvAlgorithm(uint64_t solver, miopenConvAlgorithm_t *algorithm);

miopenStatus_t miopenConvolutionForwardGetSolutionCount(
    miopenHandle_t handle, miopenTensorDescriptor_t w_desc, miopenTensorDescriptor_t x_desc,
    miopenConvolutionDescriptor_t conv, miopenTensorDescriptor_t y_desc, size_t *count);
miopenStatus_t miopenConvolutionForwardGetSolution(
    miopenHandle_t handle, miopenTensorDescriptor_t w_desc, miopenTensorDescriptor_t x_desc,
    miopenConvolutionDescriptor_t conv, miopenTensorDescriptor_t y_desc, size_t capacity, size_t *count,
    miopenConvSolution_t *solutions);
miopenStatus_t miopenConvolutionForwardGetSolutionWorkspaceSize(
    miopenHandle_t handle, miopenTensorDescriptor_t w_desc, miopenTensorDescriptor_t x_desc,
    miopenConvolutionDescriptor_t conv, miopenTensorDescriptor_t y_desc, uint64_t solver, size_t *bytes);
miopenStatus_t miopenConvolutionForwardCompileSolution(
    miopenHandle_t handle, miopenTensorDescriptor_t w_desc, miopenTensorDescriptor_t x_desc,
    miopenConvolutionDescriptor_t conv, miopenTensorDescriptor_t y_desc, uint64_t solver);
miopenStatus_t miopenConvolutionForwardImmediate(
    miopenHandle_t handle, miopenTensorDescriptor_t w_desc, const void *w, miopenTensorDescriptor_t x_desc,
    const void *x, miopenConvolutionDescriptor_t conv, miopenTensorDescriptor_t y_desc, void *y, void *workspace,
    size_t workspace_bytes, uint64_t solver);

miopenStatus_t miopenConvolutionBackwardDataGetSolutionCount(
    miopenHandle_t handle, miopenTensorDescriptor_t dy_desc, miopenTensorDescriptor_t w_desc,
    miopenConvolutionDescriptor_t conv, miopenTensorDescriptor_t dx_desc, size_t *count);
miopenStatus_t miopenConvolutionBackwardDataGetSolution(
    miopenHandle_t handle, miopenTensorDescriptor_t dy_desc, miopenTensorDescriptor_t w_desc,
    miopenConvolutionDescriptor_t conv, miopenTensorDescriptor_t dx_desc, size_t capacity, size_t *count,
    miopenConvSolution_t *solutions);
miopenStatus_t miopenConvolutionBackwardDataGetSolutionWorkspaceSize(
    miopenHandle_t handle, miopenTensorDescriptor_t dy_desc, miopenTensorDescriptor_t w_desc,
    miopenConvolutionDescriptor_t conv, miopenTensorDescriptor_t dx_desc, uint64_t solver, size_t *bytes);
miopenStatus_t miopenConvolutionBackwardDataCompileSolution(
    miopenHandle_t handle, miopenTensorDescriptor_t dy_desc, miopenTensorDescriptor_t w_desc,
    miopenConvolutionDescriptor_t conv, miopenTensorDescriptor_t dx_desc, uint64_t solver);
miopenStatus_t miopenConvolutionBackwardDataImmediate(
    miopenHandle_t handle, miopenTensorDescriptor_t dy_desc, const void *dy, miopenTensorDescriptor_t w_desc,
    const void *w, miopenConvolutionDescriptor_t conv, miopenTensorDescriptor_t dx_desc, void *dx, void *workspace,
    size_t workspace_bytes, uint64_t solver);

miopenStatus_t miopenConvolutionBackwardWeightsGetSolutionCount(
    miopenHandle_t handle, miopenTensorDescriptor_t dy_desc, miopenTensorDescriptor_t x_desc,
    miopenConvolutionDescriptor_t conv, miopenTensorDescriptor_t dw_desc, size_t *count);
miopenStatus_t miopenConvolutionBackwardWeightsGetSolution(
    miopenHandle_t handle, miopenTensorDescriptor_t dy_desc, miopenTensorDescriptor_t x_desc,
    miopenConvolutionDescriptor_t conv, miopenTensorDescriptor_t dw_desc, size_t capacity, size_t *count,
    miopenConvSolution_t *solutions);
miopenStatus_t miopenConvolutionBackwardWeightsGetSolutionWorkspaceSize(
    miopenHandle_t handle, miopenTensorDescriptor_t dy_desc, miopenTensorDescriptor_t x_desc,
    miopenConvolutionDescriptor_t conv, miopenTensorDescriptor_t dw_desc, uint64_t solver, size_t *bytes);
miopenStatus_t miopenConvolutionBackwardWeightsCompileSolution(
    miopenHandle_t handle, miopenTensorDescriptor_t dy_desc, miopenTensorDescriptor_t x_desc,
    miopenConvolutionDescriptor_t conv, miopenTensorDescriptor_t dw_desc, uint64_t solver);
miopenStatus_t miopenConvolutionBackwardWeightsImmediate(
    miopenHandle_t handle, miopenTensorDescriptor_t dy_desc, const void *dy, miopenTensorDescriptor_t x_desc,
    const void *x, miopenConvolutionDescriptor_t conv, miopenTensorDescriptor_t dw_desc, void *dw, void *workspace,
    size_t workspace_bytes, uint64_t solver);
