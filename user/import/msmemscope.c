#include "import/msmemscope.h"

#include <inttypes.h>

#include "base/range_map.h"
#include "import/import.h"

/* The first part of an owner, as in PTA@weight@ops, may only name the allocator. */
static const char *const ALLOCATORS[] = {"PTA", "CANN", "ATB", "MINDSPORE", NULL};

struct memory {
    enum layer layer;
    const char *device;
    struct range_map *blocks;
    uint64_t pool_total;
};

struct process {
    GArray *memories;
    GPtrArray *open_ranges;                 /* their events */
    const struct imported_event *last_seen; /* the last one that really happened */
};

struct conversion {
    const struct event_list *list;
    struct event_writer *writer;
    GHashTable *processes;
};

static void clear_memory(void *memory)
{
    range_map_free(((struct memory *)memory)->blocks);
}

static void free_process(void *pointer)
{
    struct process *process = pointer;
    g_array_unref(process->memories);
    g_ptr_array_unref(process->open_ranges);
    g_free(process);
}

static struct process *process_of(struct conversion *conversion, const struct imported_event *event)
{
    void *pid = GUINT_TO_POINTER(event->pid);
    struct process *process = g_hash_table_lookup(conversion->processes, pid);
    if (process)
        return process;
    process = g_new0(struct process, 1);
    process->memories = g_array_new(FALSE, FALSE, sizeof(struct memory));
    g_array_set_clear_func(process->memories, clear_memory);
    process->open_ranges = g_ptr_array_new();
    g_hash_table_insert(conversion->processes, pid, process);
    return process;
}

static struct memory *memory_of(struct process *process, const struct imported_event *event)
{
    GArray *memories = process->memories;
    for (guint i = 0; i < memories->len; i++) {
        struct memory *memory = &g_array_index(memories, struct memory, i);
        if (memory->layer == event->layer && memory->device == event->device)
            return memory;
    }
    struct memory added = {event->layer, event->device, range_map_new(sizeof(char)), 0};
    return &g_array_index(g_array_append_val(memories, added), struct memory, memories->len - 1);
}

/* The block around `address`. Of the event's layer and device, what was not given is filled in. */
static const struct range *find_block(const struct process *process, struct imported_event *event,
                                      uint64_t address)
{
    const struct memory *best = NULL;
    const struct range *found = NULL;
    for (guint i = 0; i < process->memories->len; i++) {
        const struct memory *memory = &g_array_index(process->memories, struct memory, i);
        const struct range *block = range_map_next(memory->blocks, address);
        if (block && block->start <= address && (!best || memory->layer == LAYER_POOL) &&
            (event->layer == LAYER_COUNT || event->layer == memory->layer) &&
            (!event->device || event->device == memory->device)) {
            best = memory;
            found = block;
        }
    }
    if (best) {
        event->layer = best->layer;
        event->device = best->device;
    }
    return found;
}

static void put_derived(struct conversion *conversion, struct imported_event event,
                        struct record record)
{
    record.time = event.record.time;
    event.record = record;
    event.form = event_form_of(&record);
    event_writer_put(conversion->writer, &event);
}

static void put_reserve(struct conversion *conversion, struct memory *memory,
                        const struct imported_event *event)
{
    if (!event->pool_total || event->pool_total == memory->pool_total)
        return;
    memory->pool_total = event->pool_total;
    put_derived(conversion, *event,
                (struct record){RECORD_RESERVE, .reserve.bytes = event->pool_total});
}

static void put_owner(struct conversion *conversion, struct imported_event event)
{
    g_auto(GStrv) parts = g_strsplit(event.owner, "@", 3);
    const char *owner = parts[g_strv_contains(ALLOCATORS, parts[0]) ? 1 : 0];
    if (!owner || !*owner)
        return;
    event.name = g_string_chunk_insert_const(conversion->list->texts, owner);
    put_derived(conversion, event,
                (struct record){RECORD_OWNER, .owner.address = event.record.allocation.address});
}

static void allocate(struct conversion *conversion, struct process *process,
                     const struct imported_event *event)
{
    struct memory *memory = memory_of(process, event);
    uint64_t start = event->record.allocation.address;
    uint64_t end = start + MIN(event->record.allocation.size ?: 1, UINT64_MAX - start);
    if (start < end) {
        range_map_cut(memory->blocks, start, end, NULL, NULL);
        range_map_add(memory->blocks, start, end);
    }
    put_reserve(conversion, memory, event);
    event_writer_put(conversion->writer, event);
    if (event->owner)
        put_owner(conversion, *event);
}

/* Any of the layer's devices will do to count a release that has no block. */
static const char *any_device(const struct process *process, enum layer layer)
{
    for (guint i = 0; i < process->memories->len; i++)
        if (g_array_index(process->memories, struct memory, i).layer == layer)
            return g_array_index(process->memories, struct memory, i).device;
    return NULL;
}

static void release(struct conversion *conversion, struct process *process,
                    struct imported_event event)
{
    uint64_t address = event.record.release.address;
    const struct range *block = find_block(process, &event, address);
    if (!block && !event.device) {
        event.device = any_device(process, event.layer);
        event_writer_put(conversion->writer, &event);
        return;
    }
    struct memory *memory = memory_of(process, &event);
    if (block && block->start == address)
        range_map_cut(memory->blocks, block->start, block->end, NULL, NULL);
    event_writer_put(conversion->writer, &event);
    put_reserve(conversion, memory, &event);
}

static void access_block(struct conversion *conversion, const struct process *process,
                         struct imported_event event)
{
    struct access_record *access = &event.record.access;
    const struct range *block = find_block(process, &event, access->address);
    if (!block)
        return;
    access->offset += access->address - block->start;
    access->address = block->start;
    event_writer_put(conversion->writer, &event);
}

/* The end of a range has no name and no number, so ranges are taken to nest. */
static void mark(struct conversion *conversion, struct process *process,
                 const struct imported_event *given)
{
    struct imported_event event = *given;
    struct mark_record *record = &event.record.mark;
    GPtrArray *open = process->open_ranges;
    if (record->kind == MARK_STEP) {
        event.name = NULL;
    } else if (record->kind == MARK_RANGE_START) {
        record->range = event.row;
        g_ptr_array_add(open, (void *)given);
    } else if (record->kind == MARK_RANGE_END) {
        if (!open->len)
            return;
        const struct imported_event *start = g_ptr_array_steal_index(open, open->len - 1);
        record->range = start->row;
        event.name = start->name;
    }
    event_writer_put(conversion->writer, &event);
}

static void convert(struct conversion *conversion, const struct imported_event *event)
{
    struct process *process = process_of(conversion, event);
    enum record_kind kind = event->record.kind;
    /* It closes its file with a made-up release for each block that is left. */
    if (kind == RECORD_RELEASE && event->is_shadow && event > process->last_seen)
        return;
    if (kind == RECORD_ALLOCATION)
        allocate(conversion, process, event);
    else if (kind == RECORD_RELEASE)
        release(conversion, process, *event);
    else if (kind == RECORD_ACCESS)
        access_block(conversion, process, *event);
    else if (kind == RECORD_MARK)
        mark(conversion, process, event);
    else
        event_writer_put(conversion->writer, event);
}

static void put_setting(struct session_writer *session, const char *key, const char *value)
{
    session_writer_append(session, &(struct record){RECORD_INFO, .info = {key, value}});
}

static void put_settings(const struct event_list *list, uint64_t start,
                         struct session_writer *session)
{
    bool accesses = false, launches = false, operators = false;
    for (guint i = 0; i < list->events->len; i++) {
        const struct record *record = &event_at(list, i)->record;
        accesses |= record->kind == RECORD_ACCESS;
        launches |= record->kind == RECORD_LAUNCH;
        operators |= record->kind == RECORD_LAUNCH && record->launch.kind == LAUNCH_OPERATOR;
    }
    g_autofree char *time = g_strdup_printf("%" PRIu64, start);
    g_autofree char *events =
        g_strconcat("alloc,free", launches ? ",launch" : "", accesses ? ",access" : "", NULL);
    put_setting(session, INFO_ENGINE, MSMEMSCOPE_ENGINE);
    put_setting(session, INFO_EVENTS, events);
    put_setting(session, INFO_LEVELS, operators ? "kernel,op" : "kernel");
    if (start >= EPOCH_TIMES_START)
        put_setting(session, INFO_START_TIME, time);
    if (!list->has_stacks)
        put_setting(session, INFO_STACK_DEPTH, "0");
}

void msmemscope_write(const struct event_list *list, uint64_t start, struct session_writer *session,
                      struct event_writer *writer)
{
    g_autoptr(GHashTable) processes = g_hash_table_new_full(NULL, NULL, NULL, free_process);
    struct conversion conversion = {list, writer, processes};
    put_settings(list, start, session);
    for (guint i = 0; i < list->events->len; i++)
        if (!event_at(list, i)->is_shadow)
            process_of(&conversion, event_at(list, i))->last_seen = event_at(list, i);
    for (guint i = 0; i < list->events->len; i++)
        convert(&conversion, event_at(list, i));
}
