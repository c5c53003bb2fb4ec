#include "recorder/this_thread.h"
#include "target/recorder/control.h"

#define NO_SLOT ((slot_pointer)recorder_start)

static struct slot_entry *find_by_key(struct slot_table *table, uint64_t key)
{
    for (uint32_t i = 0, count = LOAD(table->count); i < count && i < MAX_TABLE_SLOTS; i++)
        if (LOAD(table->entries[i].key) == key)
            return &table->entries[i];
    return 0;
}

static struct slot_entry *find_by_id(struct slot_table *table, uint32_t tid)
{
    for (uint32_t i = 0, count = LOAD(table->count); i < count && i < MAX_TABLE_SLOTS; i++)
        if (LOAD(table->entries[i].key) && table->entries[i].inner_tid == tid)
            return &table->entries[i];
    return 0;
}

/* For a thread pointer that is new, or shared. */
static struct slot_entry *identify(struct recorder_process *process, uint64_t key)
{
    struct slot_table *table = &process->slots;
    if (LOAD(process->is_sandboxed)) {
        struct slot_entry *entry = find_by_key(table, key | KEY_IS_SHARED);
        return entry                     ? entry
               : LOAD(table->count) == 1 ? table->entries
                                         : find_by_key(table, slot_key(0));
    }
    uint32_t tid = system_call(__NR_gettid, 0, 0, 0, 0);
    struct slot_entry *entry = find_by_id(table, tid);
    /* Any request makes the supervisor look for a thread that it has not heard of. */
    return entry || !system_ask(process, ASK_SAMPLE, 0) ? entry : find_by_id(table, tid);
}

slot_pointer slot_search(struct recorder_process *process)
{
    if (!process || !collector_is_alive(process))
        return NO_SLOT;
    struct slot_table *table = &process->slots;
    uint64_t key = slot_key(cpu_thread_pointer());
    struct slot_entry *entry = find_by_key(table, key);
    if (!entry && (control_is_unseen_child() || !(entry = identify(process, key))))
        return NO_SLOT;
    /* Only at start-up: later, a program may be passing thread pointers between its threads. */
    uint64_t old = LOAD(entry->key);
    if (old != key && !(old & KEY_IS_SHARED) && (old == slot_key(0) || LOAD(table->count) == 1))
        __sync_bool_compare_and_swap(&entry->key, old, key);
    table->cache[slot_cache_index(key)] = entry - table->entries;
    return (slot_pointer)entry->slot;
}
