/* Names the references between objects as Python code would write them. */
#include "base/units.h"
#include "snapshot/python/python.h"
#include "snapshot/python/shapes.h"
#include "snapshot/python/types.h"

#define USUAL_INTERPRETER_BYTES (16 * MIB)
#define DEBUG_TRAILER 8
/* Where the managed pointers lie, before the GC's links if there are any. */
#define MANAGED_DICT_AT 8

/* A pointer in an object. */
struct edge {
    struct python_heap *python;
    const struct reference *reference;
    struct python_type *type;
    uint64_t object;
    int64_t offset; /* from the object's start */
    int64_t field;  /* the same, as layout.h counts */
    struct path_step *step;
};

static enum object_kind kind_of(const struct python_heap *python, const struct heap_block *block)
{
    const struct python_type *type = python_type_of(python, block->type);
    return type ? type->kind : OBJECT_PLAIN;
}

static bool enter(struct python_heap *python, struct path_step *step, uint32_t shape,
                  enum auxiliary_type type)
{
    step->shape = shape;
    step->type = python_auxiliary_type(python, type);
    return true;
}

static bool set_text(struct path_step *step, const char *text)
{
    step->text = text;
    return text;
}

static bool name_value(struct python_heap *python, uint32_t list, uint64_t index,
                       struct path_step *step)
{
    const char *name = python->names->pdata[python_name_place(python, list, index)];
    return set_text(step, name ?: python->key_step);
}

/* In 3.11 and 3.12 the values follow a byte for each, and two more, rounded up to words. */
static uint64_t values_offset(const struct python_heap *python, const struct heap_block *block)
{
    uint64_t offset = python_skipped(python, block);
    if (python->basic.minor <= 10 || python->basic.minor >= 13)
        return offset + (python->basic.minor >= 13 ? 8 : 0);
    uint64_t size = block->size - (offset ? offset + DEBUG_TRAILER : 0);
    return offset + UINT64_C(8) * (1 + (size > 64) + (size > 136) + (size > 208));
}

/* A cell passes the name on, so that the step has the type of what the variable refers to. */
static bool name_local(const struct edge *edge, uint64_t frame)
{
    struct python_heap *python = edge->python;
    uint64_t locals = frame + python->layout.frame_locals;
    if (edge->offset < (int64_t)locals)
        return false;
    uint64_t code =
        address_space_word(python->space, edge->object + frame + python->basic.frame_code);
    uint32_t place = python_name_place(python, python_local_names(python, code & ~REFERENCE_TAGS),
                                       (edge->offset - locals) / 8);
    if (kind_of(python, edge->reference->to) != OBJECT_CELL)
        return set_text(edge->step, python->names->pdata[place]);
    edge->step->shape = python_shape(SHAPE_VARIABLE, place);
    return true;
}

static bool enter_closure(const struct edge *edge)
{
    struct python_heap *python = edge->python;
    uint32_t list = python_closure_names(
        python, python_field(python, edge->object, python->layout.function_code));
    edge->step->shape = python_shape(SHAPE_CLOSURE, list);
    return set_text(edge->step, python_member(python, edge->type, edge->offset));
}

static bool name_in_dict(const struct edge *edge)
{
    struct python_heap *python = edge->python;
    enum python_shape shape = shape_kind(edge->reference->shape);
    if (edge->field == DICT_KEYS_AT) {
        bool is_named = shape == SHAPE_NAMESPACE || shape == SHAPE_NAMESPACES;
        edge->step->shape = python_shape(is_named ? shape : SHAPE_OPAQUE, 0);
        return true;
    }
    if (edge->field != DICT_VALUES_AT)
        return false;
    uint32_t list = shape == SHAPE_NAMESPACE
                        ? python_key_names(python, python_field(python, edge->object, DICT_KEYS_AT))
                        : 0;
    return enter(python, edge->step, python_shape(SHAPE_VALUES, list), AUXILIARY_DICT_VALUES);
}

static bool name_in_tuple(const struct edge *edge)
{
    struct python_heap *python = edge->python;
    int64_t index = (edge->field - python->layout.tuple_items) / 8;
    if (index < 0)
        return false;
    if (shape_kind(edge->reference->shape) != SHAPE_CLOSURE)
        return set_text(edge->step,
                        python_member(python, edge->type, edge->offset) ?: python->index_step);
    edge->step->shape = python_shape(
        SHAPE_VARIABLE, python_name_place(python, shape_detail(edge->reference->shape), index));
    return true;
}

static bool enter_namespace(const struct edge *edge, enum python_shape shape)
{
    edge->step->shape = python_shape(shape, 0);
    return true;
}

static bool name_by_kind(const struct edge *edge)
{
    struct python_heap *python = edge->python;
    const struct object_layout *layout = &python->layout;
    struct path_step *step = edge->step;
    int64_t field = edge->field;
    uint32_t shape = edge->reference->shape, longer = python->basic.longer_header;
    switch (edge->type->kind) {
    case OBJECT_LIST:
        return field == LIST_ITEMS_AT &&
               enter(python, step, python_shape(SHAPE_ITEMS, 0), AUXILIARY_LIST_ITEMS);
    case OBJECT_SET:
        if (field >= SET_SMALL_TABLE_AT && field < SET_SMALL_TABLE_END)
            return set_text(step, python->index_step);
        return field == SET_TABLE_AT &&
               enter(python, step, python_shape(SHAPE_ITEMS, 0), AUXILIARY_SET_TABLE);
    case OBJECT_DEQUE:
        return (field == DEQUE_LEFT_AT || field == DEQUE_RIGHT_AT) &&
               enter(python, step, python_shape(SHAPE_DEQUE_BLOCK, 0), AUXILIARY_DEQUE_BLOCK);
    case OBJECT_TUPLE:
        return name_in_tuple(edge);
    case OBJECT_DICT:
        return name_in_dict(edge);
    case OBJECT_CELL:
        return shape_kind(shape) == SHAPE_VARIABLE &&
               set_text(step, python->names->pdata[shape_detail(shape)]);
    case OBJECT_FUNCTION:
        if (field == layout->function_globals)
            return enter_namespace(edge, SHAPE_NAMESPACE) &&
                   set_text(step, python_member(python, edge->type, edge->offset));
        return field == layout->function_defaults + 16 && enter_closure(edge);
    case OBJECT_GENERATOR:
    case OBJECT_COROUTINE:
        return python->basic.minor >= 11 && name_local(edge, longer + layout->generator_frame);
    case OBJECT_FRAME:
        return name_local(edge, longer + layout->frame_object_data);
    case OBJECT_THREAD_LOCAL:
        return field >= THREAD_LOCAL_ARGUMENTS_END && !(edge->type->flags & IS_DICT) &&
               kind_of(python, edge->reference->to) == OBJECT_DICT &&
               enter_namespace(edge, SHAPE_NAMESPACES);
    default:
        return false;
    }
}

/* The object's own dictionary, or the values that stand for it. */
static bool name_attributes(const struct edge *edge)
{
    struct python_heap *python = edge->python;
    struct python_type *type = edge->type;
    int64_t values = (int64_t)type->basic_size + 8;
    if (type->flags & HAS_INLINE_VALUES && edge->offset >= values)
        return name_value(python, python_attribute_names(python, type), (edge->offset - values) / 8,
                          edge->step);
    if (type->dict_offset > 0 && edge->offset == type->dict_offset)
        return enter_namespace(edge, SHAPE_NAMESPACE);
    /* The two managed pointers come first. In 3.11 the values have one of their own. */
    uint64_t managed = edge->offset + type->preheader;
    if (!(type->flags & HAS_MANAGED_DICT) ||
        !(managed == MANAGED_DICT_AT || (!managed && python->basic.minor == 11)))
        return false;
    if (kind_of(python, edge->reference->to) == OBJECT_DICT)
        return enter_namespace(edge, SHAPE_NAMESPACE);
    return enter(python, edge->step,
                 python_shape(SHAPE_VALUES, python_attribute_names(python, type)),
                 AUXILIARY_DICT_VALUES);
}

static void name_in_keys(struct python_heap *python, const struct python_type *type,
                         const struct reference *reference, struct path_step *step)
{
    uint64_t offset =
        reference->offset - python_skipped(python, reference->from) - type->entries.offset;
    enum python_shape shape = shape_kind(reference->shape);
    if (offset % type->entries.size != type->entries.size - 8) {
        step->text = shape == SHAPE_NAMESPACE ? NULL : python->keys_step;
        return;
    }
    if (shape == SHAPE_NAMESPACE)
        step->text =
            python_attribute(python, address_space_word(python->space, reference->from->address +
                                                                           reference->offset - 8));
    if (shape == SHAPE_NAMESPACES)
        step->shape = python_shape(SHAPE_NAMESPACE, 0);
    step->text = step->text ?: python->key_step;
}

/* Native memory counts with the object that it belongs to. */
static void enter_opaque(struct python_heap *python, const struct reference *reference,
                         uint32_t owner, struct path_step *step)
{
    struct python_type *type = python_type_of(python, owner);
    step->shape = python_shape(SHAPE_OPAQUE, owner);
    if (type && !reference->to->type && block_is_on_heap(reference->to))
        step->type = python_data_type(python, type);
}

static void name_by_shape(struct python_heap *python, const struct reference *reference,
                          struct path_step *step)
{
    uint64_t index = (reference->offset - python_skipped(python, reference->from)) / 8;
    switch (shape_kind(reference->shape)) {
    case SHAPE_VALUES:
        name_value(python, shape_detail(reference->shape),
                   (reference->offset - values_offset(python, reference->from)) / 8, step);
        break;
    case SHAPE_DEQUE_BLOCK:
        if (!index || index > DEQUE_BLOCK_ITEMS)
            enter(python, step, reference->shape, AUXILIARY_DEQUE_BLOCK);
        else
            step->text = python->index_step;
        break;
    case SHAPE_ITEMS:
        step->text = python->index_step;
        break;
    case SHAPE_OPAQUE:
        enter_opaque(python, reference, shape_detail(reference->shape), step);
        break;
    default:
        break;
    }
}

/* Every Python process has some, and finer names for it are not worth opening debug information. */
static bool name_interpreters_own(const struct python_heap *python,
                                  const struct reference *reference, struct path_step *step)
{
    if (!python->module || reference->root->module != python->module ||
        reference->bytes > USUAL_INTERPRETER_BYTES)
        return false;
    step->shape = python_shape(SHAPE_OPAQUE, 0);
    return set_text(step, g_intern_static_string("[Python interpreter]"));
}

bool python_name(struct python_heap *python, const struct reference *reference,
                 struct path_step *step)
{
    if (!reference->from)
        return name_interpreters_own(python, reference, step);
    struct python_type *type = python_type_of(python, reference->from->type);
    if (!type && !(reference->shape & SHAPE_IS_PYTHONS))
        return false;
    step->shape = python_shape(SHAPE_OPAQUE, 0);
    if (!type) {
        name_by_shape(python, reference, step);
    } else if (type->kind == OBJECT_DICT_KEYS) {
        name_in_keys(python, type, reference, step);
    } else {
        uint64_t start = python_object_offset(python, type, reference->from);
        int64_t offset = (int64_t)(reference->offset - start);
        const struct edge edge = {python, reference,
                                  type,   reference->from->address + start,
                                  offset, offset - python->basic.longer_header,
                                  step};
        if (!name_attributes(&edge) && !name_by_kind(&edge) &&
            !set_text(step, python_member(python, type, offset)))
            enter_opaque(python, reference, type->id, step);
    }
    return true;
}
