#include "collect/recording/stacks.h"

#include <stdlib.h>

#include "unwind/walk.h"

#define FIRST_SHORTCUT_BITS 6
#define MOST_SHORTCUT_BITS 14

/* The two look-ups for a frame in one, for calls that were met lately. */
struct shortcut {
    uint64_t ip;
    uint32_t caller, stack;
};

struct stack_table {
    struct journal *journal;
    struct namer *namer;
    GHashTable *frames;         /* a set of struct frame_record, by all but the id */
    struct address_map *stacks; /* from caller and frame to stack id */
};

static const uint32_t ROOTS[] = {
    [WALK_NOT_ENDED] = STACK_NONE,
    [WALK_WHOLE] = STACK_WHOLE,
    [WALK_BROKEN] = STACK_BROKEN,
    [WALK_TOO_DEEP] = STACK_TOO_DEEP,
};

static guint hash_frame(const void *key)
{
    const struct frame_record *frame = key;
    return g_int64_hash(&frame->address) * 31 + frame->module;
}

static gboolean frames_equal(const void *left, const void *right)
{
    const struct frame_record *a = left, *b = right;
    return a->address == b->address && a->module == b->module && a->kind == b->kind;
}

struct stack_table *stack_table_new(struct journal *journal, struct namer *namer)
{
    struct stack_table *table = g_new(struct stack_table, 1);
    *table = (struct stack_table){journal, namer,
                                  g_hash_table_new_full(hash_frame, frames_equal, g_free, NULL),
                                  address_map_new(sizeof(uint32_t))};
    return table;
}

void stack_table_free(struct stack_table *table)
{
    g_hash_table_unref(table->frames);
    address_map_free(table->stacks);
    g_free(table);
}

static void make_shortcuts(struct code_view *view, unsigned bits)
{
    g_free(view->shortcuts);
    view->shortcuts = g_new0(struct shortcut, 1U << bits);
    view->shortcut_bits = bits;
    view->misses = 0;
}

void code_view_set(struct code_view *view, GArray *code)
{
    g_clear_pointer(&view->code, g_array_unref);
    g_clear_pointer(&view->frames, address_map_free);
    g_clear_pointer(&view->shortcuts, g_free);
    view->code = code;
    if (!code)
        return;
    view->frames = address_map_new(sizeof(uint32_t));
    make_shortcuts(view, FIRST_SHORTCUT_BITS);
}

static int compare_address_to_range(const void *key, const void *element)
{
    uint64_t address = *(const uint64_t *)key;
    const struct code_range *range = element;
    return address < range->start ? -1 : address >= range->end;
}

static uint32_t define_frame(struct stack_table *table, const GArray *code, uint64_t ip)
{
    uint64_t instruction = walk_rule_address(ip);
    const struct code_range *range = code->len ? bsearch(&instruction, code->data, code->len,
                                                         sizeof *range, compare_address_to_range)
                                               : NULL;
    const struct module *module = range ? range->module : NULL;
    uint64_t bias = module ? range->bias : 0;
    struct frame_record frame = {
        .id = g_hash_table_size(table->frames) + 1,
        .kind = ip & FRAME_IS_EXACT ? FRAME_EXACT : FRAME_RETURN,
        .module = module ? module->id : 0,
        .address = (ip & ~FRAME_IS_EXACT) - bias,
    };
    const struct frame_record *known = g_hash_table_lookup(table->frames, &frame);
    if (known)
        return known->id;

    g_hash_table_add(table->frames, g_memdup2(&frame, sizeof frame));
    journal_write(table->journal, RECORD_FRAME, frame, frame.id, frame.kind, frame.module,
                  frame.address);
    if (module)
        namer_ask(table->namer, frame.id, module, instruction - bias);
    return frame.id;
}

static uint32_t intern_frame(struct stack_table *table, struct code_view *view, uint64_t ip)
{
    bool added;
    uint32_t *id = address_map_insert(view->frames, ip, &added);
    if (added)
        *id = define_frame(table, view->code, ip);
    return *id;
}

static uint32_t intern_call(struct stack_table *table, uint32_t caller, uint32_t frame)
{
    bool added;
    uint32_t *id = address_map_insert(table->stacks, (uint64_t)caller << 32 | frame, &added);
    if (added) {
        *id = STACK_FIRST_ID + address_map_count(table->stacks) - 1;
        journal_write(table->journal, RECORD_STACK, stack, *id, caller, frame);
    }
    return *id;
}

static struct shortcut *find_shortcut(const struct code_view *view, uint32_t caller, uint64_t ip)
{
    return &view->shortcuts[(ip + (uint64_t)caller * 40503) & ((1U << view->shortcut_bits) - 1)];
}

/* The table starts small, as most images end or load a library before they have used it much. */
static G_NO_INLINE uint32_t take_long_way(struct stack_table *table, struct code_view *view,
                                          uint32_t caller, uint64_t ip)
{
    if (view->shortcut_bits < MOST_SHORTCUT_BITS && ++view->misses >> view->shortcut_bits)
        make_shortcuts(view, view->shortcut_bits + 2);
    uint32_t stack = intern_call(table, caller, intern_frame(table, view, ip));
    *find_shortcut(view, caller, ip) = (struct shortcut){ip, caller, stack};
    return stack;
}

uint32_t stack_table_intern(struct stack_table *table, struct code_view *view,
                            struct stack_memo *memo, const struct event *event)
{
    const struct event_header *header = &event->header;
    uint32_t depth = MIN(header->kept_frames, memo->depth);
    if (depth + header->frame_count > MAX_FRAMES)
        depth = 0;
    if (!depth)
        memo->stacks[0] = ROOTS[header->flags >> EVENT_WALK_SHIFT];

    uint32_t stack = memo->stacks[depth];
    const uint64_t *ips = event->words + header->value_count;
    for (uint32_t i = header->frame_count; i-- > 0;) {
        const struct shortcut *known = find_shortcut(view, stack, ips[i]);
        stack = G_LIKELY(known->ip == ips[i] && known->caller == stack)
                    ? known->stack
                    : take_long_way(table, view, stack, ips[i]);
        memo->stacks[++depth] = stack;
    }
    memo->depth = depth;
    return stack;
}
