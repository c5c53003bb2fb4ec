/* Where the aligned sequences of operators and of kernels differ. */
#include "analyzers/compare/compare_parts.h"
#include "analyzers/compare/launch_log.h"
#include "analyzers/core/row_set.h"
#include "replay/advice.h"
#include "session/layers.h"

const char *const LEVEL_NOUNS[LEVEL_COUNT] = {"operators", "kernels"};
static const enum need NEEDS[LEVEL_COUNT] = {NEED_OPERATORS, NEED_KERNELS};

struct aligner {
    const struct comparison *comparison;
    struct launch_diff *diff;
    GPtrArray *launches[SIDE_COUNT];
    struct diff_item *items[SIDE_COUNT];
    GHashTable *numbers;        /* of names and printed stacks, for both sides */
    GArray *places[SIDE_COUNT]; /* by stack: the number of what it prints as, or 0 until needed */
};

static uint32_t number_of(struct aligner *aligner, const char *text)
{
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(aligner->numbers, text));
    if (!number) {
        number = g_hash_table_size(aligner->numbers) + 1;
        g_hash_table_insert(aligner->numbers, g_strdup(text), GUINT_TO_POINTER(number));
    }
    return number;
}

static const char *name_of(const struct aligner *aligner, enum side side,
                           const struct logged_launch *launch)
{
    return catalog_launch_name(&aligner->comparison->sides[side].replay->catalog, launch->name);
}

static struct diff_sequence make_sequence(struct aligner *aligner, enum side side)
{
    const GPtrArray *launches = aligner->launches[side];
    g_autoptr(GArray) numbers = SLOTS_NEW(uint32_t);
    aligner->items[side] = g_new(struct diff_item, launches->len);
    for (guint i = 0; i < launches->len; i++) {
        const struct logged_launch *launch = launches->pdata[i];
        uint32_t *number = SLOT(numbers, uint32_t, launch->name);
        *number = *number ?: number_of(aligner, name_of(aligner, side, launch));
        aligner->items[side][i] = (struct diff_item){
            *number, (int64_t)launch->net_bytes[aligner->comparison->options.layer]};
    }
    return (struct diff_sequence){aligner->items[side], (int32_t)launches->len};
}

static uint32_t place_of(struct aligner *aligner, const struct presence *presence)
{
    uint32_t *place = SLOT(aligner->places[presence->side], uint32_t, presence->stack);
    if (!*place) {
        OWNED_STACK printed;
        presence_print(aligner->comparison, presence, &printed);
        g_autofree char *text = g_strconcat(printed.source, " ", printed.text, NULL);
        *place = number_of(aligner, text);
    }
    return *place;
}

static void fold(void *state, int32_t base, int32_t other)
{
    struct aligner *aligner = state;
    /* As in the pool layer, a framework's and a runtime's own frames are passed over. */
    struct launch_change wanted = {.presence.layer = LAYER_POOL, .first = {base, other}};
    EACH_SIDE (side) {
        if (wanted.first[side] == NO_PARTNER)
            continue;
        const struct logged_launch *launch = aligner->launches[side]->pdata[wanted.first[side]];
        const struct diff_item *item = &aligner->items[side][wanted.first[side]];
        wanted.key.name = item->name;
        wanted.key.in[side] = wanted.presence.in[side] = true;
        wanted.key.net_bytes[side] = item->value;
        wanted.presence.stack = launch->stack;
        wanted.presence.side = side;
        wanted.name = name_of(aligner, side, launch);
    }
    wanted.key.place = place_of(aligner, &wanted.presence);
    wanted.change = wanted.key.net_bytes[SIDE_OTHER] - wanted.key.net_bytes[SIDE_BASE];
    struct launch_change *found = row_set_get(aligner->diff->changes, &wanted);
    found->count++;
    aligner->diff->differing++;
}

static int compare_changes(const void *left, const void *right)
{
    const struct launch_change *a = *(void *const *)left, *b = *(void *const *)right;
    enum side side_a = a->presence.side, side_b = b->presence.side;
    return COMPARE(magnitude(b->change * b->count), magnitude(a->change * a->count)) ?:
           COMPARE(a->first[side_a], b->first[side_b]) ?: COMPARE(side_a, side_b);
}

static void compare_level(struct comparison *comparison, enum launch_level level)
{
    struct launch_diff *diff = &comparison->launches[level];
    g_autoptr(GHashTable) numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct aligner aligner = {comparison, diff, .numbers = numbers};
    struct diff_sequence sequences[SIDE_COUNT];
    EACH_SIDE (side) {
        diff->counts[side] = launch_log_count(comparison->sides[side].launches, level);
        if (diff->counts[side] > MAX_LOGGED_LAUNCHES)
            comparison_warn(comparison, "Only the first %d %s of %s are compared.",
                            MAX_LOGGED_LAUNCHES, LEVEL_NOUNS[level], SIDE_NAMES[side]);
        aligner.launches[side] = launch_log_sequence(comparison->sides[side].launches, level);
        aligner.places[side] = SLOTS_NEW(uint32_t);
        sequences[side] = make_sequence(&aligner, side);
    }

    diff->changes = ROW_SET_NEW(struct launch_change);
    diff->quality = seq_diff(sequences[SIDE_BASE], sequences[SIDE_OTHER], fold, &aligner);
    if (diff->quality == DIFF_GAVE_UP)
        comparison_warn(comparison,
                        "Alignment gave up on a long stretch where the %s have little in common, "
                        "so some that are listed for one side may be in both.",
                        LEVEL_NOUNS[level]);
    GPtrArray *rows = diff->changes->rows;
    g_ptr_array_sort(rows, compare_changes);
    g_ptr_array_set_size(rows, (gint)MIN(rows->len, comparison->options.cutoff ?: UINT64_MAX));

    EACH_SIDE (side) {
        g_ptr_array_unref(aligner.launches[side]);
        g_array_unref(aligner.places[side]);
        g_free(aligner.items[side]);
    }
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
            if (comparison->layers & 1U << total->layer &&
                (total->figures.allocated.count || total->usage.allocated_bytes) &&
                (best == LAYER_COUNT || layer_precedence(total->layer) < layer_precedence(best)))
                best = total->layer;
        }
    }
    return best == LAYER_COUNT ? (enum layer)g_bit_nth_lsf(comparison->layers, -1) : best;
}

bool compare_launches(struct comparison *comparison, GError **error)
{
    unsigned asked = comparison->options.levels;
    enum layer layer = comparison->options.layer;
    if (layer == LAYER_COUNT)
        layer = comparison->options.layer = likeliest_layer(comparison);
    if (!(comparison->layers & 1U << layer))
        return failure(error, "--layer: the %s layer was not recorded in both", layer_name(layer));

    unsigned compared = 0;
    for (enum launch_level level = 0; level < LEVEL_COUNT; level++) {
        if (asked && !(asked & 1U << level))
            continue;
        bool in_base = launch_log_count(comparison->sides[SIDE_BASE].launches, level);
        bool in_other = launch_log_count(comparison->sides[SIDE_OTHER].launches, level);
        enum side lacking = in_base ? SIDE_OTHER : SIDE_BASE;
        const char *how = advice_how(&comparison->sides[lacking].replay->catalog, NEEDS[level]);
        g_autofree char *advice = how ? g_strconcat("; record it ", how, NULL) : g_strdup("");
        if (in_base && in_other) {
            compare_level(comparison, level);
            compared++;
        } else if (asked == 1U << level) {
            return failure(error, "--level: %s has no %s%s", SIDE_NAMES[lacking],
                           LEVEL_NOUNS[level], advice);
        } else if (asked || in_base || in_other) {
            comparison_warn(comparison, "%s has no %s, so they are not compared%s.",
                            SIDE_NAMES[lacking], LEVEL_NOUNS[level], advice);
        }
    }
    return compared || !asked ||
           failure(error, "--level: the two have neither operators nor kernels in common");
}
