/* The HIP runtime over CUDA's driver. Streams, events, memory and graphs are CUDA's own, so PyTorch shares them. */
#define _GNU_SOURCE
#define __HIP_PLATFORM_AMD__
#include <dlfcn.h>
#include <elf.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <hip/hip_runtime_api.h>

static __thread hipError_t last;
static void *cuda, *context;
static hipError_t note(int status) { /* CUDA's and HIP's codes are the same numbers */
    if (status && status != hipErrorNotReady) last = status;
    return status;
}
static void *entry(const char *name) {
    if (!cuda) cuda = dlopen("libcuda.so.1", RTLD_NOW);
    void *found = cuda ? dlsym(cuda, name) : NULL;
    if (!found) fprintf(stderr, "no %s\n", name), abort();
    return found;
}
#define RAW(name, ...) ({ static int (*found_)(); if (!found_) found_ = entry(#name); found_(__VA_ARGS__); })
void rig_ready(void) {
    static __thread int ready;
    if (ready) return;
    if (!context) RAW(cuInit, 0), RAW(cuDevicePrimaryCtxRetain, &context, 0);
    RAW(cuCtxSetCurrent, context);
    ready = 1;
}
#define CU(name, ...) (rig_ready(), note(RAW(name, __VA_ARGS__)))

const char *hipGetErrorName(hipError_t s) { const char *t = "?"; RAW(cuGetErrorName, s, &t); return t ? t : "?"; }
const char *hipGetErrorString(hipError_t s) { return hipGetErrorName(s); }
hipError_t hipPeekAtLastError(void) { return last; }
hipError_t hipGetLastError(void) { hipError_t s = last; last = 0; return s; }
hipError_t hipInit(unsigned flags) { return 0; }
hipError_t hipRuntimeGetVersion(int *v) { *v = HIP_VERSION; return 0; }
hipError_t hipGetDeviceCount(int *n) { /* only CUDA's first GPU is used */
    *n = dlopen("libcuda.so.1", RTLD_NOW) && !RAW(cuInit, 0);
    return *n ? 0 : hipErrorNoDevice;
}
hipError_t hipGetDevice(int *d) { *d = 0; return 0; }
hipError_t hipSetDevice(int d) { return d ? hipErrorInvalidDevice : 0; }
hipError_t hipDeviceTotalMem(size_t *b, hipDevice_t d) { return CU(cuDeviceTotalMem_v2, b, 0L); }
hipError_t hipGetDeviceProperties(hipDeviceProp_t *p, int d) {
    if (d) return hipErrorInvalidDevice;
    const char *arch = getenv("RIG_ARCH");
    *p = (hipDeviceProp_t){.multiProcessorCount = atoi(getenv("RIG_UNITS")), .sharedMemPerBlock = 65536,
        .warpSize = strncmp(arch, "gfx1", 4) ? 64 : 32, .maxThreadsPerBlock = 1024, .maxThreadsDim = {1024, 1024, 1024},
        .maxGridSize = {INT_MAX, 65536, 65536}};
    hipDeviceTotalMem(&p->totalGlobalMem, d);
    char real[128] = "";
    CU(cuDeviceGetName, real, (long)sizeof real, 0L);
    snprintf(p->name, sizeof p->name, "%s (as %.16s)", real, arch);
    snprintf(p->gcnArchName, sizeof p->gcnArchName, "%s", arch);
    return 0;
}
hipError_t hipDeviceGetAttribute(int *v, hipDeviceAttribute_t a, int d) {
    static __thread hipDeviceProp_t p;
    if (!p.warpSize) hipGetDeviceProperties(&p, 0);
    switch (a) {
        case hipDeviceAttributeMultiprocessorCount: *v = p.multiProcessorCount; return 0;
        case hipDeviceAttributeMaxSharedMemoryPerBlock: *v = 65536; return 0;
        case hipDeviceAttributeMaxThreadsPerBlock: *v = 1024; return 0;
        case hipDeviceAttributeMaxGridDimX: *v = INT_MAX; return 0;
        case hipDeviceAttributeWarpSize: *v = p.warpSize; return 0;
        case hipDeviceAttributeCooperativeLaunch: *v = 1; return 0;
        default: return hipErrorNotSupported;
    }
}

hipError_t hipMalloc(void **p, size_t n) { *p = 0; return n ? CU(cuMemAlloc_v2, p, n) : 0; }
hipError_t hipHostMalloc(void **p, size_t n, unsigned f) { *p = 0; return n ? CU(cuMemHostAlloc, p, n, 3) : 0; }
hipError_t hipHostFree(void *p) { return p ? CU(cuMemFreeHost, p) : 0; }
hipError_t hipFree(void *p) { return p ? CU(cuMemFree_v2, p) : 0; }
hipError_t hipMemGetInfo(size_t *spare, size_t *total) { return CU(cuMemGetInfo_v2, spare, total); }
hipError_t hipMemGetAddressRange(hipDeviceptr_t *s, size_t *n, hipDeviceptr_t p) { return CU(cuMemGetAddressRange_v2, s, n, p); }
hipError_t hipMemPtrGetInfo(void *p, size_t *n) { void *s; *n = 0; return p ? hipMemGetAddressRange(&s, n, p) : 0; }
hipError_t hipPointerGetAttributes(hipPointerAttribute_t *a, const void *p) {
    unsigned type = 0;
    rig_ready();
    RAW(cuPointerGetAttribute, &type, 2, p);
    *a = (hipPointerAttribute_t){.type = type == 2 ? hipMemoryTypeDevice : type == 1 ? hipMemoryTypeHost : hipMemoryTypeUnregistered,
                                 .device = type ? 0 : -2, .devicePointer = type ? (void *)p : 0};
    return 0;
}
hipError_t hipMemcpyAsync(void *to, const void *from, size_t n, hipMemcpyKind k, hipStream_t s) { return n ? CU(cuMemcpyAsync, to, from, n, s) : 0; }
hipError_t hipMemcpyWithStream(void *to, const void *from, size_t n, hipMemcpyKind k, hipStream_t s) {
    return hipMemcpyAsync(to, from, n, k, s) ?: hipStreamSynchronize(s);
}
hipError_t hipMemcpy(void *to, const void *from, size_t n, hipMemcpyKind k) { return hipMemcpyWithStream(to, from, n, k, 0); }
hipError_t hipMemsetAsync(void *to, int v, size_t n, hipStream_t s) { return n ? CU(cuMemsetD8Async, to, v & 255, n, s) : 0; }
hipError_t hipMemset(void *to, int v, size_t n) { return hipMemsetAsync(to, v, n, 0); }

hipError_t hipDeviceSynchronize(void) { return CU(cuCtxSynchronize, 0); }
hipError_t hipStreamCreateWithFlags(hipStream_t *s, unsigned f) { return CU(cuStreamCreate, s, f); }
hipError_t hipStreamCreate(hipStream_t *s) { return hipStreamCreateWithFlags(s, 0); }
hipError_t hipStreamDestroy(hipStream_t s) { return CU(cuStreamDestroy_v2, s); }
hipError_t hipStreamGetDevice(hipStream_t s, hipDevice_t *d) { *d = 0; return 0; }
hipError_t hipStreamQuery(hipStream_t s) { return CU(cuStreamQuery, s); }
hipError_t hipStreamSynchronize(hipStream_t s) { return CU(cuStreamSynchronize, s); }
hipError_t hipStreamWaitEvent(hipStream_t s, hipEvent_t e, unsigned f) { return CU(cuStreamWaitEvent, s, e, f); }
hipError_t hipLaunchHostFunc(hipStream_t s, hipHostFn_t f_, void *d) { return CU(cuLaunchHostFunc, s, f_, d); }
hipError_t hipEventCreateWithFlags(hipEvent_t *e, unsigned f_) { return CU(cuEventCreate, e, f_ & 3); }
hipError_t hipEventCreate(hipEvent_t *e) { return hipEventCreateWithFlags(e, 0); }
hipError_t hipEventDestroy(hipEvent_t e) { return CU(cuEventDestroy_v2, e); }
hipError_t hipEventRecord(hipEvent_t e, hipStream_t s) { return CU(cuEventRecord, e, s); }
hipError_t hipEventQuery(hipEvent_t e) { return CU(cuEventQuery, e); }
hipError_t hipEventSynchronize(hipEvent_t e) { return CU(cuEventSynchronize, e); }
hipError_t hipEventElapsedTime(float *ms, hipEvent_t a, hipEvent_t b) { return CU(cuEventElapsedTime, ms, a, b); }

hipError_t hipStreamIsCapturing(hipStream_t s, hipStreamCaptureStatus *status) { return CU(cuStreamIsCapturing, s, status); }
hipError_t hipStreamGetCaptureInfo_v2(hipStream_t s, hipStreamCaptureStatus *status, unsigned long long *id, hipGraph_t *g,
                                      const hipGraphNode_t **nodes, size_t *n) { return CU(cuStreamGetCaptureInfo_v2, s, status, id, g, nodes, n); }
hipError_t hipUserObjectCreate(hipUserObject_t *o, void *d, hipHostFn_t end, unsigned n, unsigned flags) { return CU(cuUserObjectCreate, o, d, end, n, flags); }
hipError_t hipGraphRetainUserObject(hipGraph_t g, hipUserObject_t o, unsigned n, unsigned flags) { return CU(cuGraphRetainUserObject, g, o, n, flags); }
hipError_t hipStreamBeginCapture(hipStream_t s, hipStreamCaptureMode m) { return CU(cuStreamBeginCapture_v2, s, m); }
hipError_t hipStreamEndCapture(hipStream_t s, hipGraph_t *g) { return CU(cuStreamEndCapture, s, g); }
hipError_t hipGraphDestroy(hipGraph_t g) { return CU(cuGraphDestroy, g); }
hipError_t hipGraphInstantiate(hipGraphExec_t *x, hipGraph_t g, hipGraphNode_t *n, char *log, size_t b) { return CU(cuGraphInstantiateWithFlags, x, g, 0L); }
hipError_t hipGraphExecDestroy(hipGraphExec_t x) { return CU(cuGraphExecDestroy, x); }
hipError_t hipGraphLaunch(hipGraphExec_t x, hipStream_t s) { return CU(cuGraphLaunch, x, s); }

typedef struct ihipModuleSymbol_t { struct ihipModuleSymbol_t *next; struct ihipModule_t *module; void *function; char name[]; } Function;
typedef struct ihipModule_t { Function *functions; size_t bytes; char image[]; } Module;

hipError_t hipModuleLoadData(hipModule_t *module, const void *image) {
    const Elf64_Ehdr *header = image;
    if (!image || memcmp(image, ELFMAG, SELFMAG)) return hipErrorInvalidImage;
    size_t bytes = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    *module = calloc(1, sizeof(Module) + bytes);
    (*module)->bytes = bytes;
    memcpy((*module)->image, image, bytes);
    return 0;
}
hipError_t hipModuleUnload(hipModule_t module) { return 0; }
hipError_t hipModuleGetFunction(hipFunction_t *function, hipModule_t module, const char *name) {
    for (*function = module->functions; *function; *function = (*function)->next)
        if (!strcmp((*function)->name, name)) return 0;
    char descriptor[strlen(name) + 5];
    descriptor[0] = 0;
    sprintf(descriptor + 1, "%s.kd", name);
    if (!memmem(module->image, module->bytes, descriptor, sizeof descriptor)) return hipErrorNotFound;
    *function = calloc(1, sizeof(Function) + strlen(name) + 1);
    **function = (Function){module->functions, module};
    strcpy((*function)->name, name);
    module->functions = *function;
    return 0;
}

static uint64_t digest(uint64_t hash, const char *data, size_t bytes) {
    while (bytes--) hash = (hash ^ (unsigned char)*data++) * 0x100000001b3;
    return hash;
}

static hipError_t translate(Function *function) {
    char path[PATH_MAX], object[PATH_MAX + 32], command[4 * PATH_MAX];
    uint64_t hash = digest(digest(0xcbf29ce484222325, function->module->image, function->module->bytes), function->name, strlen(function->name));
    snprintf(path, sizeof path, "%s/%016lx.ptx", getenv("RIG_KERNELS"), hash);
    if (access(path, R_OK)) {
        snprintf(object, sizeof object, "%s.%d", path, gettid());
        FILE *file = fopen(object, "wb");
        fwrite(function->module->image, 1, function->module->bytes, file);
        fclose(file);
        snprintf(command, sizeof command, "\"$RIG_PYTHON\" -m rig.to_ptx '%s' '%s' '%s'", object, function->name, path);
        if (system(command)) return last = hipErrorNotSupported;
    }
    void *module;
    int relaxed = 2; /* a module may load during a capture, as on ROCm it already has */
    CU(cuThreadExchangeStreamCaptureMode, &relaxed);
    int status = CU(cuModuleLoad, &module, path) ?: CU(cuModuleGetFunction, &function->function, module, "rig_main");
    CU(cuThreadExchangeStreamCaptureMode, &relaxed);
    if (status) fprintf(stderr, "cannot load %s: %d\n", function->name, status);
    return status;
}

/* to_ptx.py reads these offsets. Blocks and grids are flattened, as CUDA's second and third axes are short. */
typedef struct {
    struct { uint16_t header, dimensions, local[3], reserved; uint32_t global[3]; char rest[40]; } dispatch;
    struct { uint32_t full_groups[3]; uint16_t local[3], remainder[3]; char reserved[40]; uint16_t dimensions; char rest[190]; } implicit;
    uint32_t groups[3], local[3], global[3], spare[3];
} Header;

static hipError_t launch(Function *function, const uint64_t global[3], const uint32_t local[3], hipStream_t stream, void **extra) {
    Header h = {.dispatch.dimensions = 3, .implicit.dimensions = 3};
    char arguments[2048];
    uint64_t groups = 1;
    for (int a = 0; a < 3; a++) {
        if (!global[a] || global[a] > UINT32_MAX || !local[a]) return last = hipErrorInvalidConfiguration;
        h.dispatch.global[a] = h.global[a] = global[a];
        h.dispatch.local[a] = h.implicit.local[a] = h.local[a] = local[a];
        h.implicit.full_groups[a] = global[a] / local[a];
        h.implicit.remainder[a] = global[a] % local[a];
        groups *= h.groups[a] = (global[a] + local[a] - 1) / local[a];
    }
    if (!extra || *(size_t *)extra[3] > sizeof arguments || groups > INT_MAX) return last = hipErrorNotSupported;
    if (!function->function) { hipError_t status = translate(function); if (status) return status; }
    memcpy(arguments, extra[1], *(size_t *)extra[3]);
    int status = CU(cuLaunchKernel, function->function, groups, 1L, 1L, (long)local[0] * local[1] * local[2], 1L, 1L, 0L, stream,
                    (void *[]){&h, arguments}, NULL);
    if (status) fprintf(stderr, "cannot launch %s: %d\n", function->name, status);
    return status;
}
hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned gx, unsigned gy, unsigned gz, unsigned x, unsigned y, unsigned z,
                                 unsigned shared, hipStream_t stream, void **parameters, void **extra) {
    return launch(function, (uint64_t[]){(uint64_t)gx * x, (uint64_t)gy * y, (uint64_t)gz * z}, (uint32_t[]){x, y, z}, stream, extra);
}
hipError_t hipExtModuleLaunchKernel(hipFunction_t function, uint32_t gx, uint32_t gy, uint32_t gz, uint32_t x, uint32_t y, uint32_t z,
                                    size_t shared, hipStream_t stream, void **parameters, void **extra, hipEvent_t start, hipEvent_t stop, uint32_t flags) {
    if (!function->function) { hipError_t status = translate(function); if (status) return status; }
    if (start) hipEventRecord(start, stream);
    hipError_t status = launch(function, (uint64_t[]){gx, gy, gz}, (uint32_t[]){x, y, z}, stream, extra);
    return status ?: stop ? hipEventRecord(stop, stream) : 0;
}
