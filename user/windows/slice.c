#include "windows/slice.h"

#include "base/address_map.h"
#include "session/fields.h"

#define OWN_IMAGE 1

struct slice {
    const struct slice_source *source;
    struct replay *replay;
    uint32_t image;
    uint64_t start;
    bool is_sealed, was_paused, admits_snapshots, is_in_snapshot;
    struct address_map *ids; /* the slice's, by the source's id and its space */
    struct defined_ids defined;
    GArray *frames;           /* the source's ids, in the order of the slice's */
    GArray *undefined;        /* scratch space of own_stack() */
    struct address_map *live; /* bytes by ledger and stack, during a snapshot */
};

static uint64_t pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

static void put(struct slice *slice, struct record record)
{
    record.time = slice->source->time - slice->start;
    replay_feed(slice->replay, &record);
}

/* 0 if it has none yet. */
static uint32_t known_id(const struct slice *slice, enum id_space space, uint32_t id)
{
    const uint32_t *own = id ? address_map_find(slice->ids, pair(space, id)) : NULL;
    return own ? *own : 0;
}

static uint32_t new_id(struct slice *slice, enum id_space space, uint32_t id)
{
    bool added;
    uint32_t *own = address_map_insert(slice->ids, pair(space, id), &added);
    return *own = ++slice->defined.last[space];
}

static uint32_t own_module(struct slice *slice, uint32_t id)
{
    uint32_t own = known_id(slice, ID_MODULE, id);
    if (own || !id)
        return own;
    const struct catalog_module *module = catalog_module(&slice->source->catalog, id);
    own = new_id(slice, ID_MODULE, id);
    put(slice, (struct record){RECORD_MODULE, .module = {own, module->path, module->build_id}});
    return own;
}

static uint32_t own_frame(struct slice *slice, uint32_t id)
{
    uint32_t own = known_id(slice, ID_FRAME, id);
    if (own)
        return own;
    const struct frame *frame = catalog_frame(&slice->source->catalog, id);
    uint32_t module = own_module(slice, frame->module);
    own = new_id(slice, ID_FRAME, id);
    g_array_append_val(slice->frames, id);
    put(slice, (struct record){RECORD_FRAME, .frame = {own, frame->kind, module, frame->address}});
    return own;
}

static uint32_t known_stack(const struct slice *slice, uint32_t id)
{
    return id < STACK_FIRST_ID ? id : known_id(slice, ID_STACK, id);
}

static uint32_t own_stack(struct slice *slice, uint32_t id)
{
    const struct catalog *catalog = &slice->source->catalog;
    uint32_t own;
    for (; !(own = known_stack(slice, id)) && id; id = catalog_stack(catalog, id)->caller)
        g_array_append_val(slice->undefined, id);
    while (slice->undefined->len) {
        id = g_array_index(slice->undefined, uint32_t, slice->undefined->len - 1);
        g_array_set_size(slice->undefined, slice->undefined->len - 1);
        uint32_t caller = own, frame = own_frame(slice, catalog_stack(catalog, id)->frame);
        own = new_id(slice, ID_STACK, id);
        put(slice, (struct record){RECORD_STACK, .stack = {own, caller, frame}});
    }
    return own;
}

static uint32_t own_string(struct slice *slice, uint32_t id)
{
    uint32_t own = known_id(slice, ID_STRING, id);
    if (own || !id)
        return own;
    own = new_id(slice, ID_STRING, id);
    put(slice,
        (struct record){RECORD_STRING, .string = {own, catalog_text(&slice->source->catalog, id)}});
    return own;
}

/* 0 for another image's. */
static uint32_t own_ledger(struct slice *slice, uint32_t id)
{
    struct ledger_record ledger = g_array_index(slice->source->ledgers, struct ledger_record, id);
    uint32_t own = ledger.image == slice->image ? known_id(slice, ID_LEDGER, id) : 0;
    if (own || ledger.image != slice->image)
        return own;
    ledger.id = new_id(slice, ID_LEDGER, id);
    ledger.image = OWN_IMAGE;
    put(slice, (struct record){RECORD_LEDGER, .ledger = ledger});
    return ledger.id;
}

static void copy_info(void *key, void *value, void *slice)
{
    put(slice, (struct record){RECORD_INFO, .info = {key, value}});
}

struct slice *slice_new(const struct slice_source *source, uint32_t image, struct replay *replay)
{
    struct slice *slice = g_new(struct slice, 1);
    *slice = (struct slice){
        .source = source,
        .replay = replay,
        .image = image,
        .start = source->time,
        .ids = address_map_new(sizeof(uint32_t)),
        .defined = NO_IDS_DEFINED,
        .frames = SLOTS_NEW(uint32_t),
        .undefined = SLOTS_NEW(uint32_t),
    };
    g_hash_table_foreach(source->catalog.info, copy_info, slice);
    const struct image *whole = catalog_image(&source->catalog, image);
    put(slice, (struct record){RECORD_IMAGE_START,
                               .image_start = {OWN_IMAGE, whole->pid, 0, IMAGE_ATTACHED,
                                               whole->name, whole->path, "", whole->place}});
    g_array_index(replay->catalog.images, struct image, OWN_IMAGE).mapped = whole->mapped;
    return slice;
}

void slice_free(struct slice *slice)
{
    address_map_free(slice->ids);
    g_clear_pointer(&slice->live, address_map_free);
    g_array_unref(slice->frames);
    g_array_unref(slice->undefined);
    g_free(slice);
}

static void begin_snapshot(struct slice *slice, struct record record)
{
    struct heap_snapshot_record *head = &record.heap_snapshot;
    slice->is_in_snapshot = slice->admits_snapshots && head->image == slice->image &&
                            head->trigger == SNAPSHOT_REQUESTED && head->time >= slice->start;
    if (!slice->is_in_snapshot)
        return;
    g_clear_pointer(&slice->live, address_map_free);
    slice->live = address_map_new(sizeof(uint64_t));
    for (guint id = 1; id < slice->replay->sites->len; id++) {
        const struct site *site = replay_site(slice->replay, id);
        bool added;
        uint64_t *bytes = address_map_insert(slice->live, pair(site->ledger, site->stack), &added);
        *bytes = (added ? 0 : *bytes) + site->live.bytes;
    }
    head->image = OWN_IMAGE;
    head->time -= slice->start;
    put(slice, record);
}

/* Both become 0 unless the slice knows both. */
static void keep_if_known(const struct slice *slice, uint32_t *ledger, uint32_t *stack)
{
    *stack = known_stack(slice, *stack);
    *ledger = *stack ? known_id(slice, ID_LEDGER, *ledger) : 0;
    *stack = *ledger ? *stack : 0;
}

/* The snapshot is of the whole heap, so a stack may have lost more than it has in the slice. */
static void feed_held(struct slice *slice, struct record record)
{
    struct held_record *held = &record.held;
    keep_if_known(slice, &held->ledger, &held->stack);
    keep_if_known(slice, &held->cause_ledger, &held->cause_stack);
    uint64_t *live =
        held->ledger ? address_map_find(slice->live, pair(held->ledger, held->stack)) : NULL;
    if (!live || !*live)
        return;
    if (held->state != REACHABLE) {
        if (held->bytes > *live) {
            held->count =
                MAX((uint64_t)((double)held->count * (double)*live / (double)held->bytes), 1);
            held->bytes = *live;
        }
        *live -= held->bytes;
    }
    put(slice, record);
}

/* Gives it the slice's ids. False if it is no part of the slice. */
static bool translate(struct slice *slice, struct record *record)
{
    switch (record->kind) {
    case RECORD_ALLOCATION:
    case RECORD_FAILURE:
        if (slice->is_sealed ||
            !(record->allocation.ledger = own_ledger(slice, record->allocation.ledger)))
            return false;
        record->allocation.stack = own_stack(slice, record->allocation.stack);
        return true;
    case RECORD_RELEASE:
        record->release.ledger = known_id(slice, ID_LEDGER, record->release.ledger);
        return record->release.ledger;
    case RECORD_RESIDENCY:
        record->residency.ledger = known_id(slice, ID_LEDGER, record->residency.ledger);
        return record->residency.ledger;
    case RECORD_MARK:
        if (slice->is_sealed || record->mark.image != slice->image)
            return false;
        record->mark.image = OWN_IMAGE;
        record->mark.stack = STACK_NONE;
        record->mark.text = own_string(slice, record->mark.text);
        return true;
    case RECORD_NOTE:
        if (record->note.image && record->note.image != slice->image)
            return false;
        record->note.image = 0;
        return true;
    case RECORD_HOLDER:
        keep_if_known(slice, &record->holder.ledger, &record->holder.stack);
        return slice->is_in_snapshot;
    default:
        return record->kind == RECORD_LOSS;
    }
}

void slice_feed(struct slice *slice, const struct record *record)
{
    struct record own = *record;
    if (record->kind == RECORD_PAUSE && record->pause.image == slice->image)
        slice->was_paused |= record->pause.is_paused && !slice->is_sealed;
    else if (record->kind == RECORD_HEAP_SNAPSHOT)
        begin_snapshot(slice, own);
    else if (record->kind == RECORD_HELD && slice->is_in_snapshot)
        feed_held(slice, own);
    else if (translate(slice, &own))
        put(slice, own);
}

void slice_seal(struct slice *slice)
{
    if (!slice->is_sealed)
        slice->was_paused |= catalog_image(&slice->source->catalog, slice->image)->is_paused;
    slice->is_sealed = true;
}

void slice_admit_snapshots(struct slice *slice)
{
    slice->admits_snapshots = true;
}

void slice_finish(struct slice *slice)
{
    const struct catalog *catalog = &slice->source->catalog;
    for (guint i = 0; i < slice->frames->len; i++) {
        const struct frame *frame =
            catalog_frame(catalog, g_array_index(slice->frames, uint32_t, i));
        if (frame->location_count)
            put(slice,
                (struct record){RECORD_SYMBOL,
                                .symbol = {i + 1, frame->location_count,
                                           catalog_location(catalog, frame->first_location)}});
    }
    put(slice, (struct record){.kind = RECORD_END});
}

bool slice_was_paused(const struct slice *slice)
{
    return slice->was_paused;
}
