#include "collect/ledgers/pages.h"

#include <string.h>
#include <sys/mman.h>

#include "base/range_map.h"
#include "machine/constants.h"
#include "process/procfs.h"
#include "snapshot/model/heap.h"

#define MAX_PENDING_RELEASES 4096

enum area_state {
    AREA_IGNORED,  /* a file; never stored */
    AREA_OLDER,    /* from before the recording or from a pause; it counts only if it is remapped */
    AREA_RESERVED, /* PROT_NONE, which counts once it is opened */
    AREA_COUNTED,  /* one block of the session */
};

struct area {
    enum area_state state;
    uint64_t object;
    uint64_t origin;       /* the address of the object's offset 0 */
    uint64_t segment_size; /* in whole pages, if the object is a System V segment */
    bool backs_heap;       /* an allocator has mapped or reserved it */
    uint32_t stack;
};

/* A munmap, mremap or shmdt that has begun. */
struct pending_release {
    uint32_t thread, stack;
    uint64_t start, end; /* empty once given up */
    struct area area;
    bool is_detach; /* it leaves what else has been mapped in its range */
};

struct page_ledger {
    struct record_sink *record_sink;
    uint32_t id;
    uint32_t thread, stack; /* of the call that is cutting */
    uint64_t break_end;
    struct range_map *areas;
    GArray *pending_releases;
};

static void store(struct page_ledger *ledger, uint64_t start, uint64_t end, struct area area)
{
    *(struct area *)range_map_add(ledger->areas, start, end) = area;
}

struct page_ledger *page_ledger_new(struct record_sink *sink, uint32_t id, const GArray *regions,
                                    uint64_t start_brk)
{
    struct page_ledger *ledger = g_new(struct page_ledger, 1);
    *ledger = (struct page_ledger){
        .record_sink = sink,
        .id = id,
        .break_end = PAGE_CEILING(start_brk),
        .areas = range_map_new(sizeof(struct area)),
        .pending_releases = g_array_new(FALSE, FALSE, sizeof(struct pending_release)),
    };
    /* A running process's maps are not read at one instant, so regions can overlap. */
    uint64_t seen = 0;
    for (guint i = 0; i < regions->len; i++) {
        const struct region *region = &g_array_index(regions, struct region, i);
        if (!strcmp(region->path, "[heap]"))
            ledger->break_end = region->end;
        if (region->inode || region->start < seen)
            continue;
        store(ledger, region->start, region->end,
              (struct area){.state = region->accessible ? AREA_OLDER : AREA_RESERVED});
        seen = region->end;
    }
    return ledger;
}

void page_ledger_free(struct page_ledger *ledger)
{
    range_map_free(ledger->areas);
    g_array_unref(ledger->pending_releases);
    g_free(ledger);
}

static void release_piece(const struct range *piece, void *context)
{
    struct page_ledger *ledger = context;
    if (((struct area *)piece->value)->state == AREA_COUNTED)
        record_sink_release(ledger->record_sink,
                            &(struct release_record){ledger->id, ledger->thread, piece->start,
                                                     piece->end - piece->start, ledger->stack});
}

static void cut(struct page_ledger *ledger, uint32_t thread, uint32_t stack, uint64_t start,
                uint64_t end)
{
    ledger->thread = thread;
    ledger->stack = stack;
    range_map_cut(ledger->areas, start, end, release_piece, ledger);
}

/* The first remaining part, in [from, to), of a segment that was attached at `origin`; or NULL. */
static const struct range *find_attached(const struct page_ledger *ledger, uint64_t origin,
                                         uint64_t from, uint64_t to)
{
    const struct range *range;
    for (; (range = range_map_next(ledger->areas, from)) && range->start < to; from = range->end) {
        const struct area *area = range->value;
        if (area->segment_size && area->origin == origin)
            return range;
    }
    return NULL;
}

static void fulfil(struct page_ledger *ledger, struct pending_release *pending_release)
{
    uint64_t start = pending_release->start, end = pending_release->end;
    if (!pending_release->is_detach)
        cut(ledger, pending_release->thread, pending_release->stack, start, end);
    else
        for (const struct range *part; (part = find_attached(ledger, start, start, end));)
            cut(ledger, pending_release->thread, pending_release->stack, part->start, part->end);
    pending_release->end = pending_release->start;
}

static void place(struct page_ledger *ledger, const struct call *call, uint64_t start, uint64_t end,
                  struct area area)
{
    /* If another thread's call has yet to return from giving these pages up, it has done so. */
    for (guint i = 0; i < ledger->pending_releases->len; i++) {
        struct pending_release *pending_release =
            &g_array_index(ledger->pending_releases, struct pending_release, i);
        if (pending_release->start < end && start < pending_release->end)
            fulfil(ledger, pending_release);
    }
    cut(ledger, call->thread, call->stack, start, end);
    if (area.state == AREA_IGNORED || start >= end)
        return;
    if (area.state == AREA_COUNTED && call->is_paused)
        area.state = AREA_OLDER;
    area.backs_heap |= (call->flags & EVENT_IN_HEAP) || call->probe->row.action == ACTION_BREAK;
    area.stack = call->stack;
    store(ledger, start, end, area);
    if (area.state != AREA_COUNTED)
        return;

    struct allocation_record block = {
        .ledger = ledger->id,
        .thread = call->thread,
        .stack = call->stack,
        .flags = area.backs_heap ? BLOCK_BACKS_HEAP : 0,
        .address = start,
        .size = end - start,
        .duration = call->values[VALUE_DURATION],
        .shared_object = area.object,
        .shared_offset = area.object ? start - area.origin : 0,
    };
    record_sink_host_block(ledger->record_sink, LAYER_MAPPING, &block);
}

static struct area area_of_mmap(const uint64_t *values)
{
    struct area area = {
        .state = (int)values[VALUE_PROTECTION] == PROT_NONE ? AREA_RESERVED : AREA_COUNTED,
        .object = values[VALUE_FLAGS] & MAP_SHARED ? values[VALUE_OBJECT] : 0,
        .origin = values[VALUE_ADDRESS] - values[VALUE_OFFSET],
    };
    return area.object || (values[VALUE_FLAGS] & MAP_ANONYMOUS) ? area : (struct area){0};
}

static void attach(struct page_ledger *ledger, const struct call *call, uint64_t start,
                   uint64_t end)
{
    if (start < end)
        place(ledger, call, start, end,
              (struct area){AREA_COUNTED, call->values[VALUE_OBJECT], start, end - start,
                            .backs_heap = false});
    else if (!call->is_paused)
        notes_add(ledger->record_sink->notes, NOTE_GAP, 0,
                  "System V shared memory is missing from the mapping layer, as its size could not "
                  "be read. Under a seccomp filter, only --engine uprobe can read it.");
}

static void open_reserved(struct page_ledger *ledger, const struct call *call, uint64_t start,
                          uint64_t end)
{
    const struct range *range;
    while (start < end && (range = range_map_next(ledger->areas, start)) && range->start < end) {
        struct area area = *(struct area *)range->value;
        struct range piece = {MAX(start, range->start), MIN(end, range->end), NULL};
        start = piece.end;
        if (area.state == AREA_RESERVED) {
            area.state = AREA_COUNTED;
            place(ledger, call, piece.start, piece.end, area);
        }
    }
}

static void move_break(struct page_ledger *ledger, const struct call *call)
{
    uint64_t end = PAGE_CEILING(call->values[VALUE_ADDRESS]);
    if (!end) /* it only asked where the break is */
        return;
    if (end > ledger->break_end)
        place(ledger, call, ledger->break_end, end, (struct area){.state = AREA_COUNTED});
    else
        cut(ledger, call->thread, call->stack, end, ledger->break_end);
    ledger->break_end = end;
}

/* A thread has several when a signal handler interrupts a call; the newest returns first. */
static struct pending_release take_pending_release(struct page_ledger *ledger,
                                                   const struct call *call)
{
    for (guint i = ledger->pending_releases->len; i-- > 0;) {
        struct pending_release pending_release =
            g_array_index(ledger->pending_releases, struct pending_release, i);
        if (pending_release.thread == call->thread &&
            pending_release.start == call->values[VALUE_OLD_ADDRESS]) {
            g_array_remove_index(ledger->pending_releases, i);
            return pending_release;
        }
    }
    return (struct pending_release){0};
}

static void begin(struct page_ledger *ledger, const struct call *call)
{
    uint64_t start = call->values[VALUE_OLD_ADDRESS];
    bool keeps_old = call->values[VALUE_FLAGS] & MREMAP_DONTUNMAP;
    struct pending_release pending_release = {
        .thread = call->thread,
        .stack = call->stack,
        .start = start,
        .end = keeps_old ? start : start + PAGE_CEILING(call->values[VALUE_OLD_SIZE]),
    };
    const struct range *range = range_map_next(ledger->areas, start);
    if (range && range->start <= start)
        pending_release.area = *(struct area *)range->value;
    if (call->probe->row.action == ACTION_DETACH) {
        range = find_attached(ledger, start, start, UINT64_MAX);
        pending_release.is_detach = true;
        pending_release.end = start + (range ? ((struct area *)range->value)->segment_size : 0);
    }
    /* Returns that were lost must not pile up. */
    if (ledger->pending_releases->len == MAX_PENDING_RELEASES)
        g_array_remove_index(ledger->pending_releases, 0);
    g_array_append_val(ledger->pending_releases, pending_release);
}

static void fail_call(struct page_ledger *ledger, const struct call *call,
                      const struct pending_release *pending_release)
{
    struct allocation_record request = {.ledger = ledger->id,
                                        .thread = call->thread,
                                        .stack = call->stack,
                                        .size = call->values[VALUE_SIZE]};
    enum probe_action action = call->probe->row.action;
    if (action == ACTION_BREAK || (call->flags & EVENT_IN_HEAP))
        request.flags = BLOCK_BACKS_HEAP;
    if (action == ACTION_BREAK)
        request.size = call->values[VALUE_ADDRESS] - ledger->break_end;
    if (action == ACTION_BREAK || (action == ACTION_REMAP && pending_release->area.state) ||
        (action == ACTION_MAP && area_of_mmap(call->values).state) ||
        (action == ACTION_ATTACH && request.size))
        record_sink_allocation(ledger->record_sink, RECORD_FAILURE, &request);
}

void page_ledger_apply(struct page_ledger *ledger, const struct call *call)
{
    if (!(call->flags & EVENT_RETURN)) {
        begin(ledger, call);
        return;
    }
    struct pending_release pending_release = take_pending_release(ledger, call);
    if (call->flags & EVENT_FAILED) {
        if (!call->is_paused)
            fail_call(ledger, call, &pending_release);
        return;
    }
    fulfil(ledger, &pending_release);

    uint64_t start = call->values[VALUE_ADDRESS];
    uint64_t end = start + PAGE_CEILING(call->values[VALUE_SIZE]);
    switch (call->probe->row.action) {
    case ACTION_MAP:
        place(ledger, call, start, end, area_of_mmap(call->values));
        break;
    case ACTION_REMAP:
        pending_release.area.origin += start - pending_release.start;
        if (pending_release.area.state == AREA_OLDER)
            pending_release.area.state = AREA_COUNTED;
        place(ledger, call, start, end, pending_release.area);
        break;
    case ACTION_PROTECT:
        if ((int)call->values[VALUE_PROTECTION] != PROT_NONE)
            open_reserved(ledger, call, start, end);
        break;
    case ACTION_BREAK:
        move_break(ledger, call);
        break;
    case ACTION_ATTACH:
        attach(ledger, call, start, end);
        break;
    default:
        break;
    }
}

void page_ledger_list(const struct page_ledger *ledger, GArray *blocks)
{
    for (const struct range *range = range_map_next(ledger->areas, 0); range;
         range = range_map_next(ledger->areas, range->end)) {
        const struct area *area = range->value;
        uint64_t size = range->end - range->start;
        struct recorded_block block = {range->start,
                                       size,
                                       size,
                                       ledger->id,
                                       area->stack,
                                       LAYER_MAPPING,
                                       .backs_heap = area->backs_heap};
        if (area->state == AREA_COUNTED)
            g_array_append_val(blocks, block);
    }
}

void page_ledger_keep_ids(const struct page_ledger *ledger)
{
    const struct id_table *stacks = &ledger->record_sink->stack_ids;
    for (const struct range *range = range_map_next(ledger->areas, 0); range;
         range = range_map_next(ledger->areas, range->end))
        id_table_keep(stacks, ((const struct area *)range->value)->stack);
    FOR_EACH_IN (const struct pending_release, pending_release, ledger->pending_releases) {
        id_table_keep(stacks, pending_release->stack);
        id_table_keep(stacks, pending_release->area.stack);
    }
}
