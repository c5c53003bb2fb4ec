#include "analyzers/device/waste.h"

#include <string.h>

#include "base/address_map.h"
#include "base/range_map.h"
#include "session/layers.h"

#define MAX_LOG_ENTRIES (1 << 19)
#define MIN_ENTRIES_TO_COMPACT 1024

struct instant {
    uint64_t tick;
    uint64_t events; /* the image's so far, which measure idleness */
};

/* Reference counted. */
struct use {
    struct instant start, end;
    uint32_t depth;      /* of the operators that are open */
    bool is_kernel;      /* outside any operator */
    bool only_allocates; /* it leaves its new blocks untouched */
};

struct followed_block {
    struct instant born;
    struct use *use; /* the latest, or NULL */
    uint64_t bytes;
    uint32_t site;
    bool was_idle, is_model_state, is_gradient;
};

struct followed_image {
    uint64_t events;
    struct instant blind; /* until then, any block may have been touched unseen */
    uint64_t stepped_at;  /* the tick at which the latest step ended */
    /* The latest event was a launch, and no access has yet said what it touches. */
    bool awaits_access;
    bool is_paused;
};

struct followed_thread {
    struct use *use; /* the latest, or NULL */
    bool has_operators;
};

static void set_use(struct use **holder, struct use *use)
{
    struct use *old = *holder;
    *holder = use ? g_rc_box_acquire(use) : NULL;
    if (old)
        g_rc_box_release(old);
}

static void forget_blocks(struct ledger_waste *ledger)
{
    size_t position = 0;
    uint64_t address;
    for (struct followed_block *block;
         ledger->blocks && (block = address_map_next(ledger->blocks, &position, &address));)
        set_use(&block->use, NULL);
    g_clear_pointer(&ledger->blocks, address_map_free);
    g_clear_pointer(&ledger->extents, range_map_free);
}

static void clear_ledger(void *ledger)
{
    forget_blocks(ledger);
    g_clear_pointer(&((struct ledger_waste *)ledger)->savings, peak_savings_free);
}

static void free_threads(void *threads)
{
    size_t position = 0;
    uint64_t key;
    for (struct followed_thread *each; (each = address_map_next(threads, &position, &key));)
        set_use(&each->use, NULL);
    address_map_free(threads);
}

void *waste_start(struct analysis *analysis)
{
    struct waste waste = {
        analysis->options->idle_threshold,
        ANALYSIS_SLOTS(analysis, struct site_waste),
        analysis_slots(analysis, sizeof(struct ledger_waste), clear_ledger),
        ANALYSIS_SLOTS(analysis, struct followed_image),
        ANALYSIS_KEEP(analysis, address_map_new(sizeof(struct followed_thread)), free_threads),
        0};
    return ANALYSIS_COPY(analysis, waste);
}

static struct ledger_waste *ledger_of(struct waste *waste, uint32_t id)
{
    return SLOT(waste->ledgers, struct ledger_waste, id);
}

static struct followed_image *image_of(struct waste *waste, uint32_t id)
{
    return SLOT(waste->images, struct followed_image, id);
}

static struct followed_thread *thread_of(struct waste *waste, uint32_t image, uint32_t id)
{
    bool added;
    void *thread = address_map_insert(waste->threads, (uint64_t)image << 32 | id, &added);
    return added ? memset(thread, 0, sizeof(struct followed_thread)) : thread;
}

static void go_blind(struct waste *waste, struct followed_image *image)
{
    image->blind = (struct instant){++waste->tick, image->events};
}

/* The time of something that is not an access. */
static struct instant advance(struct waste *waste, uint32_t id, bool is_event)
{
    struct followed_image *image = image_of(waste, id);
    if (image->awaits_access || image->is_paused)
        go_blind(waste, image);
    image->awaits_access = false;
    image->events += is_event;
    return (struct instant){++waste->tick, image->events};
}

static void compact(struct waste *waste, const struct ledger *source)
{
    struct ledger_waste *ledger = ledger_of(waste, source->id);
    g_autoptr(GArray) bounds = SLOTS_NEW(uint64_t);
    g_array_append_val(bounds, image_of(waste, source->image)->blind.tick);
    g_array_append_val(bounds, image_of(waste, source->image)->stepped_at);
    size_t position = 0;
    uint64_t key;
    for (const struct followed_block *block;
         ledger->blocks && (block = address_map_next(ledger->blocks, &position, &key));)
        g_array_append_vals(bounds, block->use ? &block->use->end.tick : &block->born.tick, 1);
    position = 0;
    for (const struct followed_thread *each;
         (each = address_map_next(waste->threads, &position, &key));)
        if (each->use && key >> 32 == source->image)
            g_array_append_val(bounds, each->use->start.tick);
    peak_savings_compact(ledger->savings, bounds);
    ledger->entries_to_compact = 2 * peak_savings_entries(ledger->savings) + bounds->len +
                                 address_map_count(waste->threads) + MIN_ENTRIES_TO_COMPACT;
}

static void log_level(struct waste *waste, const struct ledger *source, uint64_t tick)
{
    struct ledger_waste *ledger = ledger_of(waste, source->id);
    peak_savings_add_level(ledger->savings, tick, ledger_listed_bytes(source));
    if (peak_savings_entries(ledger->savings) > ledger->entries_to_compact)
        compact(waste, source);
}

/* The block has not been needed since its last use or its allocation, until `next` or its end. */
static void close_stretch(struct waste *waste, const struct ledger *source,
                          struct followed_block *block, const struct use *next)
{
    struct ledger_waste *ledger = ledger_of(waste, source->id);
    struct instant since = block->use ? block->use->end : block->born;
    struct instant blind = image_of(waste, source->image)->blind;
    bool is_fresh = !block->use && blind.tick < since.tick;
    since = blind.tick > since.tick ? blind : since;
    /* Nobody can release a gradient in the middle of the optimizer's step. */
    if (!next && block->is_gradient) {
        uint64_t stepped_at = image_of(waste, source->image)->stepped_at;
        since.tick = stepped_at > since.tick ? stepped_at : waste->tick;
    }
    uint64_t until = next ? next->start.tick : waste->tick;
    if ((block->use && block->use->depth) || until <= since.tick)
        return;

    enum waste_pattern pattern;
    if (next && is_fresh && ledger->released_before_use > since.tick)
        pattern = WASTE_EARLY;
    else if (next && !is_fresh && next->start.events - since.events - 1 > waste->idle_threshold)
        pattern = WASTE_IDLE;
    else if (!next && is_fresh)
        pattern = WASTE_UNUSED;
    else if (!next && ledger->allocated_at > since.tick && !block->is_model_state)
        pattern = WASTE_LATE;
    else
        return;
    peak_savings_add_stretch(ledger->savings, WASTE_CAUSE(block->site, pattern), since.tick, until,
                             block->bytes);
    if (pattern != WASTE_IDLE || !block->was_idle)
        amount_add(&SLOT(waste->sites, struct site_waste, block->site)->blocks[pattern],
                   (struct amount){1, block->bytes});
    block->was_idle |= pattern == WASTE_IDLE;
}

static void find_backing(struct waste *waste, const struct replay *replay,
                         const struct change *change)
{
    for (const struct ledger *other = replay_first_ledger(replay, change->ledger->image); other;
         other = other->next_of_image) {
        const struct range_map *extents = ledger_of(waste, other->id)->extents;
        const struct range *range = extents ? range_map_next(extents, change->address) : NULL;
        if (range && range->start <= change->address)
            SLOT(waste->sites, struct site_waste, *(uint32_t *)range->value)->backs_pool = true;
    }
}

static void update_extents(struct ledger_waste *ledger, const struct change *change)
{
    uint64_t end = change->address + change->bytes;
    if (!ledger->extents || end <= change->address)
        return;
    range_map_cut(ledger->extents, change->address, end, NULL, NULL);
    if (change->cause == CHANGE_ALLOCATED)
        *(uint32_t *)range_map_add(ledger->extents, change->address, end) = change->block->site;
}

static bool has_kernels(const struct catalog *catalog)
{
    const char *levels = catalog_info(catalog, INFO_LEVELS);
    return !levels || strstr(levels, "kernel");
}

static void follow_block(struct waste *waste, const struct replay *replay,
                         const struct change *change, struct instant now)
{
    const struct ledger *source = change->ledger;
    const struct followed_thread *thread = thread_of(waste, source->image, change->block->thread);
    /* What host code or an unrecorded kernel does to a block shows only in operators. */
    bool is_hidden = !strcmp(source->device, HOST_DEVICE) ||
                     (change->site->flags & BLOCK_MANAGED) || !has_kernels(&replay->catalog);
    /* A checkpoint does not say when its blocks were used. */
    if ((is_hidden && !(source->layer == LAYER_POOL && thread->has_operators)) ||
        replay_is_in_checkpoint(replay))
        return;
    bool added;
    struct followed_block *block =
        address_map_insert(ledger_of(waste, source->id)->blocks, change->address, &added);
    *block = (struct followed_block){now, .bytes = change->bytes, .site = change->block->site};
    if (thread->use && thread->use->depth && !thread->use->only_allocates)
        set_use(&block->use, thread->use);
}

void waste_note_change(void *state, const struct replay *replay, const struct change *change)
{
    struct waste *waste = state;
    const struct ledger *source = change->ledger;
    if (site_is_sampled(change->site))
        return;
    if (change->cause == CHANGE_ALLOCATED && source->layer == LAYER_POOL)
        find_backing(waste, replay, change);
    struct instant now = advance(waste, source->image, true);
    struct ledger_waste *ledger = ledger_of(waste, source->id);
    if (!ledger->savings) {
        ledger->savings = peak_savings_new(MAX_LOG_ENTRIES);
        ledger->blocks = address_map_new(sizeof(struct followed_block));
        ledger->extents = source->layer == LAYER_DEVICE ? range_map_new(sizeof(uint32_t)) : NULL;
    }
    update_extents(ledger, change);

    struct followed_block block;
    if (change->cause == CHANGE_ALLOCATED) {
        ledger->allocated_at = now.tick;
        follow_block(waste, replay, change, now);
        log_level(waste, source, now.tick);
        return;
    }
    ledger->released_at = now.tick;
    if (!address_map_take(ledger->blocks, change->address, &block))
        return;
    if (change->cause == CHANGE_RELEASED)
        close_stretch(waste, source, &block, NULL);
    set_use(&block.use, NULL);
}

/* PyTorch's empty, empty_like, new_empty and so on, with or without a namespace. */
static bool only_allocates(const char *operator_name)
{
    return g_regex_match_simple("(^|[:.])(new_)?empty($|[._])", operator_name, G_REGEX_RAW, 0);
}

static void note_launch(struct waste *waste, const struct replay *replay,
                        const struct launch_record *launch)
{
    bool opens = launch->kind == LAUNCH_OPERATOR, closes = launch->kind == LAUNCH_OPERATOR_END;
    struct instant now = advance(waste, launch->image, !closes);
    struct followed_thread *thread = thread_of(waste, launch->image, launch->thread);
    thread->has_operators |= opens;
    if (thread->use && thread->use->depth) {
        thread->use->depth += opens - closes;
        thread->use->end = now;
        return;
    }
    if (closes)
        return;
    const char *name = catalog_text(&replay->catalog, launch->name);
    set_use(&thread->use, NULL);
    thread->use = g_rc_box_new(struct use);
    *thread->use = (struct use){now, now, opens, launch->kind == LAUNCH_KERNEL,
                                opens && strstr(name, "empty") && only_allocates(name)};
    image_of(waste, launch->image)->awaits_access = !opens;
    /* A fixed block would come here, which may make this the new peak. */
    for (const struct ledger *source = replay_first_ledger(replay, launch->image); source;
         source = source->next_of_image) {
        struct ledger_waste *ledger = ledger_of(waste, source->id);
        ledger->released_before_use = ledger->released_at;
        if (ledger->blocks)
            log_level(waste, source, now.tick);
    }
}

static struct followed_block *find_block(struct waste *waste, uint32_t ledger, uint64_t address)
{
    const struct address_map *blocks = ledger_of(waste, ledger)->blocks;
    return blocks ? address_map_find(blocks, address) : NULL;
}

static void note_access(struct waste *waste, const struct ledger *source,
                        const struct access_record *access)
{
    struct followed_image *image = image_of(waste, source->image);
    struct use *use = thread_of(waste, source->image, access->thread)->use;
    image->awaits_access = false;
    if (!use) {
        go_blind(waste, image);
        return;
    }
    use->end = (struct instant){++waste->tick, image->events};
    struct followed_block *block = find_block(waste, source->id, access->address);
    if (!block || (use->only_allocates && block->born.tick > use->start.tick))
        return;
    ledger_of(waste, source->id)->is_accessed = true;
    ledger_of(waste, source->id)->is_inferred |= use->is_kernel;
    close_stretch(waste, source, block, use);
    /* Another thread's operator that is still open may well outlast a launch. */
    if (!block->use || !block->use->depth || use->depth)
        set_use(&block->use, use);
}

static void note_owner(struct waste *waste, const struct replay *replay,
                       const struct owner_record *record)
{
    struct followed_block *block = find_block(waste, record->ledger, record->address);
    const char *owner = catalog_text(&replay->catalog, record->owner);
    if (!block)
        return;
    block->is_model_state |= !strcmp(owner, OWNER_WEIGHT) ||
                             !strcmp(owner, OWNER_OPTIMIZER_STATE) || !strcmp(owner, OWNER_BUFFER);
    block->is_gradient |= !strcmp(owner, OWNER_GRADIENT);
}

/* A block that is left is known to be unused only if the program ran to its end. */
static void end_image(struct waste *waste, const struct replay *replay,
                      const struct image_end_record *end)
{
    advance(waste, end->id, false);
    uint64_t blind = image_of(waste, end->id)->blind.tick, address;
    for (const struct ledger *source = replay_first_ledger(replay, end->id); source;
         source = source->next_of_image) {
        struct ledger_waste *ledger = ledger_of(waste, source->id);
        if (!ledger->blocks)
            continue;
        size_t position = 0;
        for (struct followed_block *block;
             (block = address_map_next(ledger->blocks, &position, &address));)
            if (end->end_reason == IMAGE_EXITED && !end->status && !block->use &&
                block->born.tick > blind)
                close_stretch(waste, source, block, NULL);
        forget_blocks(ledger);
        compact(waste, source);
    }
}

void waste_note_step(void *state, G_GNUC_UNUSED const struct replay *replay, uint32_t image,
                     G_GNUC_UNUSED uint32_t step)
{
    uint64_t now = advance(state, image, false).tick;
    image_of(state, image)->stepped_at = now;
}

/* The end of an operator that is open may go unrecorded too. */
static void note_gap(struct waste *waste, uint32_t image)
{
    go_blind(waste, image_of(waste, image));
    size_t position = 0;
    uint64_t key;
    for (struct followed_thread *each; (each = address_map_next(waste->threads, &position, &key));)
        if (each->use && key >> 32 == image)
            each->use->depth = 0;
}

static void note_pause(struct waste *waste, const struct pause_record *pause)
{
    image_of(waste, pause->image)->is_paused = pause->is_paused;
    note_gap(waste, pause->image);
}

void waste_note_record(void *state, const struct replay *replay, const struct record *record)
{
    struct waste *waste = state;
    if (record->kind == RECORD_LAUNCH)
        note_launch(waste, replay, &record->launch);
    else if (record->kind == RECORD_ACCESS)
        note_access(waste, replay_ledger(replay, record->access.ledger), &record->access);
    else if (record->kind == RECORD_OWNER)
        note_owner(waste, replay, &record->owner);
    else if (record->kind == RECORD_IMAGE_END)
        end_image(waste, replay, &record->image_end);
    else if (record->kind == RECORD_PAUSE)
        note_pause(waste, &record->pause);
    else if (record->kind == RECORD_LOSS)
        for (guint id = 0; id < waste->images->len; id++)
            note_gap(waste, id);
}
