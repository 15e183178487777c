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
