#include "serve/tail.h"

#include <malloc.h>

#include "base/units.h"
#include "replay/batch.h"

/* So that reading the session anew takes a twentieth of the time at most. */
#define REST_FACTOR 19

struct tail {
    const char *session;
    struct session_reader *reader;
    uint64_t next_reopening;
    GMutex lock; /* guards `state` */
    struct tail_state state;
};

static void note_memory(void *memory, G_GNUC_UNUSED const struct replay *replay,
                        const struct record *record)
{
    if (record->kind == RECORD_PROCESS_MEMORY && record->process_memory.rss)
        *SLOT(memory, struct process_memory_record, record->process_memory.image) =
            record->process_memory;
}

static struct tail_state state_new(void)
{
    struct tail_state state = {replay_new(WHOLE_SESSION),
                               .memory = SLOTS_NEW(struct process_memory_record)};
    state.at_peak = peaks_start(state.replay, PEAK_TOTAL, ALL_LAYERS);
    replay_observe(state.replay, (struct observer){.record = note_memory, .state = state.memory});
    return state;
}

static void state_clear(struct tail_state *state)
{
    peaks_free(state->at_peak);
    replay_free(state->replay);
    g_array_unref(state->memory);
}

struct tail *tail_open(const char *session, GError **error)
{
    struct session_reader *reader = session_reader_open(session, error);
    if (!reader)
        return NULL;
    struct tail *tail = g_new(struct tail, 1);
    *tail = (struct tail){session, reader, .state = state_new()};
    g_mutex_init(&tail->lock);
    return tail;
}

static bool read_on(struct session_reader *reader, struct replay *replay, GError **error)
{
    struct read_ahead *ahead = read_ahead_start(reader);
    for (struct record_batch *batch; (batch = read_ahead_next(ahead));)
        replay_feed_packed(replay, batch);
    const char *detail;
    if (session_reader_state(reader, &detail) == SESSION_DAMAGED)
        return failure(error, "%s", detail);
    /* That it has no end yet does not make it incomplete. */
    replay->is_running = replay->ended = true;
    return true;
}

/* A new replay lacks what the session has dropped. Readers have the old one meanwhile. */
static bool reopen(struct tail *tail, GError **error)
{
    uint64_t start = monotonic_ns();
    OWNED(session_reader) *reader = session_reader_open(tail->session, error);
    if (!reader)
        return false;
    struct tail_state state = state_new();
    bool is_sound = read_on(reader, state.replay, error);
    if (is_sound) {
        session_reader_free(tail->reader);
        tail->reader = g_steal_pointer(&reader);
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&tail->lock);
        struct tail_state old = tail->state;
        tail->state = state;
        tail->state.version = old.version + 1;
        state = old;
    }
    state_clear(&state);
    malloc_trim(0);
    uint64_t now = monotonic_ns();
    tail->next_reopening = now + REST_FACTOR * (now - start);
    return is_sound;
}

bool tail_advance(struct tail *tail, GError **error)
{
    session_reader_catch_up(tail->reader);
    /* It may have fallen so far behind that its next events are gone. */
    bool is_stuck = session_reader_state(tail->reader, NULL) == SESSION_DAMAGED;
    if (session_reader_is_outdated(tail->reader) &&
        (is_stuck || monotonic_ns() >= tail->next_reopening))
        return reopen(tail, error);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&tail->lock);
    tail->state.version++;
    return read_on(tail->reader, tail->state.replay, error);
}

const struct tail_state *tail_lock(struct tail *tail)
{
    g_mutex_lock(&tail->lock);
    return &tail->state;
}

void tail_unlock(struct tail *tail)
{
    g_mutex_unlock(&tail->lock);
}
