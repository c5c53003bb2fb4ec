/*
 * Finds what a dlopen has mapped without reading all of /proc/PID/maps, which would make a series
 * of them take quadratic time. Linux puts new mappings below the others, so the file is read only
 * until two things hold: it has passed each object that is new in glibc's list, and the code so
 * far, with the old code above it, adds up to the kernel's total. So code that a program itself
 * replaces by as much other code, further up, is found only when all is next read, as after any
 * dlclose.
 */
#pragma once

#include "process/procfs.h"

struct tracee;

struct new_code {
    int status_fd, maps_fd; /* or -1 */
    GArray *counted;        /* struct address_span: the regions in the kernel's total; or NULL */
    uint64_t counted_bytes;
    uint64_t last_object; /* of the loader's list; 0 if that is not known */
};

/*
 * The regions below `*limit`, or NULL; above that the code is as at the last call. `in_loader` says
 * that a thread waits in the loader's hook, as one has at each change since then.
 */
GArray *new_code_read(struct tracee *tracee, bool in_loader, uint64_t *limit);
void new_code_clear(struct new_code *state);
