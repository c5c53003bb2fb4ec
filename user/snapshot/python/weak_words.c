#include "snapshot/python/weak_words.h"

#include "snapshot/python/python.h"

#define VALUES_ARE_INLINE (UINT64_C(0xff) << 16)
#define INLINE_VALUES_ARE_VALID (UINT64_C(0xff) << 24)
/* What rounding and the debug hooks may add. More is data that the object's type has asked for. */
#define MAX_ROUNDING 24

/* Offsets are from the object's start here. */
static uint64_t word_at(const struct object_words *object, uint64_t offset)
{
    uint64_t index = (object->offset + offset) / 8;
    return index < object->count ? object->words[index] : 0;
}

static uint64_t address_of(const struct object_words *object)
{
    return object->block->address + object->offset;
}

static uint8_t byte_at(const struct object_words *object, uint64_t offset)
{
    return word_at(object, offset) >> offset % 8 * 8;
}

static void weaken(const struct object_words *object, int64_t offset)
{
    uint64_t index = (object->offset + (uint64_t)offset) / 8;
    if (index < CLASSIFIED_WORDS)
        object->class->weak_words |= UINT64_C(1) << index;
}

static void use_words(struct python_heap *python, uint64_t address, uint64_t first, uint64_t end,
                      uint32_t type)
{
    struct used_words used = {address, MIN(first, UINT32_MAX), MIN(end, UINT32_MAX), type, 0, 0};
    if (address)
        g_array_append_val(python->used_words, used);
}

static void weaken_from(const struct object_words *object, uint64_t offset)
{
    uint64_t index = (object->offset + offset) / 8;
    if (index < CLASSIFIED_WORDS) {
        object->class->weak_words |= UINT64_MAX << index;
        object->class->rest_is_weak = true;
    } else if (index < object->block->size / 8) {
        use_words(object->python, object->block->address, 0, index, 0);
    }
}

/* As layout.h counts. */
static uint64_t field_at(const struct object_words *object, uint64_t offset)
{
    return word_at(object, object->python->basic.longer_header + offset);
}

/* What a frame has popped stays on its stack. */
static void weaken_popped(const struct object_words *object, uint64_t frame)
{
    uint64_t top = word_at(object, frame + FRAME_TOP_AT);
    weaken(object, (int64_t)frame + object->python->basic.frame_previous);
    weaken(object, (int64_t)frame + object->python->basic.frame_entry);
    if (object->python->basic.minor >= 14 && top)
        weaken_from(object, top - address_of(object));
    else if (object->python->basic.minor < 14 && (int32_t)top >= 0)
        weaken_from(object,
                    frame + object->python->layout.frame_locals + UINT64_C(8) * (int32_t)top);
}

/* The top of its stack is kept in the frame only while it does not run. */
static void weaken_old_frame(const struct object_words *object)
{
    uint64_t stack = word_at(object, OLD_FRAME_STACK_AT), top = word_at(object, OLD_FRAME_TOP_AT);
    int32_t depth = word_at(object, OLD_FRAME_DEPTH_AT);
    if (g_hash_table_contains(object->python->running_frames, (void *)address_of(object)))
        weaken_from(object, 0);
    else if (object->python->basic.minor == 9 && !byte_at(object, OLD_FRAME_IS_RUNNING_AT))
        weaken_from(object, MAX(top, stack) - address_of(object));
    else if (object->python->basic.minor == 10 && depth >= 0)
        weaken_from(object, stack + UINT64_C(8) * depth - address_of(object));
}

static void weaken_frame_object(const struct object_words *object)
{
    const struct python_heap *python = object->python;
    uint64_t pointer = python->basic.longer_header + FRAME_OBJECT_FRAME_AT;
    uint64_t data = python->basic.longer_header + python->layout.frame_object_data;
    if (word_at(object, pointer) == address_of(object) + data) {
        weaken_popped(object, data);
    } else { /* a thread or a generator has the frame */
        weaken(object, pointer);
        weaken_from(object, data);
    }
}

static void weaken_generator(const struct object_words *object)
{
    uint64_t frame = object->python->basic.longer_header + object->python->layout.generator_frame;
    uint8_t state = byte_at(object, frame - GENERATOR_STATE_BEFORE_FRAME);
    weaken(object, (int64_t)frame - GENERATOR_STATE_BEFORE_FRAME);
    if (object->type->kind == OBJECT_GENERATOR) /* which never sets it */
        weaken(object, (int64_t)frame - GENERATOR_ORIGIN_BEFORE_FRAME);
    if (state == GENERATOR_CLEARED)
        weaken_from(object, frame);
    else if (state != GENERATOR_RUNNING)
        weaken_popped(object, frame);
}

/* A block is rounded up, and may end in words of an earlier one. */
static void weaken_tail(const struct object_words *object)
{
    const struct python_type *type = object->type;
    uint64_t length = object->python->basic.longer_header + PYTHON_OBJECT_LENGTH;
    if (type->flags & HAS_INLINE_VALUES) {
        uint64_t header = word_at(object, type->basic_size);
        uint64_t capacity = header & INLINE_VALUES_ARE_VALID ? (uint8_t)header : 0;
        weaken_from(object, type->basic_size + 8 + 8 * capacity);
    } else if (type->kind == OBJECT_TUPLE && !type->has_members) {
        weaken_from(object, type->basic_size + 8 * word_at(object, length));
    } else if (!type->item_size && type->kind != OBJECT_STR &&
               object->block->size - object->offset - type->basic_size <= MAX_ROUNDING) {
        weaken_from(object, type->basic_size);
    }
}

/* Its end blocks keep what was popped, and it keeps some empty ones. */
static void weaken_deque(const struct object_words *object)
{
    struct python_heap *python = object->python;
    uint32_t type = python_auxiliary_type(python, AUXILIARY_DEQUE_BLOCK);
    use_words(python, field_at(object, DEQUE_LEFT_AT), 1 + field_at(object, DEQUE_LEFT_INDEX_AT),
              UINT32_MAX, type);
    use_words(python, field_at(object, DEQUE_RIGHT_AT), 0,
              2 + field_at(object, DEQUE_RIGHT_INDEX_AT), type);
    for (int64_t i = 0; i < DEQUE_SPARE_BLOCKS && python->basic.minor >= 11; i++)
        weaken(object, python->basic.longer_header + DEQUE_SPARE_BLOCKS_AT + 8 * i);
}

static void weaken_set(const struct object_words *object)
{
    struct python_heap *python = object->python;
    uint64_t small = python->basic.longer_header + SET_SMALL_TABLE_AT;
    bool is_small = field_at(object, SET_TABLE_AT) == address_of(object) + small;
    for (int64_t at = 0; at < SET_SMALL_TABLE_END - SET_SMALL_TABLE_AT; at += 8)
        if (!is_small || at % 16)
            weaken(object, (int64_t)small + at);
    if (is_small)
        return;
    struct used_words used = {field_at(object, SET_TABLE_AT),
                              0,
                              MIN(2 * (field_at(object, SET_MASK_AT) + 1), UINT32_MAX),
                              python_auxiliary_type(python, AUXILIARY_SET_TABLE),
                              .entry_words = 2,
                              .hash_word = 1};
    g_array_append_val(python->used_words, used);
}

/* There is a value, or NULL, for each of the shared keys. */
static void use_values(struct python_heap *python, uint64_t values, uint32_t names)
{
    use_words(python, values + (python->basic.minor >= 13 ? 8 : 0), 0,
              python_name_count(python, names),
              python_auxiliary_type(python, AUXILIARY_DICT_VALUES));
}

static void weaken_dict(const struct object_words *object)
{
    struct python_heap *python = object->python;
    uint64_t values = field_at(object, DICT_VALUES_AT), keys = field_at(object, DICT_KEYS_AT);
    if (!values)
        return;
    /* From 3.13 they may lie in an instance, which the dictionary does not hold. */
    if (python->basic.minor >= 13 && address_space_word(python->space, values) & VALUES_ARE_INLINE)
        weaken(object, python->basic.longer_header + DICT_VALUES_AT);
    else if (field_at(object, PYTHON_OBJECT_LENGTH))
        use_values(python, values, python_key_names(python, keys));
}

/* In 3.12 a pointer to the values is told from one to a dictionary by being one less. */
static void weaken_attributes(const struct object_words *object)
{
    struct python_heap *python = object->python;
    const uint64_t *managed = object->words + (object->offset - object->type->preheader) / 8;
    uint64_t values = python->basic.minor == 11 ? managed[0] : managed[1] & 1 ? managed[1] + 1 : 0;
    if (values)
        use_values(python, values, python_attribute_names(python, object->type));
}

/* A word that is mostly padding keeps the rest of an old pointer, and so is weak too. */
void python_find_weak_words(const struct object_words *object)
{
    struct python_heap *python = object->python;
    const struct python_layout *basic = &python->basic;
    const struct python_type *type = object->type;
    int64_t fields = basic->longer_header;
    if (type->flags & HAS_GC && !fields) {
        weaken(object, -16);
        weaken(object, -8);
    }
    if (type->weak_list_offset)
        weaken(object, type->weak_list_offset);
    if (type->flags & IS_STR)
        weaken(object, fields + PYTHON_STR_STATE);
    if (type->flags & HAS_MANAGED_DICT && basic->minor <= 12)
        weaken_attributes(object);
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
    case OBJECT_TYPE: /* the definitions of its members follow */
    case OBJECT_CODE: /* whose instructions cache objects without holding them */
        weaken_from(object, type->basic_size);
        break;
    case OBJECT_LIST:
        use_words(python, field_at(object, LIST_ITEMS_AT), 0,
                  field_at(object, PYTHON_OBJECT_LENGTH),
                  python_auxiliary_type(python, AUXILIARY_LIST_ITEMS));
        break;
    case OBJECT_BYTEARRAY:
        use_words(python, field_at(object, BYTEARRAY_BYTES_AT), 0, 0,
                  python_data_type(python, object->type));
        break;
    case OBJECT_DICT:
        weaken_dict(object);
        break;
    case OBJECT_SET:
        weaken_set(object);
        break;
    case OBJECT_EXCEPTION:
        weaken(object,
               fields + python->layout.exception_traceback + EXCEPTION_FLAG_AFTER_TRACEBACK);
        break;
    case OBJECT_DEQUE:
        weaken_deque(object);
        break;
    case OBJECT_WEAK_REFERENCE:
        weaken(object, fields + WEAK_OBJECT_AT);
        weaken(object, fields + WEAK_PREVIOUS_AT);
        weaken(object, fields + WEAK_NEXT_AT);
        break;
    case OBJECT_FRAME:
        (basic->minor <= 10 ? weaken_old_frame : weaken_frame_object)(object);
        break;
    case OBJECT_GENERATOR:
    case OBJECT_COROUTINE:
        if (basic->minor >= 11)
            weaken_generator(object);
        break;
    default:
        break;
    }
}

void python_find_weak_entries(struct python_heap *python, const struct heap_block *block,
                              const struct dict_entries *entries, struct block_class *class)
{
    uint64_t first = (python_skipped(python, block) + entries->offset) / 8,
             words = entries->size / 8;
    uint64_t end = first + entries->count * words;
    bool has_hashes = words > 2;
    if (end > CLASSIFIED_WORDS) {
        struct used_words used = {block->address, MIN(first, UINT32_MAX), MIN(end, UINT32_MAX),
                                  .entry_words = has_hashes ? words : 0};
        g_array_append_val(python->used_words, used);
        return;
    }
    class->weak_words = UINT64_MAX;
    class->rest_is_weak = true;
    for (uint64_t key = first + has_hashes; key < end; key += words)
        class->weak_words &= ~(UINT64_C(3) << key);
}
