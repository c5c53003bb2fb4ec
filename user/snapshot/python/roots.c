/* Python's own roots: the modules, and the variables of the running frames. */
#include <string.h>

#include "snapshot/python/python.h"
#include "snapshot/python/shapes.h"
#include "snapshot/python/types.h"

#define MAX_MODULES 100000
#define MAX_THREADS 65536
#define MAX_FRAME_ROOTS 200000
#define MAX_FRAME_BYTES 65536
#define MAX_PATH_LENGTH 4096
/* A module has its __file__ before it runs. */
#define FIRST_GLOBALS 10

enum module_rank {
    RANK_MAIN,
    RANK_PROGRAM,
    RANK_INSTALLED,
    RANKS,
};

struct search {
    struct python_heap *python;
    GArray *modules[RANKS], *frames; /* struct root */
    GHashTable *namespaces;          /* that are roots already */
    size_t budget;                   /* of frames and variables */
};

static void add_root(GArray *roots, enum root_kind kind, const char *name, uint32_t shape,
                     uint64_t first, uint64_t second)
{
    uint64_t words[] = {first, second};
    struct root root = {.kind = kind,
                        .end = sizeof words,
                        .words = g_memdup2(words, sizeof words),
                        .name = g_intern_string(name),
                        .shape = shape};
    g_array_append_val(roots, root);
}

static enum module_rank rank_of(struct python_heap *python, const char *name, uint64_t dict)
{
    if (!strcmp(name, "__main__"))
        return RANK_MAIN;
    g_autoptr(GArray) items = python_dict_items(python, dict, FIRST_GLOBALS);
    for (guint i = 0; i < items->len; i++) {
        const struct dict_item *item = &g_array_index(items, struct dict_item, i);
        if (g_strcmp0(python_attribute(python, item->key), ".__file__"))
            continue;
        g_autofree char *path = python_text(python, item->value, MAX_PATH_LENGTH);
        if (path && !strstr(path, "/lib/python3") && !strstr(path, "/lib64/python3") &&
            !strstr(path, "-packages/"))
            return RANK_PROGRAM;
    }
    return RANK_INSTALLED;
}

/* Of a module in C; or 0. Only its stated size is cleared, and that is often no bytes at all. */
static uint64_t module_state(struct python_heap *python, uint64_t module)
{
    uint64_t state = python_field(python, module, MODULE_STATE_AT);
    if (state) {
        uint64_t definition = python_field(python, module, MODULE_DEFINITION_AT);
        uint64_t size = python_field(python, definition, DEFINITION_STATE_SIZE_AT);
        struct used_words used = {.address = state, .end = MIN(size / 8, UINT32_MAX)};
        g_array_append_val(python->used_words, used);
    }
    return state;
}

static void add_modules(struct search *search, uint64_t interpreter)
{
    struct python_heap *python = search->python;
    g_autoptr(GArray) items = python_dict_items(
        python, address_space_word(python->space, interpreter + python->layout.interpreter_modules),
        MAX_MODULES);
    for (guint i = 0; i < items->len; i++) {
        const struct dict_item *item = &g_array_index(items, struct dict_item, i);
        const struct python_type *type =
            python_type_at(python, python_field(python, item->value, PYTHON_OBJECT_TYPE));
        if (!type || type->dict_offset != python->basic.longer_header + MODULE_DICT_AT)
            continue;
        uint64_t dict = python_field(python, item->value, MODULE_DICT_AT);
        g_autofree char *name = python_text(python, item->key, MAX_PYTHON_NAME);
        if (python_is_name(name, ".-") && g_hash_table_add(search->namespaces, (void *)dict))
            add_root(search->modules[rank_of(python, name, dict)], ROOT_PYTHON_MODULE, name,
                     python_shape(SHAPE_NAMESPACE, 0), dict, module_state(python, item->value));
    }
}

/* Its thread holds its variables, and no traceback that leads to it does. */
static void add_frame_object(struct search *search, uint64_t frame)
{
    struct python_heap *python = search->python;
    const struct heap_block *block = heap_block_at(python->heap, frame);
    if (!block || frame % 8 || block->size > MAX_FRAME_BYTES ||
        !g_hash_table_add(python->running_frames, (void *)frame))
        return;
    struct root root = {ROOT_THREAD, frame, (block->address + block->size) & -UINT64_C(8),
                        .name = "[Python frames]", .shape = python_shape(SHAPE_OPAQUE, 0)};
    g_array_append_val(search->frames, root);
}

static void add_frame(struct search *search, uint64_t frame)
{
    struct python_heap *python = search->python;
    uint64_t code = address_space_word(python->space, frame + python->basic.frame_code);
    uint32_t list = python_local_names(python, code & ~REFERENCE_TAGS);
    for (uint32_t i = python_name_count(python, list); i-- && search->budget; search->budget--) {
        const char *name = python->names->pdata[python_name_place(python, list, i)];
        uint64_t value = address_space_word(python->space,
                                            frame + python->layout.frame_locals + 8 * (uint64_t)i) &
                         ~REFERENCE_TAGS;
        if (!name || !heap_block_at(python->heap, value))
            continue;
        const struct python_type *type =
            python_type_at(python, python_field(python, value, PYTHON_OBJECT_TYPE));
        if (type && type->kind == OBJECT_CELL)
            value = python_field(python, value, CELL_CONTENT_AT);
        add_root(search->frames, ROOT_PYTHON_FRAME, name + 1, python_shape(SHAPE_OPAQUE, 0), value,
                 0);
    }
    /* Of a script that runpy, a profiler or a debugger runs. */
    uint64_t globals = address_space_word(python->space, frame + python->layout.frame_globals);
    if (g_hash_table_add(search->namespaces, (void *)globals))
        add_root(search->frames, ROOT_PYTHON_FRAME, "globals()", python_shape(SHAPE_NAMESPACE, 0),
                 globals, 0);
}

/* From 3.12, a call from C adds a frame that runs nothing. */
static bool runs_code(const struct python_heap *python, uint64_t frame)
{
    uint8_t owner;
    address_space_read(python->space, frame + python->basic.frame_entry, &owner, 1);
    return python->basic.minor < 12 || owner < python->basic.least_entry;
}

static void add_frames(struct search *search, uint64_t interpreter)
{
    struct address_space *space = search->python->space;
    const struct python_layout *basic = &search->python->basic;
    uint64_t thread =
        address_space_word(space, interpreter + search->python->layout.interpreter_threads);
    for (int i = 0; thread && i < MAX_THREADS; i++) {
        uint64_t frame = address_space_word(space, thread + basic->thread_frame);
        if (basic->minor == 11 || basic->minor == 12)
            frame = address_space_word(space, frame + basic->cframe_frame);
        for (; frame && search->budget;
             frame = address_space_word(space, frame + basic->frame_previous)) {
            search->budget--;
            if (basic->minor <= 10)
                add_frame_object(search, frame);
            if (runs_code(search->python, frame))
                add_frame(search, frame);
        }
        thread = address_space_word(space, thread + PYTHON_NEXT_THREAD);
    }
}

void python_add_roots(struct python_heap *python, GArray *roots)
{
    g_autoptr(GHashTable) namespaces = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct root));
    struct search search = {python, {NULL}, frames, namespaces, MAX_FRAME_ROOTS};
    for (int rank = 0; rank < RANKS; rank++)
        search.modules[rank] = g_array_new(FALSE, FALSE, sizeof(struct root));
    FOR_EACH_IN (const uint64_t, interpreter, python->interpreters) {
        add_modules(&search, *interpreter);
        add_frames(&search, *interpreter);
    }
    for (int rank = 0; rank < RANKS; rank++) {
        g_array_append_vals(roots, search.modules[rank]->data, search.modules[rank]->len);
        g_array_unref(search.modules[rank]);
    }
    /* The oldest thread and its outermost frame come first, as callers own what they pass. */
    for (guint i = frames->len; i--;)
        g_array_append_val(roots, g_array_index(frames, struct root, i));
}
