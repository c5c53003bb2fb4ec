#include "snapshot/native/members.h"

#include <string.h>

#include "snapshot/native/type_name.h"

#define WORD 8
#define MAX_DEPTH 64
#define MAX_VISITS 4096
#define MAX_INDIRECTIONS 8
#define MAX_TEXT 256

/* It is copied to try one of several members. */
struct walk {
    struct member found;
    char text[MAX_TEXT];
    const char *separator; /* before the next name */
    struct container container;
    struct data_type *named; /* the type of what `text` names */
    uint64_t offset;         /* in the layout, with every array's index taken for 0 */
    bool is_in_entry;        /* of a map, where the key has yet to be told from the value */
    bool is_in_library;      /* which an anonymous type takes from the one around it */
    unsigned depth, *visits;
};

static const struct data_member *member_at(const GArray *members, guint index)
{
    return &g_array_index(members, struct data_member, index);
}

static bool is_aggregate(const struct data_type *type)
{
    return type->kind == DATA_STRUCT || type->kind == DATA_UNION;
}

static bool is_indirect(const struct data_type *type)
{
    return type->kind == DATA_POINTER || type->kind == DATA_ARRAY;
}

/* Each unit has its own copy of a type. */
static bool is_same_type(struct data_type *a, struct data_type *b)
{
    for (int i = 0; i < MAX_INDIRECTIONS && a != b; i++) {
        if (a->kind != b->kind || a->size != b->size)
            return false;
        if (!is_indirect(a))
            return *a->name && !strcmp(a->name, b->name);
        a = data_type_target(a);
        b = data_type_target(b);
    }
    return a == b;
}

const char *type_label(struct data_type *type)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (int i = 0; i < MAX_INDIRECTIONS && is_indirect(type); i++, type = data_type_target(type))
        g_string_prepend(text, type->kind == DATA_POINTER ? "*" : "[]");
    return *type->name ? type_name_shorten(g_string_prepend(text, type->name)->str) : NULL;
}

bool type_is_flexible(struct data_type *type)
{
    for (int i = 0; i < MAX_INDIRECTIONS && type->kind == DATA_STRUCT; i++) {
        const GArray *members = data_type_members(type);
        if (!members->len || type_name_is_librarys(type->name, type->is_rust))
            return false;
        type = data_member_type(type, member_at(members, members->len - 1));
    }
    return type->kind == DATA_ARRAY && type->size <= data_type_target(type)->size;
}

bool type_is_linked(struct data_type *type)
{
    const GArray *members = data_type_members(type);
    for (guint i = 0; i < members->len; i++) {
        struct data_type *member = data_member_type(type, member_at(members, i));
        if (member->kind == DATA_POINTER && is_same_type(data_type_target(member), type))
            return true;
    }
    return false;
}

static bool is_pair(const struct data_type *type)
{
    return type->is_rust ? *type->name == '(' : type_name_has_word(type->name, "::pair");
}

static bool is_library_type(const struct data_type *type)
{
    return is_aggregate(type) && type_name_is_librarys(type->name, type->is_rust) && !is_pair(type);
}

static bool is_node(const struct data_type *type)
{
    return is_library_type(type) && type_name_has_word(type->name, "node");
}

static struct data_type *element_of(struct data_type *container, struct data_type *allocator)
{
    /* gcc leaves out the parameter of std::allocator, but not that of its base class. */
    const GArray *bases = data_type_members(allocator);
    struct data_type *element = data_type_argument(allocator, NULL);
    if (!element && bases->len)
        element = data_type_argument(data_member_type(allocator, member_at(bases, 0)), NULL);
    /* clang may only declare it. A map's entry is then an argument of the tree or table inside. */
    if (!element)
        element = data_type_argument(container, "_Val") ?: data_type_argument(container, "_Value");
    if (!element && !data_type_argument(container, "_Key"))
        element = data_type_argument(container, NULL);
    return element;
}

/* The control block of make_shared() has an allocator, but only one object. */
static bool is_control_block(const struct data_type *type)
{
    return type_name_has_word(type->name, "_sp_counted") ||
           type_name_has_word(type->name, "shared_ptr");
}

/* A container is a library type with an allocator. In Rust the innermost has the whole entry. */
static void note_container(struct container *container, struct data_type *type)
{
    if (type->is_rust) {
        if (data_type_argument(type, "A"))
            *container = (struct container){container->type ?: type,
                                            data_type_argument(type, "T") ?: container->element};
    } else if (!container->element) {
        struct data_type *allocator = data_type_argument(type, "_Alloc")
                                          ?: data_type_argument(type, "_Allocator")
                                                 ?: data_type_argument(type, "Allocator");
        if (allocator && !is_control_block(type))
            *container = (struct container){container->type ?: type, element_of(type, allocator)};
    }
}

/* libc++ links its nodes by a base class, whose argument is a pointer to the larger node. */
static struct data_type *whole_node(struct data_type *node)
{
    struct data_type *link = data_type_argument(node, NULL);
    struct data_type *whole = link && link->kind == DATA_POINTER ? data_type_target(link) : node;
    return is_node(whole) && whole->size > node->size ? whole : node;
}

static struct layout layout_behind(const struct container *container, struct data_type *target)
{
    struct data_type *element = container->element;
    /* Rust's containers point to bytes, whatever they hold. */
    if (element && (is_same_type(target, element) || (target->is_rust && target->size == 1)))
        return (struct layout){LAYOUT_ARRAY, element, *container};
    if (element && target->kind == DATA_POINTER)
        return (struct layout){LAYOUT_ARRAY, target, *container};
    if (target->kind == DATA_SCALAR || target->kind == DATA_POINTER)
        return (struct layout){LAYOUT_ARRAY, .type = target->size ? target : NULL};
    if (container->type && is_node(target))
        return (struct layout){LAYOUT_NODE, whole_node(target), *container};
    return (struct layout){LAYOUT_OBJECT, .type = target->size ? target : NULL};
}

static void add_index(struct walk *walk, const char *index, struct data_type *element,
                      uint64_t offset)
{
    g_strlcat(walk->text, index, sizeof walk->text);
    walk->separator = ".";
    walk->found.named_offset = offset;
    walk->named = element;
}

static void add_name(struct walk *walk, const char *name, struct data_type *type, uint64_t offset)
{
    bool is_number = type->is_rust && g_str_has_prefix(name, "__") && g_ascii_isdigit(name[2]);
    g_strlcat(walk->text, walk->separator, sizeof walk->text);
    add_index(walk, name + (is_number ? 2 : 0), type, offset);
}

static bool enter(struct walk *walk, struct data_type *type, uint64_t offset);

static bool enter_array(struct walk *walk, struct data_type *element, uint64_t size,
                        uint64_t offset)
{
    bool has_pointers = element->size >= WORD && element->kind != DATA_SCALAR;
    uint64_t start = walk->offset - offset;
    if (walk->found.repetition_count < MAX_REPETITIONS)
        walk->found.repetitions[walk->found.repetition_count++] = (struct repetition){
            start, offset < size ? start + size : UINT64_MAX, has_pointers ? element->size : WORD};
    if (!has_pointers)
        return false;
    if (!walk->container.element)
        add_index(walk, "[i]", element, offset % element->size);
    walk->offset = start + offset % element->size;
    return enter(walk, element, offset % element->size);
}

static bool enter_member(struct walk *walk, struct data_type *whole,
                         const struct data_member *member, uint64_t offset)
{
    struct data_type *type = data_member_type(whole, member);
    offset -= member->offset;
    bool has_no_end = type->kind == DATA_OPAQUE || type_is_flexible(type);
    if (!has_no_end && (offset >= type->size || type->size < WORD))
        return false;
    if (walk->is_in_entry && is_pair(whole)) {
        walk->is_in_entry = false;
        walk->found.is_unnamed = !g_strcmp0(member->name, whole->is_rust ? "__0" : "first");
        walk->named = type;
    } else if (member->name && !walk->is_in_library) {
        add_name(walk, member->name, type, offset);
    }
    return enter(walk, type, offset);
}

/* Several members start at one offset where some are empty. */
static bool enter_struct(struct walk *walk, struct data_type *type, uint64_t offset)
{
    const GArray *members = data_type_members(type);
    guint end = 0;
    while (end < members->len && member_at(members, end)->offset <= offset)
        end++;
    struct walk best = *walk;
    for (guint i = end;
         i-- > 0 && member_at(members, i)->offset == member_at(members, end - 1)->offset;) {
        struct walk trial = *walk;
        if (enter_member(&trial, type, member_at(members, i), offset)) {
            *walk = trial;
            return true;
        }
        if (trial.named != walk->named)
            best = trial;
    }
    *walk = best;
    return false;
}

/* Only if all that have a pointer there agree on its type. */
static bool enter_union(struct walk *walk, struct data_type *type, uint64_t offset)
{
    const GArray *members = data_type_members(type);
    struct walk first;
    bool is_found = false;
    for (guint i = 0; i < members->len && member_at(members, i)->offset <= offset; i++) {
        struct walk trial = *walk;
        if (!enter_member(&trial, type, member_at(members, i), offset))
            continue;
        struct data_type *target = trial.found.target.type;
        if (!is_found)
            first = trial;
        else if (!target || !first.found.target.type ||
                 !is_same_type(target, first.found.target.type) || strcmp(trial.text, first.text))
            return false;
        is_found = true;
    }
    if (!is_found)
        return false;
    /* Elsewhere in an array of one member, another may have a pointer too. */
    first.found.repetition_count = walk->found.repetition_count;
    *walk = first;
    return true;
}

static bool enter_aggregate(struct walk *walk, struct data_type *type, uint64_t offset)
{
    bool is_library = walk->is_in_library =
        *type->name ? is_library_type(type) : walk->is_in_library;
    if (is_library)
        note_container(&walk->container, type);
    if (type->kind == DATA_UNION ? enter_union(walk, type, offset)
                                 : enter_struct(walk, type, offset))
        return true;
    /* Libraries keep an object that they construct later in bytes of its size. */
    struct data_type *stored = is_library && type_name_has_word(type->name, "aligned")
                                   ? data_type_argument(type, NULL)
                                   : NULL;
    return stored && stored->size == type->size && enter(walk, stored, offset);
}

/* True if there is a pointer at `offset`. If not, the text goes as far as the types do. */
static bool enter(struct walk *walk, struct data_type *type, uint64_t offset)
{
    if (walk->depth++ > MAX_DEPTH || ++*walk->visits > MAX_VISITS)
        return false;
    if (walk->container.element && is_same_type(type, walk->container.element)) {
        walk->is_in_entry = type_name_has_word(walk->container.type->name, "map");
        add_index(walk, walk->is_in_entry ? "[key]" : "[i]", type, offset);
        walk->container = (struct container){0};
        walk->is_in_library = false;
    }
    if (type->kind == DATA_ARRAY)
        return enter_array(walk, data_type_target(type), type->size, offset);
    if (is_aggregate(type))
        return enter_aggregate(walk, type, offset);
    if (type->kind != DATA_POINTER || offset)
        return false;
    walk->found.target = layout_behind(&walk->container, data_type_target(type));
    return true;
}

static void enter_layout(struct walk *walk, const struct layout *layout, uint64_t offset)
{
    struct data_type *type = layout->type, *element = layout->container.element;
    uint64_t header = (type->size + WORD - 1) / WORD * WORD;
    if (layout->kind == LAYOUT_ARRAY)
        enter_array(walk, type, 0, offset);
    else if (layout->kind != LAYOUT_NODE || offset < header)
        enter(walk, type, offset);
    else if (element)
        enter(walk, element, offset - header);
    else
        walk->found.target = *layout; /* the children of an inner node of a B-tree */
}

void member_find(const struct layout *layout, uint64_t offset, struct member *member)
{
    unsigned visits = 0;
    struct walk walk = {
        .separator = layout->kind == LAYOUT_VARIABLE || layout->type->is_rust ? "." : "->",
        .found.named_offset = offset,
        .container = layout->container,
        .named = layout->kind == LAYOUT_VARIABLE ? layout->type : NULL,
        .offset = offset,
        .visits = &visits,
    };
    enter_layout(&walk, layout, offset);
    *member = walk.found;
    struct data_type *target = member->target.type;
    bool is_link = layout->kind == LAYOUT_OBJECT && member->target.kind == LAYOUT_OBJECT &&
                   target && is_aggregate(target) && is_same_type(target, layout->type);
    if (member->is_unnamed || is_link)
        return;
    member->text = *walk.text ? g_intern_string(walk.text) : NULL;
    if (walk.named && (is_aggregate(walk.named) || walk.named->kind == DATA_OPAQUE))
        member->label = type_label(walk.named);
}
