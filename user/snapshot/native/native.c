#include "snapshot/native/native.h"

#include <inttypes.h>

#include "session/snapshot_records.h"
#include "snapshot/model/descriptor.h"
#include "snapshot/native/file_dwarf.h"
#include "snapshot/native/locals.h"
#include "snapshot/native/type_name.h"
#include "snapshot/native/vtables.h"

/* The destructors are among the first, and are the class's own. */
#define MAX_TRIED_FUNCTIONS 8

struct native_names {
    struct heap *heap;
    struct vtables *vtables;
    struct shapes *shapes;
    struct variables *variables;
    GHashTable *locals;  /* by thread */
    uint64_t most_bytes; /* of any reference so far */
    /* The pointers of an array come one after another, with one name. */
    const char *last_variable, *last_member, *last_text;
};

struct native_names *native_names_new(struct heap *heap)
{
    struct native_names *names = g_new0(struct native_names, 1);
    names->heap = heap;
    names->vtables = vtables_new(heap);
    names->shapes = shapes_new(heap);
    names->variables = variables_new(heap, names->shapes);
    names->locals = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)locals_free);
    FOR_EACH_IN (const struct loaded_module, module, heap->space->modules)
        file_dwarf_hold(module->file);
    return names;
}

void native_names_free(struct native_names *names)
{
    g_hash_table_unref(names->locals);
    variables_free(names->variables);
    shapes_free(names->shapes);
    vtables_free(names->vtables);
    FOR_EACH_IN (const struct loaded_module, module, names->heap->space->modules)
        file_dwarf_release(module->file);
    g_free(names);
}

bool native_classify(struct native_names *names, G_GNUC_UNUSED const struct heap_block *block,
                     const uint64_t *words, size_t count, struct block_class *class)
{
    class->type = count ? vtables_type_of(names->vtables, words[0]) : 0;
    return class->type != 0;
}

static const struct locals *locals_of(struct native_names *names,
                                      const struct stopped_thread *thread)
{
    struct locals *locals = g_hash_table_lookup(names->locals, thread);
    if (!locals) {
        locals = locals_new(names->heap, names->shapes, thread, names->most_bytes);
        g_hash_table_insert(names->locals, (void *)thread, locals);
    }
    return locals;
}

static struct variable_place find_in_root(struct native_names *names,
                                          const struct reference *reference, struct pointee *to)
{
    const struct root *root = reference->root;
    uint64_t address = root->start + reference->offset;
    struct variable_place place;
    if (root->module)
        return variables_in_module(names->variables, root->module, address, reference->bytes);
    if (!root->thread)
        return (struct variable_place){.name = g_intern_static_string(UNNAMED_MAPPING)};
    if (!root->words &&
        variables_in_thread(names->variables, root->thread, address, reference->bytes, &place))
        return place;
    const struct local *local = locals_find(locals_of(names, root->thread), to->block);
    if (local) {
        to->word = local->to_word;
        return local->place;
    }
    /* The C library keeps the values of pthread_setspecific() there. */
    bool is_descriptor = address - descriptor_of(names->heap->space, root->thread) < MIN_PAGE_BYTES;
    return (struct variable_place){.name = g_intern_static_string(root->words     ? "[registers]"
                                                                  : is_descriptor ? "[thread data]"
                                                                                  : "[stack]")};
}

static void name_in_root(struct native_names *names, const struct reference *reference,
                         struct pointee to, struct path_step *step)
{
    struct variable_place place = find_in_root(names, reference, &to);
    if (place.shape)
        shapes_step(names->shapes, place.shape, place.offset, &to, step);
    if (place.shows_offset && place.offset) {
        g_autofree char *offset = g_strdup_printf("+0x%" PRIx64, place.offset);
        step->text = g_intern_string(offset);
    }
    if (place.name != names->last_variable || step->text != names->last_member) {
        g_autofree char *text = g_strconcat(place.name, step->text, NULL);
        names->last_variable = place.name;
        names->last_member = step->text;
        names->last_text = g_intern_string(text);
    }
    step->text = names->last_text;
}

/* A virtual function leads straight to the unit that defines its class. */
static struct data_type *find_class(struct native_names *names, const struct vtable *vtable)
{
    const struct file_dwarf *dwarf = file_dwarf_get(vtable->module->file, names->most_bytes);
    for (unsigned i = 0; dwarf && i < MAX_TRIED_FUNCTIONS; i++) {
        uint64_t function = address_space_word(names->heap->space, vtable->address + 8 * i);
        struct data_type *type =
            dwarf_types_class_at(dwarf->types, function - vtable->module->bias);
        if (type && type_name_has_same_template(type->name, vtable->class_name))
            return type;
    }
    return dwarf ? dwarf_types_named(dwarf->types, vtable->class_name) : NULL;
}

static uint32_t shape_of_class(struct native_names *names, struct vtable *vtable)
{
    if (!vtable->has_shape) {
        struct data_type *type = find_class(names, vtable);
        vtable->shape = type ? shapes_add(names->shapes, LAYOUT_OBJECT, type) : 0;
        vtable->has_shape = true;
    }
    return vtable->shape;
}

void native_name(struct native_names *names, const struct reference *reference,
                 struct path_step *step)
{
    const struct vtable *to_class = vtables_find(names->vtables, reference->to->type);
    struct pointee to = {reference->to, reference->to_word, to_class != NULL};
    names->most_bytes = MAX(names->most_bytes, reference->bytes);
    if (reference->root) {
        name_in_root(names, reference, to, step);
        return;
    }
    /* What lies under a Python object is its implementation. */
    if (reference->shape == SHAPE_UNNAMED || reference->shape & SHAPE_IS_PYTHONS) {
        step->shape = SHAPE_UNNAMED;
        return;
    }
    if (reference->shape &&
        shapes_step(names->shapes, reference->shape, reference->offset, &to, step))
        return;
    struct vtable *from_class = vtables_find(names->vtables, reference->from->type);
    uint32_t shape = from_class ? shape_of_class(names, from_class) : 0;
    if (shape && shapes_step(names->shapes, shape, reference->offset, &to, step))
        return;
    if (to_class && to_class != from_class && to.word != FAR_WORD)
        step->text = to_class->step;
}
