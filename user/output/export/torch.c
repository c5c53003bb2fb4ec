/*
 * PyTorch's memory snapshot, for one ledger of the pool layer. A first replay picks the ledger and
 * names the stacks. A second writes its events, and then what is live.
 *
 * The viewer needs each tensor to lie in a segment. That is the block of the device layer which
 * holds it, or else a segment of the tensor's own size that comes and goes with it.
 */
#include "base/log.h"
#include "base/numbers.h"
#include "base/units.h"
#include "output/export/pickle.h"
#include "output/export/profile.h"
#include "output/output_file.h"

#define RECORDS_PER_PROGRESS 4096
/* PyTorch's limits for a device's index, and for a segment of its small pool. */
#define MAX_DEVICE_INDEX 127
#define MAX_SMALL_SEGMENT (2 * MIB)

struct span {
    uint64_t address, size;
    uint32_t stack;
};

struct segment {
    struct span span;
    uint64_t tensor_count;
    bool is_held; /* it is a live block of the device layer */
    bool is_written;
};

struct tensor {
    struct span span;
    struct segment *segment;
};

struct listed_tensor {
    struct span span;
    uint64_t time;
};

struct torch_snapshot {
    struct profile *profile;
    const struct mark_window *window;
    struct pickle pickle;
    uint64_t device_index, start_time;
    GArray *stack_references; /* uint32_t, by stack */
    GArray *listed;           /* by a checkpoint, and not yet written */
    GHashTable *segments;     /* the set of all, which owns them */
    GTree *held, *tensors;    /* by address */
};

static void put_frames(struct torch_snapshot *snapshot, uint32_t stack)
{
    struct pickle *pickle = &snapshot->pickle;
    GArray *frames = snapshot->profile->frames;
    uint32_t *reference = SLOT(snapshot->stack_references, uint32_t, stack);
    pickle_text(pickle, "frames");
    if (*reference) {
        pickle_repeat(pickle, *reference);
        return;
    }
    pickle_list(pickle);
    *reference = pickle_remember(pickle);
    call_stacks_list(snapshot->profile->stacks, LAYER_POOL, stack, frames);
    for (guint i = 0; i < frames->len; i++) {
        const struct printed_frame *frame = FRAME_AT(frames, i);
        pickle_dict(pickle);
        pickle_text_item(pickle, "name", frame->name);
        pickle_text_item(pickle, "filename", *frame->file ? frame->file : frame->module);
        pickle_number_item(pickle, "line", frame->line);
        pickle_end_dict(pickle);
        pickle_append(pickle);
    }
}

/* A release has the stack of its allocation, as in PyTorch with context="alloc". */
static void put_event(struct torch_snapshot *snapshot, const char *action, struct span span,
                      uint64_t time)
{
    struct pickle *pickle = &snapshot->pickle;
    pickle_dict(pickle);
    pickle_text_item(pickle, "action", action);
    pickle_number_item(pickle, g_str_equal(action, "oom") ? "device_free" : "addr", span.address);
    pickle_number_item(pickle, "size", span.size);
    pickle_number_item(pickle, "stream", 0);
    pickle_number_item(pickle, "time_us", (snapshot->start_time + time) / 1000);
    put_frames(snapshot, span.stack);
    pickle_end_dict(pickle);
    pickle_append(pickle);
}

static struct segment *add_segment(struct torch_snapshot *snapshot, struct span span, bool is_held)
{
    struct segment *segment = g_new(struct segment, 1);
    *segment = (struct segment){span, .is_held = is_held};
    g_hash_table_add(snapshot->segments, segment);
    return segment;
}

static void drop_if_unused(struct torch_snapshot *snapshot, struct segment *segment, uint64_t time)
{
    if (segment->is_held || segment->tensor_count)
        return;
    if (segment->is_written)
        put_event(snapshot, "segment_free", segment->span, time);
    g_hash_table_remove(snapshot->segments, segment);
}

static bool span_holds(struct span outer, struct span inner)
{
    return inner.address >= outer.address && inner.size <= outer.size &&
           inner.address - outer.address <= outer.size - inner.size;
}

/* Other libraries allocate on the device too, so a segment is written with its first tensor. */
static void add_tensor(struct torch_snapshot *snapshot, struct span span, uint64_t time)
{
    GTreeNode *above = g_tree_upper_bound(snapshot->held, (void *)span.address);
    GTreeNode *node = above ? g_tree_node_previous(above) : g_tree_node_last(snapshot->held);
    struct segment *segment = node ? g_tree_node_value(node) : NULL;
    if (!segment || !span_holds(segment->span, span))
        segment = add_segment(snapshot, span, false);
    if (!segment->is_written)
        put_event(snapshot, "segment_alloc", segment->span, time);
    segment->is_written = true;
    segment->tensor_count++;
    put_event(snapshot, "alloc", span, time);
    struct tensor tensor = {span, segment};
    g_tree_insert(snapshot->tensors, (void *)span.address, g_memdup2(&tensor, sizeof tensor));
}

static void remove_tensor(struct torch_snapshot *snapshot, uint64_t address, uint64_t time)
{
    struct tensor *tensor = g_tree_lookup(snapshot->tensors, (void *)address);
    put_event(snapshot, "free_requested", tensor->span, time);
    put_event(snapshot, "free_completed", tensor->span, time);
    tensor->segment->tensor_count--;
    drop_if_unused(snapshot, tensor->segment, time);
    g_tree_remove(snapshot->tensors, (void *)address);
}

/* A checkpoint may list a tensor before its segment, so its tensors wait for its end. */
static void add_listed_tensors(struct torch_snapshot *snapshot)
{
    const struct listed_tensor *tensors = (const struct listed_tensor *)snapshot->listed->data;
    for (guint i = 0; i < snapshot->listed->len; i++)
        add_tensor(snapshot, tensors[i].span, tensors[i].time);
    g_array_set_size(snapshot->listed, 0);
}

static void follow_change(void *state, const struct replay *replay, const struct change *change)
{
    struct torch_snapshot *snapshot = state;
    const struct ledger *pool = snapshot->profile->main_ledger, *ledger = change->ledger;
    struct span span = {change->address, change->bytes, change->site->stack};
    void *key = (void *)change->address;
    bool is_listed = replay_is_in_checkpoint(replay) && change->cause == CHANGE_ALLOCATED;
    if (!is_listed && ledger->image == pool->image)
        add_listed_tensors(snapshot);
    if (ledger->id == pool->id) {
        if (change->block->time < snapshot->window->times.from)
            return;
        if (is_listed)
            g_array_append_vals(snapshot->listed, &(struct listed_tensor){span, change->time}, 1);
        else if (change->cause == CHANGE_ALLOCATED)
            add_tensor(snapshot, span, change->time);
        else
            remove_tensor(snapshot, change->address, change->time);
    } else if (ledger->layer == LAYER_DEVICE && ledger->image == pool->image &&
               g_str_equal(ledger->device, pool->device)) {
        struct segment *old = g_tree_lookup(snapshot->held, key);
        if (old) {
            g_tree_remove(snapshot->held, key);
            old->is_held = false;
            drop_if_unused(snapshot, old, change->time);
        }
        if (change->cause == CHANGE_ALLOCATED)
            g_tree_insert(snapshot->held, key, add_segment(snapshot, span, true));
    }
}

static void follow_record(void *state, const struct replay *replay, const struct record *record)
{
    struct torch_snapshot *snapshot = state;
    if (!replay_is_in_checkpoint(replay))
        add_listed_tensors(snapshot);
    const struct allocation_record *request = &record->allocation;
    if (record->kind == RECORD_FAILURE && record->time >= snapshot->window->times.from &&
        request->ledger == snapshot->profile->main_ledger->id)
        put_event(snapshot, "oom", (struct span){0, request->size, request->stack}, record->time);
}

static void put_traces(struct torch_snapshot *snapshot)
{
    struct pickle *pickle = &snapshot->pickle;
    pickle_text(pickle, "device_traces");
    pickle_list(pickle);
    for (uint64_t i = 0; i < snapshot->device_index; i++) {
        pickle_list(pickle);
        pickle_append(pickle);
    }
    pickle_list(pickle);
    /* From the start, as the segments may be older than the window. */
    OWNED(replay) *replay = replay_new((struct window){0, snapshot->window->times.to});
    replay_observe_layers(
        replay,
        (struct observer){.changed = follow_change, .record = follow_record, .state = snapshot},
        1U << LAYER_POOL | 1U << LAYER_DEVICE);
    const struct record *record;
    struct record_place place = {0};
    for (uint64_t count = 0; (record = session_reader_next(snapshot->profile->reader)); count++) {
        struct record timed = *record;
        timed.time = mark_window_time(snapshot->window, &place, record->time);
        replay_feed(replay, &timed);
        if (count % RECORDS_PER_PROGRESS == 0)
            log_progress("writing events: %.0f%%",
                         100 * session_reader_progress(snapshot->profile->reader));
    }
    add_listed_tensors(snapshot);
    pickle_append(pickle);
}

static void put_block(struct torch_snapshot *snapshot, struct span span, bool is_active)
{
    struct pickle *pickle = &snapshot->pickle;
    pickle_dict(pickle);
    pickle_number_item(pickle, "address", span.address);
    pickle_number_item(pickle, "size", span.size);
    pickle_number_item(pickle, "requested_size", is_active ? span.size : 0);
    pickle_text_item(pickle, "state", is_active ? "active_allocated" : "inactive");
    if (is_active) {
        put_frames(snapshot, span.stack);
    } else {
        pickle_text(pickle, "frames");
        pickle_list(pickle);
    }
    pickle_end_dict(pickle);
    pickle_append(pickle);
}

/* `tensors` are spans that lie in it side by side, in rising order. */
static void put_segment(struct torch_snapshot *snapshot, struct span span, const GArray *tensors)
{
    struct pickle *pickle = &snapshot->pickle;
    uint64_t offset = 0, active = 0;
    pickle_dict(pickle);
    pickle_text(pickle, "blocks");
    pickle_list(pickle);
    for (guint i = 0; i <= tensors->len; i++) {
        const struct span *next = i < tensors->len ? &g_array_index(tensors, struct span, i) : NULL;
        uint64_t gap = (next ? next->address - span.address : span.size) - offset;
        if (gap)
            put_block(snapshot, (struct span){span.address + offset, .size = gap}, false);
        if (next) {
            put_block(snapshot, *next, true);
            offset += gap + next->size;
            active += next->size;
        }
    }
    pickle_number_item(pickle, "device", snapshot->device_index);
    pickle_number_item(pickle, "address", span.address);
    pickle_number_item(pickle, "total_size", span.size);
    pickle_number_item(pickle, "allocated_size", active);
    pickle_number_item(pickle, "active_size", active);
    pickle_number_item(pickle, "requested_size", active);
    pickle_number_item(pickle, "stream", 0);
    pickle_text_item(pickle, "segment_type", span.size <= MAX_SMALL_SEGMENT ? "small" : "large");
    pickle_text(pickle, "segment_pool_id");
    pickle_number(pickle, 0);
    pickle_number(pickle, 0);
    pickle_pair(pickle);
    put_frames(snapshot, span.stack);
    pickle_end_dict(pickle);
    pickle_append(pickle);
}

static int lowest_first(const void *left, const void *right)
{
    const struct segment *const *a = left, *const *b = right;
    return COMPARE((*a)->span.address, (*b)->span.address);
}

/* Returns their bytes. */
static uint64_t put_segments(struct torch_snapshot *snapshot)
{
    g_autoptr(GPtrArray) segments = g_ptr_array_new();
    g_autoptr(GHashTable) contents =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, snapshot->segments);
    for (void *segment; g_hash_table_iter_next(&iterator, &segment, NULL);) {
        if (((struct segment *)segment)->is_written) {
            g_ptr_array_add(segments, segment);
            g_hash_table_insert(contents, segment, SLOTS_NEW(struct span));
        }
    }
    for (GTreeNode *node = g_tree_node_first(snapshot->tensors); node;
         node = g_tree_node_next(node)) {
        const struct tensor *tensor = g_tree_node_value(node);
        GArray *spans = g_hash_table_lookup(contents, tensor->segment);
        const struct span *last =
            spans->len ? &g_array_index(spans, struct span, spans->len - 1) : NULL;
        /* A pool that lies in another's block overlaps it, which a segment cannot show. */
        if (last && tensor->span.address - last->address < last->size) {
            struct segment *own = add_segment(snapshot, tensor->span, false);
            g_ptr_array_add(segments, own);
            g_hash_table_insert(contents, own, spans = SLOTS_NEW(struct span));
        }
        g_array_append_val(spans, tensor->span);
    }
    g_ptr_array_sort(segments, lowest_first);

    uint64_t bytes = 0;
    pickle_text(&snapshot->pickle, "segments");
    pickle_list(&snapshot->pickle);
    for (guint i = 0; i < segments->len; i++) {
        const struct segment *segment = segments->pdata[i];
        put_segment(snapshot, segment->span, g_hash_table_lookup(contents, segment));
        bytes += segment->span.size;
    }
    return bytes;
}

/* The viewer prints this on its page of settings. */
static void put_description(struct torch_snapshot *snapshot)
{
    struct pickle *pickle = &snapshot->pickle;
    const GPtrArray *caveats = snapshot->profile->caveats;
    pickle_text(pickle, "allocator_settings");
    pickle_dict(pickle);
    pickle_text_item(pickle, "memtrace", snapshot->profile->title);
    pickle_text(pickle, "notes");
    pickle_list(pickle);
    for (guint i = 0; i < caveats->len; i++) {
        pickle_text(pickle, caveats->pdata[i]);
        pickle_append(pickle);
    }
    pickle_end_dict(pickle);
}

static bool write_snapshot(const struct draft *draft, void *context, G_GNUC_UNUSED GError **error)
{
    struct torch_snapshot *snapshot = context;
    uint64_t reserve = snapshot->profile->main_ledger->reserved_bytes;
    pickle_start(&snapshot->pickle, draft->stream);
    pickle_dict(&snapshot->pickle);
    put_traces(snapshot);
    uint64_t bytes = put_segments(snapshot);
    if (reserve > bytes && !snapshot->window->times.from) {
        char *caveat = g_strdup_printf(
            "The segments lack %s of the pool's reserve of %s, whose addresses were not recorded.",
            SIZE_TEXT(reserve - bytes), SIZE_TEXT(reserve));
        g_ptr_array_add(snapshot->profile->caveats, caveat);
        log_info("%s", caveat);
    }
    put_description(snapshot);
    pickle_end_dict(&snapshot->pickle);
    pickle_finish(&snapshot->pickle);
    return true;
}

static int compare_addresses(const void *left, const void *right, G_GNUC_UNUSED void *unused)
{
    return COMPARE((uintptr_t)left, (uintptr_t)right);
}

/* 0 for the host. */
static uint64_t index_of(const char *device)
{
    const char *colon = strchr(device, ':');
    uint64_t index;
    return colon && parse_count(colon + 1, 0, MAX_DEVICE_INDEX, &index, NULL) ? index : 0;
}

bool export_torch(const struct export_request *request, GError **error)
{
    if (request->choice.sums_processes)
        return failure(error, "--pid: a torch file holds one process; name it, or leave --pid out");
    if (!(request->choice.layers & 1U << LAYER_POOL))
        return failure(error, "--layer: a torch file holds tensors, which are in the pool layer");
    struct export_request of_pool = *request;
    of_pool.choice.layers = 1U << LAYER_POOL;
    of_pool.choice.is_layer_fixed = true;
    OWNED(profile) *profile = profile_load(&of_pool, NULL, error);
    if (!profile)
        return false;
    g_autoptr(GArray) stack_references = SLOTS_NEW(uint32_t);
    g_autoptr(GArray) listed = SLOTS_NEW(struct listed_tensor);
    g_autoptr(GHashTable) segments = g_hash_table_new_full(NULL, NULL, g_free, NULL);
    g_autoptr(GTree) held = g_tree_new_with_data(compare_addresses, NULL);
    g_autoptr(GTree) tensors = g_tree_new_full(compare_addresses, NULL, NULL, g_free);
    struct torch_snapshot snapshot = {
        .profile = profile,
        .window = &request->window,
        .device_index = index_of(profile->main_ledger->device),
        .start_time = catalog_info_number(&profile->replay->catalog, INFO_START_TIME),
        .stack_references = stack_references,
        .listed = listed,
        .segments = segments,
        .held = held,
        .tensors = tensors,
    };
    return output_file_fill(request->path, write_snapshot, &snapshot, error);
}
