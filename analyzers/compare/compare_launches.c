/* OPERATORS and KERNELS: where the aligned sequences differ. */
#include <string.h>

#include "analyzers/compare/compare_parts.h"
#include "analyzers/compare/launch_log.h"
#include "base/seq_diff.h"
#include "session/layers.h"

static const struct level {
    const char *title, *noun, *how_to_record;
    const char *counts[SIDE_COUNT], *differing, *seq_diff; /* the header's keys */
} LEVELS[LEVEL_COUNT] = {
    [LEVEL_OPERATOR] = {"OPERATORS",
                        "operators",
                        "--level op",
                        {"Base Operators", "Other Operators"},
                        "Differing Operators",
                        "Operator Alignment"},
    [LEVEL_KERNEL] = {"KERNELS",
                      "kernels",
                      "--events launch --level kernel",
                      {"Base Kernels", "Other Kernels"},
                      "Differing Kernels",
                      "Kernel Alignment"},
};

static const char *const QUALITY_NAMES[] = {
    [DIFF_BEST] = "best", [DIFF_PIECEWISE] = "piecewise", [DIFF_GAVE_UP] = "gave up"};

/* One difference, however often it comes. */
struct difference {
    struct {
        uint32_t name, place;
        uint32_t present[SIDE_COUNT];
        uint64_t net_bytes[SIDE_COUNT];
    } key;
    int32_t first[SIDE_COUNT]; /* in the sequences, or NO_PARTNER */
    uint64_t count;
};

struct lineup {
    const struct comparison *comparison;
    enum layer layer;
    GPtrArray *launches[SIDE_COUNT];
    struct aligned_item *items[SIDE_COUNT];
    GHashTable *numbers;        /* of names and printed stacks, for both sides */
    GArray *places[SIDE_COUNT]; /* by stack: the number of what it prints as, or 0 until needed */
    GHashTable *differences;
    uint64_t differing;
};

static uint32_t number_of(struct lineup *lineup, const char *text)
{
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(lineup->numbers, text));
    if (!number) {
        number = g_hash_table_size(lineup->numbers) + 1;
        g_hash_table_insert(lineup->numbers, g_strdup(text), GUINT_TO_POINTER(number));
    }
    return number;
}

static const char *name_of(const struct lineup *lineup, enum side side,
                           const struct logged_launch *launch)
{
    return catalog_launch_name(&lineup->comparison->sides[side].replay->catalog, launch->name);
}

static struct aligned_sequence make_sequence(struct lineup *lineup, enum side side)
{
    const GPtrArray *launches = lineup->launches[side];
    g_autoptr(GArray) numbers = SLOTS_NEW(uint32_t);
    lineup->items[side] = g_new(struct aligned_item, launches->len);
    for (guint i = 0; i < launches->len; i++) {
        const struct logged_launch *launch = launches->pdata[i];
        uint32_t *number = SLOT(numbers, uint32_t, launch->name);
        *number = *number ?: number_of(lineup, name_of(lineup, side, launch));
        lineup->items[side][i] =
            (struct aligned_item){*number, (int64_t)launch->net_bytes[lineup->layer]};
    }
    return (struct aligned_sequence){lineup->items[side], (int32_t)launches->len};
}

/* As in the pool layer, where a framework's and a runtime's own frames are passed over. */
static void print_stack(const struct lineup *lineup, enum side side,
                        const struct logged_launch *launch, struct printed_stack *printed)
{
    call_stacks_print_in(lineup->comparison->sides[side].stacks, LAYER_POOL, launch->stack,
                         printed);
}

static uint32_t place_of(struct lineup *lineup, enum side side, const struct logged_launch *launch)
{
    uint32_t *place = SLOT(lineup->places[side], uint32_t, launch->stack);
    if (!*place) {
        struct printed_stack printed;
        print_stack(lineup, side, launch, &printed);
        g_autofree char *text = g_strconcat(printed.source, " ", printed.text, NULL);
        *place = number_of(lineup, text);
        printed_stack_clear(&printed);
    }
    return *place;
}

/* The side whose stack is shown. */
static enum side shown_side(const struct difference *difference)
{
    return difference->first[SIDE_OTHER] != NO_PARTNER ? SIDE_OTHER : SIDE_BASE;
}

static void fold(void *state, int32_t base, int32_t other)
{
    struct lineup *lineup = state;
    struct difference wanted = {.first = {base, other}};
    EACH_SIDE (side) {
        if (wanted.first[side] == NO_PARTNER)
            continue;
        const struct aligned_item *item = &lineup->items[side][wanted.first[side]];
        wanted.key.name = item->name;
        wanted.key.present[side] = true;
        wanted.key.net_bytes[side] = item->value;
    }
    enum side shown = shown_side(&wanted);
    wanted.key.place = place_of(lineup, shown, lineup->launches[shown]->pdata[wanted.first[shown]]);

    struct difference *found = g_hash_table_lookup(lineup->differences, &wanted);
    if (!found)
        g_hash_table_add(lineup->differences, found = g_memdup2(&wanted, sizeof wanted));
    found->count++;
    lineup->differing++;
}

static guint hash_difference(const void *pointer)
{
    const struct difference *difference = pointer;
    uint64_t hash = (uint64_t)difference->key.name << 32 | difference->key.place;
    EACH_SIDE (side)
        hash = hash_more(hash, difference->key.net_bytes[side]);
    return (guint)hash;
}

static gboolean same_difference(const void *left, const void *right)
{
    return !memcmp(left, right, sizeof((struct difference *)NULL)->key);
}

static uint64_t change_of(const struct difference *difference)
{
    return difference->key.net_bytes[SIDE_OTHER] - difference->key.net_bytes[SIDE_BASE];
}

static int compare_differences(const void *left, const void *right)
{
    const struct difference *a = left, *b = right;
    return COMPARE(magnitude(change_of(b) * b->count), magnitude(change_of(a) * a->count)) ?:
           COMPARE(a->first[shown_side(a)], b->first[shown_side(b)]) ?:
           COMPARE(shown_side(a), shown_side(b));
}

static void put_difference(const struct lineup *lineup, struct table *table,
                           const struct difference *difference)
{
    enum side shown = shown_side(difference);
    const struct logged_launch *launch = lineup->launches[shown]->pdata[difference->first[shown]];
    const uint32_t *present = difference->key.present;
    struct printed_stack printed;
    print_stack(lineup, shown, launch, &printed);

    table_put_text(table, name_of(lineup, shown, launch));
    table_put_presence(table, present[SIDE_BASE], present[SIDE_OTHER]);
    table_put_number(table, difference->count);
    table_put_text(table, layer_name(lineup->layer));
    EACH_SIDE (side) {
        if (present[side])
            table_put_change(table, (int64_t)difference->key.net_bytes[side]);
        else
            table_put_text(table, NOT_APPLICABLE);
    }
    table_put_change(table, (int64_t)change_of(difference));
    table_put_change(table, (int64_t)(change_of(difference) * difference->count));
    EACH_SIDE (side)
        table_put_if_known(table, present[side], difference->first[side] + 1);
    table_put_text(table, printed.function);
    table_put_text(table, printed.source);
    table_put_text(table, printed.text);
    printed_stack_clear(&printed);
}

static void put_differences(const struct lineup *lineup, struct table *table)
{
    table_add_columns(table, "NAME", "IN", "COUNT", "LAYER", "BASE NET BYTES", "OTHER NET BYTES",
                      "CHANGE", "TOTAL CHANGE", "BASE POSITION", "OTHER POSITION", "FUNCTION",
                      "SOURCE", "CALL STACK", NULL);
    g_autoptr(GList) ranked =
        g_list_sort(g_hash_table_get_keys(lineup->differences), compare_differences);
    uint64_t cutoff = lineup->comparison->options.cutoff ?: UINT64_MAX;
    for (const GList *link = ranked; link && table_rows(table) < cutoff; link = link->next)
        put_difference(lineup, table, link->data);
}

static void compare_level(struct comparison *comparison, enum launch_level level, enum layer layer,
                          struct table *details)
{
    const struct level *words = &LEVELS[level];
    struct lineup lineup = {
        .comparison = comparison,
        .layer = layer,
        .numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .differences = g_hash_table_new_full(hash_difference, same_difference, g_free, NULL),
    };
    struct aligned_sequence sequences[SIDE_COUNT];
    EACH_SIDE (side) {
        uint64_t count = launch_log_count(comparison->sides[side].launches, level);
        table_add_columns(details, words->counts[side], NULL);
        table_put_number(details, count);
        if (count > MAX_LOGGED_LAUNCHES)
            comparison_warn(comparison, "Only the first %d %s of %s are compared.",
                            MAX_LOGGED_LAUNCHES, words->noun, SIDE_NAMES[side]);
        lineup.launches[side] = launch_log_sequence(comparison->sides[side].launches, level);
        lineup.places[side] = SLOTS_NEW(uint32_t);
        sequences[side] = make_sequence(&lineup, side);
    }

    enum diff_quality quality = align(sequences[SIDE_BASE], sequences[SIDE_OTHER], fold, &lineup);
    table_add_columns(details, words->differing, words->seq_diff, NULL);
    table_put_number(details, lineup.differing);
    table_put_text(details, QUALITY_NAMES[quality]);
    if (quality == DIFF_GAVE_UP)
        comparison_warn(comparison,
                        "Alignment gave up on a long stretch where the %s have little in common, "
                        "so some that are listed for one side may be in both.",
                        words->noun);
    put_differences(&lineup, comparison_add_table(comparison, words->title));

    EACH_SIDE (side) {
        g_ptr_array_unref(lineup.launches[side]);
        g_array_unref(lineup.places[side]);
        g_free(lineup.items[side]);
    }
    g_hash_table_unref(lineup.numbers);
    g_hash_table_unref(lineup.differences);
}

/* Lowest for the layer that is nearest to the program's own requests. */
static unsigned layer_precedence(enum layer layer)
{
    static const unsigned PRECEDENCE[LAYER_COUNT] = {[LAYER_POOL] = 0,
                                                     [LAYER_DEVICE] = 1,
                                                     [LAYER_DRIVER] = 2,
                                                     [LAYER_HEAP] = 3,
                                                     [LAYER_MAPPING] = 4};
    return PRECEDENCE[layer];
}

/* Of the layers that both recorded, the first by precedence in which either allocated. */
static enum layer likeliest_layer(const struct comparison *comparison)
{
    enum layer best = LAYER_COUNT;
    EACH_SIDE (side) {
        const GPtrArray *totals = comparison->sides[side].replay->totals;
        for (guint i = 0; i < totals->len; i++) {
            const struct total *total = totals->pdata[i];
            if (comparison->layers & 1U << total->layer && total->figures.allocated.count &&
                (best == LAYER_COUNT || layer_precedence(total->layer) < layer_precedence(best)))
                best = total->layer;
        }
    }
    return best == LAYER_COUNT ? (enum layer)g_bit_nth_lsf(comparison->layers, -1) : best;
}

bool compare_launches(struct comparison *comparison, struct table *details, GError **error)
{
    unsigned asked = comparison->options.levels;
    enum layer layer = comparison->options.layer;
    if (layer == LAYER_COUNT)
        layer = likeliest_layer(comparison);
    if (!(comparison->layers & 1U << layer))
        return failure(error, "--layer: the %s layer was not recorded in both", layer_name(layer));

    table_add_columns(details, "Layer", NULL);
    table_put_text(details, layer_name(layer));

    unsigned compared = 0;
    for (enum launch_level level = 0; level < LEVEL_COUNT; level++) {
        if (asked && !(asked & 1U << level))
            continue;
        bool in_base = launch_log_count(comparison->sides[SIDE_BASE].launches, level);
        bool in_other = launch_log_count(comparison->sides[SIDE_OTHER].launches, level);
        const char *lacking = SIDE_NAMES[in_base ? SIDE_OTHER : SIDE_BASE];
        if (in_base && in_other) {
            compare_level(comparison, level, layer, details);
            compared++;
        } else if (asked == 1U << level) {
            return failure(error, "--level: %s has no %s; record it with %s", lacking,
                           LEVELS[level].noun, LEVELS[level].how_to_record);
        } else if (asked || in_base || in_other) {
            comparison_warn(comparison, "%s has no %s, so they are not compared; %s records them.",
                            lacking, LEVELS[level].noun, LEVELS[level].how_to_record);
        }
    }
    return compared || !asked ||
           failure(error, "--level: the two have neither operators nor kernels in common; record "
                          "both with --level op,kernel");
}
