/* The findings of a comparison. */
#include "analyzers/compare/compare_parts.h"
#include "analyzers/core/describe.h"
#include "analyzers/core/row_set.h"
#include "analyzers/snapshot/holders.h"
#include "replay/wrappers.h"
#include "session/layers.h"

#define MAX_WARNINGS 3

/* "3.0 MiB more", "~3.0 MiB less" or "the same". It lasts to the end of the calling expression. */
#define DIFFERENCE_TEXT(change, is_estimated) (format_difference(change, is_estimated).text)

static struct count_text format_difference(uint64_t change, bool is_estimated)
{
    struct count_text result;
    if (change)
        snprintf(result.text, sizeof result.text, "%s %s",
                 ESTIMATE_TEXT(magnitude(change), is_estimated),
                 (int64_t)change > 0 ? "more" : "less");
    else
        g_strlcpy(result.text, is_estimated ? "about the same" : "the same", sizeof result.text);
    return result;
}

/* Of the finding that was added last. */
static void set_subject(struct comparison *comparison, struct finding_subject subject)
{
    *SLOT(comparison->subjects, struct finding_subject, comparison->findings->len - 1) = subject;
}

static const char *presence_clause(const struct presence *presence)
{
    return !presence->in[SIDE_BASE]    ? ", which is new"
           : !presence->in[SIDE_OTHER] ? ", which is gone"
                                       : "";
}

static void add_total(struct comparison *comparison, const struct total_change *row)
{
    g_autofree char *name = describe_total(row->total);
    const char *const *labels = comparison->options.labels;
    findings_add_text(comparison->findings, FINDING_PEAK, TOPIC_TOTALS,
                      "The %s memory peaked at %s (%s) and at %s (%s), which is %s. At the end, it "
                      "was %s.",
                      name, total_peak_text(row, SIDE_BASE).text, labels[SIDE_BASE],
                      total_peak_text(row, SIDE_OTHER).text, labels[SIDE_OTHER],
                      DIFFERENCE_TEXT(row->changes[STACK_AT_PEAK], total_change_is_estimated(row)),
                      DIFFERENCE_TEXT(row->changes[STACK_LIVE], total_change_is_estimated(row)));
    set_subject(comparison,
                (struct finding_subject){"Total", .bytes = row->changes[STACK_AT_PEAK],
                                         .is_estimated = total_change_is_estimated(row)});
}

static void add_launches(struct comparison *comparison, enum launch_level level)
{
    const GPtrArray *rows = comparison->launches[level].changes->rows;
    struct finding finding = {FINDING_OTHER, .topic = TOPIC_OPERATORS + level};
    if (!rows->len) {
        findings_add(comparison->findings, finding,
                     "The %s are the same, with the same net changes.", LEVEL_NOUNS[level]);
        return;
    }
    const struct launch_change *row = rows->pdata[0];
    g_autofree char *name = function_short_name(row->name);
    finding.bytes = magnitude(row->change);
    presence_print(comparison, &row->presence, &finding.place);
    findings_add(comparison->findings, finding,
                 "Of the %s, the largest change is in %s%s: it leaves %s %s memory (%s launch%s).",
                 LEVEL_NOUNS[level], name, presence_clause(&row->presence),
                 DIFFERENCE_TEXT(row->change, false), layer_name(comparison->options.layer),
                 COUNT_TEXT(row->count), row->count == 1 ? "" : "es");
    set_subject(comparison,
                (struct finding_subject){level == LEVEL_OPERATOR ? "Operator" : "Kernel",
                                         &row->presence, .bytes = row->change});
}

static uint64_t change_of(const struct stack_change *row)
{
    return row->other.amount.bytes - row->base.amount.bytes;
}

/* False if no stack of the layer changed by this measure. */
static bool add_stack(struct comparison *comparison, enum stack_measure measure, enum layer layer)
{
    static const struct {
        enum finding_kind kind;
        const char *label, *what;
    } MEASURES[] = {[STACK_ALLOCATED] = {FINDING_OTHER, "Allocated", "in what was allocated"},
                    [STACK_AT_PEAK] = {FINDING_PEAK, "Peak", "at the peak"},
                    [STACK_LIVE] = {FINDING_LEFT, "At the end", "in what was left"}};
    const struct stack_change *best = NULL;
    for (guint i = 0; i < comparison->changes[measure]->len; i++) {
        const struct stack_change *row = SLOT(comparison->changes[measure], struct stack_change, i);
        if (row->total->layer == layer &&
            (!best || magnitude(change_of(row)) > magnitude(change_of(best))))
            best = row;
    }
    if (!best)
        return false;
    comparison->largest[measure] = best;
    g_autofree char *memory = describe_total(best->total);
    struct finding finding = {MEASURES[measure].kind, TOPIC_STACKS,
                              .bytes = magnitude(change_of(best))};
    presence_print(comparison, &best->presence, &finding.place);
    g_autofree char *origin =
        best->stack_count > 1
            ? g_strdup_printf("%s call stacks of one function", COUNT_TEXT(best->stack_count))
            : g_strconcat("one call stack", presence_clause(&best->presence), NULL);
    findings_add(comparison->findings, finding, "The largest change %s is %s %s memory from %s.",
                 MEASURES[measure].what,
                 DIFFERENCE_TEXT(change_of(best), change_is_estimated(&best->base, &best->other)),
                 memory, origin);
    set_subject(comparison, (struct finding_subject){
                                MEASURES[measure].label, &best->presence, best, change_of(best),
                                .is_estimated = change_is_estimated(&best->base, &best->other)});
    return true;
}

static bool add_stacks(struct comparison *comparison, enum layer layer)
{
    bool changed = false;
    for (enum stack_measure measure = 0; measure < STACK_MEASURES; measure++)
        changed |= add_stack(comparison, measure, layer);
    return changed;
}

static void add_heaps(struct comparison *comparison)
{
    const struct heap_comparison *heaps = &comparison->heaps;
    findings_add_text(comparison->findings, FINDING_OTHER, TOPIC_TOTALS,
                      "The snapshots found %s in use (%s) and %s (%s), which is %s.",
                      SIZE_TEXT(heaps->bytes[SIDE_BASE]), comparison->options.labels[SIDE_BASE],
                      SIZE_TEXT(heaps->bytes[SIDE_OTHER]), comparison->options.labels[SIDE_OTHER],
                      DIFFERENCE_TEXT(SIDES_CHANGE(heaps->bytes), false));
    set_subject(comparison,
                (struct finding_subject){"In use", .bytes = SIDES_CHANGE(heaps->bytes)});
    if (!heaps->holders->len)
        return;
    const struct holder_change *row = SLOT(heaps->holders, struct holder_change, 0);
    g_autofree char *path = holder_path(row->snapshot, row->number);
    struct finding finding = {FINDING_LEFT, TOPIC_TOTALS, .bytes = magnitude(row->own_change)};
    if (row->has_stack)
        presence_print(comparison, &row->presence, &finding.place);
    findings_add(comparison->findings, finding, "Of the holders, %s changed most: it holds %s.",
                 path, DIFFERENCE_TEXT(row->own_change, false));
    set_subject(comparison,
                (struct finding_subject){"Holder", row->has_stack ? &row->presence : NULL,
                                         .bytes = row->own_change, .holder = 1});
}

void compare_findings(struct comparison *comparison)
{
    GArray *findings = comparison->findings;
    const GPtrArray *warnings = comparison->warnings;
    for (guint i = 0; i < MIN(warnings->len, MAX_WARNINGS); i++)
        findings_add_text(findings, FINDING_INCOMPLETE, TOPIC_COMPLETENESS, "Warning: %s",
                          (char *)warnings->pdata[i]);
    if (warnings->len > MAX_WARNINGS)
        findings_add_text(findings, FINDING_INCOMPLETE, TOPIC_COMPLETENESS,
                          "compare.csv has %u more.", warnings->len - MAX_WARNINGS);

    if (comparison->heaps.holders)
        add_heaps(comparison);
    if (comparison->is_only_heaps)
        return;

    bool is_estimated = false;
    for (guint i = 0; i < comparison->totals->len; i++) {
        const struct total_change *row = SLOT(comparison->totals, struct total_change, i);
        is_estimated |= total_change_is_estimated(row);
        if (i < MAX_TOTALS_SHOWN && row->total->layer == comparison->options.layer)
            add_total(comparison, row);
    }
    for (enum launch_level level = 0; level < LEVEL_COUNT; level++)
        if (comparison->launches[level].changes)
            add_launches(comparison, level);

    bool changed = add_stacks(comparison, comparison->options.layer);
    for (enum layer layer = 0; layer < LAYER_COUNT && !changed; layer++)
        changed = add_stacks(comparison, layer);
    if (!changed)
        findings_add_text(findings, FINDING_OTHER, TOPIC_STACKS, "No call stack changed%s.",
                          is_estimated ? " by more than the sampling error" : "");
    if (comparison->layers & 1U << LAYER_HEAP && comparison->lacks_small_blocks)
        findings_add_text(
            findings, FINDING_NOTE, TOPIC_NOTES,
            "Heap blocks under %s are not compared: --sample-interval 0 left them out.",
            SIZE_TEXT(comparison->threshold));
    else if (is_estimated)
        findings_add_text(findings, FINDING_NOTE, TOPIC_NOTES,
                          "~ is estimated from samples of small blocks. A change within the "
                          "sampling error is not shown.");
}
