#include "serve/tail.h"

#include "replay/batch.h"

struct tail {
    const char *session;
    struct session_reader *reader;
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

bool tail_advance(struct tail *tail, GError **error)
{
    session_reader_catch_up(tail->reader);
    g_mutex_lock(&tail->lock);
    bool is_sound = read_on(tail->reader, tail->state.replay, error);
    tail->state.lost_events = tail->state.replay->catalog.lost_events;
    tail->state.version++;
    g_mutex_unlock(&tail->lock);
    return is_sound;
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
