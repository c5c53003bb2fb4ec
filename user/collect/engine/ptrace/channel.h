/*
 * The memory that one image shares with memtrace, and the threads' slots in it. Unless the
 * program is new, it is one page,
 * grown and duplicated with mremap: so it keeps that page's flags, is neither locked nor dumped,
 * and needs no new descriptor. The first 8 threads get full rings and later ones an eighth, as most
 * programs have a few busy threads.
 */
#pragma once

#include "abi/recorder_memory.h"
#include "collect/engine/ptrace/tick_clock.h"
#include "collect/pipeline/recording.h"
#include "process/injection.h"

/* What all channels of a run have in common. */
struct channel_setup {
    bool records; /* or else it serves the control hooks alone, with one page and no slots */
    struct recording *recording;
    struct doorbell *doorbell;
    const struct probe_table *table;
    struct capture_settings settings;
    uint64_t recorder_id;
    uint64_t ring_size;
    bool uses_shared_clock;
    struct tick_clock *clock;
};

struct thread_slot {
    struct channel *channel;
    struct recorder_thread *thread; /* our view */
    uint8_t *ring;
    uint64_t ring_size;
    uint64_t address; /* the process's view of `thread`; the ring follows it */
    uint32_t index;
    pid_t tid;
    /* Atomic. The thread has ended; and then, its ring is drained and the slot is free. */
    int is_closed, is_taken;
};

/* A mapping of part of the channel's file. Its last page is the next one's first. */
struct channel_segment {
    uint8_t *bytes;
    uint64_t address, offset, size;
};

struct channel {
    const struct channel_setup *setup;
    uint32_t image;
    struct recorder_process *process; /* our view */
    uint64_t address;                 /* the process's */
    uint64_t mute_slot;               /* for threads that must record nothing */
    int fd;
    GArray *segments; /* struct channel_segment */
    GPtrArray *slots;
    bool is_open;
    uint64_t losses_taken, round; /* the recording thread's */
};

/* `first` is for a new program, and has its code_size set; or else it is NULL. */
struct channel *channel_open(const struct channel_setup *setup, uint32_t image,
                             struct injection *injection, struct first_memory *first,
                             GError **error);
/* From now on the recorder only passes calls through. */
void channel_close(struct channel *channel);
/* From any thread. */
struct channel *channel_ref(struct channel *channel);
void channel_unref(struct channel *channel);

/* A slot whose events go to the recording until slot_close(). Needs `injection` to grow. */
struct thread_slot *channel_take_slot(struct channel *channel, pid_t tid,
                                      struct injection *injection, GError **error);
void slot_close(struct thread_slot *slot);

/* Makes events that follow sort after all that the recording has been told so far. */
void channel_advance_clock(struct channel *channel);
uint64_t channel_resident_bytes(const struct channel *channel);
/* Whether a region is a channel's, perhaps one left by a parent or an earlier attach. */
bool region_is_channel(const struct tracee *tracee, const struct region *region);
