// What the tests need of the operating system.

#ifndef TESTS_SYSTEM_H
#define TESTS_SYSTEM_H

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

// Stores the address of one of the CUDA driver's functions in the function pointer at `function`.
// Returns whether the driver has it.
bool find_driver_function(const char* name, void* function);

// There is one worker thread at a time.
void start_worker(void (*work)(void));
void join_worker(void);

#ifdef __cplusplus
}
#endif

#endif  // TESTS_SYSTEM_H
