#include "analyzers/check/limits.h"

#include "analyzers/leaks/step_leaks.h"
#include "session/layers.h"

struct trial {
    const struct limits *limits;
    const struct replay *replay;
    const GPtrArray *tables;
    GArray *verdicts;
};

/* The stack section that explains each gate, and its column of bytes. */
static const struct {
    const char *title, *column;
} SECTIONS[] = {
    [LIMIT_PEAK] = {"AT PEAK", "BYTES"},
    [LIMIT_LIVE] = {"LIVE AT END", "BYTES"},
    [LIMIT_STEP_LEAK] = {STEP_LEAKS_TITLE, "BYTES PER STEP"},
};

static void clear_verdict(void *pointer)
{
    struct limit_verdict *verdict = pointer;
    g_free(verdict->description);
    g_free(verdict->place);
}

/* Takes `subject`. */
static struct limit_verdict *measure(struct trial *trial, enum limit limit, char *description,
                                     uint64_t bytes)
{
    struct limit_verdict verdict = {limit, .bytes = bytes};
    verdict.description = description;
    verdict.result = bytes > trial->limits->bytes[limit] ? LIMIT_FAILED : LIMIT_PASSED;
    g_array_append_val(trial->verdicts, verdict);
    return &g_array_index(trial->verdicts, struct limit_verdict, trial->verdicts->len - 1);
}

static void abstain(struct trial *trial, enum limit limit, const char *cause)
{
    measure(trial, limit, g_strdup(cause), 0)->result = LIMIT_UNJUDGED;
}

static const struct ledger *ledger_of(const struct trial *trial, const struct table *table,
                                      size_t row)
{
    return replay_ledger(trial->replay, table_number(table, row, "ledger"));
}

static bool backs_heap(const struct trial *trial, const struct table *table, size_t row)
{
    return replay_site(trial->replay, table_number(table, row, "site"))->flags & BLOCK_BACKS_HEAP;
}

/* What the allocator keeps mapped is no more the program's than what is suppressed. */
static uint64_t live_bytes(const struct trial *trial, const struct total *total)
{
    const struct table *suppressed = tables_find(trial->tables, "SUPPRESSED");
    uint64_t excused = 0;
    for (size_t row = 0; row < table_rows(suppressed); row++)
        if (ledger_of(trial, suppressed, row)->total == total &&
            !backs_heap(trial, suppressed, row))
            excused += table_number(suppressed, row, "BYTES");
    for (guint id = 1; id < trial->replay->ledgers->len; id++)
        if (replay_ledger(trial->replay, id)->total == total)
            excused += replay_ledger(trial->replay, id)->heap_backing_bytes;
    return total->figures.live.bytes - MIN(excused, total->figures.live.bytes);
}

/* Not the sum over processes, as those may have run one after another. */
static uint64_t worst_step_leak(const struct trial *trial, const struct total *total)
{
    const struct table *table = tables_find(trial->tables, STEP_LEAKS_TITLE);
    g_autofree uint64_t *rates = g_new0(uint64_t, trial->replay->ledgers->len);
    uint64_t worst = 0;
    for (size_t row = 0; row < table_rows(table); row++) {
        const struct ledger *ledger = ledger_of(trial, table, row);
        if (ledger->total == total)
            rates[ledger->id] += table_number(table, row, "BYTES PER STEP");
        worst = MAX(worst, rates[ledger->id]);
    }
    return worst;
}

static char *find_place(const struct trial *trial, enum limit limit, const struct total *total)
{
    const struct table *table = tables_find(trial->tables, SECTIONS[limit].title);
    char *place = NULL;
    uint64_t most = 0;
    for (size_t row = 0; row < table_rows(table); row++) {
        uint64_t bytes = table_number(table, row, SECTIONS[limit].column);
        if (ledger_of(trial, table, row)->total != total || bytes <= most ||
            (limit == LIMIT_LIVE && backs_heap(trial, table, row)))
            continue;
        most = bytes;
        const char *source = table_text(table, row, "SOURCE");
        g_free(place);
        place =
            g_strconcat(table_text(table, row, "FUNCTION"), *source ? " at " : "", source, NULL);
    }
    return place;
}

static void judge_layer(struct trial *trial, enum limit limit, enum layer layer)
{
    const GPtrArray *totals = trial->replay->totals;
    guint earlier = trial->verdicts->len;
    for (guint i = 0; i < totals->len; i++) {
        const struct total *total = totals->pdata[i];
        if (total->layer != layer)
            continue;
        uint64_t bytes = limit == LIMIT_PEAK   ? total->figures.peak_bytes
                         : limit == LIMIT_LIVE ? live_bytes(trial, total)
                                               : worst_step_leak(trial, total);
        struct limit_verdict *verdict =
            measure(trial, limit, g_strconcat(layer_name(layer), " ", total->device, NULL), bytes);
        if (verdict->result == LIMIT_FAILED)
            verdict->place = find_place(trial, limit, total);
    }
    if (trial->verdicts->len == earlier && trial->limits->layers)
        measure(trial, limit, g_strconcat(layer_name(layer), " (never used)", NULL), 0);
}

static void judge_layers(struct trial *trial, enum limit limit)
{
    const char *unsupported_reason =
        limit == LIMIT_STEP_LEAK ? step_leaks_unsupported_reason(trial->tables) : NULL;
    unsigned recorded = catalog_layers(&trial->replay->catalog);
    if (!trial->replay->totals->len && !trial->limits->layers)
        unsupported_reason = "No allocation was recorded.";
    if (unsupported_reason) {
        abstain(trial, limit, unsupported_reason);
        return;
    }
    for (enum layer layer = 0; layer < LAYER_COUNT; layer++) {
        if (!((trial->limits->layers ?: recorded) & 1U << layer))
            continue;
        g_autofree char *lacking =
            g_strdup_printf("The %s layer was not recorded.", layer_name(layer));
        if (recorded & 1U << layer)
            judge_layer(trial, limit, layer);
        else
            abstain(trial, limit, lacking);
    }
}

static void judge_rss(struct trial *trial)
{
    const struct table *table = tables_find(trial->tables, "PROCESS MEMORY");
    if (!table_rows(table)) {
        abstain(trial, LIMIT_RSS, "The session has no reading of RSS.");
        return;
    }
    size_t top = 0;
    for (size_t row = 1; row < table_rows(table); row++)
        if (table_number(table, row, "RSS") > table_number(table, top, "RSS"))
            top = row;
    measure(trial, LIMIT_RSS,
            g_strdup_printf("%s (PID %u)", table_text(table, top, "PROCESS"),
                            (unsigned)table_number(table, top, "PID")),
            table_number(table, top, "RSS"));
}

/* What is live or growing at a cut may have been released after it, but a peak stands. */
static bool is_lower_bound(const struct trial *trial, enum limit limit)
{
    return limit == LIMIT_RSS || (limit == LIMIT_PEAK && replay_saw_every_release(trial->replay));
}

/* An incomplete session never passes, and fails only where the missing events cannot matter. */
static void keep_certain_failures(struct trial *trial, enum limit limit, guint first)
{
    for (guint i = trial->verdicts->len; i-- > first;)
        if (g_array_index(trial->verdicts, struct limit_verdict, i).result != LIMIT_FAILED ||
            !is_lower_bound(trial, limit))
            g_array_remove_index(trial->verdicts, i);
    if (trial->verdicts->len == first)
        abstain(trial, limit, "The session is incomplete; 'memtrace report' says why.");
}

GArray *limits_judge(const struct limits *limits, const struct replay *replay,
                     const GPtrArray *tables)
{
    struct trial trial = {limits, replay, tables, SLOTS_NEW(struct limit_verdict)};
    g_array_set_clear_func(trial.verdicts, clear_verdict);
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++) {
        if (!limits->is_set[limit])
            continue;
        guint first = trial.verdicts->len;
        if (limit == LIMIT_RSS)
            judge_rss(&trial);
        else
            judge_layers(&trial, limit);
        if (!replay_is_complete(replay))
            keep_certain_failures(&trial, limit, first);
    }
    return trial.verdicts;
}
