/* Finds the interpreters and their allocators. */
#include "snapshot/python/python.h"

#include "base/units.h"
#include "process/python_runtime.h"
#include "snapshot/python/mimalloc.h"
#include "snapshot/python/pymalloc.h"
#include "snapshot/python/types.h"

#define MAX_INTERPRETERS 256
/* How far into an interpreter's state its allocator's is looked for. Patch releases move it. */
#define SEARCHED_STATE (16 * KIB)
#define DEBUG_HEADER 16
#define DEBUG_PADDING UINT64_C(0xfdfdfdfdfdfdfd)

static G_DEFINE_QUARK(python_arena_table, arena_table)

    /* Up to 3.11, a private variable points to the one table. */
    static void walk_global_arenas(struct python_heap *python, const struct loaded_module *module)
{
    GData **learnt = &module->file->learnt;
    uint64_t known = (uint64_t)g_datalist_id_get_data(learnt, arena_table_quark());
    if (known) {
        pymalloc_walk(python->heap, address_space_word(python->space, module->bias + known));
        return;
    }
    /* It starts as NULL, so it lies among the last. */
    for (uint64_t at = (module->data_end & -UINT64_C(8)) - 8; at >= module->data_start && at;
         at -= 8) {
        uint64_t table = address_space_word(python->space, at);
        if (table && table % 16 == 0 && (table < module->start || table >= module->end) &&
            pymalloc_walk(python->heap, table)) {
            g_datalist_id_set_data(learnt, arena_table_quark(), (void *)(at - module->bias));
            return;
        }
    }
}

/* The table of the allocator's state at `state`; or 0. */
static uint64_t table_in(struct address_space *space, uint64_t state)
{
    uint32_t length = address_space_word(space, state + PYMALLOC_TABLE_AT + 8);
    return length >= 16 && !(length & (length - 1))
               ? address_space_word(space, state + PYMALLOC_TABLE_AT)
               : 0;
}

/* In 3.12 the state is part of the interpreter's. Later that points to it, and may share it. */
static void walk_own_arenas(struct python_heap *python, uint64_t interpreter, GHashTable *walked)
{
    for (uint64_t at = interpreter; at < interpreter + SEARCHED_STATE; at += 8) {
        uint64_t state = python->basic.minor == 12 ? at : address_space_word(python->space, at);
        uint64_t table = state ? table_in(python->space, state) : 0;
        if (table &&
            (g_hash_table_contains(walked, (void *)table) || pymalloc_walk(python->heap, table))) {
            g_hash_table_add(walked, (void *)table);
            return;
        }
    }
}

/* Its sys.modules. */
static uint64_t main_modules(const struct python_heap *python)
{
    return address_space_word(python->space, g_array_index(python->interpreters, uint64_t, 0) +
                                                 python->layout.interpreter_modules);
}

static void walk_allocators(struct python_heap *python, const struct loaded_module *module)
{
    if (python->basic.longer_header) {
        if (!mimalloc_walk(python->heap, main_modules(python)))
            python->heap->unwalked_allocator = "mimalloc";
    } else if (python->basic.minor <= 11) {
        walk_global_arenas(python, module);
    } else {
        g_autoptr(GHashTable) walked = g_hash_table_new(NULL, NULL);
        FOR_EACH_IN (const uint64_t, interpreter, python->interpreters)
            walk_own_arenas(python, *interpreter, walked);
    }
}

static void find_interpreters(struct python_heap *python, const struct loaded_module *module)
{
    const struct cpython *cpython = module->file->module->python;
    const struct python_runtime *runtime = &cpython->runtime;
    if (python->basic.minor >= 13) {
        uint64_t table = module->bias + cpython->state;
        python->layout.interpreter_threads = runtime->interpreter_threads;
        python->layout.interpreter_modules =
            address_space_word(python->space, table + python->layout.interpreter_modules);
    }
    for (uint64_t at = address_space_word(python->space, module->bias + runtime->interpreters);
         at && python->interpreters->len < MAX_INTERPRETERS;
         at = address_space_word(python->space, at + runtime->interpreter_next))
        g_array_prepend_val(python->interpreters, at);
}

/* Any object leads to `type`, and shows whether the debug hooks are on. */
static bool find_landmarks(struct python_heap *python)
{
    if (!python->interpreters->len)
        return false;
    uint64_t modules = main_modules(python);
    python->type_type =
        python_field(python, python_field(python, modules, PYTHON_OBJECT_TYPE), PYTHON_OBJECT_TYPE);
    uint64_t keys = python_field(python, modules, DICT_KEYS_AT);
    if (address_space_word(python->space, keys - 8) >> 8 == DEBUG_PADDING)
        python->debug_header = DEBUG_HEADER;
    return python_flags(python, modules) & IS_DICT;
}

struct python_heap *python_heap_new(struct heap *heap, const struct python_layout *basic)
{
    struct python_heap *python = g_new(struct python_heap, 1);
    *python = (struct python_heap){
        .heap = heap,
        .space = heap->space,
        .basic = *basic,
        .layout = OBJECT_LAYOUTS[basic->minor - OLDEST_PYTHON],
        .interpreters = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
        .used_words = g_array_new(FALSE, FALSE, sizeof(struct used_words)),
        .running_frames = g_hash_table_new(NULL, NULL),
        .types = python_types_new(),
        .index_step = g_intern_static_string("[i]"),
        .key_step = g_intern_static_string("[key]"),
        .keys_step = g_intern_static_string(".keys()"),
        .attributes = g_hash_table_new(NULL, NULL),
        .name_lists = g_hash_table_new(NULL, NULL),
        .names = g_ptr_array_new(),
    };
    g_ptr_array_add(python->names, NULL);
    return python;
}

struct python_heap *python_heap_walk(struct heap *heap)
{
    const struct code_range *range = python_runtime_range(heap->space->code);
    const struct loaded_module *module =
        range ? address_space_module(heap->space, range->start) : NULL;
    if (!module || module->file->module != range->module)
        return NULL;
    const struct python_layout *basic = &range->module->python->runtime.layout;
    struct python_heap *python = python_heap_new(heap, basic);
    python->module = range->module->python->is_alone ? module : NULL;
    find_interpreters(python, module);
    /* Before or after Python's life its arenas are left unwalked, and so are scanned as roots. */
    if (!find_landmarks(python)) {
        python_heap_free(python);
        return NULL;
    }
    guint known = heap->blocks->len;
    walk_allocators(python, module);
    python->has_own_allocator = heap->blocks->len > known;
    return python;
}

void python_heap_free(struct python_heap *python)
{
    g_array_unref(python->interpreters);
    g_clear_pointer(&python->used_words, g_array_unref);
    g_hash_table_unref(python->running_frames);
    python_types_free(python->types);
    g_hash_table_unref(python->attributes);
    g_hash_table_unref(python->name_lists);
    g_ptr_array_unref(python->names);
    g_free(python);
}
