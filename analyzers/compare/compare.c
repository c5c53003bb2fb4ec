/* The header of a comparison, its warnings, and MEMORY SUMMARY. */
#include "analyzers/compare/compare_parts.h"

#include <string.h>

#include "analyzers/compare/launch_log.h"
#include "session/layers.h"

const char *const SIDE_NAMES[SIDE_COUNT] = {"BASE", "OTHER"};

struct comparison *comparison_start(struct replay *const replays[SIDE_COUNT],
                                    const char *const names[SIDE_COUNT])
{
    struct comparison *comparison = g_new0(struct comparison, 1);
    comparison->tables = tables_new();
    comparison->warnings = g_ptr_array_new_with_free_func(g_free);
    EACH_SIDE (side) {
        void *peaks = at_peak_analyzer.start();
        replay_observe(replays[side],
                       (struct proc_poller){.changed = at_peak_analyzer.changed, .state = peaks});
        comparison->sides[side] = (struct compared){names[side], replays[side], peaks,
                                                    launch_log_start(replays[side]), NULL};
    }
    return comparison;
}

void comparison_free(struct comparison *comparison)
{
    EACH_SIDE (side) {
        at_peak_analyzer.stop(comparison->sides[side].peaks);
        launch_log_free(comparison->sides[side].launches);
        g_clear_pointer(&comparison->sides[side].stacks, call_stacks_free);
    }
    g_clear_pointer(&comparison->stacks, g_array_unref);
    g_ptr_array_unref(comparison->tables);
    g_ptr_array_unref(comparison->warnings);
    g_free(comparison);
}

struct table *comparison_add_table(struct comparison *comparison, const char *title)
{
    struct table *table = table_new(title, TABLE_ROWS);
    g_ptr_array_add(comparison->tables, table);
    return table;
}

void comparison_warn(struct comparison *comparison, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(comparison->warnings, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

void table_put_presence(struct table *table, bool in_base, bool in_other)
{
    table_put_text(table, in_base && in_other ? "both" : in_base ? "base" : "other");
}

void table_put_both(struct table *table, uint64_t base, uint64_t other)
{
    table_put_number(table, base);
    table_put_number(table, other);
    table_put_change(table, (int64_t)(other - base));
}

static const char *info(const struct comparison *comparison, enum side side, const char *key)
{
    return catalog_info(&comparison->sides[side].replay->catalog, key);
}

static bool choose_layers(struct comparison *comparison, GError **error)
{
    unsigned base = catalog_layers(&comparison->sides[SIDE_BASE].replay->catalog);
    unsigned other = catalog_layers(&comparison->sides[SIDE_OTHER].replay->catalog);
    g_autofree char *base_names = layers_format(base);
    g_autofree char *other_names = layers_format(other);
    comparison->layers = base & other;
    if (!comparison->layers)
        return failure(error,
                       "the two have no layer in common: BASE has %s and OTHER has %s; record "
                       "both with the same --layers",
                       base_names, other_names);
    if (base != other)
        comparison_warn(comparison,
                        "The layers differ (BASE %s; OTHER %s), so only those that both recorded "
                        "are compared.",
                        base_names, other_names);
    return true;
}

static void warn_of_settings(struct comparison *comparison)
{
    static const struct {
        const char *key, *option, *if_absent, *effect;
    } SETTINGS[] = {
        {INFO_THRESHOLD, "--memory-threshold", NULL,
         "heap blocks between the two look like changes"},
        {INFO_DEVICES, "--device", "all", "a device that one left out looks like a change"},
        {INFO_STEPS, "--steps", "all", "a step that one left out looks like a change"},
        {INFO_STACK_DEPTH, "--call-stack c", NULL, "stacks that one cut short do not match"},
        {INFO_PYTHON_DEPTH, "--call-stack python", NULL, "stacks that one cut short do not match"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(SETTINGS); i++) {
        const char *base = info(comparison, SIDE_BASE, SETTINGS[i].key) ?: SETTINGS[i].if_absent;
        const char *other = info(comparison, SIDE_OTHER, SETTINGS[i].key) ?: SETTINGS[i].if_absent;
        if (base && other && strcmp(base, other) != 0)
            comparison_warn(comparison, "%s was %s for BASE and %s for OTHER, so %s.",
                            SETTINGS[i].option, base, other, SETTINGS[i].effect);
    }
}

static void describe_sides(struct comparison *comparison, struct table *details)
{
    table_add_columns(details, "Base", "Base Target", "Base Complete", "Other", "Other Target",
                      "Other Complete", NULL);
    EACH_SIDE (side) {
        bool complete = replay_is_complete(comparison->sides[side].replay);
        table_put_text(details, comparison->sides[side].name);
        table_put_text(details, info(comparison, side, INFO_TARGET_PATH));
        table_put_text(details, complete ? "yes" : "no");
        if (!complete)
            comparison_warn(comparison,
                            "%s is incomplete, so changes may be false; 'memtrace report' says "
                            "what it lacks.",
                            SIDE_NAMES[side]);
    }
    if (!strcmp(comparison->sides[SIDE_BASE].name, comparison->sides[SIDE_OTHER].name))
        comparison_warn(comparison,
                        "BASE and OTHER are one session; a folder stands for its newest.");
}

static void describe_threshold(const struct comparison *comparison, struct table *details)
{
    uint64_t threshold = 0;
    EACH_SIDE (side)
        threshold = MAX(threshold, catalog_info_number(&comparison->sides[side].replay->catalog,
                                                       INFO_THRESHOLD));
    table_add_columns(details, "Memory Threshold", NULL);
    table_put_if_known(details, comparison->layers & 1U << LAYER_HEAP, threshold);
}

static int compare_totals(const void *left, const void *right)
{
    const struct total *a = *(const struct total *const *)left;
    const struct total *b = *(const struct total *const *)right;
    return COMPARE(a->layer, b->layer) ?: strverscmp(a->device, b->device);
}

static void put_totals(struct table *table, const struct total *base, const struct total *other)
{
    static const struct figures none;
    const struct figures *a = base ? &base->figures : &none, *b = other ? &other->figures : &none;
    table_put_both(table, a->peak_bytes, b->peak_bytes);
    table_put_both(table, a->live.bytes, b->live.bytes);
    table_put_both(table, a->live.count, b->live.count);
    table_put_both(table, a->allocated.bytes, b->allocated.bytes);
    table_put_both(table, a->allocated.count, b->allocated.count);
    table_put_both(table, a->failures, b->failures);
}

static GPtrArray *sorted_totals(const struct comparison *comparison, enum side side)
{
    const GPtrArray *all = comparison->sides[side].replay->totals;
    GPtrArray *totals = g_ptr_array_new();
    for (guint i = 0; i < all->len; i++)
        if (comparison->layers & 1U << ((const struct total *)all->pdata[i])->layer)
            g_ptr_array_add(totals, all->pdata[i]);
    g_ptr_array_sort(totals, compare_totals);
    return totals;
}

static void compare_totals_of_sides(struct comparison *comparison)
{
    struct table *table = comparison_add_table(comparison, "MEMORY SUMMARY");
    table_add_columns(table, "LAYER", "DEVICE", BOTH("PEAK BYTES"), BOTH("LIVE BYTES"),
                      BOTH("LIVE COUNT"), BOTH("ALLOCATED BYTES"), BOTH("ALLOCATION COUNT"),
                      BOTH("FAILED COUNT"), NULL);
    g_autoptr(GPtrArray) base = sorted_totals(comparison, SIDE_BASE);
    g_autoptr(GPtrArray) other = sorted_totals(comparison, SIDE_OTHER);
    for (guint i = 0, j = 0; i < base->len || j < other->len;) {
        int order = i == base->len    ? 1
                    : j == other->len ? -1
                                      : compare_totals(&base->pdata[i], &other->pdata[j]);
        const struct total *first = order <= 0 ? base->pdata[i] : other->pdata[j];
        table_put_text(table, layer_name(first->layer));
        table_put_text(table, first->device);
        put_totals(table, order <= 0 ? base->pdata[i++] : NULL,
                   order >= 0 ? other->pdata[j++] : NULL);
    }
}

GPtrArray *comparison_finish(struct comparison *comparison,
                             const struct comparison_options *options, GError **error)
{
    comparison->options = *options;
    struct table *details = table_new("COMPARISON", TABLE_FIELDS);
    g_ptr_array_add(comparison->tables, details);
    describe_sides(comparison, details);
    if (!choose_layers(comparison, error))
        return NULL;
    warn_of_settings(comparison);
    describe_threshold(comparison, details);
    EACH_SIDE (side)
        comparison->sides[side].stacks =
            call_stacks_new(comparison->sides[side].replay, options->skipped_frames);

    compare_totals_of_sides(comparison);
    if (!compare_launches(comparison, details, error))
        return NULL;
    compare_stacks(comparison);
    table_add_columns(details, "Warning", NULL);
    table_put_list(details, comparison->warnings);
    return g_ptr_array_ref(comparison->tables);
}
