#include "collect/engine/uprobe/perf_source.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <malloc.h>
#include <string.h>

#include "base/units.h"

#define MAX_DEFAULT (8 * MIB)
#define MIN_DEFAULT (256 * KIB)
#define DEFAULT_TOTAL (256 * MIB)
#define SAMPLE_HEAD offsetof(struct bpf_sample, event.words)
/* The room that a larger batch took is given back once the batches have long been small. */
#define SMALL_BATCH (256 * KIB)
#define CALM_ROUNDS 100

struct entry {
    uint64_t time;
    uint64_t offset;
};

struct batch {
    GByteArray *samples;
    GArray *entries;
};

struct perf_source {
    struct event_source source;
    struct perf_buffer *buffer;
    uint64_t buffer_size;
    struct bpf_shared *shared;
    uint64_t lost_before;
    struct batch batch, spare;
    guint next; /* entry */
    unsigned rounds_to_shrink;
};

static struct batch new_batch(void)
{
    return (struct batch){g_byte_array_new(), g_array_new(FALSE, FALSE, sizeof(struct entry))};
}

static void free_batch(struct batch *batch)
{
    g_byte_array_unref(batch->samples);
    g_array_unref(batch->entries);
}

static size_t sample_size(const struct event_header *header)
{
    return SAMPLE_HEAD + ((size_t)header->value_count + header->frame_count) * sizeof(uint64_t);
}

static void add_sample(struct batch *batch, const void *sample)
{
    struct event_header header; /* perf aligns a sample to 4 bytes only */
    memcpy(&header, (const char *)sample + offsetof(struct bpf_sample, event), sizeof header);
    struct entry entry = {header.time, batch->samples->len};
    g_array_append_val(batch->entries, entry);
    g_byte_array_append(batch->samples, sample, sample_size(&header));
}

static enum bpf_perf_event_ret take_record(void *context, G_GNUC_UNUSED int cpu,
                                           struct perf_event_header *record)
{
    struct perf_source *perf = context;
    if (record->type == PERF_RECORD_SAMPLE)
        add_sample(&perf->batch, (char *)(record + 1) + sizeof(uint32_t));
    return LIBBPF_PERF_EVENT_CONT;
}

static int compare_times(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return (a->time > b->time) - (a->time < b->time);
}

static bool advance(struct event_source *source)
{
    struct perf_source *perf = (struct perf_source *)source;
    source->current.event = NULL;
    if (perf->next == perf->batch.entries->len)
        return false;
    const struct entry *entry = &g_array_index(perf->batch.entries, struct entry, perf->next++);
    struct bpf_sample *sample = (void *)(perf->batch.samples->data + entry->offset);
    /* The probes' usual cost has been taken off, and a quick call can come out below 0. */
    if ((sample->event.header.flags & EVENT_RETURN) &&
        (int64_t)sample->event.words[VALUE_DURATION] < 0)
        sample->event.words[VALUE_DURATION] = 0;
    source->current =
        (struct source_event){entry->time, sample->image, sample->thread, &sample->event};
    return true;
}

static void renew_spare(struct perf_source *perf)
{
    free_batch(&perf->spare);
    perf->spare = new_batch();
    malloc_trim(0);
}

static bool refill(struct event_source *source, G_GNUC_UNUSED uint64_t horizon)
{
    struct perf_source *perf = (struct perf_source *)source;
    /* What the last round left is sorted again with the new, as another CPU may have older. */
    struct batch old = perf->batch;
    perf->batch = perf->spare;
    perf->spare = old;
    g_byte_array_set_size(perf->batch.samples, 0);
    g_array_set_size(perf->batch.entries, 0);
    for (guint i = perf->next - (source->current.event != NULL); i < old.entries->len; i++)
        add_sample(&perf->batch,
                   old.samples->data + g_array_index(old.entries, struct entry, i).offset);
    source->current.event = NULL;
    perf->next = 0;

    /* The bytes count until their room is free, as this thread may be preempted at any moment. */
    uint64_t waiting = __atomic_load_n(&perf->shared->load.bytes, __ATOMIC_RELAXED);
    perf_buffer__consume(perf->buffer);
    __atomic_fetch_sub(&perf->shared->load.bytes, waiting, __ATOMIC_RELAXED);
    g_array_sort(perf->batch.entries, compare_times);
    if (perf->batch.samples->len > SMALL_BATCH)
        perf->rounds_to_shrink = CALM_ROUNDS;
    else if (perf->rounds_to_shrink && --perf->rounds_to_shrink < 2) /* each batch in its turn */
        renew_spare(perf);
    source->is_busy = perf->batch.samples->len > perf->buffer_size / 8;
    uint64_t lost = __atomic_load_n(&perf->shared->lost_events, __ATOMIC_RELAXED);
    source->lost_events += lost - perf->lost_before;
    perf->lost_before = lost;
    return true;
}

static void free_source(struct event_source *source)
{
    struct perf_source *perf = (struct perf_source *)source;
    perf_buffer__free(perf->buffer);
    free_batch(&perf->batch);
    free_batch(&perf->spare);
    g_free(perf);
}

static bool map_buffers(struct perf_source *perf, int events_map, uint64_t size)
{
    size_t pages = size <= PAGE_BYTES ? 1 : (size_t)1 << g_bit_storage((size - 1) / PAGE_BYTES);
    perf->buffer_size = pages * PAGE_BYTES;
    /* The recording thread comes by on a timer; a wake-up for each event would cost the target. */
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attributes,
        .config = PERF_COUNT_SW_BPF_OUTPUT,
        .sample_type = PERF_SAMPLE_RAW,
        .sample_period = 1,
    };
    perf->buffer = perf_buffer__new_raw(events_map, pages, &attributes, take_record, perf, NULL);
    return perf->buffer;
}

struct event_source *perf_source_new(int events_map, uint64_t buffer_size,
                                     struct bpf_shared *shared, GError **error)
{
    struct perf_source *perf = g_new(struct perf_source, 1);
    *perf = (struct perf_source){
        .source = {.refill = refill, .advance = advance, .free = free_source},
        .shared = shared,
        .batch = new_batch(),
        .spare = new_batch(),
    };
    uint64_t size = buffer_size
                        ? buffer_size
                        : CLAMP(DEFAULT_TOTAL / g_get_num_processors(), MIN_DEFAULT, MAX_DEFAULT);
    /* Without CAP_IPC_LOCK the buffers count as locked memory, of which there is little. */
    for (; !map_buffers(perf, events_map, size); size /= 2) {
        if (buffer_size || size <= MIN_DEFAULT) {
            error_set(error, errno,
                      "cannot map %s of buffer for each CPU: %s; lower "
                      "--buffer-size, or raise 'ulimit -l'",
                      SIZE_TEXT(size), g_strerror(errno));
            free_source(&perf->source);
            return NULL;
        }
    }
    /* All may go to one CPU, and the rest is for the events that cannot be left out. */
    shared->load.limit = perf->buffer_size / 2;
    return &perf->source;
}
