/* MEMORY LIMIT */
#include "analyzers/usage/memory_limits.h"

#include "session/late_kill.h"

static void clear_history(void *history)
{
    series_clear(&((struct limit_history *)history)->used);
}

static void *start(struct analysis *analysis)
{
    struct memory_limits limits = {
        analysis_slots(analysis, sizeof(struct limit_history), clear_history)};
    return analysis->limits = ANALYSIS_COPY(analysis, limits);
}

uint64_t host_allocated_bytes(const struct replay *replay, uint32_t image)
{
    uint64_t bytes = 0;
    for (const struct ledger *ledger = replay_first_ledger(replay, image); ledger;
         ledger = ledger->next_of_image)
        if (ledger->layer == LAYER_HEAP || ledger->layer == LAYER_MAPPING)
            bytes += excess(ledger->usage.live_bytes, ledger->heap_backing_bytes);
    return bytes;
}

const char *describe_limit(struct analysis *analysis, uint64_t limit, uint64_t swap)
{
    return swap
               ? analysis_printf(analysis, "%s, with %s of swap", SIZE_TEXT(limit), SIZE_TEXT(swap))
               : analysis_printf(analysis, "%s", SIZE_TEXT(limit));
}

static void note_reading(struct limit_history *history, struct limit_reading reading)
{
    const struct process_memory_record *memory = &reading.memory;
    if (memory->cgroup != history->last.memory.cgroup) {
        series_clear(&history->used);
        history->used = (struct series){0};
        history->first_time = reading.time;
        history->peak_used = 0;
    }
    history->before_last = history->last;
    history->last = reading;
    history->peak_used = MAX(history->peak_used, memory->cgroup_used);
    if (memory->cgroup)
        series_add(&history->used, (struct series_limits){NS_PER_MS, 64},
                   (struct series_point){reading.time - history->first_time,
                                         excess(memory->cgroup_used, memory->tracing_used), 0});
}

static void note_record(void *state, const struct replay *replay, const struct record *record)
{
    GArray *histories = ((struct memory_limits *)state)->histories;
    const struct process_memory_record *memory = &record->process_memory;
    if (record->kind == RECORD_IMAGE_END)
        SLOT(histories, struct limit_history, record->image_end.id)->end = record->image_end;
    else if (record->kind == RECORD_PROCESS_MEMORY && memory->rss)
        note_reading(SLOT(histories, struct limit_history, memory->image),
                     (struct limit_reading){record->time, *memory,
                                            host_allocated_bytes(replay, memory->image)});
}

static void read_late_kill(struct analysis *analysis)
{
    const struct catalog *catalog = &analysis->replay->catalog;
    const char *text = catalog_info(catalog, INFO_LATE_KILL);
    if (!text || !*text)
        return;
    enum {
        PID,
        CAUSE,
        DOUBTFUL,
        LIMIT,
        BYTES,
        COUNT
    };
    uint64_t numbers[COUNT];
    for (int i = 0; i < COUNT; i++)
        numbers[i] = g_ascii_strtoull(text, (char **)&text, 10);
    for (guint id = 1; id < catalog->images->len && numbers[CAUSE] <= OOM_UNKNOWN; id++) {
        struct limit_history *history = limit_history(analysis, id);
        if (catalog_image(catalog, id)->pid != numbers[PID] ||
            history->end.end_reason != IMAGE_LEFT)
            continue;
        history->end.oom_cause = numbers[CAUSE];
        history->end.is_oom_doubtful = numbers[DOUBTFUL] != 0;
        history->end.limit = numbers[LIMIT];
        history->late_bytes = numbers[BYTES];
    }
}

static void finish(void *state, struct analysis *analysis)
{
    slots_reaching(((struct memory_limits *)state)->histories,
                   analysis->replay->catalog.images->len - 1);
    read_late_kill(analysis);
}

static void tabulate(G_GNUC_UNUSED void *state, struct analysis *analysis)
{
    static const char *const VERDICTS[] = {"no", "probably", "yes"};
    struct table *table =
        tables_add(analysis->tables, "MEMORY LIMIT", "PROCESS", "PID", "LIMIT", "SWAP LIMIT",
                   "PEAK USED", "USED", "USED BY MEMTRACE", "SECONDS TO LIMIT", "OOM KILL");
    for (guint id = 1; id < analysis->replay->catalog.images->len; id++) {
        const struct limit_history *history = limit_history(analysis, id);
        const struct process_memory_record *memory = &history->last.memory;
        if (!memory->limit && !history->verdict)
            continue;
        analysis_put_process(analysis, table, id);
        const uint64_t figures[] = {
            history->end.oom_cause == OOM_CGROUP ? history->end.limit : memory->limit,
            memory->limit_swap, history->peak_used, memory->cgroup_used, memory->tracing_used};
        for (size_t i = 0; i < G_N_ELEMENTS(figures); i++)
            table_put_if(table, memory->limit, figures[i]);
        table_put_if(table, history->seconds_to_limit, history->seconds_to_limit);
        table_put_text(table, VERDICTS[history->verdict]);
    }
}

const struct analyzer memory_limits_analyzer = {
    .start = start, .record = note_record, .finish = finish, .tabulate = tabulate};
