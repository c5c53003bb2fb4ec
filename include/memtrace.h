/*
 * Marks, ranges, pools and watches, for memtrace to record; see memtrace(3). Link with -lmemtrace.
 *
 * The calls do nothing when nobody traces. They take no lock, allocate nothing, keep no pointer
 * and leave errno alone, so any thread, signal handler or allocator may make them.
 * Any text may be NULL.
 */
#ifndef MEMTRACE_H
#define MEMTRACE_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

void memtrace_mark(const char *text);

/* Ranges nest within a thread. */
void memtrace_range_push(const char *text);
void memtrace_range_pop(void);

/* Ends one step of the program's main loop, and begins the next. */
void memtrace_step(void);

/* Resume and pause the recording of this process and its descendants. */
void memtrace_start(void);
void memtrace_stop(void);

/*
 * A pool has handed out `block`, or has failed to if that is NULL. `device` is a name such as
 * "cuda:0"; NULL means "host". No two live blocks of a process may have the same address.
 */
void memtrace_pool_allocate(const char *device, const void *block, size_t size);
/* Call it before the block can be handed out again. */
void memtrace_pool_release(const void *block);
/* The bytes that the pools on `device` now hold, in use or not. */
void memtrace_pool_reserve(const char *device, size_t total);

/* Labels the live pool block, or else device block, that `address` points into. */
void memtrace_set_owner(const void *address, const char *owner);

/*
 * Has each write to `size` bytes of host memory recorded under `name`, from the return of this call
 * until memtrace_unwatch(address), or the release of a heap block that starts at `address`.
 */
void memtrace_watch(const volatile void *address, size_t size, const char *name);
void memtrace_unwatch(const volatile void *address);

#ifdef __cplusplus
}
#endif

#endif
