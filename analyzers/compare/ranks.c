#include "analyzers/compare/ranks.h"

#include <string.h>

#include "analyzers/core/analyzer.h"
#include "base/units.h"
#include "session/layers.h"

/* A rank differs when it is this far from the median, both as a share and in bytes. */
#define SHARE_DIVISOR 4
#define MIN_DIFFERENCE MIB

enum figure {
    FIGURE_PEAK,
    FIGURE_LIVE,
    FIGURES,
};

static const struct {
    const char *column, *section;
} FIGURE_NAMES[FIGURES] = {{"PEAK BYTES", "AT PEAK"}, {"LIVE BYTES", "LIVE AT END"}};

/* A rank's ledgers of one layer and one family of devices: each rank has a device of its own. */
struct share {
    uint32_t rank, session;
    enum layer layer;
    const char *family, *host;
    uint64_t figures[FIGURES];
    struct amount allocated;
    uint32_t ledger, pid; /* the one with the highest peak */
    bool is_complete;
};

struct ranks {
    GArray *shares;
    GPtrArray *reports;
    GHashTable *sessions; /* from rank plus 1 */
    bool overlap;
};

struct ranks *ranks_new(void)
{
    struct ranks *ranks = g_new(struct ranks, 1);
    *ranks = (struct ranks){g_array_new(FALSE, FALSE, sizeof(struct share)),
                            g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref),
                            g_hash_table_new(NULL, NULL), false};
    return ranks;
}

void ranks_free(struct ranks *ranks)
{
    g_array_unref(ranks->shares);
    g_ptr_array_unref(ranks->reports);
    g_hash_table_unref(ranks->sessions);
    g_free(ranks);
}

static int compare_groups(const struct share *a, const struct share *b)
{
    return COMPARE(a->layer, b->layer) ?: strcmp(a->family, b->family);
}

static int compare_shares(const void *left, const void *right)
{
    const struct share *a = left, *b = right;
    return compare_groups(a, b) ?: COMPARE(a->rank, b->rank);
}

static struct share *find_share(GArray *shares, guint first, const struct share *blank)
{
    for (guint i = first; i < shares->len; i++)
        if (!compare_shares(&g_array_index(shares, struct share, i), blank))
            return &g_array_index(shares, struct share, i);
    g_array_append_vals(shares, blank, 1);
    return &g_array_index(shares, struct share, shares->len - 1);
}

void ranks_add(struct ranks *ranks, const struct replay *replay, GPtrArray *tables)
{
    guint first = ranks->shares->len, session = ranks->reports->len;
    g_ptr_array_add(ranks->reports, g_ptr_array_ref(tables));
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
        struct share *share = find_share(
            ranks->shares, first,
            &(struct share){image->place - 1, session, ledger->layer, g_intern_string(family),
                            g_intern_string(catalog_info(&replay->catalog, INFO_HOST)),
                            .is_complete = replay_is_complete(replay)});
        amount_add(&share->allocated, ledger->figures.allocated);
        share->figures[FIGURE_LIVE] += ledger->figures.live.bytes;
        if (ledger->figures.peak_bytes >= share->figures[FIGURE_PEAK]) {
            share->figures[FIGURE_PEAK] = ledger->figures.peak_bytes;
            share->ledger = id;
            share->pid = image->pid;
        }
    }
}

size_t ranks_session_count(const struct ranks *ranks)
{
    return ranks->reports->len;
}

static int compare_figures(const void *left, const void *right, void *figure)
{
    return COMPARE((*(const struct share *const *)left)->figures[GPOINTER_TO_UINT(figure)],
                   (*(const struct share *const *)right)->figures[GPOINTER_TO_UINT(figure)]);
}

/* Of two, the lower. Ranks that have none of this memory count as 0, and NULL stands for those. */
static const struct share *find_median(const struct share *group, size_t count, size_t rank_count,
                                       enum figure figure)
{
    g_autoptr(GPtrArray) order = g_ptr_array_new();
    for (size_t i = 0; i < count; i++)
        g_ptr_array_add(order, (void *)&group[i]);
    g_ptr_array_sort_with_data(order, compare_figures, GUINT_TO_POINTER(figure));
    size_t middle = (rank_count - 1) / 2, absent = rank_count - count;
    return middle < absent ? NULL : order->pdata[middle - absent];
}

static uint64_t bytes_at(const struct table *section, uint32_t ledger, const char *stack)
{
    uint64_t bytes = 0;
    for (size_t row = 0; row < table_rows(section); row++)
        if (table_number(section, row, "ledger") == ledger &&
            !strcmp(table_text(section, row, "CALL STACK"), stack))
            bytes += table_number(section, row, "BYTES");
    return bytes;
}

/* Among the rows that made the cutoff, the stack at which `share` holds most beyond `usual`. */
static void put_culprit(const struct ranks *ranks, struct table *table, const struct share *share,
                        const struct share *usual, const char *title)
{
    const struct table *own = tables_find(ranks->reports->pdata[share->session], title);
    const struct table *other =
        usual ? tables_find(ranks->reports->pdata[usual->session], title) : NULL;
    uint64_t most = 0;
    size_t best = 0;
    for (size_t row = 0; row < table_rows(own); row++) {
        if (table_number(own, row, "ledger") != share->ledger)
            continue;
        uint64_t bytes = table_number(own, row, "BYTES");
        uint64_t shared =
            other ? bytes_at(other, usual->ledger, table_text(own, row, "CALL STACK")) : 0;
        if (bytes > shared && bytes - shared > most) {
            most = bytes - shared;
            best = row;
        }
    }
    table_put_text(table, most ? table_text(own, best, "FUNCTION") : NULL);
    table_put_text(table, most ? table_text(own, best, "SOURCE") : NULL);
}

static void put_row(const struct ranks *ranks, struct table *table, const struct share *share,
                    const struct share *const *medians)
{
    enum figure figure = 0;
    uint64_t median = 0, own = 0;
    for (; figure < FIGURES; figure++) {
        median = medians[figure] ? medians[figure]->figures[figure] : 0;
        own = share->figures[figure];
        if (MAX(own, median) - MIN(own, median) > MAX(median / SHARE_DIVISOR, MIN_DIFFERENCE))
            break;
    }
    bool differs = figure < FIGURES;
    table_put_number(table, share->rank);
    table_put_text(table, share->host);
    table_put_number(table, share->pid);
    table_put_text(table, layer_name(share->layer));
    table_put_text(table, share->family);
    table_put_number(table, share->allocated.count);
    table_put_number(table, share->allocated.bytes);
    table_put_number(table, share->figures[FIGURE_PEAK]);
    table_put_number(table, share->figures[FIGURE_LIVE]);
    table_put_text(table, share->is_complete ? "yes" : "no");
    table_put_text(table, differs ? "yes" : "no");
    if (differs && own > median) {
        put_culprit(ranks, table, share, medians[figure], FIGURE_NAMES[figure].section);
    } else {
        table_put_text(table, NULL);
        table_put_text(table, NULL);
    }
    table_put_number(table, share->session);
    table_put_text(table, differs ? FIGURE_NAMES[figure].column : NULL);
    table_put_number(table, median);
}

struct table *ranks_table(struct ranks *ranks)
{
    size_t rank_count = g_hash_table_size(ranks->sessions);
    if (rank_count < 2 || ranks->overlap)
        return NULL;
    struct table *table = table_new("RANKS", TABLE_ROWS);
    table_add_columns(table, "RANK", "HOST", "PID", "LAYER", "DEVICE", "ALLOCATION COUNT",
                      "ALLOCATED BYTES", "PEAK BYTES", "LIVE BYTES", "COMPLETE", "DIFFERS",
                      "FUNCTION", "SOURCE", NULL);
    table_add_hidden_column(table, "session");
    table_add_hidden_column(table, "figure");
    table_add_hidden_column(table, "median");

    g_array_sort(ranks->shares, compare_shares);
    const struct share *share = (const void *)ranks->shares->data,
                       *end = share + ranks->shares->len;
    while (share < end) {
        size_t count = 1;
        while (share + count < end && !compare_groups(share, share + count))
            count++;
        const struct share *medians[FIGURES];
        for (enum figure figure = 0; figure < FIGURES; figure++)
            medians[figure] = find_median(share, count, rank_count, figure);
        for (; count--; share++)
            put_row(ranks, table, share, medians);
    }
    return table;
}
