#include "collect/engine/ptrace/unwind_ranges.h"

#include <string.h>

#include "binary/debug_frame.h"
#include "code/stubs.h"

#define COMPARED_BYTES 16

struct unwind_ranges {
    struct channel *channel;
    GArray *owners;   /* for each shared entry, the start of the code range that it is for; or 0 */
    guint first_free; /* no entry before it is */
    size_t built_bytes;
};

struct unwind_ranges *unwind_ranges_new(struct channel *channel)
{
    struct unwind_ranges *ranges = g_new(struct unwind_ranges, 1);
    *ranges = (struct unwind_ranges){channel, g_array_new(FALSE, TRUE, sizeof(uint64_t)), 0, 0};
    return ranges;
}

void unwind_ranges_free(struct unwind_ranges *ranges)
{
    g_array_unref(ranges->owners);
    g_free(ranges);
}

static void retire_unloaded(struct unwind_ranges *ranges, const GArray *code)
{
    struct recorder_process *process = ranges->channel->process;
    g_autoptr(GHashTable) lasting = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < code->len; i++) {
        const struct code_range *range = &g_array_index(code, struct code_range, i);
        if (!range->is_new)
            g_hash_table_add(lasting, GSIZE_TO_POINTER(range->start));
    }
    bool any = false;
    for (guint i = 0; i < ranges->owners->len; i++) {
        uint64_t *owner = &g_array_index(ranges->owners, uint64_t, i);
        if (*owner && !g_hash_table_contains(lasting, GSIZE_TO_POINTER(*owner))) {
            __atomic_store_n(&process->ranges[i].end, 0, __ATOMIC_SEQ_CST);
            *owner = 0;
            any = true;
            ranges->first_free = MIN(ranges->first_free, i);
        }
    }
    if (!any)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(process->rule_cache); i++)
        __atomic_store_n(&process->rule_cache[i], 0, __ATOMIC_RELAXED);
    __atomic_fetch_add(&process->unload_count, 1, __ATOMIC_SEQ_CST);
}

static bool publish(struct unwind_ranges *ranges, uint64_t owner, struct recorder_range entry)
{
    struct recorder_process *process = ranges->channel->process;
    guint index = ranges->first_free;
    while (index < ranges->owners->len && g_array_index(ranges->owners, uint64_t, index))
        index++;
    if (index == MAX_RECORDER_RANGES)
        return false;
    g_array_set_size(ranges->owners, MAX(ranges->owners->len, index + 1));
    g_array_index(ranges->owners, uint64_t, index) = owner;
    ranges->first_free = index + 1;

    uint64_t end = entry.end;
    entry.end = 0;
    process->ranges[index] = entry;
    __atomic_store_n(&process->ranges[index].end, end, __ATOMIC_RELEASE);
    __atomic_store_n(&process->range_count, ranges->owners->len, __ATOMIC_RELEASE);
    return true;
}

/* A program can map a file's code without the rest. */
static bool is_mapped(const struct tracee *tracee, uint64_t address, const void *bytes, size_t size)
{
    uint8_t present[COMPARED_BYTES];
    size_t compared = MIN(size, sizeof present);
    bool is_one_page = PAGE_FLOOR(address) == PAGE_FLOOR(address + size - 1);
    return (is_one_page || tracee_read(tracee, address + size - compared, present, compared)) &&
           tracee_read(tracee, address, present, compared) && !memcmp(present, bytes, compared);
}

static size_t built_room(const struct unwind_ranges *ranges)
{
    return BUILT_TABLE_BYTES - ranges->built_bytes;
}

/* Returns the copy's address in the process. */
static uint64_t share(struct unwind_ranges *ranges, const void *bytes, size_t size)
{
    size_t offset = ranges->built_bytes;
    memcpy(ranges->channel->process->built_tables + offset, bytes, size);
    ranges->built_bytes += (size + sizeof(uint64_t) - 1) & -sizeof(uint64_t);
    return ranges->channel->address + offsetof(struct recorder_process, built_tables) + offset;
}

static struct cfi_source locate_frames(struct unwind_ranges *ranges, const struct tracee *tracee,
                                       const struct code_range *range)
{
    const struct cfi_source *merged = debug_frame_merged(range->module->file);
    size_t merged_table = merged ? merged->table_count * sizeof *merged->table : 0;
    if (merged && merged_table + merged->frames_size <= built_room(ranges)) {
        struct cfi_source copy = *merged;
        copy.table = (const struct cfi_table_entry *)share(ranges, merged->table, merged_table);
        copy.frames = (const uint8_t *)share(ranges, merged->frames, merged->frames_size);
        return copy;
    }

    const struct eh_frame *own = eh_frame_of(range->module->file);
    struct cfi_source source = own->source;
    size_t table_size = source.table_count * sizeof *source.table;
    uint64_t frames = source.frames_address + range->bias, table = own->table_address + range->bias;
    if (!table_size || !is_mapped(tracee, frames, source.frames, source.frames_size))
        return (struct cfi_source){0};

    if (!own->table_address && table_size <= built_room(ranges))
        table = share(ranges, source.table, table_size);
    else if (!own->table_address || !is_mapped(tracee, table, source.table, table_size))
        return (struct cfi_source){0};
    source.frames = (const uint8_t *)frames;
    source.table = (const struct cfi_table_entry *)table;
    return source;
}

bool unwind_ranges_update(struct unwind_ranges *ranges, const struct tracee *tracee)
{
    if (tracee->has_lost_code)
        retire_unloaded(ranges, tracee->code);
    bool fits = true;
    for (guint i = 0; i < tracee->new_code_end; i++) {
        const struct code_range *range = &g_array_index(tracee->code, struct code_range, i);
        if (!range->is_new || !range->module)
            continue;
        g_autoptr(GArray) stubs = unwind_stubs_find(range->module->file);
        for (guint j = 0; j < stubs->len; j++) {
            const struct unwind_stub *stub = &g_array_index(stubs, struct unwind_stub, j);
            fits &= publish(ranges, range->start,
                            (struct recorder_range){.start = stub->start + range->bias,
                                                    .end = stub->end + range->bias,
                                                    .fixed_rule = stub->rule});
        }
        fits &= publish(ranges, range->start,
                        (struct recorder_range){range->start, range->end, range->bias, RULE_MISSING,
                                                locate_frames(ranges, tracee, range)});
    }
    return fits;
}
