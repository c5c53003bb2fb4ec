/* The paragraphs of the summary that name call stacks. */
#include "output/summary/parts.h"

#include <string.h>

#include "analyzers/leaks/growth.h"
#include "base/units.h"
#include "session/layers.h"

#define MAX_ROWS 3
#define FEW_SAMPLES 10
#define MIN_NOTABLE_MAPPINGS (8 * MIB)
/* What a row leaves for its stack, after its figures and before an ellipsis. */
#define PLACE_COLUMNS (SCREEN_COLUMNS - 34)
/* A growing stack is named from a hundredth of its process's peak, kept within these bounds. */
#define MIN_NOTABLE_GROWTH (16 * KIB)
#define ALWAYS_NOTABLE_GROWTH MIB

/* The best rows of a section, over all processes. */
struct pick {
    const struct table *table;
    size_t rows[MAX_ROWS];
    unsigned count;
};

typedef bool row_filter(const struct summary *summary, const struct table *table, size_t row);

static const struct site *site_of(const struct summary *summary, const struct table *table,
                                  size_t row)
{
    return replay_site(summary->replay, table_number(table, row, "site"));
}

static enum layer layer_of(const struct summary *summary, const struct table *table, size_t row)
{
    return summary_ledger(summary, table, row)->layer;
}

static bool in_main_layer(const struct summary *summary, const struct table *table, size_t row)
{
    return layer_of(summary, table, row) == summary->layer;
}

static bool in_heap(const struct summary *summary, const struct table *table, size_t row)
{
    return layer_of(summary, table, row) == LAYER_HEAP;
}

static bool in_device_layer(const struct summary *summary, const struct table *table, size_t row)
{
    return layer_of(summary, table, row) == LAYER_DEVICE;
}

/* The mappings under the heap would only repeat what its blocks show. */
static bool is_own_memory(const struct summary *summary, const struct table *table, size_t row)
{
    return in_main_layer(summary, table, row) ||
           !(site_of(summary, table, row)->flags & BLOCK_BACKS_HEAP);
}

static bool is_growing(const struct summary *summary, const struct table *table, size_t row)
{
    return table_number(table, row, "rank") != GROWTH_NONE && is_own_memory(summary, table, row);
}

static uint64_t peak_rss(const struct summary *summary, uint32_t image)
{
    const struct table *memory = tables_find(summary->tables, "PROCESS MEMORY");
    uint64_t peak = 0;
    for (size_t row = 0; row < table_rows(memory); row++)
        if (table_number(memory, row, "image") == image)
            peak = MAX(peak, table_number(memory, row, "RSS"));
    return peak;
}

static bool is_notably_growing(const struct summary *summary, const struct table *table, size_t row)
{
    if (!is_growing(summary, table, row))
        return false;
    const struct ledger *ledger = summary_ledger(summary, table, row);
    uint64_t peak = MAX(ledger->figures.peak_bytes, peak_rss(summary, ledger->image));
    return table_number(table, row, "BYTES") >=
           CLAMP(peak / 100, MIN_NOTABLE_GROWTH, ALWAYS_NOTABLE_GROWTH);
}

static bool in_own_mapping(const struct summary *summary, const struct table *table, size_t row)
{
    return layer_of(summary, table, row) == LAYER_MAPPING && is_own_memory(summary, table, row);
}

static bool has_levelled_off(const struct summary *summary, const struct table *table, size_t row)
{
    return !strcmp(table_text(table, row, "VERDICT"), "levelled off") &&
           in_main_layer(summary, table, row);
}

static bool goes_before(const struct table *table, size_t a, size_t b, const char *column)
{
    uint64_t rank_a = table_number(table, a, "rank"), rank_b = table_number(table, b, "rank");
    if (rank_a != rank_b)
        return rank_a < rank_b;
    return table_number(table, a, column) > table_number(table, b, column);
}

static struct pick pick_rows(const struct summary *summary, const char *title, const char *column,
                             row_filter *wanted)
{
    struct pick pick = {.table = tables_find(summary->tables, title)};
    for (size_t row = 0; row < table_rows(pick.table); row++) {
        if (!wanted(summary, pick.table, row))
            continue;
        unsigned place = pick.count;
        pick.count = MIN(pick.count + 1, MAX_ROWS);
        for (; place > 0 && goes_before(pick.table, row, pick.rows[place - 1], column); place--)
            if (place < MAX_ROWS)
                pick.rows[place] = pick.rows[place - 1];
        if (place < MAX_ROWS)
            pick.rows[place] = row;
    }
    return pick;
}

/* A section's sum in one layer, with the rows that the cutoff left out. */
static struct amount section_total(const struct summary *summary, const char *title,
                                   enum layer layer)
{
    const struct table *table = tables_find(summary->tables, title);
    struct amount total = {0};
    uint32_t previous = 0;
    for (size_t row = 0; row < table_rows(table); row++) {
        uint32_t ledger = site_of(summary, table, row)->ledger;
        if (ledger != previous && layer_of(summary, table, row) == layer)
            amount_add(&total, (struct amount){table_number(table, row, "ledger count"),
                                               table_number(table, row, "ledger bytes")});
        previous = ledger;
    }
    return total;
}

static enum importance importance_of(unsigned place)
{
    return place == 0 ? ESSENTIAL : place == 1 ? USEFUL : EXTRA;
}

static void put_place(struct summary *summary, const struct table *table, size_t row,
                      enum importance importance, const char *about, const char *place)
{
    uint64_t count = table_number(table, row, "COUNT");
    g_autofree char *size = g_strconcat(about, SIZE_TEXT(table_number(table, row, "BYTES")), NULL);
    screen_line(summary->screen, importance, "  %10s %9s block%-1s  %s", size, COUNT_TEXT(count),
                plural(count), place);
}

static void put_row(struct summary *summary, const struct table *table, size_t row,
                    enum importance importance, const char *about)
{
    g_autofree char *place = summary_describe(summary, table, row);
    put_place(summary, table, row, importance, about, place);
}

static void put_rows(struct summary *summary, const struct pick *pick)
{
    g_auto(GStrv) places =
        summary_describe_apart(summary, pick->table, pick->rows, pick->count, PLACE_COLUMNS);
    for (unsigned i = 0; i < pick->count; i++)
        put_place(summary, pick->table, pick->rows[i], importance_of(i), "", places[i]);
}

/* What a finding of no leak cannot cover. Free it. */
static char *blind_spots(const struct summary *summary)
{
    GString *text = g_string_new(NULL);
    uint64_t threshold = summary_threshold(summary);
    if (threshold)
        g_string_append_printf(text, "blocks under %s (%s), ", SIZE_TEXT(threshold),
                               summary_sample_interval(summary) ? "only sampled" : "not recorded");
    if (summary->attached || summary->replay->window.from)
        g_string_append(text, "older blocks, leaks too slow for this window, ");
    else
        g_string_append(text, "memory hoarded until just before the end, ");
    g_string_append(text, "and blocks inside the program's own pools");
    return g_string_free(text, FALSE);
}

static void put_nothing_found(struct summary *summary, const char *finding)
{
    g_autofree char *missed = blind_spots(summary);
    if (catalog_has_note(summary->catalog, NOTE_NO_ALLOCATOR))
        summary_say(summary, FINDING_LEFT,
                    "  Unknown: no allocator was found in a process, so its heap was not traced.");
    else if (!replay_is_complete(summary->replay))
        summary_say(summary, FINDING_LEFT,
                    "  Nothing in what was recorded, but the session is incomplete.");
    else
        summary_say(summary, FINDING_LEFT, "  %s Could have been missed: %s.", finding, missed);
}

static void put_trend(struct summary *summary, const struct table *table, size_t row,
                      enum importance importance)
{
    const char *about = strcmp(table_text(table, row, "ESTIMATED"), "yes") != 0 ? "" : "~";
    uint64_t rank = table_number(table, row, "rank");
    g_autofree char *place = summary_describe(summary, table, row);
    g_autofree char *size = g_strconcat(about, SIZE_TEXT(table_number(table, row, "BYTES")), NULL);
    g_autofree char *trend =
        rank == GROWTH_NONE
            ? g_strdup(table_text(table, row, "VERDICT"))
            : g_strdup_printf("growing %s/s%s",
                              SIZE_TEXT(table_number(table, row, "BYTES PER SECOND")),
                              rank == GROWTH_MAYBE_A_CACHE ? "?" : "");
    screen_line(summary->screen, importance, "  %10s  %-20s %s", size, trend, place);
}

void summarize_growth(struct summary *summary)
{
    struct pick growing = pick_rows(summary, "GROWTH", "BYTES PER SECOND",
                                    summary->attached ? is_growing : is_notably_growing);
    /* In a short run, whatever is being built when the program ends is growing. */
    if (!summary->attached && (!growing.count || summary->replay->time < NS_PER_SECOND))
        return;
    screen_gap(summary->screen);
    screen_line(summary->screen, ESSENTIAL, "Growth%s",
                !growing.count                        ? ""
                : replay_is_complete(summary->replay) ? ": still rising at the end, as a leak would"
                                                      : " (uncertain, as events are missing)");
    unsigned shown = summary->attached ? growing.count : 1;
    bool doubt = false;
    for (unsigned i = 0; i < shown; i++) {
        put_trend(summary, growing.table, growing.rows[i], importance_of(i));
        sentence_of_growth(summary, growing.table, growing.rows[i]);
        doubt |= table_number(growing.table, growing.rows[i], "rank") == GROWTH_MAYBE_A_CACHE;
    }

    struct pick level = pick_rows(summary, "GROWTH", "BYTES", has_levelled_off);
    if (summary->attached && level.count)
        put_trend(summary, level.table, level.rows[0], USEFUL);
    if (!growing.count)
        put_nothing_found(summary, "Nothing kept growing.");
    if (doubt)
        screen_line(summary->screen, USEFUL,
                    "  ? may be a cache that is filling or replacing older blocks; record for "
                    "longer to tell.");
}

static void put_peak(struct summary *summary, const struct pick *peak)
{
    enum layer layer = layer_of(summary, peak->table, peak->rows[0]);
    uint64_t threshold = layer == LAYER_HEAP ? summary_threshold(summary) : 0;
    screen_gap(summary->screen);
    screen_line(summary->screen, ESSENTIAL, "Where, at %s %s peak%s%s%s",
                summary->catalog->process_count > 1 ? "each process's" : "the", layer_name(layer),
                threshold ? " (blocks of " : "", threshold ? SIZE_TEXT(threshold) : "",
                threshold ? " or more)" : "");
    put_rows(summary, peak);
    sentence_of_peak(summary, peak->table, peak->rows[0]);
}

/* By the readings of RSS, as threads' stacks and other mappings may never be touched. */
static bool mappings_outweigh_heap(const struct summary *summary)
{
    const struct table *growth = tables_find(summary->tables, "RSS GROWTH");
    uint64_t mapped = 0, heap = 0;
    for (size_t row = 0; row < table_rows(growth); row++) {
        mapped = MAX(mapped, table_number(growth, row, "MAPPINGS"));
        heap = MAX(heap, table_number(growth, row, "LIVE BLOCKS"));
    }
    return mapped > MAX(heap, MIN_NOTABLE_MAPPINGS);
}

static void where_in_main_layer(struct summary *summary)
{
    struct pick peak = pick_rows(summary, "AT PEAK", "BYTES", in_main_layer);
    struct pick busy = pick_rows(summary, "TOP ALLOCATORS", "BYTES", in_main_layer);
    if (!peak.count)
        return;
    put_peak(summary, &peak);
    struct pick heap = pick_rows(summary, "AT PEAK", "BYTES", in_heap);
    if (summary->layer >= LAYER_POOL && heap.count) {
        g_autofree char *place = summary_describe_stack(summary, heap.table, heap.rows[0]);
        screen_line(summary->screen, USEFUL, "  Most at the heap peak: %s by %s",
                    SIZE_TEXT(table_number(heap.table, heap.rows[0], "BYTES")), place);
    }

    /* Worth its lines only where churn dwarfs what is held. */
    if (busy.count && table_number(busy.table, busy.rows[0], "BYTES") / 2 >
                          table_number(peak.table, peak.rows[0], "BYTES")) {
        g_autofree char *place = summary_describe(summary, busy.table, busy.rows[0]);
        screen_line(summary->screen, EXTRA, "  Most allocated over time: %s by %s",
                    SIZE_TEXT(table_number(busy.table, busy.rows[0], "BYTES")), place);
    }
}

void summarize_where(struct summary *summary)
{
    where_in_main_layer(summary);
    /* A program with a garbage collector or arenas of its own keeps most memory beside the heap. */
    struct pick mapped = pick_rows(summary, "AT PEAK", "BYTES", in_own_mapping);
    if (summary->layer == LAYER_HEAP && mapped.count && mappings_outweigh_heap(summary))
        put_peak(summary, &mapped);
}

static bool is_other_host_layer(const struct summary *summary, const struct table *table,
                                size_t row)
{
    return !in_main_layer(summary, table, row) && layer_of(summary, table, row) < LAYER_POOL &&
           is_own_memory(summary, table, row);
}

static void put_estimates(struct summary *summary, const struct pick *small)
{
    uint64_t samples = table_number(small->table, small->rows[0], "SAMPLES");
    uint64_t bytes = section_total(summary, small->table->title, LAYER_HEAP).bytes;
    const char *caveat = samples < FEW_SAMPLES ? " (few samples: lower --sample-interval)" : "";
    bool aside = summary->layer >= LAYER_POOL;
    if (!aside)
        sentence_of_estimate(summary, small->table, small->rows[0], bytes, caveat);
    screen_line(summary->screen, aside ? EXTRA : ESSENTIAL,
                "  and an estimated %s in blocks under %s%s", SIZE_TEXT(bytes),
                SIZE_TEXT(summary_threshold(summary)), caveat);
    for (unsigned i = 0; i < MIN(small->count, aside ? 1U : 2U); i++)
        put_row(summary, small->table, small->rows[i], i || aside ? EXTRA : ESSENTIAL, "~");
}

static void put_left_title(struct summary *summary)
{
    struct amount left = section_total(summary, "LIVE AT END", summary->layer);
    struct amount suppressed = section_total(summary, "SUPPRESSED", summary->layer);
    g_autoptr(GString) title = g_string_new("What was left");
    if (summary->attached)
        g_string_append(title, " of the new blocks");
    if (left.count)
        g_string_append_printf(title, ": %s in %s %s block%s", SIZE_TEXT(left.bytes),
                               COUNT_TEXT(left.count), layer_name(summary->layer),
                               plural(left.count));
    else if (summary->layer >= LAYER_POOL)
        g_string_append_printf(title, ": no %s block", layer_name(summary->layer));
    if (suppressed.count)
        g_string_append_printf(title, " (besides %s suppressed)", SIZE_TEXT(suppressed.bytes));
    if (left.count && !replay_is_complete(summary->replay))
        g_string_append(title, "; uncertain");
    screen_gap(summary->screen);
    screen_line(summary->screen, ESSENTIAL, "%s", title->str);
}

static void tell_of_left(struct summary *summary, const struct pick *left)
{
    if (left->count)
        sentence_of_left(summary, left->table, left->rows[0],
                         section_total(summary, left->table->title,
                                       layer_of(summary, left->table, left->rows[0])));
}

void summarize_left(struct summary *summary)
{
    struct pick left = pick_rows(summary, "LIVE AT END", "BYTES", in_main_layer);
    struct pick small = pick_rows(summary, "SMALL BLOCKS (ESTIMATED)", "BYTES", is_own_memory);
    struct pick other = pick_rows(summary, "LIVE AT END", "BYTES", is_other_host_layer);
    if (summary->attached && !left.count && !small.count && !other.count)
        return;
    put_left_title(summary);
    put_rows(summary, &left);
    tell_of_left(summary, &left);
    struct pick device = pick_rows(summary, "LIVE AT END", "BYTES", in_device_layer);
    if (summary->layer != LAYER_DEVICE && device.count) {
        put_row(summary, device.table, device.rows[0], USEFUL, "");
        tell_of_left(summary, &device);
    }
    if (small.count)
        put_estimates(summary, &small);
    if (other.count)
        put_row(summary, other.table, other.rows[0], left.count ? USEFUL : ESSENTIAL, "");
    if (!left.count)
        tell_of_left(summary, &other);
    if (left.count || small.count || device.count || summary->attached)
        return;
    if (!other.count || catalog_has_note(summary->catalog, NOTE_NO_ALLOCATOR))
        put_nothing_found(summary, "No leak was seen.");
}
