/* The summary of a comparison. */
#include <string.h>

#include "analyzers/core/describe.h"
#include "analyzers/core/row_set.h"
#include "analyzers/snapshot/heap_contents.h"
#include "analyzers/snapshot/holders.h"
#include "output/summary/screen.h"
#include "output/summary/summary.h"
#include "replay/wrappers.h"
#include "session/layers.h"

#define MAX_STACKS 3
#define MAX_HOLDERS 5
#define MAX_TYPES 4
/* A change under this part of the largest is left to compare.csv. */
#define MINOR_SHARE 100
/* A sampled block counts with its exact size and others with their usable one, so holders vary. */
#define NOISE_SHARE 1000
#define MAX_LAUNCHES 6
#define PATH_ROOM 90

/* "+1.5 MiB" or "~+1.5 MiB". The text lasts to the end of the calling expression. */
#define CHANGE_TEXT(change, is_estimated) (format_change(change, is_estimated).text)

static struct count_text format_change(uint64_t change, bool is_estimated)
{
    struct count_text result;
    snprintf(result.text, sizeof result.text, "%s%s%s", is_estimated ? "~" : "",
             !change               ? ""
             : (int64_t)change > 0 ? "+"
                                   : "-",
             change ? SIZE_TEXT(magnitude(change)) : "0");
    return result;
}

/* Paths differ at their ends. */
static void put_side(struct screen *screen, const char *label, const struct compared *side)
{
    const char *path = side->name;
    uint64_t end = side->replay->window.to;
    g_autofree char *moment = end == WHOLE_SESSION.to
                                  ? g_strdup("")
                                  : g_strdup_printf("at %.2f s in ", (double)end / NS_PER_SECOND);
    size_t room = PATH_ROOM - strlen(moment);
    size_t length = strlen(path);
    bool fits = length <= room;
    screen_line(screen, ESSENTIAL, "%-6s %s%s%s", label, moment, fits ? "" : "...",
                fits ? path : g_utf8_find_next_char(path + length - room, NULL));
}

static void put_totals(struct screen *screen, const struct comparison *comparison)
{
    GArray *totals = comparison->totals;
    screen_gap(screen);
    screen_line(screen, ESSENTIAL, "%-18s %11s %11s %12s %13s %13s", "How much", "base peak",
                "other peak", "peak change", "live change", "alloc change");
    for (guint i = 0; i < MIN(totals->len, MAX_TOTALS_SHOWN); i++) {
        const struct total_change *row = SLOT(totals, struct total_change, i);
        g_autofree char *name = describe_total(row->total);
        bool is_estimated = total_change_is_estimated(row);
        screen_line(screen, row->total->layer == comparison->options.layer ? ESSENTIAL : USEFUL,
                    "  %-16s %11s %11s %12s %13s %13s", name, total_peak_text(row, SIDE_BASE).text,
                    total_peak_text(row, SIDE_OTHER).text,
                    CHANGE_TEXT(row->changes[STACK_AT_PEAK], is_estimated),
                    CHANGE_TEXT(row->changes[STACK_LIVE], is_estimated),
                    CHANGE_TEXT(row->changes[STACK_ALLOCATED], is_estimated));
    }
    if (totals->len > MAX_TOTALS_SHOWN)
        screen_line(screen, ESSENTIAL, "  and %u more in compare.csv",
                    totals->len - MAX_TOTALS_SHOWN);
}

/* Free it. */
static char *place_of(const struct comparison *comparison, const struct presence *presence)
{
    OWNED_STACK printed;
    presence_print(comparison, presence, &printed);
    return describe_function(&printed);
}

static GArray *frames_of(const struct comparison *comparison, const struct presence *presence)
{
    return call_stacks_frames(comparison->sides[presence->side].stacks, presence->layer,
                              presence->stack);
}

/* Adds a frame where one of the rows from `first` to before `end` has the same place. */
static char *distinct_place(const struct comparison *comparison, const struct stack_change *row,
                            const struct stack_change *first, const struct stack_change *end)
{
    g_autofree char *place = place_of(comparison, &row->presence), *via = NULL;
    if (row->stack_count > 1)
        return g_strdup_printf("%s, in %s stacks", place, COUNT_TEXT(row->stack_count));
    g_autoptr(GArray) frames = frames_of(comparison, &row->presence);
    for (const struct stack_change *other = first; other < end && !via; other++) {
        g_autofree char *other_place = place_of(comparison, &other->presence);
        g_autoptr(GArray) other_frames = frames_of(comparison, &other->presence);
        if (!strcmp(place, other_place))
            via = describe_own_frame(frames, other_frames);
    }
    return g_strjoin(" via ", place, via, NULL);
}

static const char *presence_word(const struct presence *presence)
{
    return !presence->in[SIDE_BASE] ? "new" : !presence->in[SIDE_OTHER] ? "gone" : "";
}

static void put_launches(struct screen *screen, const struct comparison *comparison,
                         enum launch_level level)
{
    const GPtrArray *rows = comparison->launches[level].changes->rows;
    screen_gap(screen);
    screen_findings(screen, comparison->findings, TOPIC_OPERATORS + level, "");
    if (rows->len)
        screen_line(screen, ESSENTIAL, "The %s that differ, by the change in their net %s bytes",
                    LEVEL_NOUNS[level], layer_name(comparison->options.layer));
    for (guint i = 0; i < MIN(rows->len, MAX_LAUNCHES); i++) {
        const struct launch_change *row = rows->pdata[i];
        g_autofree char *name = function_short_name(row->name);
        g_autofree char *place = place_of(comparison, &row->presence);
        screen_line(screen, i ? USEFUL : ESSENTIAL, "  %11s x %-5s %-4s %-28s %s",
                    CHANGE_TEXT(row->change, false), COUNT_TEXT(row->count),
                    presence_word(&row->presence), name, place);
    }
}

/* False if none changed. */
static bool put_stacks(struct screen *screen, const struct comparison *comparison,
                       enum stack_measure measure, const char *heading)
{
    const struct stack_change *first = comparison->largest[measure], *end = first;
    if (!first)
        return false;
    GArray *all = comparison->changes[measure];
    const struct stack_change *last = SLOT(all, struct stack_change, all->len - 1);
    while (end <= last && end - first < MAX_STACKS && end->total->layer == first->total->layer &&
           !strcmp(end->total->device, first->total->device))
        end++;
    g_autofree char *memory = describe_total(first->total);
    screen_gap(screen);
    screen_line(screen, ESSENTIAL, "%s, by the change in %s bytes and blocks", heading, memory);
    for (const struct stack_change *row = first; row < end; row++) {
        g_autofree char *place = distinct_place(comparison, row, first, end);
        screen_line(screen, row == first ? ESSENTIAL : EXTRA, "  %11s %+8lld %-4s %s",
                    CHANGE_TEXT(row->other.amount.bytes - row->base.amount.bytes,
                                change_is_estimated(&row->base, &row->other)),
                    (long long)(row->other.amount.count - row->base.amount.count),
                    presence_word(&row->presence), place);
    }
    return true;
}

static void put_holder(struct screen *screen, const struct comparison *comparison,
                       const struct holder_change *row, enum importance importance)
{
    g_autofree char *path = holder_path(row->snapshot, row->number);
    g_autoptr(GString) text = g_string_new(path);
    uint64_t members = magnitude(row->member_change);
    if (members > 1)
        g_string_append_printf(text, " (%s %s %s)", COUNT_TEXT(members),
                               (int64_t)row->member_change > 0 ? "more" : "fewer",
                               describe_counted(row->member_type, members));
    g_autofree char *place = row->has_stack ? place_of(comparison, &row->presence) : NULL;
    if (place)
        g_string_append_printf(text, ", from %s", place);
    screen_hanging(screen, importance, 15, "  %11s  %s", CHANGE_TEXT(row->own_change, false),
                   text->str);
}

/* Those that grew come first. */
static void put_holders(struct screen *screen, const struct comparison *comparison, uint64_t least)
{
    GArray *rows = comparison->heaps.holders;
    unsigned shown = 0;
    for (guint i = 0; i < 2 * rows->len && shown < MAX_HOLDERS; i++) {
        const struct holder_change *row = SLOT(rows, struct holder_change, i % rows->len);
        if (((int64_t)row->own_change > 0) != (i < rows->len) ||
            magnitude(row->own_change) < least || (shown && row->has_rows_below))
            continue;
        if (!shown)
            screen_line(screen, ESSENTIAL, "Holders, by the change in what they hold");
        put_holder(screen, comparison, row, shown++ ? USEFUL : ESSENTIAL);
    }
}

static void put_types(struct screen *screen, GArray *rows, uint64_t least,
                      enum importance importance)
{
    screen_begin_block(screen);
    for (guint i = 0; i < MIN(rows->len, MAX_TYPES); i++) {
        const struct type_change *row = SLOT(rows, struct type_change, i);
        if (magnitude(SIDES_CHANGE(row->bytes)) < least)
            break;
        if (!i)
            screen_line(screen, importance, "Types, by the change in bytes and blocks");
        g_autofree char *name = contents_name(row->contents);
        screen_line(screen, importance, "  %11s %+8lld  %s",
                    CHANGE_TEXT(SIDES_CHANGE(row->bytes), false),
                    (long long)SIDES_CHANGE(row->counts), name);
    }
    screen_end_block(screen);
}

static void put_heap_total(struct screen *screen, const char *label,
                           const uint64_t bytes[SIDE_COUNT])
{
    screen_line(screen, ESSENTIAL, "  %11s  %s, from %s to %s",
                CHANGE_TEXT(SIDES_CHANGE(bytes), false), label, SIZE_TEXT(bytes[SIDE_BASE]),
                SIZE_TEXT(bytes[SIDE_OTHER]));
}

static void put_heaps(struct screen *screen, const struct comparison *comparison)
{
    const struct heap_comparison *heaps = &comparison->heaps;
    uint64_t lost =
        heaps->certainty == LOSS_NOT_JUDGED ? 0 : magnitude(SIDES_CHANGE(heaps->unreachable_bytes));
    uint64_t largest = lost;
    if (heaps->holders->len)
        largest = MAX(lost, magnitude(SLOT(heaps->holders, struct holder_change, 0)->own_change));
    uint64_t least = MAX(largest / MINOR_SHARE, 1);
    const struct stack_change *peak = comparison->largest[STACK_AT_PEAK];
    if (peak)
        least =
            MAX(least, magnitude(peak->other.amount.bytes - peak->base.amount.bytes) / MINOR_SHARE);
    if (!comparison->is_only_heaps)
        least = MAX(least, heaps->bytes[SIDE_OTHER] / NOISE_SHARE);
    if (largest < least && !comparison->is_only_heaps)
        return;

    screen_gap(screen);
    put_holders(screen, comparison, least);
    if (!heaps->holders->len)
        screen_line(screen, ESSENTIAL, "No holder changed.");
    screen_gap(screen);
    if (comparison->options.is_one_session)
        screen_line(screen, ESSENTIAL, "The heap, in the snapshots at %.2f s and %.2f s",
                    (double)heaps->times[SIDE_BASE] / NS_PER_SECOND,
                    (double)heaps->times[SIDE_OTHER] / NS_PER_SECOND);
    else
        screen_line(screen, ESSENTIAL, "The heap, in the snapshots");
    put_heap_total(screen, "in use", heaps->bytes);
    if (lost)
        put_heap_total(screen,
                       heaps->certainty == LOSS_CERTAIN ? "lost" : "unreachable (not certain)",
                       heaps->unreachable_bytes);
    put_types(screen, heaps->types, least, comparison->is_only_heaps ? USEFUL : EXTRA);
}

static void put_events(struct screen *screen, const struct comparison *comparison)
{
    put_totals(screen, comparison);
    for (enum launch_level level = 0; level < LEVEL_COUNT; level++)
        if (comparison->launches[level].changes)
            put_launches(screen, comparison, level);
    bool is_interval = comparison->options.is_one_session;
    bool changed = put_stacks(screen, comparison, STACK_AT_PEAK, "At the peak");
    changed |= put_stacks(screen, comparison, STACK_LIVE, is_interval ? "Live" : "Live at the end");
    changed |= put_stacks(screen, comparison, STACK_ALLOCATED,
                          is_interval ? "Allocated in between" : "Allocated");
    screen_gap(screen);
    screen_findings(screen, comparison->findings, TOPIC_STACKS, "");
    const struct finding *note = findings_find(comparison->findings, TOPIC_NOTES);
    if (note)
        screen_line(screen, changed ? USEFUL : ESSENTIAL, "%s", note->text);
}

void summary_print_comparison(FILE *stream, const struct comparison *comparison)
{
    OWNED(screen) *screen = screen_new();
    put_side(screen, "Base:", &comparison->sides[SIDE_BASE]);
    put_side(screen, "Other:", &comparison->sides[SIDE_OTHER]);
    screen_findings(screen, comparison->findings, TOPIC_COMPLETENESS, "");
    if (comparison->heaps.holders)
        put_heaps(screen, comparison);
    if (!comparison->is_only_heaps)
        put_events(screen, comparison);
    screen_print(screen, stream);
}
