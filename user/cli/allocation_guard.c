#include "cli/allocation_guard.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/memory_budget.h"
#include "base/units.h"
#include "output/output_file.h"

static int status_on_failure; /* 0 while the guard is off */
static bool is_in_cgroup;

void allocation_guard_on(int exit_status)
{
    status_on_failure = exit_status;
    /* A cgroup fails no allocation, but kills. So its limit is made one that does fail. */
    struct memory_budget budget = memory_budget_read();
    struct rlimit data;
    if (budget.is_cgroups && getrlimit(RLIMIT_DATA, &data) == 0) {
        data.rlim_cur = budget.data + budget.room - budget.room / 8;
        is_in_cgroup = setrlimit(RLIMIT_DATA, &data) == 0;
    }
}

/* AddressSanitizer has its own allocator in this place. */
#ifndef __has_feature
#define __has_feature(name) 0
#endif
#if !defined(__SANITIZE_ADDRESS__) && !__has_feature(address_sanitizer)

static void describe_cause(char *text, size_t room)
{
    struct rlimit space, data;
    getrlimit(RLIMIT_AS, &space);
    getrlimit(RLIMIT_DATA, &data);
    uint64_t limit = MIN(space.rlim_cur, data.rlim_cur);
    if (is_in_cgroup)
        snprintf(text, room, " under the limit of its cgroup; raise that limit");
    else if (limit == RLIM_INFINITY)
        snprintf(text, room, "; free some, or copy the session to a larger machine");
    else
        snprintf(text, room, " under 'ulimit -%c %" PRIu64 "'; raise that limit",
                 limit == space.rlim_cur ? 'v' : 'd', limit / KIB);
}

/* Allocates nothing, and takes no lock that the failed caller may hold. */
static G_NORETURN void refuse(size_t size)
{
    static bool is_leaving;
    while (__atomic_test_and_set(&is_leaving, __ATOMIC_SEQ_CST))
        pause();
    output_file_abandon();
    char cause[80], message[200];
    describe_cause(cause, sizeof cause);
    int length = snprintf(message, sizeof message,
                          "%smemtrace: error: out of memory: cannot allocate %zu bytes%s\n",
                          isatty(STDERR_FILENO) ? "\r\033[K" : "", size, cause);
    G_GNUC_UNUSED ssize_t written = write(STDERR_FILENO, message, length);
    _exit(status_on_failure);
}

static inline void *checked(void *block, size_t size)
{
    if (G_UNLIKELY(!block && size && status_on_failure))
        refuse(size);
    return block;
}

static __thread volatile bool is_looking_up;

static void *look_up_next(const char *name)
{
    is_looking_up = true;
    void *found = dlsym(RTLD_NEXT, name);
    is_looking_up = false;
    return found;
}

/* The definition that this file hides: libc's, or that of a preloaded allocator. */
#define NEXT(name)                                              \
    ({                                                          \
        static void *next;                                      \
        void *found = __atomic_load_n(&next, __ATOMIC_RELAXED); \
        if (G_UNLIKELY(!found)) {                               \
            found = look_up_next(#name);                        \
            __atomic_store_n(&next, found, __ATOMIC_RELAXED);   \
        }                                                       \
        (__typeof__(name) *)found;                              \
    })

void *malloc(size_t size)
{
    return checked(NEXT(malloc)(size), size);
}

void *calloc(size_t nmemb, size_t size)
{
    /* Before glibc 2.34, dlsym asks for room for its error, and does without it. */
    if (G_UNLIKELY(is_looking_up))
        return NULL;
    return checked(NEXT(calloc)(nmemb, size), nmemb * size);
}

void *realloc(void *ptr, size_t size)
{
    return checked(NEXT(realloc)(ptr, size), size);
}

/* GLib before 2.76 takes the pages for its small objects from here. */
int posix_memalign(void **memptr, size_t alignment, size_t size)
{
    int result = NEXT(posix_memalign)(memptr, alignment, size);
    if (result == ENOMEM)
        checked(NULL, size);
    return result;
}

/* A debug file that cannot be mapped would be passed over, and its names left out. */
void *mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset)
{
    void *bytes = NEXT(mmap)(addr, len, prot, flags, fd, offset);
    if (bytes == MAP_FAILED && errno == ENOMEM)
        checked(NULL, len);
    return bytes;
}

#endif
