#include "session/fields.h"

#include <stddef.h>

#include "session/format.h"

#define MAX_FIELDS 17

enum field_type {
    FIELD_NONE,
    FIELD_NUMBER,
    FIELD_ENUM,        /* at most `rule` */
    FIELD_NEW_ID,      /* the next id in the space `rule`; always the first field */
    FIELD_ID,          /* a defined id in that space */
    FIELD_OPTIONAL_ID, /* the same, or 0 */
    FIELD_RECENT_ID,   /* the same, and most often the last one */
    FIELD_TEXT,
    FIELD_LOCATIONS, /* a symbol's count and locations */
};

struct field {
    uint8_t type, offset, size, rule;
};

#define FIELD(type, member, rule)                                                      \
    {                                                                                  \
        type, offsetof(struct record, member), sizeof((struct record){0}.member), rule \
    }
#define NUMBER(member) FIELD(FIELD_NUMBER, member, 0)
#define ENUM(member, highest) FIELD(FIELD_ENUM, member, highest)
#define NEW_ID(member, space) FIELD(FIELD_NEW_ID, member, space)
#define ID(member, space) FIELD(FIELD_ID, member, space)
#define OPTIONAL_ID(member, space) FIELD(FIELD_OPTIONAL_ID, member, space)
#define RECENT_ID(member, space) FIELD(FIELD_RECENT_ID, member, space)
#define TEXT(member) FIELD(FIELD_TEXT, member, 0)

#define ALLOCATION_FIELDS                                                                       \
    ID(allocation.ledger, ID_LEDGER), NUMBER(allocation.thread),                                \
        OPTIONAL_ID(allocation.stack, ID_STACK), ENUM(allocation.flags, ALL_BLOCK_FLAGS),       \
        NUMBER(allocation.address), NUMBER(allocation.size), NUMBER(allocation.duration),       \
        NUMBER(allocation.weight), NUMBER(allocation.handle), NUMBER(allocation.shared_object), \
        NUMBER(allocation.shared_offset)

/* A new kind is a new row. A new field goes at the end of its row, and reads as 0 in old files. */
static const struct field LAYOUTS[][MAX_FIELDS + 1] = {
    [RECORD_INFO] = {TEXT(info.key), TEXT(info.value)},
    [RECORD_NOTE] = {ENUM(note.kind, NOTE_NO_ALLOCATOR), OPTIONAL_ID(note.image, ID_IMAGE),
                     TEXT(note.text)},
    [RECORD_LOSS] = {NUMBER(loss.count)},
    [RECORD_IMAGE_START] = {NEW_ID(image_start.id, ID_IMAGE), NUMBER(image_start.pid),
                            OPTIONAL_ID(image_start.parent, ID_IMAGE),
                            ENUM(image_start.origin, IMAGE_EXECUTED), TEXT(image_start.name),
                            TEXT(image_start.path), TEXT(image_start.command_line),
                            NUMBER(image_start.place)},
    [RECORD_IMAGE_END] = {ID(image_end.id, ID_IMAGE), ENUM(image_end.end_reason, IMAGE_GONE),
                          NUMBER(image_end.status), ENUM(image_end.oom_cause, OOM_UNKNOWN),
                          ENUM(image_end.is_oom_doubtful, 1), ENUM(image_end.is_group_kill, 1),
                          NUMBER(image_end.limit)},
    [RECORD_MODULE] = {NEW_ID(module.id, ID_MODULE), TEXT(module.path), TEXT(module.build_id),
                       NUMBER(module.has_go)},
    [RECORD_MODULE_MAP] = {ID(module_map.image, ID_IMAGE), ID(module_map.module, ID_MODULE),
                           NUMBER(module_map.start), NUMBER(module_map.end),
                           NUMBER(module_map.bias)},
    [RECORD_FRAME] = {NEW_ID(frame.id, ID_FRAME), ENUM(frame.kind, FRAME_PYTHON),
                      OPTIONAL_ID(frame.module, ID_MODULE), NUMBER(frame.address)},
    [RECORD_SYMBOL] = {ID(symbol.frame, ID_FRAME), {.type = FIELD_LOCATIONS}},
    [RECORD_STACK] = {NEW_ID(stack.id, ID_STACK), RECENT_ID(stack.caller, ID_STACK),
                      ID(stack.frame, ID_FRAME)},
    [RECORD_LEDGER] = {NEW_ID(ledger.id, ID_LEDGER), ID(ledger.image, ID_IMAGE),
                       ENUM(ledger.layer, LAYER_COUNT - 1), TEXT(ledger.device)},
    [RECORD_ALLOCATION] = {ALLOCATION_FIELDS},
    [RECORD_RELEASE] = {ID(release.ledger, ID_LEDGER), NUMBER(release.thread),
                        NUMBER(release.address), NUMBER(release.size)},
    [RECORD_FAILURE] = {ALLOCATION_FIELDS},
    [RECORD_PROCESS_MEMORY] = {ID(process_memory.image, ID_IMAGE), NUMBER(process_memory.rss),
                               NUMBER(process_memory.peak_rss), NUMBER(process_memory.anonymous),
                               NUMBER(process_memory.file), NUMBER(process_memory.shmem),
                               NUMBER(process_memory.swap), NUMBER(process_memory.pss),
                               NUMBER(process_memory.private_dirty), NUMBER(process_memory.shared),
                               NUMBER(process_memory.static_data), NUMBER(process_memory.cgroup),
                               NUMBER(process_memory.limit), NUMBER(process_memory.limit_swap),
                               NUMBER(process_memory.cgroup_used),
                               NUMBER(process_memory.tracing_used)},
    [RECORD_STRING] = {NEW_ID(string.id, ID_STRING), TEXT(string.text)},
    [RECORD_END] = {{.type = FIELD_NONE}},
    [RECORD_MARK] = {ENUM(mark.kind, MARK_STEP), ID(mark.image, ID_IMAGE), NUMBER(mark.thread),
                     OPTIONAL_ID(mark.stack, ID_STACK), OPTIONAL_ID(mark.text, ID_STRING),
                     NUMBER(mark.range)},
    [RECORD_LAUNCH] = {ENUM(launch.kind, LAUNCH_OPERATOR_END), ID(launch.image, ID_IMAGE),
                       NUMBER(launch.thread), OPTIONAL_ID(launch.stack, ID_STACK),
                       OPTIONAL_ID(launch.name, ID_STRING), OPTIONAL_ID(launch.device, ID_STRING),
                       NUMBER(launch.bytes)},
    [RECORD_ACCESS] = {ID(access.ledger, ID_LEDGER), NUMBER(access.thread),
                       ENUM(access.flags, ALL_ACCESS_FLAGS), NUMBER(access.address),
                       NUMBER(access.offset), NUMBER(access.bytes)},
    [RECORD_RESERVE] = {ID(reserve.ledger, ID_LEDGER), NUMBER(reserve.bytes)},
    [RECORD_OWNER] = {ID(owner.ledger, ID_LEDGER), ID(owner.owner, ID_STRING),
                      NUMBER(owner.address)},
    [RECORD_CALL] = {ID(call.image, ID_IMAGE), NUMBER(call.thread), ID(call.function, ID_STRING),
                     ID(call.file, ID_STRING), NUMBER(call.line), NUMBER(call.duration)},
    [RECORD_SNAPSHOT] = {ID(snapshot.image, ID_IMAGE), NUMBER(snapshot.thread),
                         OPTIONAL_ID(snapshot.stack, ID_STACK),
                         OPTIONAL_ID(snapshot.name, ID_STRING)},
    [RECORD_WATCH] = {ENUM(watch.kind, WATCH_CHANGED_BEFORE), ID(watch.image, ID_IMAGE),
                      NUMBER(watch.thread), OPTIONAL_ID(watch.stack, ID_STACK),
                      OPTIONAL_ID(watch.name, ID_STRING),
                      OPTIONAL_ID(watch.operator_name, ID_STRING), NUMBER(watch.address),
                      NUMBER(watch.bytes), NUMBER(watch.checksum)},
    [RECORD_PAUSE] = {ID(pause.image, ID_IMAGE), ENUM(pause.is_paused, 1)},
    [RECORD_MEM_ACCESS] = {ID(mem_access.image, ID_IMAGE), NUMBER(mem_access.thread),
                           OPTIONAL_ID(mem_access.stack, ID_STACK),
                           ENUM(mem_access.flags, ACCESS_READ | ACCESS_WRITE),
                           OPTIONAL_ID(mem_access.ledger, ID_LEDGER), NUMBER(mem_access.block),
                           NUMBER(mem_access.address), NUMBER(mem_access.offset),
                           NUMBER(mem_access.bytes), OPTIONAL_ID(mem_access.launch, ID_STRING),
                           ENUM(mem_access.space, SPACE_LOCAL), NUMBER(mem_access.thread_index),
                           NUMBER(mem_access.block_index), OPTIONAL_ID(mem_access.watch, ID_STRING),
                           ENUM(mem_access.has_values, 1), NUMBER(mem_access.old_value),
                           NUMBER(mem_access.new_value)},
    [RECORD_SHUTDOWN] = {ID(shutdown.image, ID_IMAGE)},
    [RECORD_RESIDENCY] = {ID(residency.ledger, ID_LEDGER), NUMBER(residency.address),
                          NUMBER(residency.size), NUMBER(residency.resident)},
    [RECORD_HEAP_SNAPSHOT] = {ID(heap_snapshot.image, ID_IMAGE),
                              ENUM(heap_snapshot.trigger, SNAPSHOT_INTERIM),
                              ENUM(heap_snapshot.certainty, LOSS_NOT_JUDGED),
                              ENUM(heap_snapshot.lacks_blocks, 1), NUMBER(heap_snapshot.time),
                              NUMBER(heap_snapshot.pause), NUMBER(heap_snapshot.duration),
                              NUMBER(heap_snapshot.blocks), NUMBER(heap_snapshot.bytes),
                              TEXT(heap_snapshot.doubt)},
    [RECORD_HOLDER] = {NUMBER(holder.parent), OPTIONAL_ID(holder.ledger, ID_LEDGER),
                       OPTIONAL_ID(holder.stack, ID_STACK), TEXT(holder.step), TEXT(holder.type),
                       NUMBER(holder.count), NUMBER(holder.reached_blocks),
                       NUMBER(holder.reached_bytes), NUMBER(holder.retained_bytes)},
    [RECORD_HELD] = {OPTIONAL_ID(held.ledger, ID_LEDGER), OPTIONAL_ID(held.stack, ID_STACK),
                     ENUM(held.state, LOST_INDIRECTLY), NUMBER(held.holder),
                     ENUM(held.is_estimated, 1), NUMBER(held.size), NUMBER(held.count),
                     NUMBER(held.bytes), OPTIONAL_ID(held.cause_ledger, ID_LEDGER),
                     OPTIONAL_ID(held.cause_stack, ID_STACK)},
    [RECORD_CONTENTS] = {TEXT(contents.type), NUMBER(contents.size), NUMBER(contents.count),
                         NUMBER(contents.bytes)},
    [RECORD_RESIDENT] = {NUMBER(resident.bytes[RESIDENT_LIVE_BLOCKS]),
                         NUMBER(resident.bytes[RESIDENT_ALLOCATOR_OVERHEAD]),
                         NUMBER(resident.bytes[RESIDENT_ALLOCATOR_FREE]),
                         NUMBER(resident.bytes[RESIDENT_THREAD_STACKS]),
                         NUMBER(resident.bytes[RESIDENT_STATIC_DATA]),
                         NUMBER(resident.bytes[RESIDENT_OTHER_MAPPINGS]),
                         NUMBER(resident.bytes[RESIDENT_SHARED_MEMORY]),
                         NUMBER(resident.bytes[RESIDENT_FILES]), ENUM(resident.is_estimated, 1),
                         NUMBER(resident.stacks), NUMBER(resident.swap), NUMBER(resident.huge),
                         NUMBER(resident.huge_zeros), NUMBER(resident.unrecorded),
                         NUMBER(resident.file_copies)},
    [RECORD_RESIDENT_BLOCKS] = {ID(resident_blocks.ledger, ID_LEDGER),
                                OPTIONAL_ID(resident_blocks.stack, ID_STACK),
                                NUMBER(resident_blocks.bytes), NUMBER(resident_blocks.resident)},
    [RECORD_FREE_MEMORY] = {ENUM(free_memory.allocator, WALKED_ALLOCATORS - 1),
                            NUMBER(free_memory.arenas), NUMBER(free_memory.bytes),
                            NUMBER(free_memory.in_whole_pages), NUMBER(free_memory.at_top),
                            NUMBER(free_memory.in_first_arena), NUMBER(free_memory.at_first_top)},
    [RECORD_PIN] = {OPTIONAL_ID(pin.ledger, ID_LEDGER), OPTIONAL_ID(pin.stack, ID_STACK),
                    ENUM(pin.is_estimated, 1), TEXT(pin.type), NUMBER(pin.size), NUMBER(pin.count),
                    NUMBER(pin.bytes), NUMBER(pin.pinned)},
    [RECORD_TENSOR] = {ID(tensor.ledger, ID_LEDGER), ENUM(tensor.role, TENSOR_ACTIVATION),
                       OPTIONAL_ID(tensor.operator_name, ID_STRING),
                       OPTIONAL_ID(tensor.module_path, ID_STRING), NUMBER(tensor.address)},
    [RECORD_TENSOR_TYPE] = {ID(tensor_type.ledger, ID_LEDGER), ID(tensor_type.type, ID_STRING),
                            NUMBER(tensor_type.address)},
    [RECORD_FORGET] = {ENUM(forget.space, ID_SPACE_COUNT - 1), NUMBER(forget.first),
                       NUMBER(forget.count)},
    [RECORD_KEPT_IDS] = {ENUM(kept_ids.space, ID_SPACE_COUNT - 1), NUMBER(kept_ids.first),
                         NUMBER(kept_ids.count), NUMBER(kept_ids.first_own)},
    [RECORD_CHECKPOINT] = {NUMBER(checkpoint.end_time), NUMBER(checkpoint.lost_events),
                           NUMBER(checkpoint.processes), NUMBER(checkpoint.steps)},
    [RECORD_LEVEL] = {ID(level.ledger, ID_LEDGER), OPTIONAL_ID(level.stack, ID_STACK),
                      ENUM(level.flags, ALL_BLOCK_FLAGS), NUMBER(level.count), NUMBER(level.bytes),
                      NUMBER(level.blocks)},
    [RECORD_TOTALS] = {OPTIONAL_ID(totals.ledger, ID_LEDGER), ENUM(totals.layer, LAYER_COUNT - 1),
                       TEXT(totals.device), NUMBER(totals.count), NUMBER(totals.bytes),
                       NUMBER(totals.releases), NUMBER(totals.failures),
                       NUMBER(totals.allocation_time), NUMBER(totals.peak_bytes),
                       NUMBER(totals.usage_blocks), NUMBER(totals.usage_bytes),
                       NUMBER(totals.usage_peak), NUMBER(totals.peak_deviation),
                       NUMBER(totals.widest_interval), NUMBER(totals.level_deviation)},
    [RECORD_SITE_TOTALS] = {ID(site_totals.ledger, ID_LEDGER),
                            OPTIONAL_ID(site_totals.stack, ID_STACK),
                            ENUM(site_totals.flags, ALL_BLOCK_FLAGS), NUMBER(site_totals.count),
                            NUMBER(site_totals.bytes), NUMBER(site_totals.blocks),
                            NUMBER(site_totals.sample_bytes), NUMBER(site_totals.released),
                            NUMBER(site_totals.released_touched),
                            NUMBER(site_totals.released_unmeasured)},
};

bool fields_known(uint64_t kind)
{
    return kind && kind < G_N_ELEMENTS(LAYOUTS);
}

/* Ids near the next one are stored by their distance from it. This converts both ways. */
static uint64_t relative_id(const struct field *field, uint64_t value,
                            const struct defined_ids *ids)
{
    if (field->type != FIELD_NEW_ID && field->type != FIELD_RECENT_ID)
        return value;
    return (uint64_t)ids->last[field->rule] + 1 - value;
}

bool fields_define_id(enum record_kind kind)
{
    return LAYOUTS[kind][0].type == FIELD_NEW_ID;
}

/* This follows the other fields, so that no record can refer to itself. */
static void define_id(enum record_kind kind, struct defined_ids *ids)
{
    if (fields_define_id(kind))
        ids->last[LAYOUTS[kind][0].rule]++;
}

static void put_text(struct buffer *body, const char *text)
{
    size_t room = RECORD_TEXT_LIMIT - MIN(body->size, RECORD_TEXT_LIMIT);
    put_bytes(body, text, strnlen(text, MIN(room, TEXT_LIMIT)));
    put_byte(body, 0);
}

static void put_locations(struct buffer *body, const struct symbol_record *symbol)
{
    uint32_t count = MIN(symbol->count, LOCATION_LIMIT);
    put_number(body, count);
    for (uint32_t i = 0; i < count; i++) {
        put_text(body, symbol->locations[i].function);
        put_text(body, symbol->locations[i].file);
        put_number(body, symbol->locations[i].line);
    }
}

void fields_encode(const struct record *record, struct defined_ids *ids, struct buffer *body)
{
    for (const struct field *field = LAYOUTS[record->kind]; field->type; field++) {
        const void *member = (const char *)record + field->offset;
        if (field->type == FIELD_TEXT)
            put_text(body, *(const char *const *)member);
        else if (field->type == FIELD_LOCATIONS)
            put_locations(body, &record->symbol);
        else if (field->size == sizeof(uint32_t))
            put_number(body, relative_id(field, *(const uint32_t *)member, ids));
        else
            put_number(body, *(const uint64_t *)member);
    }
    define_id(record->kind, ids);
}

static const char *take_text(struct cursor *body)
{
    size_t length = strnlen((const char *)body->next, cursor_left(body));
    body->failed |= length > TEXT_LIMIT;
    return (const char *)cursor_take(body, length + 1).next;
}

static void take_locations(struct cursor *body, GArray *locations, struct symbol_record *symbol)
{
    uint64_t count = cursor_left(body) ? cursor_uleb128(body) : 0;
    body->failed |= count > LOCATION_LIMIT;
    g_array_set_size(locations, 0);
    while (locations->len < count && !body->failed) {
        struct source_location location;
        location.function = take_text(body);
        location.file = take_text(body);
        location.line = cursor_uleb32(body);
        g_array_append_val(locations, location);
    }
    symbol->count = locations->len;
    symbol->locations = (const struct source_location *)locations->data;
}

static bool keeps_rule(const struct field *field, uint64_t value, const struct defined_ids *ids)
{
    switch (field->type) {
    case FIELD_ENUM:
        return value <= field->rule;
    case FIELD_NEW_ID:
        return value == (uint64_t)ids->last[field->rule] + 1;
    case FIELD_ID:
        return value && value <= ids->last[field->rule];
    case FIELD_OPTIONAL_ID:
    case FIELD_RECENT_ID:
        return value <= ids->last[field->rule];
    default:
        return true;
    }
}

static bool take_numeric(struct cursor *body, const struct field *field,
                         const struct defined_ids *ids, void *member)
{
    uint64_t value = cursor_left(body) ? relative_id(field, cursor_uleb128(body), ids) : 0;
    if (field->size == sizeof(uint64_t))
        *(uint64_t *)member = value;
    else if (value <= UINT32_MAX)
        *(uint32_t *)member = value;
    else
        return false;
    return keeps_rule(field, value, ids);
}

bool fields_decode(struct cursor body, struct defined_ids *ids, GArray *locations,
                   struct record *record)
{
    for (const struct field *field = LAYOUTS[record->kind]; field->type; field++) {
        void *member = (char *)record + field->offset;
        if (field->type == FIELD_TEXT)
            *(const char **)member = cursor_left(&body) ? take_text(&body) : "";
        else if (field->type == FIELD_LOCATIONS)
            take_locations(&body, locations, &record->symbol);
        else if (!take_numeric(&body, field, ids, member))
            return false;
    }
    define_id(record->kind, ids);
    return !body.failed;
}

bool fields_map_ids(struct record *record, id_mapper *map, void *state)
{
    for (const struct field *field = LAYOUTS[record->kind]; field->type; field++) {
        uint32_t *id = (uint32_t *)((char *)record + field->offset);
        if (field->type < FIELD_NEW_ID || field->type > FIELD_RECENT_ID || !*id)
            continue;
        *id = map(state, field->rule, *id);
        if (!*id && field->type < FIELD_OPTIONAL_ID)
            return false;
    }
    return true;
}

static void copy_text(GPtrArray *copies, const char **text)
{
    *text = g_strdup(*text);
    g_ptr_array_add(copies, (char *)*text);
}

void record_copy_texts(GPtrArray *copies, struct record *record)
{
    /* Nearly all records are of these two kinds. */
    if (record->kind == RECORD_ALLOCATION || record->kind == RECORD_RELEASE)
        return;
    for (const struct field *field = LAYOUTS[record->kind]; field->type; field++)
        if (field->type == FIELD_TEXT)
            copy_text(copies, (void *)((char *)record + field->offset));
    if (record->kind != RECORD_SYMBOL)
        return;
    struct symbol_record *symbol = &record->symbol;
    struct source_location *copy = g_memdup2(symbol->locations, symbol->count * sizeof *copy);
    g_ptr_array_add(copies, copy);
    symbol->locations = copy;
    for (uint32_t i = 0; i < symbol->count; i++) {
        copy_text(copies, &copy[i].function);
        copy_text(copies, &copy[i].file);
    }
}
