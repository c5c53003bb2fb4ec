#include "collect/engine/ptrace/channel.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/units.h"
#include "collect/engine/ptrace/doorbell.h"
#include "collect/engine/ptrace/ring_source.h"

#define THREAD_BYTES PAGE_CEILING(sizeof(struct recorder_thread))
#define MIN_RING MAX(16 * KIB, PAGE_BYTES)
/* Most programs have a few busy threads, and those that have hundreds cannot afford large rings. */
#define LARGE_RINGS 8
#define SMALL_RING_SHARE 8
#define SLOTS_IN_A_SEGMENT 64

static uint64_t ring_size_for(const struct channel *channel, unsigned index)
{
    uint64_t size = channel->setup->ring_size / (index < LARGE_RINGS ? 1 : SMALL_RING_SHARE);
    return UINT64_C(1) << g_bit_storage(MAX(size, MIN_RING) - 1);
}

static uint64_t slot_bytes(uint64_t ring_size)
{
    return THREAD_BYTES + ring_size + PAGE_CEILING(RING_SLACK);
}

static struct channel_segment *last_segment(const struct channel *channel)
{
    return &g_array_index(channel->segments, struct channel_segment, channel->segments->len - 1);
}

/*
 * The first page is mapped alone and then grown, and later segments are duplicated from it. So they
 * keep its flags, even after mlockall(MCL_FUTURE), and need no descriptor in the process.
 * An exec ends that setting, so with `first` the segment is mapped whole.
 */
static bool map_in_process(struct channel *channel, struct channel_segment *segment,
                           struct injection *injection, struct first_memory *first, GError **error)
{
    if (first) {
        first->shared_size = segment->size;
        bool mapped = injection_map_first(injection, first, &channel->fd, error);
        segment->address = first->shared;
        return mapped;
    }
    uint64_t from, from_size = 0, result;
    if (channel->segments->len) {
        const struct channel_segment *last = last_segment(channel);
        segment->offset = last->offset + last->size - PAGE_BYTES;
        from = last->address + last->size - PAGE_BYTES;
    } else {
        from_size = PAGE_BYTES;
        if (!injection_share(injection, from_size, &from, &channel->fd, error) ||
            !INJECT(injection, &result, error, munlock, from, from_size) ||
            !INJECT(injection, &result, error, madvise, from, from_size, MADV_DONTDUMP))
            return false;
    }
    segment->address = from;
    if (ftruncate(channel->fd, (off_t)(segment->offset + segment->size)) != 0)
        return failure_errno(error, "cannot size its buffers");
    return segment->size == from_size || INJECT(injection, &segment->address, error, mremap, from,
                                                from_size, segment->size, MREMAP_MAYMOVE);
}

/* After a private page, which for the first segment holds the doorbell's entry. */
static bool map_here(const struct channel *channel, struct channel_segment *segment, GError **error)
{
    const int access = PROT_READ | PROT_WRITE;
    uint8_t *start = mmap(NULL, DOORBELL_ENTRY_OFFSET + segment->size, access,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED)
        return failure_errno(error, "cannot map its buffers");
    segment->bytes = start + DOORBELL_ENTRY_OFFSET;
    if (mmap(segment->bytes, segment->size, access, MAP_SHARED | MAP_FIXED, channel->fd,
             (off_t)segment->offset) != MAP_FAILED)
        return true;
    error_set_errno(error, "cannot map its buffers");
    munmap(start, DOORBELL_ENTRY_OFFSET + segment->size);
    return false;
}

/* The slots follow its first `head_size` bytes. */
static bool add_segment(struct channel *channel, uint64_t head_size, struct injection *injection,
                        struct first_memory *memory, GError **error)
{
    unsigned first = channel->slots->len, count = channel->setup->records ? SLOTS_IN_A_SEGMENT : 0;
    struct channel_segment segment = {.size = count ? head_size + PAGE_BYTES : PAGE_BYTES};
    for (unsigned i = 0; i < count; i++)
        segment.size += slot_bytes(ring_size_for(channel, first + i));
    if (!map_in_process(channel, &segment, injection, memory, error) ||
        !map_here(channel, &segment, error))
        return false;
    memcpy(segment.bytes, &segment.address, sizeof segment.address);
    if (!channel->process)
        channel->process = (struct recorder_process *)segment.bytes;
    if (count && channel->segments->len < MAX_SEGMENTS_MAPPED)
        channel->process->segments[channel->segments->len] =
            (struct address_span){segment.address, segment.address + segment.size};
    g_array_append_val(channel->segments, segment);

    for (uint64_t i = 0, offset = head_size; i < count; i++) {
        struct thread_slot slot = {
            .channel = channel,
            .thread = (struct recorder_thread *)(segment.bytes + offset),
            .ring = segment.bytes + offset + THREAD_BYTES,
            .ring_size = ring_size_for(channel, first + i),
            .address = segment.address + offset,
            .index = first + i,
        };
        g_ptr_array_add(channel->slots, g_memdup2(&slot, sizeof slot));
        offset += slot_bytes(slot.ring_size);
    }
    return true;
}

static void discard(const struct channel *channel, guint index, const void *from, uint64_t size)
{
    const struct channel_segment *segment =
        &g_array_index(channel->segments, struct channel_segment, index);
    fallocate(channel->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
              (off_t)segment->offset + ((const uint8_t *)from - segment->bytes), (off_t)size);
}

/* A thread may still be inside the recorder, so only what can safely read as zero goes. */
static void give_back_pages(const struct channel *channel)
{
    if (channel->slots->len)
        discard(channel, 0, channel->process->rule_cache,
                sizeof channel->process->rule_cache + sizeof channel->process->filter);
    for (guint i = 0; i < channel->slots->len; i++) {
        const struct thread_slot *slot = channel->slots->pdata[i];
        if (slot->tid)
            discard(channel, i / SLOTS_IN_A_SEGMENT, slot->ring, slot->ring_size);
    }
}

static void clear_channel(void *pointer)
{
    struct channel *channel = pointer;
    give_back_pages(channel);
    for (guint i = 0; i < channel->segments->len; i++) {
        const struct channel_segment *segment =
            &g_array_index(channel->segments, struct channel_segment, i);
        munmap(segment->bytes - DOORBELL_ENTRY_OFFSET, DOORBELL_ENTRY_OFFSET + segment->size);
    }
    close_fd(&channel->fd);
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
                             struct injection *injection, struct first_memory *first,
                             GError **error)
{
    struct channel *channel = g_atomic_rc_box_new0(struct channel);
    channel->setup = setup;
    channel->image = image;
    channel->segments = g_array_new(FALSE, FALSE, sizeof(struct channel_segment));
    channel->slots = g_ptr_array_new_with_free_func(g_free);
    channel->fd = -1;
    if (!add_segment(channel, PAGE_CEILING(sizeof *channel->process) + THREAD_BYTES, injection,
                     first, error)) {
        channel_unref(channel);
        return NULL;
    }

    struct recorder_process *process = channel->process;
    channel->address = last_segment(channel)->address;
    channel->mute_slot = channel->address + sizeof *process;
    process->recorder_id = setup->recorder_id;
    process->control.is_attached = true;
    process->uses_shared_clock =
        setup->records &&
        (setup->uses_shared_clock ||
         (first ? first->forbids_ticks : injection_finds_ticks_forbidden(injection)));
    for (unsigned row = 0; setup->records && row < setup->table->count; row++) {
        process->rows[row] = setup->table->probes[row].row;
        process->hooks_unmapping |= process->rows[row].action == ACTION_UNMAP;
    }
    doorbell_add(setup->doorbell, process, setup->records);
    channel->is_open = true;
    return channel;
}

void channel_close(struct channel *channel)
{
    if (channel->is_open)
        doorbell_remove(channel->setup->doorbell, channel->process);
    channel->is_open = false;
    for (int i = 0; i < CONTROL_REQUESTS; i++) {
        union control_request *request = &channel->process->control.requests[i];
        if (__atomic_exchange_n(&request->word, 0, __ATOMIC_SEQ_CST))
            futex_wake(&request->futex);
    }
    for (guint i = 0; i < channel->slots->len; i++)
        slot_close(channel->slots->pdata[i]);
}

static void prepare_thread(const struct channel *channel, const struct thread_slot *slot)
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
    thread->next_ask = RING_GROWTH_STEP;
    thread->random = (uint64_t)g_random_int() << 32 | g_random_int();
    if (settings->threshold)
        thread->filter = (uint32_t *)(channel->address + offsetof(struct recorder_process, filter));

    if (!settings->sample_interval) {
        thread->idle_limit = settings->threshold;
        channel->process->may_miss_code |= settings->threshold > MIN_CODE_BYTES;
        thread->capture.bytes_to_sample = INT64_MAX;
    }
}

struct thread_slot *channel_take_slot(struct channel *channel, pid_t tid,
                                      struct injection *injection, GError **error)
{
    guint index = 0;
    while (index < channel->slots->len &&
           g_atomic_int_get(&((struct thread_slot *)channel->slots->pdata[index])->is_taken))
        index++;
    if (index == channel->slots->len && !add_segment(channel, PAGE_BYTES, injection, NULL, error))
        return NULL;

    struct thread_slot *slot = channel->slots->pdata[index];
    slot->tid = tid;
    slot->is_closed = false;
    slot->is_taken = true;
    prepare_thread(channel, slot);
    if (index)
        channel->process->is_threaded = true;
    recording_add_source(channel->setup->recording, ring_source_new(slot));
    return slot;
}

void slot_close(struct thread_slot *slot)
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
    struct stat status;
    return fstat(channel->fd, &status) == 0 ? status.st_blocks * S_BLKSIZE : 0;
}

bool region_is_channel(const struct tracee *tracee, const struct region *region)
{
    /* Another memtrace's view of a channel lies elsewhere than the address in it. */
    uint64_t address = region->start;
    if (strcmp(region->path, SHARED_MEMORY_PATH) != 0)
        return false;
    /* One whose collector died before it had given it a size cannot be read, or is still blank. */
    tracee_read(tracee, region->start, &address, sizeof address);
    return !address || address == region->start;
}
