#include "collect/ptrace/channel.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/units.h"
#include "collect/ptrace/doorbell.h"
#include "collect/ptrace/ring_source.h"

#define PAGE (4 * KIB)
#define PAGES(bytes) (((bytes) + PAGE - 1) & ~(PAGE - 1))
#define THREAD_BYTES PAGES(sizeof(struct recorder_thread))
#define SMALLEST_RING (16 * KIB)
/* Most programs have a few busy threads, and those that have hundreds cannot afford large rings. */
#define LARGE_RINGS 8
#define SMALL_RING_SHARE 8
#define SLOTS_IN_A_SEGMENT 64

struct segment {
    uint8_t *bytes;
    uint64_t size;
    int fd;
};

static uint64_t ring_size_for(const struct channel *channel, unsigned index)
{
    uint64_t size = channel->setup->ring_size / (index < LARGE_RINGS ? 1 : SMALL_RING_SHARE);
    return UINT64_C(1) << g_bit_storage(MAX(size, SMALLEST_RING) - 1);
}

static uint64_t slot_bytes(uint64_t ring_size)
{
    return THREAD_BYTES + ring_size + PAGES(RING_SLACK);
}

/* Returns its first `head_size` bytes; the slots follow them. */
static void *add_segment(struct channel *channel, uint64_t head_size, struct injection *injection,
                         uint64_t *address, GError **error)
{
    struct segment segment = {.size = head_size};
    unsigned first = channel->slots->len;
    for (unsigned i = 0; i < SLOTS_IN_A_SEGMENT; i++)
        segment.size += slot_bytes(ring_size_for(channel, first + i));
    if (!injection_share(injection, segment.size, address, &segment.fd, error))
        return NULL;
    segment.bytes = mmap(NULL, segment.size, PROT_READ | PROT_WRITE, MAP_SHARED, segment.fd, 0);
    if (segment.bytes == MAP_FAILED) {
        error_set_errno(error, "cannot map its buffers");
        close(segment.fd);
        return NULL;
    }
    g_array_append_val(channel->segments, segment);
    memcpy(segment.bytes, address, sizeof *address);

    for (uint64_t i = 0, offset = head_size; i < SLOTS_IN_A_SEGMENT; i++) {
        struct slot slot = {
            .channel = channel,
            .thread = (struct recorder_thread *)(segment.bytes + offset),
            .ring = segment.bytes + offset + THREAD_BYTES,
            .ring_size = ring_size_for(channel, first + i),
            .address = *address + offset,
        };
        g_ptr_array_add(channel->slots, g_memdup2(&slot, sizeof slot));
        offset += slot_bytes(slot.ring_size);
    }
    return segment.bytes;
}

static void discard(const struct segment *segment, const void *from, uint64_t size)
{
    fallocate(segment->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
              (const uint8_t *)from - segment->bytes, (off_t)size);
}

/* A thread may still be inside the recorder, so only what can safely read as zero goes. */
static void give_back_pages(const struct channel *channel)
{
    const struct segment *segments = (const struct segment *)channel->segments->data;
    if (channel->process)
        discard(segments, channel->process->rule_cache,
                sizeof channel->process->rule_cache + sizeof channel->process->filter);
    for (guint i = 0; i < channel->slots->len; i++) {
        const struct slot *slot = channel->slots->pdata[i];
        if (slot->tid)
            discard(&segments[i / SLOTS_IN_A_SEGMENT], slot->ring, slot->ring_size);
    }
}

static void clear_channel(void *pointer)
{
    struct channel *channel = pointer;
    give_back_pages(channel);
    for (guint i = 0; i < channel->segments->len; i++) {
        const struct segment *segment = &g_array_index(channel->segments, struct segment, i);
        munmap(segment->bytes, segment->size);
        close(segment->fd);
    }
    g_array_unref(channel->segments);
    g_ptr_array_unref(channel->slots);
}

struct channel *channel_ref(struct channel *channel)
{
    return g_atomic_rc_box_acquire(channel);
}

void channel_unref(struct channel *channel)
{
    g_atomic_rc_box_release_full(channel, clear_channel);
}

struct channel *channel_open(const struct channel_setup *setup, uint32_t image,
                             struct injection *injection, GError **error)
{
    struct channel *channel = g_atomic_rc_box_new0(struct channel);
    channel->setup = setup;
    channel->image = image;
    channel->segments = g_array_new(FALSE, FALSE, sizeof(struct segment));
    channel->slots = g_ptr_array_new_with_free_func(g_free);
    struct recorder_process *process = channel->process =
        add_segment(channel, sizeof *process + THREAD_BYTES, injection, &channel->address, error);
    if (!process) {
        channel_unref(channel);
        return NULL;
    }

    channel->mute_slot = channel->address + sizeof *process;
    process->uses_shared_clock = setup->uses_shared_clock;
    for (unsigned row = 0; row < setup->table->count; row++) {
        process->rows[row] = setup->table->probes[row].row;
        process->hooks_unmapping |= process->rows[row].action == ACTION_UNMAP;
    }
    channel->doorbell = doorbell_start(process, setup->recording);
    return channel;
}

void channel_close(struct channel *channel)
{
    g_clear_pointer(&channel->doorbell, doorbell_stop);
    for (guint i = 0; i < channel->slots->len; i++)
        slot_close(channel->slots->pdata[i]);
}

static void prepare_thread(const struct channel *channel, const struct slot *slot)
{
    const struct capture_settings *settings = &channel->setup->settings;
    struct recorder_thread *thread = slot->thread;
    memset(thread, 0, offsetof(struct recorder_thread, known));
    thread->head = thread->tail = 0;
    thread->self = (struct recorder_thread *)slot->address;
    thread->recorder_id = channel->setup->recorder_id;
    thread->process = (struct recorder_process *)channel->address;
    thread->settings = *settings;
    thread->ring = (uint8_t *)(slot->address + THREAD_BYTES);
    thread->ring_size = slot->ring_size;
    thread->random = (uint64_t)g_random_int() << 32 | g_random_int();
    if (settings->threshold)
        thread->filter = (uint32_t *)(channel->address + offsetof(struct recorder_process, filter));

    thread->idle_limit = settings->threshold;
    if (settings->sample_interval)
        thread->idle_limit = MIN(settings->threshold, settings->step_sample_interval / 2);
    else
        thread->capture.bytes_to_sample = INT64_MAX;
}

struct slot *channel_take_slot(struct channel *channel, pid_t tid, struct injection *injection,
                               GError **error)
{
    guint index = 0;
    while (index < channel->slots->len &&
           g_atomic_int_get(&((struct slot *)channel->slots->pdata[index])->is_taken))
        index++;
    uint64_t address;
    if (index == channel->slots->len && !add_segment(channel, PAGE, injection, &address, error))
        return NULL;

    struct slot *slot = channel->slots->pdata[index];
    slot->tid = tid;
    slot->is_closed = false;
    slot->is_taken = true;
    prepare_thread(channel, slot);
    if (index)
        channel->process->is_threaded = true;
    recording_add_source(channel->setup->recording, ring_source_new(slot));
    return slot;
}

void slot_close(struct slot *slot)
{
    g_atomic_int_set(&slot->is_closed, true);
}

void channel_advance_clock(struct channel *channel)
{
    uint64_t *clock = &channel->process->clock, now = ticks_now();
    uint64_t seen = __atomic_load_n(clock, __ATOMIC_SEQ_CST);
    /* Bounded, as the process can write to the clock for ever. */
    for (int tries = 0; channel->process->uses_shared_clock && seen < now && tries < 1000; tries++)
        if (__atomic_compare_exchange_n(clock, &seen, now, false, __ATOMIC_SEQ_CST,
                                        __ATOMIC_SEQ_CST))
            break;
}

uint64_t channel_resident_bytes(const struct channel *channel)
{
    uint64_t bytes = 0;
    for (guint i = 0; i < channel->segments->len; i++) {
        struct stat status;
        if (fstat(g_array_index(channel->segments, struct segment, i).fd, &status) == 0)
            bytes += status.st_blocks * S_BLKSIZE;
    }
    return bytes;
}

bool region_is_channel(const struct image *image, const struct region *region)
{
    /* Another memtrace's view of a channel lies elsewhere than the address in it. */
    uint64_t address = region->start;
    if (strcmp(region->path, SHARED_MEMORY_PATH) != 0)
        return false;
    /* One whose collector died before it had given it a size cannot be read, or is still blank. */
    image_read(image, region->start, &address, sizeof address);
    return !address || address == region->start;
}
