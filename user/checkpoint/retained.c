#include "checkpoint/retained.h"

#include <signal.h>

#include "base/numbers.h"
#include "base/range_map.h"
#include "base/units.h"
#include "checkpoint/history.h"
#include "session/fields.h"

/* Of the images that have ended: by their peak, and again the latest that SIGKILL ended. */
#define ENDED_IMAGES 8
#define SNAPSHOTS_OF_A_KIND 2
#define FAILED_STACKS 16
#define PAST_NOTES 16

enum reading_role {
    LAST_OF_TICK,
    FIRST,
    HIGHEST,
};

/* A record replaces the one that has its key. */
struct key {
    uint32_t kind, id;
    uint64_t subject, detail;
};

struct entry {
    struct retained_record kept;
    struct key key;
    uint64_t serial; /* the replay's, when it came */
    GPtrArray *texts;
};

struct retained {
    const struct replay *replay;
    uint64_t end_time;
    GHashTable *entries;
    const struct record *record; /* that is being fed */
    uint64_t position;
    struct entry *snapshot;  /* the latest */
    GArray *snapshot_counts; /* by image: those that were asked for, and interim ones */
};

static guint hash_key(const void *pointer)
{
    const struct key *key = pointer;
    return ((g_int64_hash(&key->subject) * 31 + g_int64_hash(&key->detail)) * 31 + key->id) * 31 +
           key->kind;
}

static gboolean keys_equal(const void *a, const void *b)
{
    return !memcmp(a, b, sizeof(struct key));
}

static void free_entry(void *pointer)
{
    struct entry *entry = pointer;
    g_clear_pointer(&entry->kept.results, g_array_unref);
    g_ptr_array_unref(entry->texts);
    g_free(entry);
}

struct retained *retained_new(const struct replay *replay, uint64_t end_time)
{
    struct retained *retained = g_new(struct retained, 1);
    *retained = (struct retained){replay, end_time,
                                  g_hash_table_new_full(hash_key, keys_equal, NULL, free_entry),
                                  .snapshot_counts = SLOTS_NEW(uint32_t[2])};
    return retained;
}

void retained_free(struct retained *retained)
{
    g_hash_table_unref(retained->entries);
    g_array_unref(retained->snapshot_counts);
    g_free(retained);
}

static struct entry *keep(struct retained *retained, uint32_t id, uint64_t subject, uint64_t detail)
{
    struct entry *entry = g_new(struct entry, 1);
    *entry = (struct entry){{retained->position, .record = *retained->record},
                            {retained->record->kind, id, subject, detail},
                            retained->replay->next_serial,
                            g_ptr_array_new_with_free_func(g_free)};
    record_copy_texts(entry->texts, &entry->kept.record);
    g_hash_table_replace(retained->entries, &entry->key, entry);
    return entry;
}

static uint64_t value_of(const struct record *reading)
{
    return reading->kind == RECORD_RESERVE ? reading->reserve.bytes : reading->process_memory.rss;
}

static const struct record *find_reading(const struct retained *retained, enum record_kind kind,
                                         uint32_t id, enum reading_role role)
{
    const struct entry *entry =
        g_hash_table_lookup(retained->entries, &(struct key){kind, id, 0, role});
    return entry ? &entry->kept.record : NULL;
}

static void keep_reading(struct retained *retained, uint32_t id, uint32_t image)
{
    const struct record *record = retained->record;
    const struct record *highest = find_reading(retained, record->kind, id, HIGHEST);
    if (!highest)
        keep(retained, id, 0, FIRST);
    if (!highest || value_of(record) > value_of(highest))
        keep(retained, id, 0, HIGHEST);
    uint64_t tick =
        history_tick(catalog_image(&retained->replay->catalog, image), retained->end_time);
    keep(retained, id, record->time / tick, LAST_OF_TICK);
}

static void keep_snapshot(struct retained *retained, const struct heap_snapshot_record *head)
{
    bool is_interim = head->trigger == SNAPSHOT_INTERIM;
    slots_reaching(retained->snapshot_counts, head->image);
    uint32_t *counts = (uint32_t *)retained->snapshot_counts->data + 2 * (size_t)head->image;
    retained->snapshot =
        keep(retained, head->image, is_interim, counts[is_interim]++ % SNAPSHOTS_OF_A_KIND);
    retained->snapshot->kept.results = SLOTS_NEW(struct record);
}

static void keep_result(struct entry *snapshot, struct record result)
{
    record_copy_texts(snapshot->texts, &result);
    g_array_append_val(snapshot->kept.results, result);
}

void retained_feed(struct retained *retained, const struct record *record, uint64_t position)
{
    retained->record = record;
    retained->position = position;
    switch (record->kind) {
    case RECORD_INFO:
        keep(retained, 0, g_quark_from_string(record->info.key), 0);
        break;
    case RECORD_NOTE:
        keep(retained, record->note.image, g_quark_from_string(record->note.text), 0);
        break;
    case RECORD_IMAGE_START:
        keep(retained, record->image_start.id, 0, 0);
        break;
    case RECORD_IMAGE_END:
        keep(retained, record->image_end.id, 0, 0);
        break;
    case RECORD_SHUTDOWN:
        keep(retained, record->shutdown.image, 0, 0);
        break;
    case RECORD_PAUSE:
        keep(retained, record->pause.image, record->pause.is_paused, 0);
        break;
    case RECORD_MODULE_MAP:
        keep(retained, record->module_map.image, record->module_map.module,
             record->module_map.start - record->module_map.bias);
        break;
    case RECORD_LEDGER:
        keep(retained, record->ledger.id, 0, 0);
        break;
    case RECORD_FAILURE:
        keep(retained, record->allocation.ledger, record->allocation.stack % FAILED_STACKS, 0);
        break;
    case RECORD_PROCESS_MEMORY:
        keep_reading(retained, record->process_memory.image, record->process_memory.image);
        break;
    case RECORD_RESERVE:
        keep_reading(retained, record->reserve.ledger,
                     replay_ledger(retained->replay, record->reserve.ledger)->image);
        break;
    case RECORD_RESIDENCY:
        keep(retained, record->residency.ledger, record->residency.address, 0);
        break;
    case RECORD_OWNER:
        keep(retained, record->owner.ledger, record->owner.address, record->owner.owner);
        break;
    case RECORD_TENSOR:
        keep(retained, record->tensor.ledger, record->tensor.address, 0);
        break;
    case RECORD_TENSOR_TYPE:
        keep(retained, record->tensor_type.ledger, record->tensor_type.address, 0);
        break;
    case RECORD_HEAP_SNAPSHOT:
        keep_snapshot(retained, &record->heap_snapshot);
        break;
    default:
        if (record_belongs_to_snapshot(record->kind) && retained->snapshot)
            keep_result(retained->snapshot, *record);
    }
}

struct ranked_image {
    uint32_t id;
    uint64_t rank;
};

static int highest_first(const void *left, const void *right)
{
    const struct ranked_image *a = left, *b = right;
    return COMPARE(b->rank, a->rank) ?: COMPARE(a->id, b->id);
}

static void keep_highest(GArray *ranked, bool *is_kept)
{
    g_array_sort(ranked, highest_first);
    for (guint i = 0; i < MIN(ranked->len, ENDED_IMAGES); i++)
        is_kept[g_array_index(ranked, struct ranked_image, i).id] = true;
}

static uint64_t peak_of_image(const struct retained *retained, uint32_t id)
{
    const struct record *highest = find_reading(retained, RECORD_PROCESS_MEMORY, id, HIGHEST);
    uint64_t peak = highest ? value_of(highest) : 0;
    for (const struct ledger *ledger = replay_first_ledger(retained->replay, id); ledger;
         ledger = ledger->next_of_image)
        if (ledger->layer != LAYER_MAPPING)
            peak = MAX(peak, ledger->usage.peak_bytes);
    return peak;
}

bool *retained_choose_images(const struct retained *retained)
{
    const struct catalog *catalog = &retained->replay->catalog;
    bool *is_kept = g_new0(bool, catalog->images->len);
    g_autoptr(GArray) largest = SLOTS_NEW(struct ranked_image);
    g_autoptr(GArray) killed = SLOTS_NEW(struct ranked_image);
    for (uint32_t id = 1; id < catalog->images->len; id++) {
        const struct image *image = catalog_image(catalog, id);
        is_kept[id] =
            image->end_time == UINT64_MAX || id == 1 ||
            (image->pid == catalog_image(catalog, 1)->pid && image->end_reason != IMAGE_REPLACED);
        if (is_kept[id])
            continue;
        g_array_append_vals(largest, &(struct ranked_image){id, peak_of_image(retained, id)}, 1);
        if (image->end_reason == IMAGE_KILLED && image->status == SIGKILL)
            g_array_append_vals(killed, &(struct ranked_image){id, image->end_time}, 1);
    }
    keep_highest(largest, is_kept);
    keep_highest(killed, is_kept);
    return is_kept;
}

static bool describes_block(enum record_kind kind)
{
    return kind == RECORD_RESIDENCY || kind == RECORD_OWNER || kind == RECORD_TENSOR ||
           kind == RECORD_TENSOR_TYPE;
}

/* The address may have been given to another block since. */
static bool is_block_live(const struct replay *replay, const struct entry *entry)
{
    const struct ledger *ledger = replay_ledger(replay, entry->key.id);
    uint64_t address = entry->key.subject;
    const struct range *range = ledger->ranges ? range_map_next(ledger->ranges, address) : NULL;
    const struct block *block =
        range && range->start == address ? range->value : ledger_block(ledger, address);
    return block && block->serial < entry->serial;
}

/*
 * A note on a running image may still hold. Any other tells of events that are gone, so it no
 * longer makes the session incomplete, and only the latest of those are kept.
 */
static bool review_note(const struct catalog *catalog, struct entry *entry, const bool *is_kept,
                        unsigned *past_count)
{
    struct note_record *note = &entry->kept.record.note;
    if (note->image && catalog_image(catalog, note->image)->end_time == UINT64_MAX)
        return true;
    if (note->image && !is_kept[note->image] && note->kind != NOTE_GAP)
        return false;
    if (note->kind != NOTE_REMARK) {
        note->kind = NOTE_REMARK;
        note->text = g_strdup_printf("At %.0f s, before the events that are kept: %s",
                                     (double)entry->kept.record.time / NS_PER_SECOND, note->text);
        g_ptr_array_add(entry->texts, (char *)note->text);
    }
    return ++*past_count <= PAST_NOTES;
}

static int latest_first(const void *left, const void *right)
{
    const struct entry *a = *(void *const *)left, *b = *(void *const *)right;
    return COMPARE(b->kept.position, a->kept.position);
}

GPtrArray *retained_list(struct retained *retained, const bool *is_kept)
{
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    GHashTableIter each;
    g_hash_table_iter_init(&each, retained->entries);
    for (void *entry; g_hash_table_iter_next(&each, NULL, &entry);)
        g_ptr_array_add(all, entry);
    g_ptr_array_sort(all, latest_first);

    unsigned past_notes = 0;
    uint64_t later = 0; /* one reading can have several roles */
    for (guint i = 0; i < all->len; i++) {
        struct entry *entry = all->pdata[i];
        const struct record *record = &entry->kept.record;
        if (entry->kept.position == later ||
            (record->kind == RECORD_IMAGE_START && !is_kept[record->image_start.id]) ||
            (describes_block(record->kind) && !is_block_live(retained->replay, entry)) ||
            (record->kind == RECORD_NOTE &&
             !review_note(&retained->replay->catalog, entry, is_kept, &past_notes)))
            all->pdata[i] = NULL;
        later = entry->kept.position;
    }

    GPtrArray *list = g_ptr_array_new();
    for (int of_blocks = 0; of_blocks <= 1; of_blocks++) {
        for (guint i = all->len; i-- > 0;) {
            struct retained_record *kept = all->pdata[i];
            if (!kept || describes_block(kept->record.kind) != of_blocks)
                continue;
            kept->position = of_blocks ? UINT64_MAX : kept->position;
            g_ptr_array_add(list, kept);
        }
    }
    return list;
}
