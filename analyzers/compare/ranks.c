#include "analyzers/compare/ranks.h"

#include <math.h>
#include <string.h>

#include "analyzers/usage/lines.h"
#include "session/layers.h"

/* A rank differs when it is this far from the median, both as a share and in bytes. */
#define SHARE_DIVISOR 4
#define MIN_DIFFERENCE MIB

/* Sessions have stack ids of their own, so lines are matched by how they print. */
struct held_line {
    const char *function, *source; /* interned */
    uint64_t bytes;
};

static guint hash_line(const void *pointer)
{
    const struct held_line *line = pointer;
    return g_direct_hash(line->function) * 31 + g_direct_hash(line->source);
}

static gboolean equal_lines(const void *left, const void *right)
{
    const struct held_line *a = left, *b = right;
    return a->function == b->function && a->source == b->source;
}

static void clear_row(void *row)
{
    for (enum rank_figure figure = 0; figure < RANK_FIGURES; figure++)
        g_hash_table_unref(((struct rank_row *)row)->lines[figure]);
}

struct ranks *ranks_new(void)
{
    struct ranks ranks = {SLOTS_NEW(struct rank_row), .sessions = g_hash_table_new(NULL, NULL)};
    g_array_set_clear_func(ranks.rows, clear_row);
    return g_memdup2(&ranks, sizeof ranks);
}

void ranks_free(struct ranks *ranks)
{
    g_array_unref(ranks->rows);
    g_hash_table_unref(ranks->sessions);
    g_free(ranks);
}

static int compare_groups(const struct rank_row *a, const struct rank_row *b)
{
    return COMPARE(a->layer, b->layer) ?: strcmp(a->family, b->family);
}

static int compare_rows(const void *left, const void *right)
{
    const struct rank_row *a = left, *b = right;
    return compare_groups(a, b) ?: COMPARE(a->rank, b->rank);
}

static struct rank_row *find_row(GArray *rows, guint first, const struct rank_row *blank)
{
    for (guint i = first; i < rows->len; i++)
        if (!compare_rows(&g_array_index(rows, struct rank_row, i), blank))
            return &g_array_index(rows, struct rank_row, i);
    g_array_append_vals(rows, blank, 1);
    return &g_array_index(rows, struct rank_row, rows->len - 1);
}

static GHashTable *copy_lines(const struct analysis *analysis, enum rank_figure figure,
                              uint32_t ledger)
{
    GHashTable *lines = g_hash_table_new_full(hash_line, equal_lines, g_free, NULL);
    for (guint i = 0; i < analysis->lines->all->len; i++) {
        const struct source_line *line = LINE_AT(analysis->lines, i);
        uint64_t bytes = figure == RANK_PEAK ? line->at_peak.bytes : line->live.bytes;
        if (line->ledger->id != ledger || line->is_allocator || !bytes)
            continue;
        OWNED_STACK printed;
        call_stacks_print(analysis->stacks, line->site, &printed);
        struct held_line held = {g_intern_string(printed.function), g_intern_string(printed.source),
                                 bytes};
        g_hash_table_add(lines, g_memdup2(&held, sizeof held));
    }
    return lines;
}

static void add_ledger(struct rank_row *row, const struct ledger *ledger, uint32_t pid)
{
    const struct usage *usage = &ledger->usage;
    amount_add(&row->exact.allocated, ledger->figures.allocated);
    amount_add(&row->exact.live, ledger->figures.live);
    row->exact.peak_bytes = MAX(row->exact.peak_bytes, ledger->figures.peak_bytes);
    row->allocated_bytes += usage->allocated_bytes;
    row->is_estimated |= usage_is_estimated(usage);
    row->figures[RANK_LIVE] += usage->live_bytes;
    row->margins[RANK_LIVE] =
        hypot(row->margins[RANK_LIVE], (double)usage_margin(usage, usage->live_variance));
    if (usage->peak_bytes >= row->figures[RANK_PEAK]) {
        row->figures[RANK_PEAK] = usage->peak_bytes;
        row->margins[RANK_PEAK] = (double)usage_margin(usage, usage->peak_variance);
        row->ledger = ledger->id;
        row->pid = pid;
    }
}

void ranks_add(struct ranks *ranks, const struct analysis *analysis)
{
    const struct replay *replay = analysis->replay;
    guint first = ranks->rows->len, session = ranks->session_count++;
    for (guint id = 1; id < replay->ledgers->len; id++) {
        const struct ledger *ledger = replay_ledger(replay, id);
        const struct image *image = catalog_image(&replay->catalog, ledger->image);
        if (!image->place)
            continue;
        void *place = GUINT_TO_POINTER(image->place), *known;
        if (g_hash_table_lookup_extended(ranks->sessions, place, NULL, &known))
            ranks->overlap |= GPOINTER_TO_UINT(known) != session;
        g_hash_table_insert(ranks->sessions, place, GUINT_TO_POINTER(session));

        g_autofree char *family = g_strndup(ledger->device, strcspn(ledger->device, ":"));
        struct rank_row *row = find_row(
            ranks->rows, first,
            &(struct rank_row){image->place - 1, session, ledger->layer, g_intern_string(family),
                               g_intern_string(catalog_info(&replay->catalog, INFO_HOST)),
                               .is_complete = replay_is_complete(replay)});
        add_ledger(row, ledger, image->pid);
    }
    for (guint i = first; i < ranks->rows->len; i++) {
        struct rank_row *row = SLOT(ranks->rows, struct rank_row, i);
        for (enum rank_figure figure = 0; figure < RANK_FIGURES; figure++)
            row->lines[figure] = copy_lines(analysis, figure, row->ledger);
    }
}

static int compare_figures(const void *left, const void *right, void *figure)
{
    return COMPARE((*(const struct rank_row *const *)left)->figures[GPOINTER_TO_UINT(figure)],
                   (*(const struct rank_row *const *)right)->figures[GPOINTER_TO_UINT(figure)]);
}

/* Of two, the lower. Ranks that have none of this memory count as 0, and NULL stands for those. */
static const struct rank_row *find_median(const struct rank_row *group, size_t count,
                                          size_t rank_count, enum rank_figure figure)
{
    g_autoptr(GPtrArray) order = g_ptr_array_new();
    for (size_t i = 0; i < count; i++)
        g_ptr_array_add(order, (void *)&group[i]);
    g_ptr_array_sort_with_data(order, compare_figures, GUINT_TO_POINTER(figure));
    size_t middle = (rank_count - 1) / 2, absent = rank_count - count;
    return middle < absent ? NULL : order->pdata[middle - absent];
}

/* The line that holds most beyond `usual`, if given. Names decide a tie, not the table's order. */
static void find_largest_excess(struct rank_row *row, GHashTable *own, GHashTable *usual)
{
    uint64_t most = 0;
    GHashTableIter lines;
    g_hash_table_iter_init(&lines, own);
    for (void *key; g_hash_table_iter_next(&lines, &key, NULL);) {
        const struct held_line *line = key,
                               *shared = usual ? g_hash_table_lookup(usual, key) : NULL;
        uint64_t excess = line->bytes - MIN(line->bytes, shared ? shared->bytes : 0);
        if (excess && (COMPARE(excess, most) ?: strcmp(row->source, line->source) ?: strcmp(row->function, line->function)) > 0) {
            most = excess;
            row->function = line->function;
            row->source = line->source;
        }
    }
}

static void judge(struct rank_row *row, const struct rank_row *const *medians)
{
    for (row->differing = 0; row->differing < RANK_FIGURES; row->differing++) {
        enum rank_figure figure = row->differing;
        const struct rank_row *usual = medians[figure];
        row->median = usual ? usual->figures[figure] : 0;
        uint64_t distance = magnitude(row->figures[figure] - row->median);
        if (distance <= MAX(row->median / SHARE_DIVISOR, MIN_DIFFERENCE) ||
            (double)distance <= hypot(row->margins[figure], usual ? usual->margins[figure] : 0))
            continue;
        if (row->figures[figure] > row->median)
            find_largest_excess(row, row->lines[figure], usual ? usual->lines[figure] : NULL);
        return;
    }
}

static uint64_t weight_of(const struct rank_row *row)
{
    return row->differing < RANK_FIGURES ? magnitude(row->figures[row->differing] - row->median)
                                         : row->figures[RANK_PEAK];
}

/* One that differs, in the layer nearest to the program: by the difference, or else by its peak. */
static bool is_better_focus(const struct rank_row *a, const struct rank_row *b)
{
    static const int NEARNESS[LAYER_COUNT] = {
        [LAYER_POOL] = 4, [LAYER_DEVICE] = 3, [LAYER_HEAP] = 2, [LAYER_DRIVER] = 1};
    return (COMPARE(a->differing < RANK_FIGURES, b->differing < RANK_FIGURES) ?: COMPARE(NEARNESS[a->layer], NEARNESS[b->layer]) ?: COMPARE(weight_of(a), weight_of(b))) > 0;
}

bool ranks_compare(struct ranks *ranks)
{
    size_t rank_count = g_hash_table_size(ranks->sessions);
    if (rank_count < 2 || ranks->overlap)
        return false;
    g_array_sort(ranks->rows, compare_rows);
    struct rank_row *row = SLOT(ranks->rows, struct rank_row, 0), *end = row + ranks->rows->len;
    ranks->focus = row;
    while (row < end) {
        size_t count = 1;
        while (row + count < end && !compare_groups(row, row + count))
            count++;
        const struct rank_row *medians[RANK_FIGURES];
        for (enum rank_figure figure = 0; figure < RANK_FIGURES; figure++)
            medians[figure] = find_median(row, count, rank_count, figure);
        for (; count--; row++) {
            judge(row, medians);
            if (is_better_focus(row, ranks->focus))
                ranks->focus = row;
        }
    }
    return true;
}

void ranks_report(const struct ranks *ranks, struct analysis *analysis)
{
    analysis->ranks = ranks;
    const struct rank_row *row = ranks->focus;
    if (row->differing == RANK_FIGURES)
        return;
    struct finding finding = {FINDING_RANK, TOPIC_RANKS, .bytes = weight_of(row),
                              .place = {row->function, .source = g_strdup(row->source)}};
    finding.brief = analysis_printf(
        analysis, "Rank %u differs: it has %s %s, where the median rank has %s.", row->rank,
        ESTIMATE_TEXT(row->figures[row->differing], row->is_estimated),
        row->differing == RANK_PEAK ? "at its peak" : "live at the end", SIZE_TEXT(row->median));
    findings_add(analysis->findings, finding, "%s That is in %s %s memory.", finding.brief,
                 layer_name(row->layer), row->family);
}

void ranks_tabulate(const struct ranks *ranks, GPtrArray *tables)
{
    static const char *const FIGURE_COLUMNS[RANK_FIGURES + 1] = {"TOTAL PEAK BYTES",
                                                                 "TOTAL LIVE BYTES"};
    struct table *table =
        tables_add(tables, "RANKS", "RANK", "HOST", "PID", "LAYER", "DEVICE", "ALLOCATION COUNT",
                   "ALLOCATED BYTES", "PEAK BYTES", "LIVE BYTES", "COMPLETE", "DIFFERS", "FUNCTION",
                   "SOURCE", "TOTAL PEAK BYTES", "TOTAL LIVE BYTES", "ESTIMATED");
    table_add_hidden_columns(table, "session", "figure", "median");
    for (guint i = 0; i < ranks->rows->len; i++) {
        const struct rank_row *row = SLOT(ranks->rows, struct rank_row, i);
        table_put_number(table, row->rank);
        table_put_text(table, row->host);
        table_put_number(table, row->pid);
        table_put_texts(table, layer_name(row->layer), row->family);
        table_put_numbers(table, row->exact.allocated.count, row->exact.allocated.bytes,
                          row->exact.peak_bytes, row->exact.live.bytes);
        table_put_flag(table, row->is_complete);
        table_put_flag(table, row->differing < RANK_FIGURES);
        table_put_texts(table, row->function, row->source);
        table_put_numbers(table, row->figures[RANK_PEAK], row->figures[RANK_LIVE]);
        table_put_flag(table, row->is_estimated);
        table_put_number(table, row->session);
        table_put_text(table, FIGURE_COLUMNS[row->differing]);
        table_put_number(table, row->median);
    }
}
