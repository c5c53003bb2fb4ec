#include "analyzers/compare/stack_match.h"

#include <string.h>

#include "analyzers/usage/at_peak.h"
#include "base/numbers.h"
#include "base/seq_diff.h"
#include "replay/wrappers.h"

/* The sites of one side that print alike. Those of one `path` differ only in their lines. */
struct variant {
    uint64_t path; /* a hash of the layer, the device and the functions */
    char *source;  /* set only where a path has several */
    uint32_t site;
    const struct total_change *total;
    struct sampled_amount amounts[STACK_MEASURES];
};

/* The variants of one path, by file and line. */
struct variants {
    struct variant *items;
    int32_t count;
};

static uint64_t hash_text(uint64_t hash, const char *text)
{
    do
        hash = hash_more(hash, (uint8_t)*text);
    while (*text++);
    return hash;
}

/* What a module's addresses mean: the same for one build under two names, and 0 for nothing. */
static uint64_t module_identity(const struct catalog_module *module, const struct catalog *opposite)
{
    bool is_told_apart = false;
    for (guint id = 1; *module->build_id && id < opposite->modules->len; id++) {
        const struct catalog_module *other = catalog_module(opposite, id);
        if (!strcmp(other->build_id, module->build_id))
            return hash_text(0, module->build_id);
        is_told_apart |= *other->build_id && !strcmp(other->name, module->name);
    }
    return is_told_apart ? 0 : hash_text(0, module->name);
}

/* By frame, the index of its first hash in `names`; then one past the last. Free it. */
static uint32_t *hash_frames(const struct catalog *catalog, const struct catalog *opposite,
                             GArray *names)
{
    /* Code outside any module lies somewhere else in each run. */
    g_autofree uint64_t *modules = g_new0(uint64_t, catalog->modules->len);
    for (guint id = 1; id < catalog->modules->len; id++)
        modules[id] = module_identity(catalog_module(catalog, id), opposite);

    uint32_t *firsts = g_new0(uint32_t, catalog->frames->len + 1);
    for (guint id = 0; id < catalog->frames->len; id++) {
        const struct frame *frame = catalog_frame(catalog, id);
        uint64_t module = modules[frame->module];
        for (uint32_t i = MAX(frame->location_count, 1); i-- > 0;) {
            const char *function =
                frame->location_count
                    ? catalog_location(catalog, frame->first_location + i)->function
                    : "";
            uint64_t name = *function ? hash_text(0, function)
                            : module  ? hash_more(module, frame->address)
                                      : 1;
            /* It is a frame only where the malloc under it was hooked. */
            if (!is_global_operator_new(function))
                g_array_append_val(names, name);
        }
        firsts[id + 1] = names->len;
    }
    return firsts;
}

/* By stack, a hash of its functions. Whether they were inlined makes no difference. Free it. */
static uint64_t *hash_stacks(const struct catalog *catalog, const struct catalog *opposite)
{
    g_autoptr(GArray) names = SLOTS_NEW(uint64_t);
    g_autofree uint32_t *firsts = hash_frames(catalog, opposite, names);
    uint64_t *hashes = g_new0(uint64_t, catalog->stacks->len);
    for (guint id = STACK_FIRST_ID; id < catalog->stacks->len; id++) {
        const struct stack_node *node = catalog_stack(catalog, id);
        hashes[id] = hashes[node->caller];
        for (uint32_t i = firsts[node->frame]; i < firsts[node->frame + 1]; i++)
            hashes[id] = hash_more(hashes[id], g_array_index(names, uint64_t, i));
    }
    return hashes;
}

static int compare_variants(const void *left, const void *right)
{
    const struct variant *a = left, *b = right;
    return COMPARE(a->path, b->path) ?: strverscmp(a->source ?: "", b->source ?: "");
}

static void clear_variant(void *variant)
{
    g_free(((struct variant *)variant)->source);
}

/* One for each site, by path. */
static GArray *list_sites(const struct comparison *comparison, enum side of)
{
    const struct compared *side = &comparison->sides[of];
    const struct compared *opposite = &comparison->sides[of == SIDE_BASE ? SIDE_OTHER : SIDE_BASE];
    const struct replay *replay = side->replay;
    g_autofree uint64_t *hashes = hash_stacks(&replay->catalog, &opposite->replay->catalog);
    GArray *sites = SLOTS_NEW(struct variant);
    g_array_set_clear_func(sites, clear_variant);
    for (uint32_t id = 1; id < replay->sites->len; id++) {
        const struct site *site = replay_site(replay, id);
        const struct ledger *ledger = replay_ledger(replay, site->ledger);
        if ((comparison->lacks_small_blocks && site_is_sampled(site)) || !site->allocated.count ||
            !(comparison->layers & 1U << ledger->layer))
            continue;
        struct variant variant = {
            .path = hash_text(hash_more(hashes[site->stack], ledger->layer), ledger->device),
            .site = id,
            .total = comparison_total(comparison, ledger->total)};
        sampled_amounts_of(replay, side->site_noise, id, at_peak_amount(side->peaks, replay, id),
                           variant.amounts);
        g_array_append_val(sites, variant);
    }
    g_array_sort(sites, compare_variants);
    return sites;
}

static void merge_by_source(struct variants *sites, struct call_stacks *stacks)
{
    if (!sites->count)
        return;
    for (int32_t i = 0; i < sites->count; i++) {
        OWNED_STACK printed;
        call_stacks_print(stacks, sites->items[i].site, &printed);
        sites->items[i].source = g_steal_pointer(&printed.source);
    }
    qsort(sites->items, sites->count, sizeof *sites->items, compare_variants);
    struct variant *last = sites->items;
    for (struct variant *site = last + 1; site < sites->items + sites->count; site++) {
        if (compare_variants(last, site) != 0) {
            struct variant spare = *++last;
            *last = *site;
            *site = spare;
            continue;
        }
        for (enum stack_measure measure = 0; measure < STACK_MEASURES; measure++)
            sampled_amount_add(&last->amounts[measure], &site->amounts[measure]);
    }
    sites->count = (int32_t)(last - sites->items) + 1;
}

/* One way to pair the variants of a path. */
struct pairing {
    const struct variants *sides;
    int32_t done[SIDE_COUNT];
    GArray *stacks;
    uint32_t differences;
};

static struct variant *next_variant(const struct pairing *pairing, enum side side)
{
    const struct variants *variants = &pairing->sides[side];
    return pairing->done[side] < variants->count ? &variants->items[pairing->done[side]] : NULL;
}

static void take_next(struct pairing *pairing, bool from_base, bool from_other)
{
    struct matched_stack stack = {0};
    const struct total_change *total =
        next_variant(pairing, from_base ? SIDE_BASE : SIDE_OTHER)->total;
    EACH_SIDE (side) {
        if (!(side == SIDE_BASE ? from_base : from_other))
            continue;
        const struct variant *variant = &pairing->sides[side].items[pairing->done[side]++];
        stack.site[side] = variant->site;
        memcpy(stack.amounts[side], variant->amounts, sizeof variant->amounts);
    }
    /* A side that lacks the stack may only have taken no sample of it. */
    EACH_SIDE (side)
        for (enum stack_measure measure = 0; measure < STACK_MEASURES; measure++)
            stack.amounts[side][measure].interval = total->amounts[side][measure].interval;
    const struct sampled_amount *base = &stack.amounts[SIDE_BASE][STACK_ALLOCATED];
    const struct sampled_amount *other = &stack.amounts[SIDE_OTHER][STACK_ALLOCATED];
    pairing->differences +=
        change_is_significant(base, other) &&
        (!from_base || !from_other || base->amount.bytes != other->amount.bytes);
    g_array_append_val(pairing->stacks, stack);
}

static void pair_by_line(struct pairing *pairing)
{
    for (;;) {
        const struct variant *base = next_variant(pairing, SIDE_BASE);
        const struct variant *other = next_variant(pairing, SIDE_OTHER);
        if (!base && !other)
            return;
        int order = !base ? 1 : !other ? -1 : compare_variants(base, other);
        take_next(pairing, order <= 0, order >= 0);
    }
}

static void take_difference(void *state, int32_t base, int32_t other)
{
    struct pairing *pairing = state;
    while (base > pairing->done[SIDE_BASE] || other > pairing->done[SIDE_OTHER])
        take_next(pairing, true, true);
    take_next(pairing, base != NO_PARTNER, other != NO_PARTNER);
}

static struct diff_item *items_of(const struct variants *variants)
{
    struct diff_item *items = g_new0(struct diff_item, variants->count);
    for (int32_t i = 0; i < variants->count; i++)
        items[i].value = (int64_t)variants->items[i].amounts[STACK_ALLOCATED].amount.bytes;
    return items;
}

static void pair_by_order(struct pairing *pairing)
{
    g_autofree struct diff_item *base = items_of(&pairing->sides[SIDE_BASE]);
    g_autofree struct diff_item *other = items_of(&pairing->sides[SIDE_OTHER]);
    seq_diff((struct diff_sequence){base, pairing->sides[SIDE_BASE].count},
             (struct diff_sequence){other, pairing->sides[SIDE_OTHER].count}, take_difference,
             pairing);
    while (next_variant(pairing, SIDE_BASE))
        take_next(pairing, true, true);
}

/* Lines are taken to have moved only if that leaves fewer differences. */
static void match_path(const struct variants sides[SIDE_COUNT], GArray *stacks)
{
    guint start = stacks->len;
    struct pairing by_line = {.sides = sides, .stacks = stacks};
    pair_by_line(&by_line);
    if (by_line.differences < 2)
        return;
    g_autoptr(GArray) moved = SLOTS_NEW(struct matched_stack);
    struct pairing by_order = {.sides = sides, .stacks = moved};
    pair_by_order(&by_order);
    if (by_order.differences < by_line.differences)
        g_array_append_vals(g_array_set_size(stacks, start), moved->data, moved->len);
}

static struct variants take_path(GArray *sites, guint *done, uint64_t path)
{
    guint start = *done;
    while (*done < sites->len && g_array_index(sites, struct variant, *done).path == path)
        ++*done;
    return (struct variants){*done > start ? &g_array_index(sites, struct variant, start) : NULL,
                             (int32_t)(*done - start)};
}

GArray *stacks_match(const struct comparison *comparison)
{
    g_autoptr(GArray) base = list_sites(comparison, SIDE_BASE);
    g_autoptr(GArray) other = list_sites(comparison, SIDE_OTHER);
    GArray *stacks = SLOTS_NEW(struct matched_stack);
    for (guint i = 0, j = 0; i < base->len || j < other->len;) {
        uint64_t path =
            MIN(i < base->len ? g_array_index(base, struct variant, i).path : UINT64_MAX,
                j < other->len ? g_array_index(other, struct variant, j).path : UINT64_MAX);
        struct variants variants[SIDE_COUNT] = {take_path(base, &i, path),
                                                take_path(other, &j, path)};
        if (variants[SIDE_BASE].count > 1 || variants[SIDE_OTHER].count > 1) {
            EACH_SIDE (side)
                merge_by_source(&variants[side], comparison->sides[side].stacks);
        }
        match_path(variants, stacks);
    }
    return stacks;
}
