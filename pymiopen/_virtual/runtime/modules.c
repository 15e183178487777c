/* Code objects and their kernels: lookup, translation for the host on first launch, and launch checks. */
#include "kernel.h"

#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct ihipModuleSymbol_t {
    struct ihipModuleSymbol_t *next;
    struct ihipModule_t *module;
    const Kernel *kernel;
    char name[];
} Function;

typedef struct ihipModule_t { Function *functions; size_t bytes; char image[]; } Module;

hipError_t hipModuleLoadData(hipModule_t *module, const void *image) {
    LOCKED;
    const Elf64_Ehdr *header = image;
    if (!image || memcmp(image, ELFMAG, SELFMAG)) return vd_fail(hipErrorInvalidImage, "not an ELF code object");
    size_t bytes = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    *module = calloc(1, sizeof(Module) + bytes);
    (*module)->bytes = bytes;
    memcpy((*module)->image, image, bytes);
    vd_live.modules++;
    return hipSuccess;
}

/* Translated kernels stay loaded, as queued work may still need them. */
hipError_t hipModuleUnload(hipModule_t module) {
    LOCKED;
    for (Function *next, *function = module->functions; function; function = next) {
        next = function->next;
        free(function);
    }
    free(module);
    vd_live.modules--;
    return hipSuccess;
}

hipError_t hipModuleGetFunction(hipFunction_t *function, hipModule_t module, const char *name) {
    LOCKED;
    for (*function = module->functions; *function; *function = (*function)->next)
        if (!strcmp((*function)->name, name)) return hipSuccess;
    char descriptor[strlen(name) + 5]; /* a kernel has the symbol NAME.kd, between NULs in the string table */
    descriptor[0] = 0;
    sprintf(descriptor + 1, "%s.kd", name);
    if (!memmem(module->image, module->bytes, descriptor, sizeof descriptor)) return hipErrorNotFound;
    *function = calloc(1, sizeof(Function) + strlen(name) + 1);
    **function = (Function){module->functions, module};
    strcpy((*function)->name, name);
    module->functions = *function;
    return hipSuccess;
}

static uint64_t digest(uint64_t hash, const char *data, size_t bytes) {
    while (bytes--) hash = (hash ^ (unsigned char)*data++) * 0x100000001b3;
    return hash;
}

static const uint64_t DIGEST_START = 0xcbf29ce484222325;

/* Checks the digest at the end of a translated kernel's file. Loading a truncated library would raise SIGBUS. */
static bool is_whole(const char *path) {
    FILE *file = fopen(path, "rbe");
    if (!file) return false;
    long bytes = fseek(file, 0, SEEK_END) ? 0 : ftell(file) - (long)sizeof(uint64_t);
    uint64_t hash = DIGEST_START, stored = 0;
    rewind(file);
    for (long i = 0; i < bytes; i++) hash = digest(hash, &(char){getc_unlocked(file)}, 1);
    bool whole = bytes > 0 && fread(&stored, sizeof stored, 1, file) && stored == hash;
    fclose(file);
    return whole;
}

static int translator = -1; /* the socket of translate.py, which keeps running between kernels */
static pid_t translator_pid;

static void start_translator(void) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) return;
    char *command[] = {getenv("PYMIOPEN_VIRTUAL_PYTHON"), "-P", getenv("PYMIOPEN_VIRTUAL_TRANSLATOR"), NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    if (posix_spawn(&translator_pid, command[0], &actions, NULL, command, environ)) close(ends[0]);
    else translator = ends[0];
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
}

static bool send_all(const char *data, size_t bytes) {
    for (ssize_t sent; bytes; data += sent, bytes -= sent)
        if ((sent = TEMP_FAILURE_RETRY(send(translator, data, bytes, MSG_NOSIGNAL))) < 0) return false;
    return true;
}

/* Has a kernel translated, with any error text in `complaint`. Returns false if the translator died or cannot start. */
static bool ask_translator(Function *function, const char *output, char *complaint, size_t room) {
    if (translator < 0) start_translator();
    if (translator < 0) return false;
    char header[64], next;
    snprintf(header, sizeof header, "%zu %zu %zu\n", strlen(function->name), strlen(output), function->module->bytes);
    if (send_all(header, strlen(header)) && send_all(function->name, strlen(function->name)) &&
        send_all(output, strlen(output)) && send_all(function->module->image, function->module->bytes))
        for (size_t length = 0; TEMP_FAILURE_RETRY(recv(translator, &next, 1, 0)) == 1;) {
            if (!next) return true;
            if (length + 1 < room) complaint[length++] = next;
        }
    close(translator);
    translator = -1;
    TEMP_FAILURE_RETRY(waitpid(translator_pid, NULL, 0));
    return false;
}

static hipError_t translate(Function *function) {
    uint64_t hash = digest(DIGEST_START, function->module->image, function->module->bytes);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%016lx.so", getenv("PYMIOPEN_VIRTUAL_KERNELS"),
             digest(hash, function->name, strlen(function->name)));
    if (!is_whole(path)) {
        char complaint[400] = "";
        for (int tries = 0; tries < 2 && !ask_translator(function, path, complaint, sizeof complaint);) tries++;
        if (!is_whole(path))
            return vd_fail(hipErrorNotSupported, "cannot translate kernel %s to %s. %s", function->name, path, complaint);
    }
    void *library = dlopen(path, RTLD_NOW);
    if (!library) return vd_fail(hipErrorNotSupported, "cannot run kernel %s: %s", function->name, dlerror());
    function->kernel = dlsym(library, "kernel");
    return hipSuccess;
}

static hipError_t launch(Function *function, const uint64_t global[3], const uint32_t local[3], size_t shared,
                         hipStream_t stream, void **parameters, void **extra) {
    LOCKED;
    if (!function) return hipErrorInvalidHandle;
    for (int axis = 0; axis < 3; axis++)
        if (!global[axis] || global[axis] > UINT32_MAX || !local[axis] || local[axis] > MAX_GROUP_SIZE)
            return vd_fail(hipErrorInvalidConfiguration, "%s: %lu work-items in groups of %u are past the launch limits",
                           function->name, global[axis], local[axis]);
    if (local[0] * local[1] * local[2] > MAX_GROUP_SIZE || shared > MAX_SHARED_BYTES)
        return vd_fail(hipErrorInvalidConfiguration, "%s: the work-group is past the launch limits", function->name);
    if (vd_skip_kernels) return hipSuccess;
    if (!function->kernel) TRY(translate(function));
    const Kernel *kernel = function->kernel;
    if (kernel->refusal)
        return vd_fail(hipErrorNotSupported, "cannot run kernel %s: %s", function->name, kernel->refusal);

    Launch *task = vd_work(sizeof *task + kernel->argument_bytes, kernel->name, vd_run_kernel);
    task->kernel = kernel;
    for (int axis = 0; axis < 3; axis++) task->global[axis] = global[axis], task->local[axis] = local[axis];
    if (extra && extra[0] == HIP_LAUNCH_PARAM_BUFFER_POINTER) {
        size_t given = *(size_t *)extra[3];
        memcpy(task->arguments, extra[1], given < kernel->argument_bytes ? given : kernel->argument_bytes);
    } else if (parameters) {
        for (uint64_t i = 0; i < kernel->argument_count && kernel->arguments[i].bytes; i++)
            memcpy(task->arguments + kernel->arguments[i].offset, parameters[i], kernel->arguments[i].bytes);
    }
    for (uint64_t i = 0; i < kernel->argument_count && task->work.span_count < MAX_POINTERS; i++) {
        void *pointer = kernel->arguments[i].is_pointer ? *(void **)(task->arguments + kernel->arguments[i].offset) : NULL;
        if (pointer) task->work.spans[task->work.span_count++] = (Span){pointer, 0};
    }
    return vd_submit(stream, &task->work);
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned gx, unsigned gy, unsigned gz, unsigned x, unsigned y,
                                 unsigned z, unsigned shared, hipStream_t stream, void **parameters, void **extra) {
    uint64_t global[] = {(uint64_t)gx * x, (uint64_t)gy * y, (uint64_t)gz * z};
    return launch(function, global, (uint32_t[]){x, y, z}, shared, stream, parameters, extra);
}

/* Here the global size counts work-items, and the last group may be partial. */
hipError_t hipExtModuleLaunchKernel(hipFunction_t function, uint32_t gx, uint32_t gy, uint32_t gz, uint32_t x, uint32_t y,
                                    uint32_t z, size_t shared, hipStream_t stream, void **parameters, void **extra,
                                    hipEvent_t start, hipEvent_t stop, uint32_t flags) {
    if (start) TRY(hipEventRecord(start, stream));
    TRY(launch(function, (uint64_t[]){gx, gy, gz}, (uint32_t[]){x, y, z}, shared, stream, parameters, extra));
    return stop ? hipEventRecord(stop, stream) : hipSuccess;
}
