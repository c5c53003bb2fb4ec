/* Recognises objects by their headers, and reads their reference counts. */
#include "snapshot/python/python.h"
#include "snapshot/python/weak_words.h"

/* No object is referred to so often, but a program that is not position-independent begins here. */
#define LOWEST_ADDRESS 0x400000
#define IMMORTAL (-1)
#define DEFERRED (-2) /* a free-threaded build leaves some counts to the collector */
#define MAX_PREHEADER_WORDS 4
#define MAX_FREE_LISTED_KEYS 192 /* bytes: only the smallest are kept */

/* From 3.14 the top bits are flags. */
static bool is_reference_count(const struct python_heap *python, uint64_t word)
{
    return word < LOWEST_ADDRESS || word == UINT32_MAX ||
           (!(uint16_t)(word >> 32) && (python->basic.minor >= 14 || !(word >> 32)) &&
            !region_at(python->space->regions, word));
}

static bool is_alive(const struct python_heap *python, const uint64_t *header)
{
    if (python->basic.longer_header) /* a count for its own thread, and a shared one with flags */
        return header[1] >> 32 || header[2] >> SHARED_COUNT_SHIFT;
    return header[0] && is_reference_count(python, header[0]);
}

/* Or IMMORTAL or DEFERRED. */
static int64_t reference_count(const struct python_heap *python, const uint64_t *header)
{
    bool is_free_threaded = python->basic.longer_header;
    uint32_t own = is_free_threaded ? header[1] >> 32 : header[0];
    if (own >= MIN_IMMORTAL_COUNT)
        return IMMORTAL;
    if (!is_free_threaded)
        return own;
    return header[1] & COUNT_IS_DEFERRED ? DEFERRED
                                         : MAX(0, own + ((int64_t)header[2] >> SHARED_COUNT_SHIFT));
}

static uint8_t small_count(int64_t count)
{
    return count > 0 && count < UINT8_MAX ? count : 0;
}

static bool classify_as_dead(struct python_heap *python, struct block_class *class)
{
    class->type = python_auxiliary_type(python, AUXILIARY_FREE_LISTED);
    class->weak_words = UINT64_MAX;
    class->rest_is_weak = true;
    return true;
}

static bool classify_keys(struct python_heap *python, const struct heap_block *block,
                          const uint64_t *words, size_t count, struct block_class *class)
{
    size_t first = python_skipped(python, block) / 8;
    struct dict_entries entries;
    if (count < first + KEYS_HEADER_WORDS || !python_parse_keys(python, words + first, &entries) ||
        entries.offset + MAX(entries.count, 1) * entries.size > block->size)
        return false;
    if (!words[first] || !is_reference_count(python, words[first]))
        return block->size <= MAX_FREE_LISTED_KEYS && classify_as_dead(python, class);
    class->type = python_keys_type(python, &entries)->id;
    class->references = small_count((int64_t)words[first]);
    python_find_weak_entries(python, block, &entries, class);
    return true;
}

bool python_classify(struct python_heap *python, const struct heap_block *block,
                     const uint64_t *words, size_t count, struct block_class *class)
{
    size_t first = python_skipped(python, block) / 8;
    /* First, as the hash of id(x) can be the address of a type. */
    if (classify_keys(python, block, words, count, class))
        return true;
    size_t type_index = (python->basic.longer_header + PYTHON_OBJECT_TYPE) / 8;
    for (size_t at = first; at <= first + MAX_PREHEADER_WORDS && at + type_index < count; at += 2) {
        /* From 3.14 a free list is linked through the counts, of objects that the GC has let go. */
        bool may_be_linked = python->basic.minor >= 14 && at > first && !words[at - 2];
        if (words[at + type_index] < LOWEST_ADDRESS ||
            !(python->basic.longer_header || may_be_linked ||
              is_reference_count(python, words[at])))
            continue;
        struct python_type *type = python_type_at(python, words[at + type_index]);
        if (!type || type->preheader != 8 * (at - first) ||
            (type->kind != OBJECT_STR && type->basic_size > block->size - 8 * at + type->item_size))
            continue;
        /* What looks dead otherwise may be another block, with an old header in unused words. */
        if (!is_alive(python, words + at))
            return type->flags & HAS_GC && (python->basic.longer_header || !words[at - 2]) &&
                   classify_as_dead(python, class);
        class->type = type->id;
        class->references = small_count(reference_count(python, words + at));
        python_find_weak_words(
            &(struct object_words){python, type, block, 8 * at, words, count, class});
        return true;
    }
    return false;
}

bool python_is_object(const struct python_heap *python, const struct heap_block *block)
{
    const struct python_type *type = python_type_of(python, block->type);
    return type && type->kind != OBJECT_DICT_KEYS;
}

GArray *python_take_used_words(struct python_heap *python)
{
    return g_steal_pointer(&python->used_words);
}

/* The graph has no edge from a block to itself. */
static uint64_t own_references(const struct python_heap *python, const struct heap_block *block,
                               uint64_t object)
{
    uint64_t count = 0;
    for (uint64_t offset = 0; offset < block->size; offset += 8)
        count += (address_space_word(python->space, block->address + offset) & ~REFERENCE_TAGS) ==
                 object;
    return count;
}

enum python_fate python_fate_of(struct python_heap *python, const struct heap_block *block,
                                uint64_t references)
{
    if (!python_is_object(python, block))
        return FATE_UNKNOWN;
    const struct python_type *type = python_type_of(python, block->type);
    uint64_t object = block->address + python_object_offset(python, type, block), header[3];
    address_space_read(python->space, object, header, sizeof header);
    int64_t count = reference_count(python, header);
    if (count == IMMORTAL)
        return FATE_IMMORTAL;
    if (count == DEFERRED)
        return FATE_GARBAGE;
    if (!(type->flags & HAS_GC))
        return FATE_UNKNOWN;
    return count > (int64_t)references &&
                   count > (int64_t)(references + own_references(python, block, object))
               ? FATE_LEAKED
               : FATE_GARBAGE;
}
