/* Stream capture, in its strictest form: one stream at a time, and no events. Any call that HIP forbids during a
   capture in global mode invalidates the capture. */
#include "runtime.h"

typedef struct hipUserObject { struct hipUserObject *next; void *data; hipHostFn_t destroy; } UserObject;
typedef struct ihipGraph { Work *first, *last; UserObject *objects; int references; } Graph;

static struct { hipStream_t stream; Graph *graph; bool spoilt; } capture;

bool vd_is_capturing(hipStream_t stream) { return capture.graph && capture.stream == stream; }

hipError_t vd_outside_capture(const char *name) {
    if (!capture.graph) return hipSuccess;
    capture.spoilt = true;
    return vd_fail(hipErrorStreamCaptureUnsupported, "%s is not permitted while a stream is capturing", name);
}

void vd_capture(Work *work) {
    *(capture.graph->first ? &capture.graph->last->next : &capture.graph->first) = work;
    capture.graph->last = work;
}

hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus *status) {
    LOCKED;
    int device;
    TRY(hipStreamGetDevice(stream, &device));
    *status = vd_is_capturing(stream) ? hipStreamCaptureStatusActive + capture.spoilt : hipStreamCaptureStatusNone;
    return hipSuccess;
}

hipError_t hipStreamGetCaptureInfo_v2(hipStream_t stream, hipStreamCaptureStatus *status, unsigned long long *id,
                                      hipGraph_t *graph, const hipGraphNode_t **dependencies, size_t *count) {
    LOCKED;
    if (id || dependencies || count) return vd_fail(hipErrorNotSupported, "a capture's nodes are not modelled");
    if (graph) *graph = vd_is_capturing(stream) ? capture.graph : NULL;
    return hipStreamIsCapturing(stream, status);
}

/* Only user objects with a single reference, which is moved to a graph, are supported. */
hipError_t hipUserObjectCreate(hipUserObject_t *object, void *data, hipHostFn_t destroy, unsigned count, unsigned flags) {
    if (count != 1 || flags != hipUserObjectNoDestructorSync) return hipErrorInvalidValue;
    *object = malloc(sizeof(UserObject));
    **object = (UserObject){NULL, data, destroy};
    return hipSuccess;
}

hipError_t hipGraphRetainUserObject(hipGraph_t graph, hipUserObject_t object, unsigned count, unsigned flags) {
    LOCKED;
    if (!graph || count != 1 || flags != hipGraphUserObjectMove) return hipErrorInvalidValue;
    object->next = graph->objects;
    graph->objects = object;
    return hipSuccess;
}

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode) {
    LOCKED;
    if (!stream || capture.graph) return vd_fail(hipErrorNotSupported, "one stream may capture, and not the null one");
    capture = (typeof(capture)){stream, calloc(1, sizeof(Graph))};
    capture.graph->references = 1;
    return hipSuccess;
}

hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t *graph) {
    LOCKED;
    if (!vd_is_capturing(stream)) return hipErrorIllegalState;
    *graph = capture.graph;
    capture.graph = NULL;
    if (!capture.spoilt) return hipSuccess;
    hipGraphDestroy(*graph);
    *graph = NULL;
    return vd_fail(hipErrorStreamCaptureInvalidated, "the capture was spoilt by an earlier call");
}

hipError_t hipGraphDestroy(hipGraph_t graph) {
    LOCKED;
    if (--graph->references) return hipSuccess;
    for (Work *work = graph->first, *next; work; work = next) next = work->next, free(work);
    for (UserObject *object = graph->objects, *next; object; object = next) {
        next = object->next;
        object->destroy(object->data);
        free(object);
    }
    free(graph);
    return hipSuccess;
}

hipError_t hipGraphInstantiate(hipGraphExec_t *exec, hipGraph_t graph, hipGraphNode_t *node, char *log, size_t bytes) {
    LOCKED;
    graph->references++;
    *exec = (hipGraphExec_t)graph;
    return hipSuccess;
}

hipError_t hipGraphExecDestroy(hipGraphExec_t exec) { return hipGraphDestroy((Graph *)exec); }

hipError_t hipGraphLaunch(hipGraphExec_t exec, hipStream_t stream) {
    LOCKED;
    for (Work *work = ((Graph *)exec)->first; work; work = work->next) {
        Work *copy = memcpy(vd_work(work->bytes, NULL, NULL), work, work->bytes);
        copy->next = NULL;
        TRY(vd_submit(stream, copy));
    }
    return hipSuccess;
}
