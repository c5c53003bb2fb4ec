#include "replay/live.h"

#define BATCH_RECORDS 1024
#define MOST_WAITING_RECORDS (1024 * BATCH_RECORDS)

struct live_replay {
    GMutex lock; /* guards the replay */
    struct replay *replay;

    /* The feeder's own. */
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

static void keep_text(struct live_replay *live, const char **text)
{
    char *copy = g_strdup(*text);
    g_ptr_array_add(live->copies, copy);
    *text = copy;
}

static void keep_locations(struct live_replay *live, struct symbol_record *symbol)
{
    struct source_location *copy = g_memdup2(symbol->locations, symbol->count * sizeof *copy);
    g_ptr_array_add(live->copies, copy);
    symbol->locations = copy;
    for (uint32_t i = 0; i < symbol->count; i++) {
        keep_text(live, &copy[i].function);
        keep_text(live, &copy[i].file);
    }
}

static void keep_texts(struct live_replay *live, struct record *record)
{
    switch (record->kind) {
    case RECORD_INFO:
        keep_text(live, &record->info.key);
        keep_text(live, &record->info.value);
        break;
    case RECORD_NOTE:
        keep_text(live, &record->note.text);
        break;
    case RECORD_IMAGE_START:
        keep_text(live, &record->image_start.name);
        keep_text(live, &record->image_start.path);
        keep_text(live, &record->image_start.command_line);
        break;
    case RECORD_MODULE:
        keep_text(live, &record->module.path);
        keep_text(live, &record->module.build_id);
        break;
    case RECORD_SYMBOL:
        keep_locations(live, &record->symbol);
        break;
    case RECORD_LEDGER:
        keep_text(live, &record->ledger.device);
        break;
    case RECORD_STRING:
        keep_text(live, &record->string.text);
        break;
    default:
        break;
    }
}

static void apply_waiting(struct live_replay *live, bool may_wait)
{
    if (may_wait)
        g_mutex_lock(&live->lock);
    else if (!g_mutex_trylock(&live->lock))
        return;
    replay_feed_all(live->replay, live->waiting, live->count);
    g_mutex_unlock(&live->lock);
    live->count = 0;
    g_ptr_array_set_size(live->copies, 0);
}

static void take_record(void *state, const struct record *record)
{
    struct live_replay *live = state;
    if (live->count == live->capacity) {
        live->capacity = MAX(2 * live->capacity, BATCH_RECORDS);
        live->waiting = g_renew(struct record, live->waiting, live->capacity);
    }
    live->waiting[live->count] = *record;
    keep_texts(live, &live->waiting[live->count++]);
    if (live->count % BATCH_RECORDS == 0)
        apply_waiting(live, live->count >= MOST_WAITING_RECORDS);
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
