#include "replay/live.h"

#include "session/fields.h"

#define BATCH_RECORDS 1024
#define MAX_WAITING_RECORDS (1024 * BATCH_RECORDS)

struct live_replay {
    GMutex lock; /* guards the replay */
    struct replay *replay;

    /* The feeder's own. */
    bool ignores_shutdown;
    struct record *waiting;
    size_t count, capacity;
    GPtrArray *copies; /* of what the waiting records point to */
};

struct live_replay *live_replay_new(void)
{
    struct live_replay *live = g_new0(struct live_replay, 1);
    g_mutex_init(&live->lock);
    live->replay = replay_new(WHOLE_SESSION);
    live->copies = g_ptr_array_new_with_free_func(g_free);
    return live;
}

void live_replay_free(struct live_replay *live)
{
    g_mutex_clear(&live->lock);
    replay_free(live->replay);
    g_free(live->waiting);
    g_ptr_array_unref(live->copies);
    g_free(live);
}

void live_replay_ignore_shutdown(struct live_replay *live)
{
    live->ignores_shutdown = true;
}

static void apply_waiting(struct live_replay *live, bool may_wait)
{
    if (may_wait)
        g_mutex_lock(&live->lock);
    else if (!g_mutex_trylock(&live->lock))
        return;
    for (size_t i = 0; i < live->count; i++)
        replay_feed(live->replay, &live->waiting[i]);
    g_mutex_unlock(&live->lock);
    live->count = 0;
    g_ptr_array_set_size(live->copies, 0);
}

static void take_record(void *state, const struct record *record)
{
    struct live_replay *live = state;
    if (record->kind == RECORD_SHUTDOWN && live->ignores_shutdown)
        return;
    if (live->count == live->capacity) {
        live->capacity = MAX(2 * live->capacity, BATCH_RECORDS);
        live->waiting = g_renew(struct record, live->waiting, live->capacity);
    }
    live->waiting[live->count] = *record;
    record_copy_texts(live->copies, &live->waiting[live->count++]);
    if (live->count % BATCH_RECORDS == 0)
        apply_waiting(live, live->count >= MAX_WAITING_RECORDS);
}

static void publish(void *state)
{
    apply_waiting(state, false);
}

struct record_tap live_replay_tap(struct live_replay *live)
{
    return (struct record_tap){take_record, publish, live};
}

struct replay *live_replay_lock(struct live_replay *live)
{
    g_mutex_lock(&live->lock);
    return live->replay;
}

void live_replay_unlock(struct live_replay *live)
{
    g_mutex_unlock(&live->lock);
}

void live_replay_settle(struct live_replay *live)
{
    apply_waiting(live, true);
}
