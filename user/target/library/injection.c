#include "target/library/injection.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define MAX_SLOTS 32

void inject(const struct injection *injection, void *tables)
{
    any_function *places[MAX_SLOTS], before[MAX_SLOTS];
    for (size_t i = 0; i < injection->count; i++) {
        places[i] = injection->find(tables, &injection->slots[i]);
        before[i] = places[i] ? *places[i] : NULL;
    }
    int is_shared = injection->start_earlier(tables);
    for (size_t i = 0; i < injection->count; i++) {
        if (!places[i])
            continue;
        if (is_shared && *places[i] != before[i])
            *injection->slots[i].earlier = *places[i];
        *places[i] = injection->slots[i].ours;
    }
}

/* The launch leaves a variable's earlier value beside this library, in a file of its name. */
static int read_earlier_value(const char *own_path, const char *variable, char value[PATH_MAX])
{
    const char *slash = strrchr(own_path, '/');
    snprintf(value, PATH_MAX, "%.*s%s", slash ? (int)(slash + 1 - own_path) : 0, own_path,
             variable);
    int file = slash ? open(value, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0)
        return 0;
    ssize_t length = read(file, value, PATH_MAX - 1);
    close(file);
    value[length > 0 ? length : 0] = '\0';
    return length > 0;
}

void *earlier_tool(const char *variable, const char *symbol, const char *preloaded)
{
    char path[PATH_MAX];
    Dl_info own, other;
    void *entry = NULL;
    if (dladdr((void *)earlier_tool, &own) && read_earlier_value(own.dli_fname, variable, path)) {
        void *library = dlopen(path, RTLD_LAZY);
        entry = library ? dlsym(library, symbol) : NULL;
    } else if (preloaded) {
        entry = dlsym(RTLD_DEFAULT, preloaded);
    }
    dlerror();
    /* Through a copy of this library, every call would count twice. */
    return entry && dladdr(entry, &other) && !strstr(other.dli_fname, "/libmemtrace-launch.so")
               ? entry
               : NULL;
}

uint64_t new_range_id(void)
{
    static uint64_t latest;
    return __atomic_add_fetch(&latest, 1, __ATOMIC_RELAXED);
}

/* FNV-1a. */
uint64_t handle_of(const char *text)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (; text && *text; text++)
        hash = (hash ^ (unsigned char)*text) * 0x100000001b3;
    return hash ?: 1;
}
