/* Fusion plans. Every op takes alpha and beta, and MIOpen ignores them. */

typedef struct miopenFusionPlanDescriptor *miopenFusionPlanDescriptor_t;
typedef struct miopenFusionOpDescriptor *miopenFusionOpDescriptor_t;
typedef struct miopenOperatorArgs *miopenOperatorArgs_t;
typedef struct miopenActivationDescriptor *miopenActivationDescriptor_t;

typedef enum {
    miopenVerticalFusion = 0,
    miopenHorizontalFusion = 1
} miopenFusionDirection_t;

typedef enum {
    miopenBNPerActivation = 0,
    miopenBNSpatial = 1
} miopenBatchNormMode_t;

typedef enum {
    miopenActivationPASTHRU = 0,
    miopenActivationLOGISTIC = 1,
    miopenActivationTANH = 2,
    miopenActivationRELU = 3,
    miopenActivationSOFTRELU = 4,
    miopenActivationABS = 5,
    miopenActivationPOWER = 6,
    miopenActivationCLIPPEDRELU = 7,
    miopenActivationLEAKYRELU = 8,
    miopenActivationELU = 9,
    miopenActivationCLAMP = 10
} miopenActivationMode_t;

miopenStatus_t miopenCreateFusionPlan(
    miopenFusionPlanDescriptor_t *plan, miopenFusionDirection_t direction, miopenTensorDescriptor_t input_desc);
miopenStatus_t miopenDestroyFusionPlan(miopenFusionPlanDescriptor_t plan);
miopenStatus_t miopenCompileFusionPlan(miopenHandle_t handle, miopenFusionPlanDescriptor_t plan);
miopenStatus_t miopenFusionPlanGetOp(miopenFusionPlanDescriptor_t plan, int index, miopenFusionOpDescriptor_t *op);
miopenStatus_t miopenFusionPlanGetWorkSpaceSize(
    miopenHandle_t handle, miopenFusionPlanDescriptor_t plan, size_t *bytes, miopenConvFwdAlgorithm_t algorithm);
miopenStatus_t miopenFusionPlanConvolutionGetAlgo(
    miopenFusionPlanDescriptor_t plan, int capacity, int *count, miopenConvFwdAlgorithm_t *algorithms);
miopenStatus_t miopenFusionPlanConvolutionSetAlgo(
    miopenFusionPlanDescriptor_t plan, miopenConvFwdAlgorithm_t algorithm);
miopenStatus_t miopenExecuteFusionPlan(
    miopenHandle_t handle, miopenFusionPlanDescriptor_t plan, miopenTensorDescriptor_t input_desc, const void *input,
    miopenTensorDescriptor_t output_desc, void *output, miopenOperatorArgs_t args);
miopenStatus_t miopenExecuteFusionPlan_v2(
    miopenHandle_t handle, miopenFusionPlanDescriptor_t plan, miopenTensorDescriptor_t input_desc, const void *input,
    miopenTensorDescriptor_t output_desc, void *output, miopenOperatorArgs_t args, void *workspace,
    size_t workspace_bytes);

miopenStatus_t miopenCreateOpConvForward(
    miopenFusionPlanDescriptor_t plan, miopenFusionOpDescriptor_t *op, miopenConvolutionDescriptor_t conv,
    miopenTensorDescriptor_t w_desc);
miopenStatus_t miopenCreateOpBiasForward(
    miopenFusionPlanDescriptor_t plan, miopenFusionOpDescriptor_t *op, miopenTensorDescriptor_t bias_desc);
miopenStatus_t miopenCreateOpActivationForward(
    miopenFusionPlanDescriptor_t plan, miopenFusionOpDescriptor_t *op, miopenActivationMode_t mode);
miopenStatus_t miopenCreateOpActivationBackward(
    miopenFusionPlanDescriptor_t plan, miopenFusionOpDescriptor_t *op, miopenActivationMode_t mode);
miopenStatus_t miopenCreateOpBatchNormInference(
    miopenFusionPlanDescriptor_t plan, miopenFusionOpDescriptor_t *op, miopenBatchNormMode_t mode,
    miopenTensorDescriptor_t parameter_desc);
miopenStatus_t miopenCreateOpBatchNormForward(
    miopenFusionPlanDescriptor_t plan, miopenFusionOpDescriptor_t *op, miopenBatchNormMode_t mode,
    bool running_statistics);
miopenStatus_t miopenCreateOpBatchNormBackward(
    miopenFusionPlanDescriptor_t plan, miopenFusionOpDescriptor_t *op, miopenBatchNormMode_t mode);

miopenStatus_t miopenCreateOperatorArgs(miopenOperatorArgs_t *args);
miopenStatus_t miopenDestroyOperatorArgs(miopenOperatorArgs_t args);
miopenStatus_t miopenSetOpArgsConvForward(
    miopenOperatorArgs_t args, miopenFusionOpDescriptor_t op, const void *alpha, const void *beta, const void *w);
miopenStatus_t miopenSetOpArgsBiasForward(
    miopenOperatorArgs_t args, miopenFusionOpDescriptor_t op, const void *alpha, const void *beta, const void *bias);
miopenStatus_t miopenSetOpArgsActivForward(
    miopenOperatorArgs_t args, miopenFusionOpDescriptor_t op, const void *alpha, const void *beta,
    double activation_alpha, double activation_beta, double activation_gamma);
miopenStatus_t miopenSetOpArgsActivBackward(
    miopenOperatorArgs_t args, miopenFusionOpDescriptor_t op, const void *alpha, const void *beta, const void *y,
    const void *reserved, double activation_alpha, double activation_beta, double activation_gamma);
miopenStatus_t miopenSetOpArgsBatchNormInference(
    miopenOperatorArgs_t args, miopenFusionOpDescriptor_t op, const void *alpha, const void *beta, const void *scale,
    const void *shift, const void *mean, const void *variance, double epsilon);
miopenStatus_t miopenSetOpArgsBatchNormForward(
    miopenOperatorArgs_t args, miopenFusionOpDescriptor_t op, const void *alpha, const void *beta, const void *scale,
    const void *shift, void *saved_mean, void *saved_inverse_deviation, void *running_mean, void *running_variance,
    double momentum, double epsilon);
miopenStatus_t miopenSetOpArgsBatchNormBackward(
    miopenOperatorArgs_t args, miopenFusionOpDescriptor_t op, const void *alpha, const void *beta, const void *x,
    const void *scale, const void *shift, void *grad_scale, void *grad_shift, const void *saved_mean,
    const void *saved_inverse_deviation);

miopenStatus_t miopenCreateActivationDescriptor(miopenActivationDescriptor_t *activation);
miopenStatus_t miopenDestroyActivationDescriptor(miopenActivationDescriptor_t activation);
miopenStatus_t miopenSetActivationDescriptor(
    miopenActivationDescriptor_t activation, miopenActivationMode_t mode, double alpha, double beta, double gamma);
miopenStatus_t miopenActivationForward(
    miopenHandle_t handle, miopenActivationDescriptor_t activation, const void *alpha,
    miopenTensorDescriptor_t x_desc, const void *x, const void *beta, miopenTensorDescriptor_t y_desc, void *y);
miopenStatus_t miopenDeriveBNTensorDescriptor(
    miopenTensorDescriptor_t parameter_desc, miopenTensorDescriptor_t x_desc, miopenBatchNormMode_t mode);
miopenStatus_t miopenConvolutionBiasActivationForward(
    miopenHandle_t handle, const void *alpha1, miopenTensorDescriptor_t x_desc, const void *x,
    miopenTensorDescriptor_t w_desc, const void *w, miopenConvolutionDescriptor_t conv,
    miopenConvFwdAlgorithm_t algorithm, void *workspace, size_t workspace_bytes, const void *alpha2,
    miopenTensorDescriptor_t z_desc, const void *z, miopenTensorDescriptor_t bias_desc, const void *bias,
    miopenActivationDescriptor_t activation, miopenTensorDescriptor_t y_desc, void *y);
