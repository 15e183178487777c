/* A preloaded hook that makes comgr embed an OpenCL kernel's LLVM IR in its code object.
   HIP kernels get the same option through HIPRTC_COMPILE_OPTIONS_APPEND. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

enum { CODEGEN_BC_TO_RELOCATABLE = 4 };
#define COMGR(name, ...) ((int (*)(__VA_ARGS__))dlsym(comgr, "amd_comgr_" #name))

int amd_comgr_do_action(int action, uint64_t info, uint64_t input, uint64_t output) {
    void *comgr = dlopen(COMGR_LIBRARY, RTLD_NOW);
    size_t count = 0;
    if (action == CODEGEN_BC_TO_RELOCATABLE) {
        COMGR(action_info_get_option_list_count, uint64_t, size_t *)(info, &count);
        char *options[count + 2];
        for (size_t i = 0, bytes; i < count; i++) {
            COMGR(action_info_get_option_list_item, uint64_t, size_t, size_t *, char *)(info, i, &bytes, NULL);
            options[i] = malloc(bytes);
            COMGR(action_info_get_option_list_item, uint64_t, size_t, size_t *, char *)(info, i, &bytes, options[i]);
        }
        options[count] = "-Xclang";
        options[count + 1] = "-fembed-bitcode=bitcode";
        COMGR(action_info_set_option_list, uint64_t, char **, size_t)(info, options, count + 2);
        while (count--) free(options[count]);
    }
    return COMGR(do_action, int, uint64_t, uint64_t, uint64_t)(action, info, input, output);
}
