#include "target/cuda/api.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "target/cuda/spool.h"

#define LIBRARY "libsanitizer-public.so"
#define LIBRARY_VARIABLE "MEMTRACE_SANITIZER_LIBRARY"

struct sanitizer_api sanitizer_api;

static void *open_library(void)
{
    const char *chosen = getenv(LIBRARY_VARIABLE);
    if (chosen && *chosen)
        return dlopen(chosen, RTLD_LAZY);
    return dlopen(SANITIZER_HOME "/" LIBRARY, RTLD_LAZY) ?: dlopen(LIBRARY, RTLD_LAZY);
}

bool sanitizer_load(void)
{
    void *library = open_library();
    bool loaded = library;
#define LOAD(name) loaded = loaded && (sanitizer_api.name = dlsym(library, "sanitizer" #name));
    SANITIZER_FUNCTIONS(LOAD)
    if (!loaded)
        announce_gap("%s; set " LIBRARY_VARIABLE " to the path of NVIDIA's " LIBRARY, dlerror());
    return loaded;
}

bool sanitizer_succeeded(SanitizerResult result, const char *function)
{
    if (result == SANITIZER_SUCCESS)
        return true;
    const char *text = NULL;
    sanitizer_api.GetResultString(result, &text);
    announce_gap("sanitizer%s failed with error %d, %s", function, result, text ?: "unknown");
    return false;
}
