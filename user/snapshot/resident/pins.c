#include "snapshot/resident/pins.h"

#include "base/address_map.h"
#include "base/numbers.h"
#include "session/record.h"

#define MAX_PIN_RECORDS 64
#define MIN_PIN_PART 1000

struct tally {
    double count, bytes, pinned;
};

/* A recorded block that stands for others. They are tallied among those with no stack. */
struct sample {
    uint64_t stack_key, class_key;
    struct tally others;
};

struct pins {
    const struct heap *heap;
    const struct recorded_block *next, *end;
    const struct heap_block *last;
    struct address_map *by_stack, *by_class; /* struct tally */
    GArray *samples;
    uint64_t total;
};

struct pins *pins_new(const struct heap *heap, const struct recorded_blocks *recorded)
{
    struct pins *pins = g_new(struct pins, 1);
    *pins = (struct pins){
        .heap = heap,
        .by_stack = address_map_new(sizeof(struct tally)),
        .by_class = address_map_new(sizeof(struct tally)),
        .samples = g_array_new(FALSE, FALSE, sizeof(struct sample)),
    };
    if (recorded->all->len) {
        pins->next = (const struct recorded_block *)recorded->all->data;
        pins->end = pins->next + recorded->all->len;
    }
    return pins;
}

void pins_free(struct pins *pins)
{
    address_map_free(pins->by_stack);
    address_map_free(pins->by_class);
    g_array_unref(pins->samples);
    g_free(pins);
}

static void add_share(struct address_map *map, uint64_t key, struct tally part, double share)
{
    bool added;
    struct tally *tally = address_map_insert(map, key, &added);
    if (added)
        *tally = (struct tally){0};
    tally->count += part.count * share;
    tally->bytes += part.bytes * share;
    tally->pinned += part.pinned * share;
}

static const struct recorded_block *find_recorded(struct pins *pins, const struct heap_block *block)
{
    while (pins->next != pins->end &&
           (pins->next->address < block->address || pins->next->layer != LAYER_HEAP))
        pins->next++;
    return pins->next != pins->end && pins->next->address < block->address + block->size &&
                   pins->next->stack
               ? pins->next
               : NULL;
}

void pins_add(struct pins *pins, const struct heap_block *block, uint64_t pinned)
{
    bool is_new = block != pins->last;
    struct tally part = {is_new, is_new ? (double)block_bytes(block) : 0, (double)pinned};
    uint64_t class_key = block->type ? MAX_BLOCK_SIZE + block->type : block->size;
    const struct recorded_block *recorded = find_recorded(pins, block);
    pins->last = block;
    pins->total += pinned;
    if (!recorded) {
        add_share(pins->by_class, class_key, part, 1);
        return;
    }
    uint64_t stack_key = (uint64_t)recorded->ledger << 32 | recorded->stack;
    add_share(pins->by_stack, stack_key, part, 1);
    if (recorded->weight > recorded->size && recorded->size) {
        double others = (double)recorded->weight / (double)recorded->size - 1;
        struct sample sample = {
            stack_key, class_key, {part.count * others, part.bytes * others, part.pinned * others}};
        g_array_append_val(pins->samples, sample);
    }
}

/* Moves what samples stand for to their stacks, as far as blocks like them do pin that much. */
static void extend_samples(struct pins *pins, struct address_map *estimated)
{
    FOR_EACH_IN (const struct sample, sample, pins->samples) {
        const struct tally *like = address_map_find(pins->by_class, sample->class_key);
        if (!like || like->pinned < 1 || like->count <= 0)
            continue;
        struct tally rest = *like;
        double share = MIN(MIN(sample->others.pinned / rest.pinned, sample->others.count), 1);
        add_share(pins->by_stack, sample->stack_key, rest, share);
        add_share(pins->by_class, sample->class_key, rest, -share);
        bool added;
        address_map_insert(estimated, sample->stack_key, &added);
    }
}

static void add_pin(const struct pins *pins, GArray *all, struct pin_record pin,
                    const struct tally *tally)
{
    pin.count = MAX(round_bytes(tally->count), 1);
    pin.bytes = round_bytes(tally->bytes);
    pin.pinned = round_bytes(tally->pinned);
    if (pin.pinned > pins->total / MIN_PIN_PART)
        g_array_append_vals(all, &(struct record){RECORD_PIN, .pin = pin}, 1);
}

static int compare_pinned(const void *left, const void *right)
{
    const struct record *a = left, *b = right;
    return COMPARE(b->pin.pinned, a->pin.pinned);
}

void pins_write(struct pins *pins, GArray *records)
{
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct record));
    OWNED(address_map) *estimated = address_map_new(0);
    extend_samples(pins, estimated);
    const struct tally *tally;
    uint64_t key;
    for (size_t at = 0; (tally = address_map_next(pins->by_stack, &at, &key));) {
        bool is_estimated = address_map_find(estimated, key);
        add_pin(pins, all, (struct pin_record){key >> 32, (uint32_t)key, is_estimated, .type = ""},
                tally);
    }
    for (size_t at = 0; (tally = address_map_next(pins->by_class, &at, &key));) {
        struct pin_record pin = {.type = ""};
        if (key > MAX_BLOCK_SIZE)
            pin.type = g_intern_string(heap_type(pins->heap, key - MAX_BLOCK_SIZE)->name);
        else
            pin.size = key;
        add_pin(pins, all, pin, tally);
    }
    g_array_sort(all, compare_pinned);
    g_array_append_vals(records, all->data, MIN(all->len, MAX_PIN_RECORDS));
}
