// The tests of gl_cuda.h.

#include "rig.h"

extern const struct test OBJECT_TESTS[], MAPPING_TESTS[], RING_TESTS[], TENSOR_TESTS[],
    MISUSE_TESTS[];

int main(int count, char** arguments) {
    const struct test* const lists[] = {OBJECT_TESTS, MAPPING_TESTS, RING_TESTS,
                                        TENSOR_TESTS, MISUSE_TESTS,  NULL};
    return run_tests(lists, count, arguments);
}
