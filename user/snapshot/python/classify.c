/* Recognises objects by their headers, and says which of their words hold nothing. */
#include "snapshot/python/python.h"
#include "snapshot/python/types.h"

#define MAX_WORDS_BEFORE_OBJECT 4
/* No object is referred to so often, but a program that is not position-independent begins here. */
#define LOWEST_ADDRESS 0x400000
#define INLINE_VALUES_ARE_VALID (UINT64_C(0xff) << 24)

/* An object in the first words of its block. */
struct object {
    const struct python_heap *python;
    const struct python_type *type;
    uint64_t address;
    const uint64_t *words;
    size_t count;
    struct block_class *class;
};

/* Offsets are from the object's start here. */
static uint64_t word_at(const struct object *object, uint64_t offset)
{
    uint64_t index = (object->type->object_offset + offset) / 8;
    return index < object->count ? object->words[index] : 0;
}

static void weaken(const struct object *object, int64_t offset)
{
    uint64_t index = (object->type->object_offset + (uint64_t)offset) / 8;
    if (index < CLASSIFIED_WORDS)
        object->class->weak_words |= UINT64_C(1) << index;
}

static void weaken_from(const struct object *object, uint64_t offset)
{
    uint64_t index = (object->type->object_offset + offset) / 8;
    if (index < CLASSIFIED_WORDS) {
        object->class->weak_words |= UINT64_MAX << index;
        object->class->rest_is_weak = true;
    }
}

/* What a frame has popped stays on its stack. */
static void weaken_popped(const struct object *object, uint64_t frame)
{
    uint64_t top = word_at(object, frame + FRAME_TOP_AT);
    if (object->python->basic.minor >= 14 && top)
        weaken_from(object, top - object->address);
    else if (object->python->basic.minor < 14 && (int32_t)top >= 0)
        weaken_from(object,
                    frame + object->python->layout.frame_locals + UINT64_C(8) * (int32_t)top);
}

static void weaken_frame_object(const struct object *object)
{
    const struct python_heap *python = object->python;
    if (python->basic.minor <= 10) {
        uint64_t stack = word_at(object, OLD_FRAME_STACK_AT),
                 top = word_at(object, OLD_FRAME_TOP_AT);
        top =
            python->basic.minor == 9 ? MAX(top, stack) : stack + UINT64_C(8) * MAX((int32_t)top, 0);
        weaken_from(object, top - object->address);
        return;
    }
    uint64_t pointer = python->basic.longer_header + FRAME_OBJECT_FRAME_AT;
    uint64_t data = python->basic.longer_header + python->layout.frame_object_data;
    if (word_at(object, pointer) == object->address + data) {
        weaken_popped(object, data);
    } else { /* a thread or a generator has the frame */
        weaken(object, pointer);
        weaken_from(object, data);
    }
}

static void weaken_generator(const struct object *object)
{
    uint64_t frame = object->python->basic.longer_header + object->python->layout.generator_frame;
    uint64_t state = frame - GENERATOR_STATE_BEFORE_FRAME;
    if ((uint8_t)(word_at(object, state) >> state % 8 * 8) == GENERATOR_CLEARED)
        weaken_from(object, frame);
    else
        weaken_popped(object, frame);
}

/* A block is rounded up, and may end in words of an earlier one. */
static void weaken_tail(const struct object *object)
{
    const struct python_type *type = object->type;
    uint64_t length = object->python->basic.longer_header + PYTHON_OBJECT_LENGTH;
    if (type->flags & HAS_INLINE_VALUES) {
        uint64_t header = word_at(object, type->basic_size);
        uint64_t capacity = header & INLINE_VALUES_ARE_VALID ? (uint8_t)header : 0;
        weaken_from(object, type->basic_size + 8 + 8 * capacity);
    } else if (type->kind == OBJECT_TUPLE && !type->has_members) {
        weaken_from(object, type->basic_size + 8 * word_at(object, length));
    } else if (!type->item_size && type->kind != OBJECT_STR) {
        weaken_from(object, type->basic_size);
    }
}

static void find_weak_words(const struct object *object)
{
    const struct python_layout *basic = &object->python->basic;
    const struct python_type *type = object->type;
    uint64_t fields = basic->longer_header;
    if (type->flags & HAS_GC && !fields) {
        weaken(object, -16);
        weaken(object, -8);
    }
    if (type->weak_list_offset)
        weaken(object, type->weak_list_offset);
    weaken_tail(object);
    switch (type->kind) {
    case OBJECT_DATA:
        weaken_from(object, 0);
        break;
    case OBJECT_STR:
        weaken_from(object, word_at(object, fields + PYTHON_STR_STATE) >> basic->str_state_shift &
                                    STR_IS_ASCII
                                ? basic->ascii_data
                                : basic->wide_data);
        break;
    case OBJECT_CODE: /* whose instructions cache objects without holding them */
        weaken_from(object, type->basic_size);
        break;
    case OBJECT_WEAK_REFERENCE:
        weaken(object, fields + WEAK_OBJECT_AT);
        weaken(object, fields + WEAK_PREVIOUS_AT);
        weaken(object, fields + WEAK_NEXT_AT);
        break;
    case OBJECT_FRAME:
        weaken_frame_object(object);
        break;
    case OBJECT_GENERATOR:
        if (basic->minor >= 11)
            weaken_generator(object);
        break;
    default:
        break;
    }
}

/* From 3.14 the top bits are flags. */
static bool is_reference_count(const struct python_heap *python, uint64_t word)
{
    return word < LOWEST_ADDRESS ||
           (!(uint16_t)(word >> 32) && (python->basic.minor >= 14 || !(word >> 32)) &&
            !region_at(python->space->regions, word));
}

static bool is_alive(const struct python_heap *python, const uint64_t *header)
{
    if (python->basic.longer_header) /* a count for its own thread, and a shared one with flags */
        return header[1] >> 32 || header[2] >> 2;
    return header[0] && is_reference_count(python, header[0]);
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
    size_t first = python->debug_header / 8;
    struct dict_entries entries;
    if (count < first + KEYS_HEADER_WORDS || !python_parse_keys(python, words + first, &entries) ||
        entries.offset + MAX(entries.count, 1) * entries.size > block->size)
        return false;
    if (!words[first] || !is_reference_count(python, words[first]))
        return classify_as_dead(python, class);
    class->type = python_keys_type(python, &entries)->id;
    return true;
}

bool python_classify(struct python_heap *python, const struct heap_block *block,
                     const uint64_t *words, size_t count, struct block_class *class)
{
    size_t first = python->debug_header / 8;
    size_t type_index = (python->basic.longer_header + PYTHON_OBJECT_TYPE) / 8;
    for (size_t at = first; at <= first + MAX_WORDS_BEFORE_OBJECT && at + type_index < count;
         at += 2) {
        /* From 3.14 a free list is linked through the counts, of objects that the GC has let go. */
        bool may_be_linked = python->basic.minor >= 14 && at > first && !words[at - 2];
        if (words[at + type_index] < LOWEST_ADDRESS ||
            !(python->basic.longer_header || may_be_linked ||
              is_reference_count(python, words[at])))
            continue;
        const struct python_type *type = python_type_at(python, words[at + type_index]);
        if (!type || type->object_offset != 8 * at ||
            (type->kind != OBJECT_STR && type->basic_size > block->size - 8 * at + type->item_size))
            continue;
        if (!is_alive(python, words + at))
            return classify_as_dead(python, class);
        class->type = type->id;
        find_weak_words(
            &(struct object){python, type, block->address + 8 * at, words, count, class});
        return true;
    }
    return classify_keys(python, block, words, count, class);
}
