/* The paragraphs of the summary that list the highlights. */
#include "output/summary/parts.h"

#include "analyzers/findings/highlights.h"
#include "analyzers/leaks/growth.h"
#include "session/layers.h"

/* Each row is less important than the one before. */
static enum importance importance_at(enum importance first, unsigned index)
{
    return MIN(first + index, EXTRA);
}

static void put_row(struct screen *screen, const struct pick *pick, unsigned index,
                    enum importance importance, const char *about)
{
    struct amount amount = pick->rows[index]->amount;
    g_autofree char *size = g_strconcat(about, SIZE_TEXT(amount.bytes), NULL);
    screen_line(screen, importance, "  %10s %9s block%-1s  %s", size, COUNT_TEXT(amount.count),
                plural(amount.count), pick->places[index]);
}

static void put_rows(struct screen *screen, const struct pick *pick, enum importance first)
{
    for (unsigned i = 0; i < pick->count; i++)
        put_row(screen, pick, i, importance_at(first, i), "");
}

static void put_trends(struct screen *screen, const struct pick *pick, enum importance first)
{
    for (unsigned i = 0; i < pick->count; i++) {
        const struct stack_row *row = pick->rows[i];
        g_autofree char *size =
            g_strconcat(row->is_estimated ? "~" : "", SIZE_TEXT(row->amount.bytes), NULL);
        g_autofree char *rate = g_strdup_printf("growing %s/s%s", SIZE_TEXT(row->rate),
                                                row->rank == GROWTH_MAYBE_A_CACHE ? "?" : "");
        screen_line(screen, importance_at(first, i), "  %10s  %-20s %s", size,
                    row->is_growing ? rate : GROWTH_VERDICTS[row->detail], pick->places[i]);
    }
}

void summarize_growth(struct screen *screen, const struct analysis *analysis)
{
    const struct pick *growing = &analysis->highlights->growing;
    if (!analysis->highlights->shows_growth)
        return;
    screen_gap(screen);
    screen_line(screen, ESSENTIAL, "Growth%s",
                !growing->count ? ""
                : replay_is_complete(analysis->replay)
                    ? ": still rising at the end, as a leak would"
                    : " (uncertain, as events are missing)");
    put_trends(screen, growing, ESSENTIAL);
    put_trends(screen, &analysis->highlights->levelled_off, USEFUL);
    screen_findings(screen, analysis->findings, TOPIC_GROWTH, "  ");
    if (growing->count && growing->rows[growing->count - 1]->rank == GROWTH_MAYBE_A_CACHE)
        screen_line(screen, USEFUL,
                    "  ? may be a cache that is filling or replacing older blocks; record for "
                    "longer to tell.");
}

static void put_peak(struct screen *screen, const struct analysis *analysis,
                     const struct pick *peak)
{
    if (!peak->count)
        return;
    enum layer layer = peak->rows[0]->ledger->layer;
    g_autofree char *blocks =
        g_strdup_printf(" (blocks of %s or more)", SIZE_TEXT(analysis->threshold));
    screen_gap(screen);
    screen_line(screen, ESSENTIAL, "Where, at %s %s peak%s",
                analysis->replay->catalog.process_count > 1 ? "each process's" : "the",
                layer_name(layer), layer == LAYER_HEAP && analysis->threshold ? blocks : "");
    put_rows(screen, peak, ESSENTIAL);
}

static void put_aside(struct screen *screen, enum importance importance, const char *label,
                      const struct pick *pick)
{
    if (pick->count)
        screen_line(screen, importance, "  %s: %s by %s", label,
                    SIZE_TEXT(pick->rows[0]->amount.bytes), pick->places[0]);
}

void summarize_peaks(struct screen *screen, const struct analysis *analysis)
{
    put_peak(screen, analysis, &analysis->highlights->peak);
    put_aside(screen, USEFUL, "Most at the heap peak", &analysis->highlights->heap_peak);
    put_aside(screen, EXTRA, "Most allocated over time", &analysis->highlights->busiest);
    put_peak(screen, analysis, &analysis->highlights->mapped_peak);
}

static void put_left_title(struct screen *screen, const struct analysis *analysis)
{
    enum layer layer = analysis->main_layer;
    struct amount left = stack_section_total(analysis, SECTION_LIVE_AT_END, layer);
    struct amount suppressed = stack_section_total(analysis, SECTION_SUPPRESSED, layer);
    g_autoptr(GString) title = g_string_new("What was left");
    if (analysis->is_attached)
        g_string_append(title, " of the new blocks");
    if (left.count)
        g_string_append_printf(title, ": %s in %s %s block%s", SIZE_TEXT(left.bytes),
                               COUNT_TEXT(left.count), layer_name(layer), plural(left.count));
    else if (layer >= LAYER_POOL)
        g_string_append_printf(title, ": no %s block", layer_name(layer));
    if (suppressed.count)
        g_string_append_printf(title, " (besides %s suppressed)", SIZE_TEXT(suppressed.bytes));
    if (left.count && !replay_is_complete(analysis->replay))
        g_string_append(title, "; uncertain");
    screen_gap(screen);
    screen_line(screen, ESSENTIAL, "%s", title->str);
}

static void put_estimates(struct screen *screen, const struct analysis *analysis)
{
    const struct pick *small = &analysis->highlights->small_left;
    enum importance importance = analysis->main_layer >= LAYER_POOL ? EXTRA : ESSENTIAL;
    screen_line(screen, importance, "  and an estimated %s in blocks under %s%s",
                SIZE_TEXT(stack_section_total(analysis, SECTION_SMALL_BLOCKS, LAYER_HEAP).bytes),
                SIZE_TEXT(analysis->threshold), highlights_sampling_caveat(analysis->highlights));
    for (unsigned i = 0; i < small->count; i++)
        put_row(screen, small, i, i ? EXTRA : importance, "~");
}

void summarize_left(struct screen *screen, const struct analysis *analysis)
{
    const struct highlights *highlights = analysis->highlights;
    if (!highlights->shows_left)
        return;
    put_left_title(screen, analysis);
    put_rows(screen, &highlights->left, ESSENTIAL);
    put_rows(screen, &highlights->device_left, USEFUL);
    if (highlights->small_left.count)
        put_estimates(screen, analysis);
    put_rows(screen, &highlights->other_left, highlights->left.count ? USEFUL : ESSENTIAL);
    screen_findings(screen, analysis->findings, TOPIC_STACKS, "  ");
}
