/* NVIDIA's Sanitizer library, which is loaded when CUDA starts. */
#pragma once

#include <sanitizer.h>
#include <stdbool.h>

#define SANITIZER_FUNCTIONS(X) \
    X(Subscribe)               \
    X(EnableDomain)            \
    X(GetResultString)         \
    X(AddPatches)              \
    X(PatchInstructions)       \
    X(PatchModule)             \
    X(UnpatchModule)           \
    X(GetFunctionPcAndSize)    \
    X(SetLaunchCallbackData)   \
    X(Alloc)                   \
    X(Free)                    \
    X(MemcpyHostToDeviceAsync) \
    X(MemcpyDeviceToHost)      \
    X(StreamSynchronize)

#define DECLARE_SANITIZER_FUNCTION(name) __typeof__ (&sanitizer##name)(name);
extern struct sanitizer_api {
    SANITIZER_FUNCTIONS(DECLARE_SANITIZER_FUNCTION)
} sanitizer_api;

/* Both announce a failure as a gap. */
bool sanitizer_load(void);
#define SANITIZER(name, ...) sanitizer_succeeded(sanitizer_api.name(__VA_ARGS__), #name)

bool sanitizer_succeeded(SanitizerResult result, const char *function);
