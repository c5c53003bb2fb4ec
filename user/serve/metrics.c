#include "serve/metrics.h"

#include <inttypes.h>

#include "base/numbers.h"
#include "base/text.h"
#include "base/units.h"
#include "replay/call_stacks.h"
#include "session/layers.h"

/* memtrace-metrics(7) states these. The first two are for each layer. */
#define MAX_LINES 20
#define MAX_DEVICES 32
#define MAX_LABEL_CHARACTERS 256

#define ELLIPSIS "..."

struct series {
    char *labels;
    uint64_t value;
};

static void append_label(GString *labels, const char *name, const char *value)
{
    g_autofree char *text = text_printable(value);
    /* A path and a name both differ most at their ends. */
    glong length = g_utf8_strlen(text, -1), half = (MAX_LABEL_CHARACTERS - strlen(ELLIPSIS)) / 2;
    const char *cut = length > MAX_LABEL_CHARACTERS ? g_utf8_offset_to_pointer(text, half) : NULL;
    g_string_append_printf(labels, "%s%s=\"", labels->len ? "," : "", name);
    for (const char *at = text; *at; at++) {
        if (at == cut) {
            g_string_append(labels, ELLIPSIS);
            at = g_utf8_offset_to_pointer(text, length - half);
        }
        if (*at == '"' || *at == '\\')
            g_string_append_c(labels, '\\');
        g_string_append_c(labels, *at);
    }
    g_string_append_c(labels, '"');
}

static void free_series(void *series)
{
    g_free(((struct series *)series)->labels);
    g_free(series);
}

static GHashTable *series_set_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_series);
}

/* Texts that differ may give the same labels, and a repeated series would fail the scrape. */
static struct series *find_series(GHashTable *set, const GString *labels)
{
    struct series *series = g_hash_table_lookup(set, labels->str);
    if (!series) {
        series = g_new(struct series, 1);
        *series = (struct series){g_strdup(labels->str), 0};
        g_hash_table_insert(set, series->labels, series);
    }
    return series;
}

static int largest_first(const void *left, const void *right)
{
    const struct series *a = left, *b = right;
    return COMPARE(b->value, a->value) ?: strcmp(a->labels, b->labels);
}

static void put_largest(GString *out, const char *name, GHashTable *set, unsigned most)
{
    g_autoptr(GList) all = g_list_sort(g_hash_table_get_values(set), largest_first);
    for (const GList *item = all; item && most--; item = item->next) {
        const struct series *series = item->data;
        g_string_append_printf(out, "%s{%s} %" PRIu64 "\n", name, series->labels, series->value);
    }
}

static void put_heading(GString *out, const char *name, const char *help)
{
    g_string_append_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name,
                           g_str_has_suffix(name, "_total") ? "counter" : "gauge");
}

static void put_single(GString *out, const char *name, const char *help, uint64_t value)
{
    put_heading(out, name, help);
    g_string_append_printf(out, "%s %" PRIu64 "\n", name, value);
}

static uint64_t live_bytes(const struct total *total)
{
    return total->running_bytes + total->running_small_bytes;
}

static uint64_t peak_bytes(const struct total *total)
{
    return total->usage.peak_bytes;
}

static void put_totals(GString *out, const struct replay *replay, const char *name,
                       const char *help, uint64_t (*measure)(const struct total *))
{
    put_heading(out, name, help);
    for (enum layer layer = 0; layer < LAYER_COUNT; layer++) {
        g_autoptr(GHashTable) set = series_set_new();
        for (guint i = 0; i < replay->totals->len; i++) {
            const struct total *total = replay->totals->pdata[i];
            if (total->layer != layer)
                continue;
            g_autoptr(GString) labels = g_string_new(NULL);
            append_label(labels, "layer", layer_name(layer));
            append_label(labels, "device", total->device);
            find_series(set, labels)->value += measure(total);
        }
        put_largest(out, name, set, MAX_DEVICES);
    }
}

static struct series *series_of_line(GHashTable *set, struct call_stacks *stacks, enum layer layer,
                                     uint32_t site)
{
    OWNED_STACK printed;
    call_stacks_print(stacks, site, &printed);
    g_autoptr(GString) labels = g_string_new(NULL);
    append_label(labels, "layer", layer_name(layer));
    append_label(labels, "function", printed.function);
    append_label(labels, "source", printed.source);
    return find_series(set, labels);
}

/* Empty sites count too, so that a line with several functions keeps the name of the first. */
static GHashTable *sum_lines(const struct replay *replay, struct call_stacks *stacks,
                             enum layer layer)
{
    GHashTable *set = series_set_new();
    g_autoptr(GHashTable) by_line = g_hash_table_new(NULL, NULL);
    for (uint32_t id = 1; id < replay->sites->len; id++) {
        const struct site *site = replay_site(replay, id);
        const struct ledger *ledger = replay_ledger(replay, site->ledger);
        if (ledger->layer != layer || ledger->closed || site->flags & BLOCK_BACKS_HEAP)
            continue;
        void *line = GSIZE_TO_POINTER(call_stacks_line(stacks, id));
        struct series *series = g_hash_table_lookup(by_line, line);
        if (!series) {
            series = series_of_line(set, stacks, layer, id);
            g_hash_table_insert(by_line, line, series);
        }
        series->value += site->live.bytes;
    }
    return set;
}

static void put_lines(GString *out, const struct replay *replay)
{
    const char *name = "memtrace_line_live_bytes";
    put_heading(out, name, "Live bytes of the source lines that hold the most in each layer.");
    OWNED(call_stacks) *stacks = call_stacks_new(replay, NULL);
    for (enum layer layer = 0; layer < LAYER_COUNT; layer++) {
        g_autoptr(GHashTable) set = sum_lines(replay, stacks, layer);
        put_largest(out, name, set, MAX_LINES);
    }
}

static bool has_less_room(const struct process_memory_record *a,
                          const struct process_memory_record *b)
{
    return a->limit &&
           (!b->limit || excess(a->limit, a->cgroup_used) < excess(b->limit, b->cgroup_used));
}

static void put_cgroup(GString *out, const struct process_memory_record *memory)
{
    if (!memory->limit)
        return;
    put_single(out, "memtrace_cgroup_limit_bytes",
               "The limit of the cgroup with the least room, plus the swap that it may use.",
               memory->limit);
    put_single(out, "memtrace_cgroup_used_bytes",
               "What that cgroup uses, less what the kernel can reclaim.", memory->cgroup_used);
}

static void put_processes(GString *out, const struct tail_state *state)
{
    const struct catalog *catalog = &state->replay->catalog;
    struct process_memory_record sum = {0}, tightest = {0};
    uint64_t count = 0;
    for (uint32_t id = 1; id < catalog->images->len; id++) {
        if (catalog_image(catalog, id)->end_time != UINT64_MAX)
            continue;
        const struct process_memory_record *memory =
            SLOT(state->memory, struct process_memory_record, id);
        count++;
        sum.anonymous += memory->anonymous;
        sum.file += memory->file;
        sum.shmem += memory->shmem;
        sum.pss += memory->pss;
        sum.swap += memory->swap;
        if (has_less_room(memory, &tightest))
            tightest = *memory;
    }
    put_single(out, "memtrace_processes", "Traced processes that are running.", count);
    put_heading(out, "memtrace_resident_bytes", "RSS by kind, summed over the processes.");
    g_string_append_printf(out,
                           "memtrace_resident_bytes{kind=\"anonymous\"} %" PRIu64 "\n"
                           "memtrace_resident_bytes{kind=\"file\"} %" PRIu64 "\n"
                           "memtrace_resident_bytes{kind=\"shmem\"} %" PRIu64 "\n",
                           sum.anonymous, sum.file, sum.shmem);
    put_single(out, "memtrace_proportional_bytes",
               "PSS: as RSS, but a shared page is divided among the processes that map it.",
               sum.pss);
    put_single(out, "memtrace_swap_bytes", "Memory of the processes that is in swap.", sum.swap);
    put_cgroup(out, &tightest);
}

static void put_recording(GString *out, const struct replay *replay)
{
    put_single(out, "memtrace_lost_events_total", "Events that could not be recorded.",
               replay->catalog.checkpoint.lost_events + replay->catalog.lost_events);
    put_single(out, "memtrace_complete", "1 unless events are known to be missing.",
               replay_is_complete(replay));
    uint64_t start = catalog_info_number(&replay->catalog, INFO_START_TIME);
    put_single(out, "memtrace_last_record_timestamp_seconds",
               "The Unix time that these figures are of.", (start + replay->time) / NS_PER_SECOND);
}

GBytes *metrics_format(const struct tail_state *state)
{
    GString *out = g_string_new(NULL);
    put_totals(out, state->replay, "memtrace_live_bytes",
               "Bytes that the running processes have allocated and not released.", live_bytes);
    put_totals(out, state->replay, "memtrace_peak_bytes",
               "The most live bytes at any moment since recording began.", peak_bytes);
    put_lines(out, state->replay);
    put_processes(out, state);
    put_recording(out, state->replay);
    return g_string_free_to_bytes(out);
}
