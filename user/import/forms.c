#include "import/forms.h"

#include "base/name_set.h"
#include "session/layers.h"

const char *const EVENT_COLUMNS[EVENT_COLUMN_COUNT] = {
    "ID",        "Event",     "Event Type", "Name", "Timestamp(ns)",      "Process Id",
    "Thread Id", "Device Id", "Ptr",        "Attr", "Call Stack(Python)", "Call Stack(C)",
};

#define FIELD(role, member, ...)                                                         \
    {                                                                                    \
        ROLE_##role, offsetof(struct record, member), sizeof((struct record){0}.member), \
            __VA_ARGS__                                                                  \
    }
#define COLUMN(role, member) FIELD(role, member, .value = 0)
#define REQUIRED_NAME(member) FIELD(NAME, member, .value = true)
#define IS(member, wanted) FIELD(IS, member, .value = (wanted))
#define HAS(member, bit) FIELD(HAS, member, .value = (bit))
#define SIZE(member) FIELD(SIZE, member, .key = "size")
#define NUMBER(name, member) FIELD(NUMBER, member, .key = (name))
#define FLAG(name, member, bit) FIELD(FLAG, member, .key = (name), .value = (bit))
#define WORD(name, member, list) FIELD(WORD, member, .key = (name), .words = (list))
#define STRING(name, member) FIELD(STRING, member, .key = (name))
#define TEXT(name, member) FIELD(TEXT, member, .key = (name))

#define REQUEST                                                                                    \
    COLUMN(LEDGER, allocation.ledger), COLUMN(THREAD, allocation.thread),                          \
        COLUMN(STACK, allocation.stack), SIZE(allocation.size),                                    \
        NUMBER("duration", allocation.duration), FLAG("managed", allocation.flags, BLOCK_MANAGED), \
        FLAG("backs_heap", allocation.flags, BLOCK_BACKS_HEAP)
#define ACCESS                                                                                     \
    COLUMN(LEDGER, access.ledger), COLUMN(THREAD, access.thread), COLUMN(ADDRESS, access.address), \
        SIZE(access.bytes), NUMBER("offset", access.offset),                                       \
        FLAG("inferred", access.flags, ACCESS_INFERRED)
#define LAUNCH(launch_kind)                                                                    \
    IS(launch.kind, launch_kind), COLUMN(IMAGE, launch.image), COLUMN(THREAD, launch.thread),  \
        COLUMN(STACK, launch.stack), COLUMN(NAME, launch.name), COLUMN(DEVICE, launch.device), \
        NUMBER("size", launch.bytes)
#define MARK(mark_kind)                                                               \
    IS(mark.kind, mark_kind), COLUMN(IMAGE, mark.image), COLUMN(THREAD, mark.thread), \
        COLUMN(STACK, mark.stack), COLUMN(NAME, mark.text), NUMBER("range", mark.range)
#define WATCH(watch_kind)                                                                     \
    IS(watch.kind, watch_kind), COLUMN(IMAGE, watch.image), COLUMN(THREAD, watch.thread),     \
        COLUMN(STACK, watch.stack), COLUMN(NAME, watch.name), COLUMN(ADDRESS, watch.address), \
        SIZE(watch.bytes), STRING("operator", watch.operator_name),                           \
        NUMBER("checksum", watch.checksum)
#define MEM_ACCESS                                                                              \
    COLUMN(IMAGE, mem_access.image), COLUMN(THREAD, mem_access.thread),                         \
        COLUMN(STACK, mem_access.stack), COLUMN(NAME, mem_access.launch),                       \
        COLUMN(ADDRESS, mem_access.address), SIZE(mem_access.bytes),                            \
        FLAG("read", mem_access.flags, ACCESS_READ),                                            \
        FLAG("write", mem_access.flags, ACCESS_WRITE), WORD("space", mem_access.space, SPACES), \
        NUMBER("offset", mem_access.offset), NUMBER("thread_index", mem_access.thread_index),   \
        NUMBER("block_index", mem_access.block_index), STRING("watch", mem_access.watch),       \
        FLAG("values", mem_access.has_values, 1), NUMBER("old", mem_access.old_value),          \
        NUMBER("new", mem_access.new_value)
#define GAUGE(member) NUMBER(#member, process_memory.member)
/* NOLINTBEGIN(bugprone-macro-parentheses): they name members. */
#define SITE(record) COLUMN(OPTIONAL_LEDGER, record.ledger), COLUMN(STACK, record.stack)
#define MEMBER(record, member) NUMBER(#member, record.member)
/* NOLINTEND(bugprone-macro-parentheses) */
#define BLOCK_FLAGS(member)                                                         \
    FLAG("sampled", member, BLOCK_SAMPLED), FLAG("managed", member, BLOCK_MANAGED), \
        FLAG("backs_heap", member, BLOCK_BACKS_HEAP)
#define SUMS                                                                                   \
    MEMBER(totals, count), MEMBER(totals, bytes), MEMBER(totals, releases),                    \
        MEMBER(totals, failures), MEMBER(totals, allocation_time), MEMBER(totals, peak_bytes), \
        MEMBER(totals, usage_blocks), MEMBER(totals, usage_bytes), MEMBER(totals, usage_peak), \
        MEMBER(totals, peak_deviation), MEMBER(totals, widest_interval),                       \
        MEMBER(totals, level_deviation), TEXT("device", totals.device)
#define RESIDENT(name, kind) NUMBER(name, resident.bytes[RESIDENT_##kind])
#define FORM(event, type, kind, ...) \
    {                                \
        event, type, RECORD_##kind,  \
        {                            \
            __VA_ARGS__              \
        }                            \
    }

static const char *const NOTE_KINDS[] = {"remark", "gap", "no_allocator", NULL};
static const char *const ORIGINS[] = {"launched", "attached", "forked", "executed", NULL};
static const char *const SPACES[] = {"host", "global", "shared", "local", NULL};
static const char *const END_REASONS[] = {"exited", "killed", "replaced", "left", "gone", NULL};
static const char *const OOM_CAUSES[] = {"no", "cgroup", "machine", "unknown", NULL};
static const char *const TRIGGERS[] = {"exit",      "before_cleanup", "detach",  "periodic",
                                       "requested", "core",           "interim", NULL};
static const char *const CERTAINTIES[] = {"certain", "uncertain", "not_judged", NULL};
static const char *const STATES[] = {"reachable", "lost_directly", "lost_indirectly", NULL};
static const char *const TENSOR_ROLE_WORDS[] = {
    "none",           OWNER_WEIGHT, OWNER_GRADIENT, OWNER_OPTIMIZER_STATE, OWNER_BUFFER,
    OWNER_ACTIVATION, NULL};
static const char *const ALLOCATORS[] = {"glibc", "pymalloc", NULL};

/* A record is written in the first form that fits it, so the later ones are only read. */
static const struct event_form FORMS[] = {
    FORM("MALLOC", NULL, ALLOCATION, COLUMN(ADDRESS, allocation.address), REQUEST,
         FLAG("sampled", allocation.flags, BLOCK_SAMPLED), NUMBER("weight", allocation.weight),
         NUMBER("handle", allocation.handle), NUMBER("shared_object", allocation.shared_object),
         NUMBER("shared_offset", allocation.shared_offset)),
    FORM("FREE", NULL, RELEASE, COLUMN(LEDGER, release.ledger), COLUMN(THREAD, release.thread),
         COLUMN(ADDRESS, release.address), SIZE(release.size)),
    FORM("ACCESS", "WRITE", ACCESS, HAS(access.flags, ACCESS_WRITE), ACCESS,
         FLAG("read", access.flags, ACCESS_READ)),
    FORM("ACCESS", "READ", ACCESS, HAS(access.flags, ACCESS_READ), ACCESS),
    FORM("ACCESS", "UNKNOWN", ACCESS, ACCESS),
    FORM("ACCESS", "TOUCH_OUTSIDE", MEM_ACCESS, IS(mem_access.ledger, 0), MEM_ACCESS),
    FORM("ACCESS", "TOUCH", MEM_ACCESS, COLUMN(LEDGER, mem_access.ledger),
         NUMBER("block", mem_access.block), MEM_ACCESS),
    FORM("OP_LAUNCH", "ATEN_START", LAUNCH, LAUNCH(LAUNCH_OPERATOR)),
    FORM("OP_LAUNCH", "ATEN_END", LAUNCH, LAUNCH(LAUNCH_OPERATOR_END)),
    FORM("OP_LAUNCH", "ATB_START", LAUNCH, LAUNCH(LAUNCH_OPERATOR)),
    FORM("OP_LAUNCH", "ATB_END", LAUNCH, LAUNCH(LAUNCH_OPERATOR_END)),
    FORM("KERNEL_LAUNCH", "KERNEL_LAUNCH", LAUNCH, LAUNCH(LAUNCH_KERNEL)),
    FORM("KERNEL_LAUNCH", "COPY", LAUNCH, LAUNCH(LAUNCH_COPY)),
    FORM("KERNEL_LAUNCH", "FILL", LAUNCH, LAUNCH(LAUNCH_FILL)),
    FORM("MSTX", "Mark", MARK, MARK(MARK_POINT)),
    FORM("MSTX", "Range_start", MARK, MARK(MARK_RANGE_START)),
    FORM("MSTX", "Range_end", MARK, MARK(MARK_RANGE_END)),
    FORM("SNAPSHOT", "SNAPSHOT", SNAPSHOT, COLUMN(IMAGE, snapshot.image),
         COLUMN(THREAD, snapshot.thread), COLUMN(STACK, snapshot.stack),
         COLUMN(NAME, snapshot.name)),
    FORM("SYSTEM", "PYTHON_CALL", CALL, COLUMN(IMAGE, call.image), COLUMN(THREAD, call.thread),
         REQUIRED_NAME(call.function), FIELD(STRING, call.file, .key = "file", .value = true),
         NUMBER("line", call.line), NUMBER("duration", call.duration)),
    FORM("SYSTEM", "PAUSE", PAUSE, COLUMN(IMAGE, pause.image), NUMBER("paused", pause.is_paused)),
    FORM("SYSTEM", "STEP", MARK, MARK(MARK_STEP)),
    FORM("SYSTEM", "MALLOC_FAILED", FAILURE, REQUEST),
    FORM("OOM_DETAIL", "OOM_TRIGGER", FAILURE, COLUMN(LEDGER, allocation.ledger),
         COLUMN(THREAD, allocation.thread), COLUMN(STACK, allocation.stack),
         NUMBER("req_size", allocation.size)),
    FORM("SYSTEM", "RESERVE", RESERVE, COLUMN(LEDGER, reserve.ledger), SIZE(reserve.bytes)),
    FORM("SYSTEM", "OWNER", OWNER, COLUMN(LEDGER, owner.ledger), REQUIRED_NAME(owner.owner),
         COLUMN(ADDRESS, owner.address)),
    FORM("SYSTEM", "TENSOR", TENSOR, COLUMN(LEDGER, tensor.ledger),
         COLUMN(NAME, tensor.operator_name), COLUMN(ADDRESS, tensor.address),
         WORD("role", tensor.role, TENSOR_ROLE_WORDS), STRING("module", tensor.module_path)),
    FORM("SYSTEM", "TENSOR_TYPE", TENSOR_TYPE, COLUMN(LEDGER, tensor_type.ledger),
         REQUIRED_NAME(tensor_type.type), COLUMN(ADDRESS, tensor_type.address)),
    FORM("SYSTEM", "WATCH_BEGUN", WATCH, WATCH(WATCH_BEGUN)),
    FORM("SYSTEM", "WATCH_CHANGED_BY", WATCH, WATCH(WATCH_CHANGED_BY)),
    FORM("SYSTEM", "WATCH_CHANGED_BEFORE", WATCH, WATCH(WATCH_CHANGED_BEFORE)),
    FORM("SYSTEM", "LEDGER", LEDGER, COLUMN(LEDGER, ledger.id)),
    FORM("SYSTEM", "PROCESS_START", IMAGE_START, COLUMN(PID, image_start.pid),
         COLUMN(NAME_TEXT, image_start.name), NUMBER("image", image_start.id),
         NUMBER("parent", image_start.parent), WORD("origin", image_start.origin, ORIGINS),
         NUMBER("place", image_start.place), TEXT("path", image_start.path),
         TEXT("command", image_start.command_line)),
    FORM("SYSTEM", "SHUTDOWN", SHUTDOWN, COLUMN(IMAGE, shutdown.image)),
    FORM("SYSTEM", "PROCESS_END", IMAGE_END, COLUMN(IMAGE, image_end.id),
         NUMBER("image", image_end.id), WORD("fate", image_end.end_reason, END_REASONS),
         NUMBER("status", image_end.status), WORD("oom", image_end.oom_cause, OOM_CAUSES),
         FLAG("oom_doubtful", image_end.is_oom_doubtful, 1),
         FLAG("group_kill", image_end.is_group_kill, 1), MEMBER(image_end, limit)),
    FORM("SYSTEM", "PROCESS_MEMORY", PROCESS_MEMORY, COLUMN(IMAGE, process_memory.image),
         GAUGE(rss), GAUGE(peak_rss), GAUGE(anonymous), GAUGE(file), GAUGE(shmem), GAUGE(swap),
         GAUGE(pss), GAUGE(private_dirty), GAUGE(shared), GAUGE(static_data), GAUGE(cgroup),
         GAUGE(limit), GAUGE(limit_swap), GAUGE(cgroup_used), GAUGE(tracing_used)),
    FORM("SYSTEM", "RESIDENCY", RESIDENCY, COLUMN(LEDGER, residency.ledger),
         COLUMN(ADDRESS, residency.address), SIZE(residency.size),
         NUMBER("resident", residency.resident)),
    FORM("SYSTEM", "HEAP_SNAPSHOT", HEAP_SNAPSHOT, COLUMN(IMAGE, heap_snapshot.image),
         MEMBER(heap_snapshot, image), WORD("trigger", heap_snapshot.trigger, TRIGGERS),
         WORD("certainty", heap_snapshot.certainty, CERTAINTIES),
         FLAG("lacks_blocks", heap_snapshot.lacks_blocks, 1), MEMBER(heap_snapshot, time),
         MEMBER(heap_snapshot, pause), MEMBER(heap_snapshot, duration),
         MEMBER(heap_snapshot, blocks), MEMBER(heap_snapshot, bytes),
         TEXT("doubt", heap_snapshot.doubt)),
    FORM("SYSTEM", "HOLDER", HOLDER, SITE(holder), COLUMN(NAME_TEXT, holder.step),
         MEMBER(holder, parent), TEXT("class", holder.type), MEMBER(holder, count),
         MEMBER(holder, reached_blocks), MEMBER(holder, reached_bytes),
         MEMBER(holder, retained_bytes)),
    FORM("SYSTEM", "HELD", HELD, SITE(held), WORD("state", held.state, STATES),
         MEMBER(held, holder), FLAG("estimated", held.is_estimated, 1), MEMBER(held, size),
         MEMBER(held, count), MEMBER(held, bytes),
         FIELD(CAUSE_LEDGER, held.cause_ledger, .key = "cause_type"),
         COLUMN(CAUSE_STACK, held.cause_stack)),
    FORM("SYSTEM", "CONTENTS", CONTENTS, COLUMN(NAME_TEXT, contents.type), MEMBER(contents, size),
         MEMBER(contents, count), MEMBER(contents, bytes)),
    FORM("SYSTEM", "RESIDENT", RESIDENT, RESIDENT("live_blocks", LIVE_BLOCKS),
         RESIDENT("allocator_overhead", ALLOCATOR_OVERHEAD),
         RESIDENT("allocator_free", ALLOCATOR_FREE), RESIDENT("thread_stacks", THREAD_STACKS),
         RESIDENT("static_data", STATIC_DATA), RESIDENT("other_mappings", OTHER_MAPPINGS),
         RESIDENT("shared_memory", SHARED_MEMORY), RESIDENT("files", FILES),
         FLAG("estimated", resident.is_estimated, 1), MEMBER(resident, stacks),
         MEMBER(resident, swap), MEMBER(resident, huge), MEMBER(resident, huge_zeros),
         MEMBER(resident, unrecorded), MEMBER(resident, file_copies)),
    FORM("SYSTEM", "RESIDENT_BLOCKS", RESIDENT_BLOCKS, COLUMN(LEDGER, resident_blocks.ledger),
         COLUMN(STACK, resident_blocks.stack), MEMBER(resident_blocks, bytes),
         MEMBER(resident_blocks, resident)),
    FORM("SYSTEM", "FREE_MEMORY", FREE_MEMORY, WORD("allocator", free_memory.allocator, ALLOCATORS),
         MEMBER(free_memory, arenas), MEMBER(free_memory, bytes),
         MEMBER(free_memory, in_whole_pages), MEMBER(free_memory, at_top),
         MEMBER(free_memory, in_first_arena), MEMBER(free_memory, at_first_top)),
    FORM("SYSTEM", "PIN", PIN, SITE(pin), COLUMN(NAME_TEXT, pin.type),
         FLAG("estimated", pin.is_estimated, 1), MEMBER(pin, size), MEMBER(pin, count),
         MEMBER(pin, bytes), MEMBER(pin, pinned)),
    FORM("SYSTEM", "CHECKPOINT", CHECKPOINT, MEMBER(checkpoint, end_time),
         MEMBER(checkpoint, lost_events), MEMBER(checkpoint, processes), MEMBER(checkpoint, steps)),
    FORM("SYSTEM", "LEVEL", LEVEL, COLUMN(LEDGER, level.ledger), COLUMN(STACK, level.stack),
         BLOCK_FLAGS(level.flags), MEMBER(level, count), MEMBER(level, bytes),
         MEMBER(level, blocks)),
    FORM("SYSTEM", "LAYER_TOTALS", TOTALS, IS(totals.ledger, 0),
         WORD("layer", totals.layer, LAYER_NAMES), SUMS),
    FORM("SYSTEM", "TOTALS", TOTALS, COLUMN(LEDGER, totals.ledger), SUMS),
    FORM("SYSTEM", "SITE_TOTALS", SITE_TOTALS, COLUMN(LEDGER, site_totals.ledger),
         COLUMN(STACK, site_totals.stack), BLOCK_FLAGS(site_totals.flags),
         MEMBER(site_totals, count), MEMBER(site_totals, bytes), MEMBER(site_totals, blocks),
         MEMBER(site_totals, sample_bytes), MEMBER(site_totals, released),
         MEMBER(site_totals, released_touched), MEMBER(site_totals, released_unmeasured)),
    FORM("SYSTEM", "SETTING", INFO, COLUMN(NAME_TEXT, info.key), TEXT("value", info.value)),
    FORM("SYSTEM", "NOTE", NOTE, COLUMN(NAME_TEXT, note.text), WORD("kind", note.kind, NOTE_KINDS)),
    FORM("SYSTEM", "LOST_EVENTS", LOSS, NUMBER("count", loss.count)),
    FORM("SYSTEM", "STOP_TRACE", END, {.role = ROLE_NONE}),
};

/* A layer is written as its first type here, so the later ones are only read. */
static const struct {
    const char *type;
    enum layer layer;
} LAYER_TYPES[] = {
    {"HOST", LAYER_HEAP},      {"MAPPING", LAYER_MAPPING},    {"PTA", LAYER_POOL},
    {"HAL", LAYER_DEVICE},     {"DRIVER", LAYER_DRIVER},      {"ATB", LAYER_POOL},
    {"MINDSPORE", LAYER_POOL}, {"PTA_WORKSPACE", LAYER_POOL}, {"HOST_PINNED", LAYER_DEVICE},
};

uint64_t event_field_get(const struct event_field *field, const struct record *record)
{
    const void *member = (const char *)record + field->offset;
    return field->size == sizeof(uint32_t) ? *(const uint32_t *)member : *(const uint64_t *)member;
}

void event_field_set(const struct event_field *field, struct record *record, uint64_t value)
{
    void *member = (char *)record + field->offset;
    if (field->size == sizeof(uint32_t))
        *(uint32_t *)member = value;
    else
        *(uint64_t *)member = value;
}

/* What tells the forms of one kind apart is their first field. */
static bool fits(const struct event_form *form, const struct record *record)
{
    const struct event_field *first = form->fields;
    if (first->role == ROLE_IS)
        return event_field_get(first, record) == first->value;
    return first->role != ROLE_HAS || event_field_get(first, record) & first->value;
}

const struct event_form *event_form_of(const struct record *record)
{
    for (size_t i = 0; i < G_N_ELEMENTS(FORMS); i++)
        if (FORMS[i].kind == record->kind && fits(&FORMS[i], record))
            return &FORMS[i];
    return NULL;
}

const struct event_form *event_form_named(const char *event, const char *type)
{
    for (size_t i = 0; i < G_N_ELEMENTS(FORMS); i++)
        if (!g_ascii_strcasecmp(FORMS[i].event, event) &&
            (!type || !FORMS[i].type || FORMS[i].kind == RECORD_SNAPSHOT ||
             !g_ascii_strcasecmp(FORMS[i].type, type)))
            return &FORMS[i];
    return NULL;
}

bool event_has_idle_types(const char *event)
{
    static const char *const EVENTS[] = {"SYSTEM", "KERNEL_LAUNCH", "CLEAN_UP", "OOM_DETAIL", NULL};
    return name_parse(event, EVENTS, &(unsigned){0}, NULL);
}

const char *event_layer_type(enum layer layer)
{
    for (size_t i = 0; i < G_N_ELEMENTS(LAYER_TYPES); i++)
        if (LAYER_TYPES[i].layer == layer)
            return LAYER_TYPES[i].type;
    return NO_VALUE;
}

bool event_type_layer(const char *type, enum layer *layer)
{
    for (size_t i = 0; i < G_N_ELEMENTS(LAYER_TYPES); i++) {
        if (!g_ascii_strcasecmp(LAYER_TYPES[i].type, type)) {
            *layer = LAYER_TYPES[i].layer;
            return true;
        }
    }
    return false;
}
