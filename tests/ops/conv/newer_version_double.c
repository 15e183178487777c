/* A test double over the real MIOpen that has the version of ROCm 7.14. Every other call is the real library's. */
#include <stddef.h>

int miopenGetVersion(size_t *major, size_t *minor, size_t *patch) {
    *major = 3, *minor = 5, *patch = 2;
    return 0;
}
