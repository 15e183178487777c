/* The devices: their identity, error reporting, and the CPU cores that stand in for compute units. */
#include "runtime.h"

#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>

__thread int vd_device;
bool vd_skip_kernels;
struct Live vd_live;
static __thread hipError_t last_error, explained;
static __thread char explanation[1024];
static pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

int vd_lock(void) { return pthread_mutex_lock(&mutex); }
void vd_unlock(int *unused) { pthread_mutex_unlock(&mutex); }

size_t vd_setting(const char *variable) {
    const char *text = getenv(variable);
    return text ? strtoull(text, NULL, 10) : 0;
}

__attribute__((constructor)) static void start(void) {
    vd_skip_kernels = vd_setting("PYMIOPEN_VIRTUAL_SKIP_KERNELS");
}

hipError_t vd_fail(hipError_t status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int start = sprintf(explanation, "virtual device: ");
    vsnprintf(explanation + start, sizeof explanation - start, format, arguments);
    va_end(arguments);
    return last_error = explained = status;
}

const char *hipGetErrorName(hipError_t status) {
#define NAME(name) case name: return #name;
    switch (status) {
        NAME(hipSuccess) NAME(hipErrorInvalidValue) NAME(hipErrorOutOfMemory) NAME(hipErrorInvalidDevice)
        NAME(hipErrorInvalidConfiguration) NAME(hipErrorInvalidDevicePointer) NAME(hipErrorInvalidImage)
        NAME(hipErrorInvalidHandle) NAME(hipErrorNotFound) NAME(hipErrorNotReady) NAME(hipErrorNoDevice)
        NAME(hipErrorIllegalAddress) NAME(hipErrorNotSupported) NAME(hipErrorFileNotFound)
        NAME(hipErrorStreamCaptureUnsupported) NAME(hipErrorStreamCaptureInvalidated)
        default: return "hipErrorUnknown";
    }
}
const char *hipGetErrorString(hipError_t status) { return status && status == explained ? explanation : hipGetErrorName(status); }
hipError_t hipPeekAtLastError(void) { return last_error; }
hipError_t hipGetLastError(void) {
    hipError_t status = last_error;
    last_error = hipSuccess;
    return status;
}

static hipError_t valid(int device) {
    if (!getenv("PYMIOPEN_VIRTUAL_ARCH")) return hipErrorNoDevice;
    return device >= 0 && device < DEVICE_COUNT ? hipSuccess : hipErrorInvalidDevice;
}

hipError_t hipInit(unsigned flags) { return valid(0); }
hipError_t hipRuntimeGetVersion(int *version) { *version = HIP_VERSION; return hipSuccess; }
hipError_t hipGetDeviceCount(int *count) { *count = valid(0) ? 0 : DEVICE_COUNT; return valid(0); }
hipError_t hipGetDevice(int *device) { *device = vd_device; return hipSuccess; }
hipError_t hipSetDevice(int device) {
    if (device < 0 || device >= DEVICE_COUNT) return hipErrorInvalidDevice;
    vd_device = device;
    return hipSuccess;
}

hipError_t hipDeviceTotalMem(size_t *bytes, hipDevice_t device) {
    *bytes = vd_setting("PYMIOPEN_VIRTUAL_TOTAL_MEMORY");
    return valid(device);
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t *properties, int device) {
    TRY(valid(device));
    const char *arch = getenv("PYMIOPEN_VIRTUAL_ARCH");
    bool rdna = !strncmp(arch, "gfx1", 4);
    *properties = (hipDeviceProp_t){
        .totalGlobalMem = vd_setting("PYMIOPEN_VIRTUAL_TOTAL_MEMORY"),
        .multiProcessorCount = vd_setting("PYMIOPEN_VIRTUAL_UNITS"),
        .sharedMemPerBlock = MAX_SHARED_BYTES,
        .warpSize = rdna ? 32 : 64,
        .maxThreadsPerBlock = MAX_GROUP_SIZE,
        .maxThreadsDim = {MAX_GROUP_SIZE, MAX_GROUP_SIZE, MAX_GROUP_SIZE},
        .maxGridSize = {INT_MAX, 65536, 65536},
        .pciBusID = device,
    };
    snprintf(properties->name, sizeof properties->name, "%s", getenv("PYMIOPEN_VIRTUAL_NAME"));
    snprintf(properties->gcnArchName, sizeof properties->gcnArchName, "%s", arch);
    return hipSuccess;
}

hipError_t hipDeviceGetAttribute(int *value, hipDeviceAttribute_t attribute, int device) {
    hipDeviceProp_t properties;
    TRY(hipGetDeviceProperties(&properties, device));
    switch (attribute) {
        case hipDeviceAttributeMultiprocessorCount: *value = properties.multiProcessorCount; break;
        case hipDeviceAttributeMaxSharedMemoryPerBlock: *value = MAX_SHARED_BYTES; break;
        case hipDeviceAttributeMaxThreadsPerBlock: *value = MAX_GROUP_SIZE; break;
        case hipDeviceAttributeMaxGridDimX: *value = INT_MAX; break;
        case hipDeviceAttributeWarpSize: *value = properties.warpSize; break;
        case hipDeviceAttributeCooperativeLaunch: *value = 1; break;
        default: return vd_fail(hipErrorNotSupported, "device attribute %d is not modelled", attribute);
    }
    return hipSuccess;
}

/* The job in progress. There is only ever one, as the runtime's lock is held throughout. */
static struct { size_t count, next; void (*body)(void *, size_t, int); void *context; bool faulted; } job;
static __thread sigjmp_buf *rescue;
static struct sigaction host_handler;

static void on_fault(int signal) {
    if (rescue) siglongjmp(*rescue, 1);
    sigaction(SIGSEGV, &host_handler, NULL); /* not in a kernel: the fault recurs, and goes to the host's handler */
}

static void *work(void *worker) {
    sigjmp_buf here;
    if (sigsetjmp(here, 1)) {
        job.faulted = true;
    } else {
        rescue = &here;
        for (size_t index; (index = __atomic_fetch_add(&job.next, 1, __ATOMIC_RELAXED)) < job.count;)
            job.body(job.context, index, (intptr_t)worker);
    }
    rescue = NULL;
    return NULL;
}

bool vd_parallel(size_t count, void (*body)(void *, size_t, int), void *context) {
    cpu_set_t cores;
    size_t workers = sched_getaffinity(0, sizeof cores, &cores) ? 1 : CPU_COUNT(&cores), started = 1;
    pthread_t threads[MAX_WORKERS];
    job = (typeof(job)){.count = count, .body = body, .context = context};
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault}, &host_handler);
    while (started < workers && started < count && started < MAX_WORKERS &&
           !pthread_create(&threads[started], NULL, work, (void *)started))
        started++;
    work(0);
    while (--started) pthread_join(threads[started], NULL);
    sigaction(SIGSEGV, &host_handler, NULL);
    return !job.faulted;
}
