/* The HIP calls made at every launch, for which hip-python takes three times as long. Handles are passed as numbers. */

int hipGetDevice(int *device);
int hipGetLastError(void);
int hipEventRecord(uintptr_t event, uintptr_t stream);
int hipEventQuery(uintptr_t event);
int hipStreamWaitEvent(uintptr_t stream, uintptr_t event, unsigned flags);
int hipStreamIsCapturing(uintptr_t stream, int *status);
int hipModuleLaunchKernel(
    uintptr_t function, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z, unsigned threads_x, unsigned threads_y,
    unsigned threads_z, unsigned shared_bytes, uintptr_t stream, uintptr_t parameters, uintptr_t extra);

/* And those that tie a C function to a graph's end. */

int hipStreamGetCaptureInfo_v2(
    uintptr_t stream, int *status, uintptr_t id, uintptr_t *graph, uintptr_t dependencies, uintptr_t dependency_count);
int hipUserObjectCreate(uintptr_t *object, uintptr_t data, uintptr_t destroy, unsigned references, unsigned flags);
int hipGraphRetainUserObject(uintptr_t graph, uintptr_t object, unsigned references, unsigned flags);
