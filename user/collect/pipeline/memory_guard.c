#include "collect/pipeline/memory_guard.h"

#include <fcntl.h>
#include <stdlib.h>

#include "base/units.h"

#define CHECKED_GROWTH MIB

void memory_guard_init(struct memory_guard *guard, struct notes *notes)
{
    *guard = (struct memory_guard){.notes = notes,
                                   .statm = open("/proc/self/statm", O_RDONLY | O_CLOEXEC)};
}

void memory_guard_clear(struct memory_guard *guard)
{
    close_fd(&guard->statm);
}

bool memory_guard_check(struct memory_guard *guard, struct memory_budget budget)
{
    /* A table may double at any moment. */
    if (budget.used + MEMORY_RESERVE <= budget.room_to_record)
        return true;
    if (!__atomic_test_and_set(&guard->has_tripped, __ATOMIC_RELAXED))
        notes_add(
            guard->notes, NOTE_GAP, 0,
            "Recording stopped early, as memtrace itself took %s, and only %s were left under "
            "%s. Raise that or --memory-threshold, or take fewer frames with --call-stack.",
            SIZE_TEXT(budget.used), SIZE_TEXT(budget.room), budget.limit);
    return false;
}

static uint64_t anonymous_size(int statm)
{
    char text[128] = "", *field;
    if (pread(statm, text, sizeof text - 1, 0) <= 0)
        return 0;
    strtoull(text, &field, 10); /* the virtual size */
    uint64_t resident = strtoull(field, &field, 10), shared = strtoull(field, NULL, 10);
    return (resident - shared) * sysconf(_SC_PAGESIZE);
}

bool memory_guard_check_growth(struct memory_guard *guard)
{
    uint64_t size = anonymous_size(guard->statm);
    guard->checked_size = MIN(guard->checked_size, size);
    if (size - guard->checked_size < CHECKED_GROWTH)
        return true;
    guard->checked_size = size;
    return memory_guard_check(guard, memory_budget_read());
}
