#include "analyzers/compare/launch_log.h"

#include <string.h>

#include "analyzers/core/analyzer.h"

#define NOT_KEPT UINT32_MAX

struct thread_log {
    uint64_t key;                  /* its image and thread */
    uint64_t first[LEVEL_COUNT];   /* how many launches of any thread came before its first */
    GArray *launches[LEVEL_COUNT]; /* of struct logged_launch */
    GArray *open_operators;        /* indexes, outermost first */
    uint64_t since_kernel[LAYER_COUNT];
};

struct launch_log {
    GHashTable *threads;
    struct thread_log *latest;
    uint64_t counts[LEVEL_COUNT];
};

static void free_thread(void *pointer)
{
    struct thread_log *thread = pointer;
    for (enum launch_level level = 0; level < LEVEL_COUNT; level++)
        g_array_unref(thread->launches[level]);
    g_array_unref(thread->open_operators);
    g_free(thread);
}

static struct thread_log *thread_log(struct launch_log *log, uint32_t image, uint32_t id)
{
    uint64_t key = (uint64_t)image << 32 | id;
    if (!log->latest || log->latest->key != key)
        log->latest = g_hash_table_lookup(log->threads, &key);
    if (!log->latest) {
        log->latest = g_new(struct thread_log, 1);
        *log->latest = (struct thread_log){
            .key = key,
            .launches = {SLOTS_NEW(struct logged_launch), SLOTS_NEW(struct logged_launch)},
            .open_operators = SLOTS_NEW(uint32_t)};
        g_hash_table_add(log->threads, log->latest);
    }
    return log->latest;
}

static void changed(void *log, const struct replay *replay, const struct change *change)
{
    bool allocated = change->cause == CHANGE_ALLOCATED;
    if ((!allocated && change->cause != CHANGE_RELEASED) || site_is_sampled(change->site))
        return;
    struct thread_log *thread = thread_log(
        log, change->ledger->image, allocated ? change->block->thread : replay->releasing_thread);
    uint64_t net = allocated ? change->bytes : -change->bytes;
    thread->since_kernel[change->ledger->layer] += net;

    const GArray *open = thread->open_operators;
    uint32_t index = open->len ? g_array_index(open, uint32_t, open->len - 1) : NOT_KEPT;
    if (index != NOT_KEPT)
        g_array_index(thread->launches[LEVEL_OPERATOR], struct logged_launch, index)
            .net_bytes[change->ledger->layer] += net;
}

/* Returns its index in the thread's log. */
static uint32_t keep(struct launch_log *log, struct thread_log *thread, enum launch_level level,
                     const struct logged_launch *launch)
{
    GArray *launches = thread->launches[level];
    if (!launches->len)
        thread->first[level] = log->counts[level];
    if (log->counts[level]++ >= MAX_LOGGED_LAUNCHES)
        return NOT_KEPT;
    return g_array_append_vals(launches, launch, 1)->len - 1;
}

static void launched(void *log, G_GNUC_UNUSED const struct replay *replay,
                     const struct record *record)
{
    if (record->kind != RECORD_LAUNCH)
        return;
    struct thread_log *thread = thread_log(log, record->launch.image, record->launch.thread);
    struct logged_launch launch = {.name = record->launch.name, .stack = record->launch.stack};
    GArray *open = thread->open_operators;
    if (record->launch.kind == LAUNCH_OPERATOR) {
        uint32_t index = keep(log, thread, LEVEL_OPERATOR, &launch);
        g_array_append_val(open, index);
    } else if (record->launch.kind == LAUNCH_OPERATOR_END) {
        g_array_set_size(open, MAX(open->len, 1) - 1);
    } else {
        memcpy(launch.net_bytes, thread->since_kernel, sizeof launch.net_bytes);
        memset(thread->since_kernel, 0, sizeof thread->since_kernel);
        keep(log, thread, LEVEL_KERNEL, &launch);
    }
}

struct launch_log *launch_log_start(struct replay *replay)
{
    struct launch_log *log = g_new0(struct launch_log, 1);
    log->threads = g_hash_table_new_full(g_int64_hash, g_int64_equal, free_thread, NULL);
    replay_observe(replay, (struct observer){.changed = changed, .record = launched, .state = log});
    return log;
}

void launch_log_free(struct launch_log *log)
{
    g_hash_table_unref(log->threads);
    g_free(log);
}

uint64_t launch_log_count(const struct launch_log *log, enum launch_level level)
{
    return log->counts[level];
}

static int compare_threads(const void *left, const void *right, void *level)
{
    const struct thread_log *a = left, *b = right;
    enum launch_level of = *(enum launch_level *)level;
    return COMPARE(a->key >> 32, b->key >> 32) ?: COMPARE(a->first[of], b->first[of]);
}

GPtrArray *launch_log_sequence(const struct launch_log *log, enum launch_level level)
{
    g_autoptr(GList) threads =
        g_list_sort_with_data(g_hash_table_get_keys(log->threads), compare_threads, &level);
    GPtrArray *sequence = g_ptr_array_new();
    for (const GList *link = threads; link; link = link->next) {
        GArray *launches = ((struct thread_log *)link->data)->launches[level];
        for (guint i = 0; i < launches->len; i++)
            g_ptr_array_add(sequence, &g_array_index(launches, struct logged_launch, i));
    }
    return sequence;
}
