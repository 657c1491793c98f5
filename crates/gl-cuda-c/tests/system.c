#include "system.h"

#include <stdlib.h>
#include <string.h>

static void (*workers_job)(void);

#ifdef _WIN32

#include <windows.h>

static HANDLE worker;

bool find_driver_function(const char* name, void* function) {
    // This finds the simulator's Vulkan beside the program, where gl-cuda would not look.
    LoadLibraryA("vulkan-1.dll");
    const FARPROC address = GetProcAddress(LoadLibraryA("nvcuda.dll"), name);
    memcpy(function, &address, sizeof address);
    return address != NULL;
}

static DWORD WINAPI run_job(void* unused) {
    (void)unused;
    workers_job();
    return 0;
}

void start_worker(void (*work)(void)) {
    workers_job = work;
    worker = CreateThread(NULL, 0, run_job, NULL, 0, NULL);
    if (worker == NULL) {
        abort();
    }
}

void join_worker(void) {
    WaitForSingleObject(worker, INFINITE);
    CloseHandle(worker);
}

#else

#include <dlfcn.h>
#include <pthread.h>

static pthread_t worker;

bool find_driver_function(const char* name, void* function) {
    void* driver = dlopen("libcuda.so.1", RTLD_NOW);
    void* address = driver != NULL ? dlsym(driver, name) : NULL;
    memcpy(function, &address, sizeof address);
    return address != NULL;
}

static void* run_job(void* unused) {
    workers_job();
    return unused;
}

void start_worker(void (*work)(void)) {
    workers_job = work;
    if (pthread_create(&worker, NULL, run_job, NULL) != 0) {
        abort();
    }
}

void join_worker(void) { pthread_join(worker, NULL); }

#endif
