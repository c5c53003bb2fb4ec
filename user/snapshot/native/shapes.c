#include "snapshot/native/shapes.h"

#include "base/address_map.h"
#include "base/units.h"

#define MAX_SHAPES (1 << 20)
#define MAX_LINKS (1 << 18)
#define MAX_FOLDS 8
#define MIN_FOLDED_ELEMENTS 16
#define MAX_OFFSET (UINT64_C(1) << 40)
#define RECENT_LINKS 256
/* What an allocator may add to the size that was asked for. */
#define MAX_PADDING 24
#define MIN_MAPPED_BLOCK (128 * KIB)
#define MAX_ARRAY_COOKIE 16
/* The nodes of a list or tree are seldom in an array, unless it is a large one. */
#define MIN_LINKED_ELEMENTS 256

struct shape {
    struct layout layout;
    uint64_t base; /* where in the block it starts */
    /* The rest is not compared. */
    uint32_t number;
    uint32_t heap_type;    /* 0 until it is needed */
    uint32_t min_elements; /* of an array of it; the same */
    bool is_flexible;
    unsigned fold_count;
    struct repetition folds[MAX_FOLDS]; /* the large arrays in it that have been met */
};

/* A pointer in a shape, and the step for the last kind of block that it pointed to. */
struct link {
    uint64_t key;
    struct layout target;
    bool is_known, is_unnamed;
    uint64_t last_pointee;
    struct path_step step;
};

struct shapes {
    struct heap *heap;
    GPtrArray *all; /* by number */
    GHashTable *set;
    GHashTable *heap_types;    /* by interned name */
    struct address_map *links; /* pointers, by shape and offset */
    struct link *recent[RECENT_LINKS];
};

static guint hash_shape(const void *pointer)
{
    const struct shape *shape = pointer;
    return g_direct_hash(shape->layout.type) * 31 + g_direct_hash(shape->layout.container.type) +
           shape->base * 4 + shape->layout.kind;
}

static gboolean shapes_are_equal(const void *first, const void *second)
{
    const struct shape *a = first, *b = second;
    return a->base == b->base && a->layout.kind == b->layout.kind &&
           a->layout.type == b->layout.type &&
           a->layout.container.type == b->layout.container.type &&
           a->layout.container.element == b->layout.container.element;
}

struct shapes *shapes_new(struct heap *heap)
{
    struct shapes *shapes = g_new(struct shapes, 1);
    *shapes = (struct shapes){
        .heap = heap,
        .all = g_ptr_array_new_with_free_func(g_free),
        .set = g_hash_table_new(hash_shape, shapes_are_equal),
        .heap_types = g_hash_table_new(NULL, NULL),
        .links = address_map_new(sizeof(struct link *)),
    };
    g_ptr_array_set_size(shapes->all, SHAPE_UNNAMED + 1);
    return shapes;
}

void shapes_free(struct shapes *shapes)
{
    uint64_t key;
    size_t position = 0;
    for (struct link **link; (link = address_map_next(shapes->links, &position, &key));)
        g_free(*link);
    address_map_free(shapes->links);
    g_hash_table_unref(shapes->heap_types);
    g_hash_table_unref(shapes->set);
    g_ptr_array_unref(shapes->all);
    g_free(shapes);
}

/* NULL once there are too many. */
static struct shape *shape_for(struct shapes *shapes, const struct layout *layout, uint64_t base)
{
    struct shape wanted;
    wanted.layout = *layout;
    wanted.base = base;
    struct shape *shape = g_hash_table_lookup(shapes->set, &wanted);
    if (shape || shapes->all->len == MAX_SHAPES)
        return shape;
    shape = g_new(struct shape, 1);
    *shape = (struct shape){*layout, base, shapes->all->len,
                            .is_flexible = type_is_flexible(layout->type)};
    g_ptr_array_add(shapes->all, shape);
    g_hash_table_add(shapes->set, shape);
    return shape;
}

uint32_t shapes_add(struct shapes *shapes, enum layout_kind kind, struct data_type *type)
{
    const struct shape *shape = shape_for(shapes, &(struct layout){kind, .type = type}, 0);
    return shape ? shape->number : 0;
}

static uint32_t heap_type_of(struct shapes *shapes, struct shape *shape)
{
    const struct layout *layout = &shape->layout;
    const char *label =
        shape->heap_type ? NULL : type_label(layout->container.type ?: layout->type);
    if (!label)
        return shape->heap_type;
    const char *suffix = layout->kind == LAYOUT_NODE     ? " node"
                         : layout->kind == LAYOUT_OBJECT ? ""
                         : layout->container.type        ? " buffer"
                                                         : "[]";
    g_autofree char *text = g_strconcat(label, suffix, NULL);
    const char *name = g_intern_string(text);
    shape->heap_type = GPOINTER_TO_UINT(g_hash_table_lookup(shapes->heap_types, name))
                           ?: heap_add_type(shapes->heap, name, TYPE_NATIVE, 0);
    g_hash_table_insert(shapes->heap_types, (void *)name, GUINT_TO_POINTER(shape->heap_type));
    return shape->heap_type;
}

/* A block that is larger than its type may also be of a derived type, or have data after it. */
static bool holds_array(struct shape *single, const struct pointee *to, uint64_t page_bytes)
{
    struct data_type *type = single->layout.type;
    uint64_t room = block_bytes(to->block) - single->base;
    if (to->has_vtable || single->is_flexible || single->base > MAX_ARRAY_COOKIE ||
        room < type->size + MAX(type->size, MAX_PADDING) ||
        room % type->size >= (room < MIN_MAPPED_BLOCK ? 0 : page_bytes) + MAX_PADDING)
        return false;
    if (!single->min_elements)
        single->min_elements = type_is_linked(type) ? MIN_LINKED_ELEMENTS : 2;
    return room / type->size >= single->min_elements;
}

/* A pointer may lead to a header, or into a pool, whose type is not that of the block. */
static bool fills_block(const struct shape *shape, const struct heap_block *block)
{
    uint64_t size = shape->layout.type->size, bytes = block_bytes(block);
    return shape->layout.kind != LAYOUT_OBJECT ||
           (!shape->base && (shape->is_flexible || (bytes >= size && bytes < size + MAX_PADDING)));
}

static void describe_target(struct shapes *shapes, struct link *link, const struct pointee *to)
{
    struct layout layout = link->target;
    link->step.shape = link->is_unnamed ? SHAPE_UNNAMED : 0;
    link->step.type = 0;
    if (!layout.type)
        return;
    /* A container's buffer is also reached by the pointer to its end. */
    uint64_t base = layout.kind == LAYOUT_ARRAY ? 0 : UINT64_C(8) * to->word;
    if (base && (to->word == FAR_WORD || base >= block_bytes(to->block)))
        return;
    struct shape *shape = shape_for(shapes, &layout, base);
    if (shape && layout.kind == LAYOUT_OBJECT &&
        holds_array(shape, to, shapes->heap->space->page_bytes)) {
        layout.kind = LAYOUT_ARRAY;
        shape = shape_for(shapes, &layout, base % layout.type->size);
    }
    if (!shape)
        return;
    link->step.shape = link->step.shape ?: shape->number;
    if (fills_block(shape, to->block))
        link->step.type = heap_type_of(shapes, shape);
}

static void add_folds(struct shape *shape, const struct member *member)
{
    for (unsigned i = 0; i < member->repetition_count && shape->fold_count < MAX_FOLDS; i++) {
        const struct repetition *array = &member->repetitions[i];
        bool is_new = (array->end - array->start) / array->stride >= MIN_FOLDED_ELEMENTS;
        for (unsigned j = 0; j < shape->fold_count; j++)
            is_new &= memcmp(array, &shape->folds[j], sizeof *array) != 0;
        if (is_new)
            shape->folds[shape->fold_count++] = *array;
    }
}

/* NULL once there are too many. */
static struct link *link_at(struct shapes *shapes, struct shape *shape, uint64_t offset)
{
    for (unsigned i = 0; i < shape->fold_count; i++) {
        const struct repetition *array = &shape->folds[i];
        if (offset >= array->start && offset < array->end)
            offset = array->start + (offset - array->start) % array->stride;
    }
    uint64_t key = shape->number * MAX_OFFSET + offset;
    struct link **recent = &shapes->recent[(shape->number * 13 + offset / 8) % RECENT_LINKS];
    if (*recent && (*recent)->key == key)
        return *recent;
    if (address_map_count(shapes->links) == MAX_LINKS && !address_map_find(shapes->links, key))
        return NULL;
    bool added;
    struct link **link = address_map_insert(shapes->links, key, &added);
    if (added) {
        struct member member;
        member_find(&shape->layout, offset, &member);
        add_folds(shape, &member);
        *link = g_new(struct link, 1);
        **link = (struct link){
            .key = key,
            .target = member.target,
            .is_known = member.text || member.label || member.target.type || member.is_unnamed,
            .is_unnamed = member.is_unnamed,
            .last_pointee = UINT64_MAX,
            .step = {member.text, member.label, .inner_offset = member.named_offset},
        };
    }
    return *recent = *link;
}

/* A node may have a hash, or the links of a B-tree, after what its types describe. */
static bool covers(const struct shape *shape, uint64_t offset)
{
    const struct layout *layout = &shape->layout;
    if (layout->kind == LAYOUT_NODE)
        return offset < layout->type->size + MIN_PAGE_BYTES +
                            (layout->container.element ? layout->container.element->size : 0);
    return offset < layout->type->size ||
           (offset < MAX_OFFSET && (layout->kind == LAYOUT_ARRAY || shape->is_flexible));
}

bool shapes_step(struct shapes *shapes, uint32_t number, uint64_t offset, const struct pointee *to,
                 struct path_step *step)
{
    struct shape *shape = shapes->all->pdata[number];
    if (!shape || offset < shape->base || !covers(shape, offset - shape->base))
        return false;
    struct link *link = link_at(shapes, shape, offset - shape->base);
    if (!link)
        return false;
    /* The size of a container's block decides nothing. */
    uint64_t bytes = link->target.kind == LAYOUT_OBJECT ? block_bytes(to->block) : 0;
    uint64_t pointee = (bytes * (FAR_WORD + 1) + to->word) * 2 + to->has_vtable;
    if (link->last_pointee != pointee)
        describe_target(shapes, link, to);
    link->last_pointee = pointee;
    *step = link->step;
    return link->is_known;
}
