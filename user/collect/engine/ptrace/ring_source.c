#include "collect/engine/ptrace/ring_source.h"

#include <string.h>

#include "base/units.h"
#include "collect/engine/ptrace/doorbell.h"

/* The recorder is told of room after each such part of its ring. */
#define RING_PARTS 8
/* An event stamped further ahead of our clock than this is damaged. */
#define MAX_LEAD NS_PER_SECOND
#define MAX_SHORTFALL_NS 100
#define PREFETCH_DISTANCE 512

struct ring_source {
    struct event_source source;
    struct thread_slot *slot;
    const struct tick_clock *clock;
    uint64_t head, tail, told_tail, unsound_head;
    int64_t shortfall;  /* see settle_duration() */
    struct event event; /* a copy, as the process can change the ring at any time */
};

static void tell_of_room(struct ring_source *ring)
{
    struct recorder_thread *thread = ring->slot->thread;
    ring->told_tail = ring->tail;
    __atomic_store_n(&thread->tail, ring->tail, __ATOMIC_SEQ_CST);
    /* Not at the first free byte, or the two would do little but wake each other. */
    if (ring->head - ring->tail <= ring->slot->ring_size / 2 &&
        __atomic_load_n(&thread->is_waiting, __ATOMIC_SEQ_CST)) {
        __atomic_store_n(&thread->is_waiting, false, __ATOMIC_SEQ_CST);
        futex_wake(&thread->is_waiting);
    }
}

/* For a ring that the program has written over. */
static bool skip_all(struct ring_source *ring)
{
    ring->source.lost_events++;
    ring->tail = ring->head;
    tell_of_room(ring);
    return false;
}

/*
 * The recorder has subtracted its mean cost, so a short call can come out below zero. That is
 * carried to the next heap call, as rounding it up would inflate the sum.
 */
static uint64_t settle_duration(struct ring_source *ring, const struct event *event)
{
    int64_t duration = tick_clock_span(ring->clock, (int64_t)event->words[VALUE_DURATION]);
    if (event->header.value_count > SAMPLE_VALUES)
        return MAX(duration, 0);
    if (duration <= ring->shortfall) {
        ring->shortfall = MIN(ring->shortfall - MAX(duration, -MAX_SHORTFALL_NS), MAX_SHORTFALL_NS);
        return 0;
    }
    duration -= ring->shortfall;
    ring->shortfall = 0;
    return duration;
}

static bool advance(struct event_source *source)
{
    struct ring_source *ring = (struct ring_source *)source;
    const struct thread_slot *slot = ring->slot;
    source->current.event = NULL;
    if (ring->tail - ring->told_tail >= slot->ring_size / RING_PARTS ||
        (ring->tail == ring->head && ring->tail != ring->told_tail))
        tell_of_room(ring);
    if (ring->tail == ring->head)
        return false;

    const uint8_t *bytes = slot->ring + (ring->tail & (slot->ring_size - 1));
    const volatile uint64_t *words = (const uint64_t *)(bytes + sizeof(struct event_header));
    struct event *event = &ring->event;
    __builtin_prefetch(bytes + PREFETCH_DISTANCE);
    memcpy(&event->header, bytes, sizeof event->header);
    __atomic_signal_fence(__ATOMIC_SEQ_CST); /* so that the copy is what gets checked */
    unsigned count = event->header.value_count + event->header.frame_count;
    uint64_t next =
        ring_advance(ring->tail, sizeof event->header + count * sizeof *words, slot->ring_size);
    if (!count || event->header.value_count > VALUE_COUNT ||
        event->header.frame_count > MAX_FRAMES || next - ring->tail > ring->head - ring->tail)
        return skip_all(ring);
    for (unsigned i = 0; i < count; i++)
        event->words[i] = words[i];
    if (event->header.flags & EVENT_RETURN)
        event->words[VALUE_DURATION] = settle_duration(ring, event);

    ring->tail = next;
    source->current.event = event;
    source->current.time = tick_clock_time(ring->clock, event->header.time);
    return true;
}

/* It was sent before this round began, whatever its stamp says. */
static void restamp_held_event(struct ring_source *ring, uint64_t horizon)
{
    uint64_t time = tick_clock_time(ring->clock, ring->event.header.time);
    ring->source.current.time = MIN(time, horizon);
    /* Each such event would hold up its ring for a round. */
    if (time > horizon + MAX_LEAD) {
        ring->source.current.event = NULL;
        skip_all(ring);
    }
}

static bool refill(struct event_source *source, uint64_t horizon)
{
    struct ring_source *ring = (struct ring_source *)source;
    struct thread_slot *slot = ring->slot;
    struct channel *channel = slot->channel;
    bool is_open = !g_atomic_int_get(&slot->is_closed);
    tick_clock_follow(channel->setup->clock, horizon);
    if (channel->round != horizon) {
        channel->round = horizon;
        channel_advance_clock(channel);
        channel->process->heartbeat++;
    }

    /* The short way reads no clock, so a thread that has gone quiet would keep a wide interval. */
    if (channel->setup->settings.sample_budget && slot->thread->quick_limit)
        __atomic_store_n(&slot->thread->quick_limit, 0, __ATOMIC_RELAXED);

    uint64_t head = __atomic_load_n(&slot->thread->head, __ATOMIC_SEQ_CST);
    bool is_sound = head - ring->tail <= slot->ring_size && head % sizeof(uint64_t) == 0;
    source->lost_events += !is_sound && head != ring->unsound_head;
    if (is_sound)
        ring->head = head;
    else
        ring->unsound_head = head;
    source->is_busy = ring->head - ring->tail > slot->ring_size / RING_PARTS;

    uint64_t losses = __atomic_load_n(&channel->process->lost_events, __ATOMIC_RELAXED);
    source->lost_events += losses - channel->losses_taken;
    channel->losses_taken = losses;
    if (source->current.event)
        restamp_held_event(ring, horizon);
    return is_open;
}

static void free_source(struct event_source *source)
{
    struct ring_source *ring = (struct ring_source *)source;
    struct channel *channel = ring->slot->channel;
    g_atomic_int_set(&ring->slot->is_taken, false);
    channel_unref(channel);
    g_free(ring);
}

struct event_source *ring_source_new(struct thread_slot *slot)
{
    struct ring_source *ring = g_new0(struct ring_source, 1);
    ring->source.refill = refill;
    ring->source.advance = advance;
    ring->source.free = free_source;
    ring->source.current.image = slot->channel->image;
    ring->source.current.thread = slot->tid;
    ring->slot = slot;
    ring->clock = channel_ref(slot->channel)->setup->clock;
    return &ring->source;
}
