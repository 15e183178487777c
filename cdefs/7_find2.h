/* Find 2.0: problems, search options and solutions. */

typedef struct miopenProblem *miopenProblem_t;
typedef struct miopenFindOptions *miopenFindOptions_t;
typedef struct miopenSolution *miopenSolution_t;

typedef enum {
    miopenProblemDirectionForward = 0,
    miopenProblemDirectionBackward = 1,
    miopenProblemDirectionBackwardWeights = 2,
    miopenProblemDirectionInference = 4
} miopenProblemDirection_t;

typedef enum {
    miopenFindResultsOrderByTime = 0,
    miopenFindResultsOrderByWorkspaceSize = 1
} miopenFindResultsOrder_t;

/* The ids for convolution, activation and bias. The last one gives the enum its width. */
typedef enum {
    miopenTensorArgumentIdInvalid = 0,
    miopenTensorConvolutionX = 1,
    miopenTensorConvolutionW = 2,
    miopenTensorConvolutionY = 3,
    miopenTensorActivationX = 37,
    miopenTensorActivationY = 38,
    miopenTensorActivationDX = 39,
    miopenTensorActivationDY = 40,
    miopenTensorBiasX = 41,
    miopenTensorBiasY = 42,
    miopenTensorBias = 43,
    miopenTensorArgumentIsScalar = 0x80000000
} miopenTensorArgumentId_t;

typedef struct miopenTensorArgument_t {
    miopenTensorArgumentId_t id;
    miopenTensorDescriptor_t *descriptor;
    void *buffer;
} miopenTensorArgument_t;

miopenStatus_t miopenCreateConvProblem(
    miopenProblem_t *problem, miopenConvolutionDescriptor_t conv, miopenProblemDirection_t direction);
miopenStatus_t miopenCreateActivationProblem(
    miopenProblem_t *problem, miopenActivationDescriptor_t activation, miopenProblemDirection_t direction);
miopenStatus_t miopenCreateBiasProblem(miopenProblem_t *problem, miopenProblemDirection_t direction);
miopenStatus_t miopenFuseProblems(miopenProblem_t first, miopenProblem_t second);
miopenStatus_t miopenSetProblemTensorDescriptor(
    miopenProblem_t problem, miopenTensorArgumentId_t id, miopenTensorDescriptor_t tensor);
miopenStatus_t miopenDestroyProblem(miopenProblem_t problem);

miopenStatus_t miopenCreateFindOptions(miopenFindOptions_t *options);
miopenStatus_t miopenDestroyFindOptions(miopenFindOptions_t options);
miopenStatus_t miopenSetFindOptionTuning(miopenFindOptions_t options, int tune);
miopenStatus_t miopenSetFindOptionResultsOrder(miopenFindOptions_t options, miopenFindResultsOrder_t order);
miopenStatus_t miopenSetFindOptionWorkspaceLimit(miopenFindOptions_t options, size_t bytes);
miopenStatus_t miopenSetFindOptionPreallocatedWorkspace(
    miopenFindOptions_t options, void *workspace, size_t workspace_bytes);
miopenStatus_t miopenSetFindOptionPreallocatedTensor(
    miopenFindOptions_t options, miopenTensorArgumentId_t id, void *buffer);
miopenStatus_t miopenSetFindOptionAttachBinaries(miopenFindOptions_t options, unsigned attach);

miopenStatus_t miopenFindSolutions(
    miopenHandle_t handle, miopenProblem_t problem, miopenFindOptions_t options, miopenSolution_t *solutions,
    size_t *count, size_t capacity);
miopenStatus_t miopenRunSolution(
    miopenHandle_t handle, miopenSolution_t solution, size_t count, const miopenTensorArgument_t *tensors,
    void *workspace, size_t workspace_bytes);
miopenStatus_t miopenDestroySolution(miopenSolution_t solution);
miopenStatus_t miopenLoadSolution(miopenSolution_t *solution, const char *data, size_t bytes);
miopenStatus_t miopenSaveSolution(miopenSolution_t solution, char *data);
miopenStatus_t miopenGetSolutionSize(miopenSolution_t solution, size_t *bytes);
miopenStatus_t miopenGetSolutionWorkspaceSize(miopenSolution_t solution, size_t *bytes);
miopenStatus_t miopenGetSolutionTime(miopenSolution_t solution, float *milliseconds);
miopenStatus_t miopenGetSolutionSolverId(miopenSolution_t solution, uint64_t *solver);
