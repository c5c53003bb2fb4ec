/* What two sessions have in common, the warnings where they differ, and their totals. */
#include "analyzers/compare/compare_parts.h"

#include <math.h>
#include <string.h>

#include "analyzers/compare/launch_log.h"
#include "analyzers/compare/snapshot_choice.h"
#include "analyzers/core/row_set.h"
#include "analyzers/usage/at_peak.h"
#include "analyzers/usage/small_blocks.h"
#include "replay/advice.h"
#include "session/layers.h"

const char *const SIDE_NAMES[SIDE_COUNT] = {"BASE", "OTHER"};

struct comparison *comparison_start(struct replay *const replays[SIDE_COUNT],
                                    const char *const names[SIDE_COUNT])
{
    struct comparison *comparison = g_new0(struct comparison, 1);
    comparison->findings = findings_new();
    comparison->subjects = SLOTS_NEW(struct finding_subject);
    comparison->totals = SLOTS_NEW(struct total_change);
    comparison->warnings = g_ptr_array_new_with_free_func(g_free);
    EACH_SIDE (side)
        comparison->sides[side] =
            (struct compared){names[side],
                              replays[side],
                              peaks_start(replays[side], PEAK_TOTAL, ALL_LAYERS),
                              site_noise_start(replays[side]),
                              launch_log_start(replays[side]),
                              snapshot_choice_start(replays[side]),
                              NULL};
    return comparison;
}

void comparison_free(struct comparison *comparison)
{
    EACH_SIDE (side) {
        peaks_free(comparison->sides[side].peaks);
        g_array_unref(comparison->sides[side].site_noise);
        launch_log_free(comparison->sides[side].launches);
        snapshot_choice_free(comparison->sides[side].snapshots);
        g_clear_pointer(&comparison->sides[side].stacks, call_stacks_free);
    }
    g_clear_pointer(&comparison->stacks, g_array_unref);
    for (enum launch_level level = 0; level < LEVEL_COUNT; level++)
        g_clear_pointer(&comparison->launches[level].changes, row_set_free);
    for (enum stack_measure measure = 0; measure < STACK_MEASURES; measure++)
        g_clear_pointer(&comparison->changes[measure], g_array_unref);
    g_clear_pointer(&comparison->heaps.holders, g_array_unref);
    g_clear_pointer(&comparison->heaps.types, g_array_unref);
    g_array_unref(comparison->totals);
    g_array_unref(comparison->findings);
    g_array_unref(comparison->subjects);
    g_ptr_array_unref(comparison->warnings);
    g_free(comparison);
}

void presence_print(const struct comparison *comparison, const struct presence *presence,
                    struct printed_stack *printed)
{
    call_stacks_print_in(comparison->sides[presence->side].stacks, presence->layer, presence->stack,
                         printed);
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
         "heap blocks between the two may look like changes"},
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

static void warn_of_sides(struct comparison *comparison)
{
    EACH_SIDE (side) {
        if (!replay_is_complete(comparison->sides[side].replay))
            comparison_warn(comparison,
                            "%s is incomplete, so changes may be false; 'memtrace report' says "
                            "what it lacks.",
                            SIDE_NAMES[side]);
    }
    if (!comparison->options.is_one_session &&
        !strcmp(comparison->sides[SIDE_BASE].name, comparison->sides[SIDE_OTHER].name))
        comparison_warn(comparison,
                        "BASE and OTHER are one session; a folder stands for its newest.");
}

static int compare_totals(const void *left, const void *right)
{
    const struct total_change *a = left, *b = right;
    return COMPARE(a->total->layer, b->total->layer)
               ?: strverscmp(a->total->device, b->total->device);
}

struct total_change *comparison_total(const struct comparison *comparison,
                                      const struct total *total)
{
    GArray *rows = comparison->totals;
    struct total_change blank = {.total = total};
    guint index = 0;
    while (index < rows->len && compare_totals(SLOT(rows, struct total_change, index), &blank))
        index++;
    struct total_change *row = SLOT(rows, struct total_change, index);
    row->total = row->total ?: total;
    return row;
}

static void add_total(struct comparison *comparison, enum side side, const struct total *total)
{
    struct total_change *row = comparison_total(comparison, total);
    const struct figures *exact = &total->figures;
    struct usage usage = total->usage;
    if (comparison->lacks_small_blocks)
        usage = (struct usage){exact->live.bytes, exact->peak_bytes,
                               .allocated_bytes = exact->allocated.bytes};
    const uint64_t bytes[STACK_MEASURES] = {[STACK_ALLOCATED] = usage.allocated_bytes,
                                            [STACK_AT_PEAK] = usage.peak_bytes,
                                            [STACK_LIVE] = usage.live_bytes};
    *(side == SIDE_BASE ? &row->base : &row->other) = *exact;
    for (enum stack_measure measure = 0; measure < STACK_MEASURES; measure++)
        row->amounts[side][measure] = (struct sampled_amount){.amount.bytes = bytes[measure],
                                                              .interval = usage.widest_interval};
    row->amounts[side][STACK_AT_PEAK].variance = fmax(usage.peak_variance, 0);
}

static bool compare_events(struct comparison *comparison, GError **error)
{
    if (!choose_layers(comparison, error))
        return false;
    warn_of_settings(comparison);
    EACH_SIDE (side)
        comparison->lacks_small_blocks |=
            small_blocks_are_missing(&comparison->sides[side].replay->catalog);
    EACH_SIDE (side) {
        const struct replay *replay = comparison->sides[side].replay;
        comparison->threshold =
            MAX(comparison->threshold, catalog_info_number(&replay->catalog, INFO_THRESHOLD));
        for (guint i = 0; i < replay->totals->len; i++) {
            const struct total *total = replay->totals->pdata[i];
            if (comparison->layers & 1U << total->layer)
                add_total(comparison, side, total);
        }
    }
    g_array_sort(comparison->totals, compare_totals);
    if (!compare_launches(comparison, error))
        return false;
    compare_stacks(comparison);
    return true;
}

bool comparison_finish(struct comparison *comparison, const struct comparison_options *options,
                       GError **error)
{
    comparison->options = *options;
    warn_of_sides(comparison);
    EACH_SIDE (side) {
        comparison->options.labels[side] = options->labels[side] ?: SIDE_NAMES[side];
        struct compared *own = &comparison->sides[side];
        own->stacks = call_stacks_new(own->replay, options->frame_rules);
        comparison->is_only_heaps |=
            !g_strcmp0(info(comparison, side, INFO_SNAPSHOTS), SNAPSHOTS_ONLY);
    }
    if (!comparison->is_only_heaps && !compare_events(comparison, error))
        return false;
    compare_heaps(comparison);
    if (comparison->is_only_heaps && !comparison->heaps.holders)
        return failure(error, options->is_one_session
                                  ? "the session has one snapshot and no events; take another, and "
                                    "use 'memtrace compare BASE OTHER'"
                                  : "one session has only a snapshot, and the other has none; take "
                                    "both with 'memtrace snapshot'");
    if (options->is_one_session && !comparison->heaps.holders)
        comparison_warn(
            comparison, "%s",
            advice_after(
                "The two moments have no snapshots of their own, so holders are not compared.",
                &comparison->sides[SIDE_BASE].replay->catalog, NEED_MORE_SNAPSHOTS));
    compare_findings(comparison);
    return true;
}
