/* Streams and events. Work runs as late as HIP's rules allow, so a missing wait gives a wrong result. */
#include "runtime.h"

#include <time.h>

/* As on a GPU, work also runs unasked: when a stream has QUEUE_LENGTH items queued, or after PATIENCE polls. */
enum { QUEUE_LENGTH = 1024, PATIENCE = 100 };

typedef struct ihipStream_t {
    struct ihipStream_t *next;
    Work *first, *last;
    uint64_t submitted, finished;
    int device, polls;
    bool blocking;
} Stream;

typedef struct { Stream *stream; uint64_t count; } Point;
typedef struct ihipEvent_t { Point point; double milliseconds; int polls, references; } Event;
typedef struct { Work work; Point point; } Wait;
typedef struct { Work work; Event *event; } Record;
typedef struct { Work work; hipHostFn_t function; void *data; } Callback;

static Stream null_streams[DEVICE_COUNT] = {{.device = 0}, {.device = 1}}, *streams;
static char faults[DEVICE_COUNT][1024];

static hipError_t resolve(hipStream_t *stream) {
    if (*stream == NULL || *stream == (hipStream_t)1) *stream = &null_streams[vd_device]; /* 1: hipStreamLegacy */
    if (*stream == &null_streams[vd_device]) return hipSuccess;
    for (Stream *known = streams; known; known = known->next)
        if (known == *stream) return hipSuccess;
    return vd_fail(hipErrorInvalidHandle, "%p is not a stream, or was destroyed", (void *)*stream);
}

static Point end_of(Stream *stream) { return (Point){stream, stream->submitted}; }
static bool reached(Point point) { return !point.stream || point.stream->finished >= point.count; }

static hipError_t check_spans(const Work *work, int device) {
    for (int i = 0; i < work->span_count; i++)
        TRY(vd_check_span(work->name, work->spans[i], work->any_device ? HOST : device));
    return hipSuccess;
}

static hipError_t execute(Work *work, int device) {
    TRY(check_spans(work, device)); /* again: the memory may have been freed while the work was queued */
    hipError_t status = work->run(work);
    for (int i = 0; i < work->span_count; i++)
        if (vd_check_guards(work->name, work->spans[i].start)) status = hipErrorIllegalAddress;
    return status;
}

static void run_to(Point point) {
    while (!reached(point)) {
        Stream *stream = point.stream;
        Work *work = stream->first;
        stream->first = work->next;
        hipError_t status = execute(work, stream->device);
        if (status && !*faults[stream->device]) {
            snprintf(faults[stream->device], sizeof faults[0], "%s", strstr(hipGetErrorString(status), ": ") + 2);
            fprintf(stderr, "%s\n", hipGetErrorString(status));
        }
        stream->finished++;
        free(work);
    }
}

static hipError_t run_wait(Work *work) { run_to(((Wait *)work)->point); return hipSuccess; }

/* Runs the event records and satisfied waits at the head of a stream. */
static void settle(Stream *stream) {
    for (Work *work; (work = stream->first) && (work->instant || (work->run == run_wait && reached(((Wait *)work)->point)));)
        run_to((Point){stream, stream->finished + 1});
}

/* Finishes a synchronising call by reporting any kernel fault. Unlike a real GPU, the device stays usable. */
static hipError_t synchronised(int device) {
    settle(&null_streams[device]);
    for (Stream *stream = streams; stream; stream = stream->next) settle(stream);
    hipError_t status = *faults[device] ? vd_fail(hipErrorIllegalAddress, "%s", faults[device]) : hipSuccess;
    *faults[device] = 0;
    return status;
}

void *vd_work(size_t bytes, const char *name, hipError_t (*run)(Work *)) {
    Work *work = calloc(1, bytes);
    if (!work) abort();
    work->name = name;
    work->run = run;
    work->bytes = bytes;
    return work;
}

static void append(Stream *stream, Work *work) {
    bool idle = !stream->first;
    *(idle ? &stream->first : &stream->last->next) = work;
    stream->last = work;
    stream->submitted++;
    if ((idle && work->instant) || stream->submitted - stream->finished > QUEUE_LENGTH)
        run_to((Point){stream, stream->finished + 1});
}

static void wait_for(Stream *stream, Point point) {
    if (reached(point) || point.stream == stream) return;
    Wait *wait = vd_work(sizeof *wait, "wait", run_wait);
    wait->point = point;
    append(stream, &wait->work);
}

/* The null stream and the blocking streams of its device wait for each other. */
static void order(Stream *stream) {
    Stream *null = &null_streams[stream->device];
    if (stream->blocking) wait_for(stream, end_of(null));
    if (stream == null)
        for (Stream *other = streams; other; other = other->next)
            if (other->blocking && other->device == null->device) wait_for(null, end_of(other));
}

hipError_t vd_submit(hipStream_t stream, Work *work) {
    LOCKED;
    hipError_t status = resolve(&stream);
    if (!status) status = check_spans(work, stream->device);
    if (status) {
        free(work);
        return status;
    }
    if (vd_is_capturing(stream)) return vd_capture(work), hipSuccess;
    order(stream);
    append(stream, work);
    return hipSuccess;
}

void vd_drain(int device) {
    run_to(end_of(&null_streams[device]));
    for (Stream *stream = streams; stream; stream = stream->next)
        if (stream->device == device) run_to(end_of(stream));
}

static hipError_t poll(Point point, int *polls) {
    if (!reached(point) && ++*polls < PATIENCE) return hipErrorNotReady;
    *polls = 0;
    run_to(point);
    return hipSuccess;
}

hipError_t hipDeviceSynchronize(void) {
    LOCKED;
    TRY(vd_outside_capture(__func__));
    vd_drain(vd_device);
    return synchronised(vd_device);
}

hipError_t hipStreamCreate(hipStream_t *stream) { return hipStreamCreateWithFlags(stream, hipStreamDefault); }
hipError_t hipStreamCreateWithPriority(hipStream_t *stream, unsigned flags, int priority) {
    return hipStreamCreateWithFlags(stream, flags);
}
hipError_t hipStreamCreateWithFlags(hipStream_t *stream, unsigned flags) {
    LOCKED;
    *stream = malloc(sizeof(Stream));
    **stream = (Stream){.next = streams, .device = vd_device, .blocking = !(flags & hipStreamNonBlocking)};
    streams = *stream;
    vd_live.streams++;
    return hipSuccess;
}

/* The struct is not freed, since events and other streams' waits point at it. */
hipError_t hipStreamDestroy(hipStream_t stream) {
    LOCKED;
    for (Stream **link = &streams; *link; link = &(*link)->next)
        if (*link == stream) {
            run_to(end_of(stream));
            *link = stream->next;
            vd_live.streams--;
            return hipSuccess;
        }
    return hipErrorInvalidHandle;
}

hipError_t hipStreamGetDevice(hipStream_t stream, hipDevice_t *device) {
    LOCKED;
    TRY(resolve(&stream));
    *device = stream->device;
    return hipSuccess;
}

hipError_t hipStreamQuery(hipStream_t stream) {
    LOCKED;
    TRY(resolve(&stream));
    return poll(end_of(stream), &stream->polls);
}

hipError_t hipStreamSynchronize(hipStream_t stream) {
    LOCKED;
    TRY(resolve(&stream));
    TRY(vd_outside_capture(__func__));
    if (!stream->blocking) order(stream);
    run_to(end_of(stream));
    return synchronised(stream->device);
}

hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags) {
    LOCKED;
    TRY(resolve(&stream));
    if (!event) return hipErrorInvalidHandle;
    if (vd_is_capturing(stream) || vd_is_capturing(event->point.stream)) return vd_outside_capture(__func__);
    wait_for(stream, event->point);
    return hipSuccess;
}

static hipError_t run_callback(Work *work) {
    ((Callback *)work)->function(((Callback *)work)->data);
    return hipSuccess;
}

hipError_t hipLaunchHostFunc(hipStream_t stream, hipHostFn_t function, void *data) {
    Callback *callback = vd_work(sizeof *callback, "hipLaunchHostFunc", run_callback);
    callback->function = function;
    callback->data = data;
    return vd_submit(stream, &callback->work);
}

hipError_t hipEventCreate(hipEvent_t *event) { return hipEventCreateWithFlags(event, 0); }
hipError_t hipEventCreateWithFlags(hipEvent_t *event, unsigned flags) {
    LOCKED;
    *event = calloc(1, sizeof(Event));
    (*event)->references = 1;
    vd_live.events++;
    return hipSuccess;
}

static void drop(Event *event) { if (!--event->references) free(event); }

hipError_t hipEventDestroy(hipEvent_t event) {
    LOCKED;
    if (!event) return hipErrorInvalidHandle;
    drop(event);
    vd_live.events--;
    return hipSuccess;
}

static hipError_t run_record(Work *work) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    ((Record *)work)->event->milliseconds = now.tv_sec * 1e3 + now.tv_nsec / 1e6;
    drop(((Record *)work)->event);
    return hipSuccess;
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
    LOCKED;
    TRY(resolve(&stream));
    if (!event) return hipErrorInvalidHandle;
    if (vd_is_capturing(stream)) return vd_outside_capture(__func__);
    Record *record = vd_work(sizeof *record, "hipEventRecord", run_record);
    record->event = event;
    record->work.instant = true;
    event->references++;
    TRY(vd_submit(stream, &record->work));
    event->point = end_of(stream);
    event->polls = 0;
    return hipSuccess;
}

hipError_t hipEventQuery(hipEvent_t event) {
    LOCKED;
    TRY(vd_outside_capture(__func__));
    return event ? poll(event->point, &event->polls) : hipErrorInvalidHandle;
}

hipError_t hipEventSynchronize(hipEvent_t event) {
    LOCKED;
    if (!event) return hipErrorInvalidHandle;
    TRY(vd_outside_capture(__func__));
    run_to(event->point);
    return event->point.stream ? synchronised(event->point.stream->device) : hipSuccess;
}

hipError_t hipEventElapsedTime(float *milliseconds, hipEvent_t start, hipEvent_t stop) {
    LOCKED;
    if (!start || !stop || !start->point.stream || !stop->point.stream) return hipErrorInvalidHandle;
    if (!reached(start->point) || !reached(stop->point)) return hipErrorNotReady;
    *milliseconds = stop->milliseconds - start->milliseconds;
    return hipSuccess;
}
