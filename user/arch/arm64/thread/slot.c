#include "thread/slot.h"

#include <errno.h>
#include <glib.h>
#include <signal.h>
#include <unistd.h>

#include "machine/cpu.h"

static uint32_t count_of(const struct slot_table *table)
{
    uint32_t count = __atomic_load_n(&table->count, __ATOMIC_RELAXED);
    return MIN(count, MAX_TABLE_SLOTS);
}

static void set_key(struct slot_entry *entry, uint64_t key)
{
    __atomic_store_n(&entry->key, key, __ATOMIC_RELEASE);
}

static bool has_pointer(const struct slot_entry *entry, uint64_t key)
{
    return entry->key && !((entry->key ^ key) & ~KEY_IS_SHARED);
}

bool slot_assign(struct slot_table *table, const struct slot_owner *owner)
{
    if (owner->index >= MAX_TABLE_SLOTS)
        return false;
    uint64_t key = slot_key(THREAD_GET(owner->tid, thread_pointer));
    uint32_t count = count_of(table);
    for (struct slot_entry *other = table->entries; other < table->entries + count; other++) {
        if (!has_pointer(other, key))
            continue;
        /* libc gives a new thread the memory of one whose end we may have yet to hear of. */
        bool has_ended = (pid_t)other->tid <= 0 || (kill((pid_t)other->tid, 0) && errno == ESRCH);
        key |= has_ended ? 0 : KEY_IS_SHARED;
        set_key(other, has_ended ? 0 : key);
    }
    struct slot_entry *entry = &table->entries[owner->index];
    *entry = (struct slot_entry){0, owner->address, owner->tid, owner->inner_tid};
    set_key(entry, key);
    __atomic_store_n(&table->count, MAX(count, owner->index + 1), __ATOMIC_RELEASE);
    return true;
}

void slot_withdraw(struct slot_table *table, uint32_t index)
{
    if (index >= MAX_TABLE_SLOTS)
        return;
    uint64_t key = __atomic_exchange_n(&table->entries[index].key, 0, __ATOMIC_SEQ_CST);
    struct slot_entry *sharer = NULL;
    for (uint32_t i = count_of(table); (key & KEY_IS_SHARED) && i-- > 0;) {
        if (!has_pointer(&table->entries[i], key))
            continue;
        if (sharer)
            return;
        sharer = &table->entries[i];
    }
    if (sharer)
        set_key(sharer, key & ~KEY_IS_SHARED);
}

uint64_t slot_find(int memory_fd, uint64_t table, const struct thread_registers *registers)
{
    uint32_t count;
    if (!table || pread(memory_fd, &count, sizeof count, (off_t)table) != sizeof count)
        return 0;
    size_t size = MIN(count, MAX_TABLE_SLOTS) * sizeof(struct slot_entry);
    g_autofree struct slot_entry *entries = g_malloc(size);
    ssize_t got =
        pread(memory_fd, entries, size, (off_t)(table + offsetof(struct slot_table, entries)));
    for (ssize_t i = 0; i < got / (ssize_t)sizeof *entries; i++)
        if (entries[i].key && (pid_t)entries[i].tid == registers->tid)
            return entries[i].slot;
    return 0;
}

bool slot_swap_own(struct slot_table *table, uint64_t *address)
{
    uint64_t old = table->entries[0].slot;
    table->entries[0] = (struct slot_entry){.key = slot_key(cpu_thread_pointer()), *address};
    *address = old;
    return true;
}
