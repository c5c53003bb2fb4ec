/* Each call ends in a jump to its hook, so a recorded stack begins in the program. */
#pragma GCC visibility push(default)
#include "memtrace.h"

#include "abi/announcement.h"
#pragma GCC visibility pop

#include "machine/cpu.h"
#include "target/library/announce.h"

DEFINE_HOOKABLE(memtrace_announce);
DEFINE_HOOKABLE(memtrace_announce_stackless);

void memtrace_mark(const char *text)
{
    announce_text(ANNOUNCE_MARK, BY_MEMTRACE, text, 0);
}

void memtrace_range_push(const char *text)
{
    announce_text(ANNOUNCE_PUSH, BY_MEMTRACE, text, 0);
}

void memtrace_range_pop(void)
{
    announce_end(ANNOUNCE_POP, BY_MEMTRACE, 0);
}

void memtrace_step(void)
{
    announce_text(ANNOUNCE_STEP, BY_MEMTRACE, NULL, 0);
}

void memtrace_start(void)
{
    announce_end(ANNOUNCE_RESUME, BY_MEMTRACE, 0);
}

void memtrace_stop(void)
{
    announce_end(ANNOUNCE_PAUSE, BY_MEMTRACE, 0);
}

void memtrace_pool_allocate(const char *device, const void *block, size_t size)
{
    memtrace_announce(ANNOUNCE_ALLOCATION, BY_MEMTRACE, paged_in(device), (uintptr_t)block, size,
                      0);
}

void memtrace_pool_release(const void *block)
{
    announce_end(ANNOUNCE_RELEASE, BY_MEMTRACE, (uintptr_t)block);
}

void memtrace_pool_reserve(const char *device, size_t total)
{
    memtrace_announce_stackless(ANNOUNCE_RESERVE, BY_MEMTRACE, paged_in(device), 0, total, 0);
}

void memtrace_set_owner(const void *address, const char *owner)
{
    memtrace_announce_stackless(ANNOUNCE_OWNER, BY_MEMTRACE, paged_in(owner), (uintptr_t)address, 0,
                                0);
}

void memtrace_watch(const volatile void *address, size_t size, const char *name)
{
    memtrace_announce_stackless(ANNOUNCE_HOST_WATCH, BY_MEMTRACE, paged_in(name),
                                (uintptr_t)address, size, 0);
}

void memtrace_unwatch(const volatile void *address)
{
    announce_end(ANNOUNCE_HOST_UNWATCH, BY_MEMTRACE, (uintptr_t)address);
}
