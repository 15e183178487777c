/* Status, version and handle. Files are read in name order, and tests check them against miopen.h.
   cffi takes no preprocessor lines, and an opaque object is a pointer to an undefined struct. */

typedef struct ihipStream_t *miopenAcceleratorQueue_t;
typedef struct miopenHandle *miopenHandle_t;

typedef enum {
    miopenStatusSuccess = 0,
    miopenStatusNotInitialized = 1,
    miopenStatusInvalidValue = 2,
    miopenStatusBadParm = 3,
    miopenStatusAllocFailed = 4,
    miopenStatusInternalError = 5,
    miopenStatusNotImplemented = 6,
    miopenStatusUnknownError = 7,
    miopenStatusUnsupportedOp = 8,
    miopenStatusGpuOperationsSkipped = 9,
    miopenStatusVersionMismatch = 10
} miopenStatus_t;

typedef enum {
    miopenTuningPolicyNone = 1,
    miopenTuningPolicyDbUpdate = 2,
    miopenTuningPolicySearch = 3,
    miopenTuningPolicySearchDbUpdate = 4,
    miopenTuningPolicyDbClean = 5
} miopenTuningPolicy_t;

typedef void *(*miopenAllocatorFunction)(void *context, size_t bytes);
typedef void (*miopenDeallocatorFunction)(void *context, void *memory);

const char *miopenGetErrorString(miopenStatus_t status);
miopenStatus_t miopenGetVersion(size_t *major, size_t *minor, size_t *patch);

miopenStatus_t miopenCreate(miopenHandle_t *handle);
miopenStatus_t miopenCreateWithStream(miopenHandle_t *handle, miopenAcceleratorQueue_t stream);
miopenStatus_t miopenDestroy(miopenHandle_t handle);
miopenStatus_t miopenSetStream(miopenHandle_t handle, miopenAcceleratorQueue_t stream);
miopenStatus_t miopenGetStream(miopenHandle_t handle, miopenAcceleratorQueue_t *stream);
miopenStatus_t miopenSetAllocator(
    miopenHandle_t handle, miopenAllocatorFunction allocate, miopenDeallocatorFunction release, void *context);
miopenStatus_t miopenEnableProfiling(miopenHandle_t handle, bool enable);
miopenStatus_t miopenGetKernelTime(miopenHandle_t handle, float *milliseconds);
miopenStatus_t miopenSetTuningPolicy(miopenHandle_t handle, miopenTuningPolicy_t policy);
miopenStatus_t miopenGetTuningPolicy(miopenHandle_t handle, miopenTuningPolicy_t *policy);
