#include "session/compact.h"

/* These are part of the format, as is every change that remember_*() make to the model. */
#define SITE_COUNT 65536
#define RECENT_COUNT 65536
#define CLASS_COUNT 256
#define LANE_COUNT 32
#define FREED_DEPTH 16
#define WORD 8 /* addresses are counted in these */

enum tag_bits {
    TAG_PLACE = 0x07, /* enum place */
    TAG_CONTEXT = 0x08,
    TAG_STACK = 0x10,
    TAG_SIZE = 0x20,
    TAG_RELEASE = 0x40,
    TAG_ALLOCATION = 0x80,
};

/* How an address is given: from one of the model's bases, or as a block that the model holds. */
enum place {
    BASE_COUNT = 4,
    PLACE_LATEST = BASE_COUNT, /* the latest block freed in this size class, or allocated */
    PLACE_EARLIER,             /* so many before that one */
    PLACE_NEARBY,              /* a release: allocated so many after the block released last */
    PLACE_OLD = PLACE_NEARBY,  /* an allocation: at such a depth in `old_blocks` */
};

struct site_history {
    uint64_t size;
    uint32_t next_stack;
};

struct size_class {
    uint64_t freed[FREED_DEPTH]; /* a stack that wraps around */

    unsigned top;
};

/* What is particular to a thread, so that threads which take turns do not spoil the predictions. */
struct lane {
    uint32_t stack;
    uint16_t last_allocated, last_released; /* positions in `recent` */
    uint64_t allocation_bases[BASE_COUNT], release_bases[BASE_COUNT];
    struct size_class classes[CLASS_COUNT];
    struct size_class old_blocks; /* freed after they left `recent`, so of unknown size */
};

struct compact_model {
    uint32_t ledger, thread, highest_stack;
    uint16_t newest;   /* the position in `recent` that was filled last */
    struct lane *lane; /* that of `thread` */
    struct lane lanes[LANE_COUNT];
    struct site_history sites[SITE_COUNT];
    uint64_t recent[RECENT_COUNT];
    uint8_t recent_class[RECENT_COUNT];
    uint16_t position_by_hash[RECENT_COUNT]; /* the writer's hints into `recent` */
};

struct compact_model *compact_model_new(void)
{
    struct compact_model *model = g_new0(struct compact_model, 1);
    model->lane = model->lanes;
    return model;
}

static uint8_t class_of(uint64_t size)
{
    return MIN((size + 7) / 16, CLASS_COUNT - 1);
}

static uint16_t hash_of(uint64_t word)
{
    return (word >> 1) ^ (word >> 17);
}

static uint64_t *freed_at(struct size_class *class, uint64_t depth)
{
    return &class->freed[(class->top - depth) % FREED_DEPTH];
}

static uint64_t add_freed(struct size_class *class, uint64_t word)
{
    class->top++;
    return *freed_at(class, 0) = word;
}

/* The depth of `word`, or FREED_DEPTH. */
static unsigned find_freed(struct size_class *class, uint64_t word)
{
    for (unsigned depth = 0; depth < FREED_DEPTH && *freed_at(class, depth); depth++)
        if (*freed_at(class, depth) == word)
            return depth;
    return FREED_DEPTH;
}

static uint64_t take_freed(struct size_class *class, uint64_t depth)
{
    uint64_t word = *freed_at(class, depth);
    *freed_at(class, depth) = *freed_at(class, 0);
    *freed_at(class, 0) = 0;
    class->top--;
    return word;
}

/* Bases are kept in order of use, and one that was far from `word` survives it. */
static void move_base(uint64_t bases[BASE_COUNT], unsigned used, uint64_t distance, uint64_t word)
{
    for (unsigned i = distance < 0x4000 ? used : BASE_COUNT - 1; i > 0; i--)
        bases[i] = bases[i - 1];
    bases[0] = word;
}

static unsigned put_based(uint64_t bases[BASE_COUNT], uint64_t word, struct buffer *column)
{
    unsigned best = 0;
    uint64_t least = zigzag(word - bases[0]);
    for (unsigned i = 1; i < BASE_COUNT; i++) {
        uint64_t distance = zigzag(word - bases[i]);
        best = distance < least ? i : best;
        least = MIN(distance, least);
    }
    put_number(column, least);
    move_base(bases, best, least, word);
    return best;
}

static uint64_t take_based(uint64_t bases[BASE_COUNT], unsigned base, struct cursor *column)
{
    uint64_t distance = cursor_uleb128(column), word = bases[base] + unzigzag(distance);
    move_base(bases, base, distance, word);
    return word;
}

static void remember_site(struct compact_model *model, uint32_t stack, uint64_t size)
{
    model->sites[model->lane->stack % SITE_COUNT].next_stack = stack;
    model->sites[stack % SITE_COUNT].size = size;
    model->lane->stack = stack;
    model->highest_stack = MAX(model->highest_stack, stack);
}

static void remember_block(struct compact_model *model, unsigned place, uint64_t word,
                           uint64_t size)
{
    /* Fresh memory is handed out in a row, so the next block is expected behind this one. */
    if (place < BASE_COUNT)
        model->lane->allocation_bases[0] += (size + 23) / 16 * 2;
    model->lane->last_allocated = ++model->newest;
    model->recent[model->newest] = word;
    model->recent_class[model->newest] = class_of(size);
}

static uint64_t remember_release(struct compact_model *model, uint16_t position)
{
    model->lane->last_released = position;
    return add_freed(&model->lane->classes[model->recent_class[position]], model->recent[position]);
}

static void switch_thread(struct compact_model *model, uint32_t thread)
{
    model->thread = thread;
    model->lane = &model->lanes[thread % LANE_COUNT];
}

static inline unsigned put_context(struct compact_model *model, uint32_t ledger, uint32_t thread,
                                   struct buffer *column)
{
    if (ledger == model->ledger && thread == model->thread)
        return 0;
    put_number(column, ledger);
    put_number(column, zigzag((uint64_t)thread - model->thread));
    model->ledger = ledger;
    switch_thread(model, thread);
    return TAG_CONTEXT;
}

static unsigned put_allocated(struct compact_model *model, uint64_t word, uint64_t size,
                              struct buffer *column)
{
    struct size_class *class = &model->lane->classes[class_of(size)];
    unsigned depth = find_freed(class, word), place = depth ? PLACE_EARLIER : PLACE_LATEST;
    if (depth == FREED_DEPTH) {
        class = &model->lane->old_blocks;
        depth = find_freed(class, word);
        place = PLACE_OLD;
    }
    if (depth == FREED_DEPTH)
        return put_based(model->lane->allocation_bases, word, column);
    take_freed(class, depth);
    if (place != PLACE_LATEST)
        put_number(column, depth);
    return place;
}

/* A stack's first use follows its definition, so it is a short step above all that were used. */
static void put_stack(const struct compact_model *model, uint64_t stack, struct buffer *column)
{
    put_number(column,
               stack > model->highest_stack ? 2 * (stack - model->highest_stack) + 1 : 2 * stack);
}

uint8_t compact_encode_allocation(struct compact_model *model,
                                  const struct allocation_record *block,
                                  struct buffer columns[COLUMN_COUNT])
{
    unsigned tag = put_context(model, block->ledger, block->thread, &columns[COLUMN_CONTEXTS]);
    if (block->stack != model->sites[model->lane->stack % SITE_COUNT].next_stack) {
        put_stack(model, block->stack, &columns[COLUMN_STACKS]);
        tag |= TAG_STACK;
    }
    if (block->size != model->sites[block->stack % SITE_COUNT].size) {
        put_number(&columns[COLUMN_SIZES], block->size);
        tag |= TAG_SIZE;
    }
    remember_site(model, block->stack, block->size);

    uint64_t word = block->address / WORD;
    unsigned place = put_allocated(model, word, block->size, &columns[COLUMN_ALLOCATED]);
    remember_block(model, place, word, block->size);
    model->position_by_hash[hash_of(word)] = model->newest;
    return TAG_ALLOCATION | tag | place;
}

static unsigned put_released(struct compact_model *model, uint64_t word, struct buffer *column)
{
    uint16_t position = model->position_by_hash[hash_of(word)];
    if (model->recent[position] != word)
        return put_based(model->lane->release_bases, add_freed(&model->lane->old_blocks, word),
                         column);

    uint16_t age = model->lane->last_allocated - position;
    uint64_t step = zigzag((int16_t)(position - model->lane->last_released));
    remember_release(model, position);
    if (!age)
        return PLACE_LATEST;
    put_number(column, MIN(age, step));
    return age <= step ? PLACE_EARLIER : PLACE_NEARBY;
}

uint8_t compact_encode_release(struct compact_model *model, const struct release_record *release,
                               struct buffer columns[COLUMN_COUNT])
{
    unsigned tag = put_context(model, release->ledger, release->thread, &columns[COLUMN_CONTEXTS]);
    return TAG_RELEASE | tag |
           put_released(model, release->address / WORD, &columns[COLUMN_RELEASED]);
}

static uint32_t take_stack(const struct compact_model *model, struct cursor *column)
{
    uint64_t number = cursor_uleb128(column);
    uint64_t stack = number / 2 + (number % 2 ? model->highest_stack : 0);
    column->failed |= stack > UINT32_MAX;
    return stack;
}

static uint64_t take_allocated(struct compact_model *model, unsigned place, uint64_t size,
                               struct cursor *column)
{
    if (place < BASE_COUNT)
        return take_based(model->lane->allocation_bases, place, column);
    return take_freed(place == PLACE_OLD ? &model->lane->old_blocks
                                         : &model->lane->classes[class_of(size)],
                      place == PLACE_LATEST ? 0 : cursor_uleb128(column));
}

static bool take_allocation(struct compact_model *model, uint8_t tag, struct cursor *columns,
                            struct compact_event *event)
{
    struct cursor *stacks = &columns[COLUMN_STACKS], *sizes = &columns[COLUMN_SIZES];
    struct cursor *column = &columns[COLUMN_ALLOCATED];
    uint32_t stack = tag & TAG_STACK ? take_stack(model, stacks)
                                     : model->sites[model->lane->stack % SITE_COUNT].next_stack;
    uint64_t size = tag & TAG_SIZE ? cursor_uleb128(sizes) : model->sites[stack % SITE_COUNT].size;
    remember_site(model, stack, size);

    unsigned place = tag & TAG_PLACE;
    uint64_t word = take_allocated(model, place, size, column);
    remember_block(model, place, word, size);
    *event = (struct compact_event){word * WORD, size, model->ledger, model->thread, stack, false};
    return place <= PLACE_OLD && !(stacks->failed | sizes->failed | column->failed);
}

static uint64_t take_released(struct compact_model *model, unsigned place, struct cursor *column)
{
    switch (place) {
    case PLACE_LATEST:
        return remember_release(model, model->lane->last_allocated);
    case PLACE_EARLIER:
        return remember_release(model, model->lane->last_allocated - cursor_uleb128(column));
    case PLACE_NEARBY:
        return remember_release(model,
                                model->lane->last_released + unzigzag(cursor_uleb128(column)));
    default:
        return add_freed(&model->lane->old_blocks,
                         take_based(model->lane->release_bases, place, column));
    }
}

static bool take_event(struct compact_model *model, uint8_t tag, struct cursor *columns,
                       struct compact_event *event)
{
    if (tag & TAG_CONTEXT) {
        struct cursor *contexts = &columns[COLUMN_CONTEXTS];
        model->ledger = cursor_uleb32(contexts);
        switch_thread(model, model->thread + unzigzag(cursor_uleb128(contexts)));
        if (contexts->failed)
            return false;
    }
    if ((tag & (TAG_ALLOCATION | TAG_RELEASE)) == TAG_ALLOCATION)
        return take_allocation(model, tag, columns, event);
    unsigned place = tag & TAG_PLACE;
    if ((tag & ~(TAG_CONTEXT | TAG_PLACE)) != TAG_RELEASE || place > PLACE_NEARBY)
        return false;
    uint64_t word = take_released(model, place, &columns[COLUMN_RELEASED]);
    *event = (struct compact_event){word * WORD, 0, model->ledger, model->thread, 0, true};
    return !columns[COLUMN_RELEASED].failed;
}

__attribute__((flatten)) size_t compact_decode(struct compact_model *restrict model,
                                               struct cursor columns[restrict COLUMN_COUNT],
                                               struct compact_event *restrict events, size_t most,
                                               bool *failed)
{
    const uint8_t *tags = columns[COLUMN_TAGS].next;
    size_t count = 0;
    for (most = MIN(most, cursor_left(&columns[COLUMN_TAGS]));
         count < most && tags[count] != TAG_GENERAL; count++) {
        if (!take_event(model, tags[count], columns, &events[count])) {
            *failed = true;
            break;
        }
    }
    columns[COLUMN_TAGS].next += count;
    return count;
}
