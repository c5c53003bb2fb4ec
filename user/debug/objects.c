#include "debug/objects.h"

#include <string.h>

#include "binary/debug_files.h"
#include "process/code_areas.h"
#include "process/python_runtime.h"
#include "process/recorder_frames.h"
#include "process/stack_walk.h"
#include "process/tracee.h"

struct objects {
    struct module_cache *modules;
    struct tracee *tracee;
    GArray *list, *placed;
    bool has_placed; /* they apply to the process that was scanned */
    struct symbolizers *symbolizers;
};

struct objects *objects_new(const GPtrArray *symbol_paths)
{
    struct objects *objects = g_new(struct objects, 1);
    *objects = (struct objects){
        .modules = module_cache_new(),
        .list = g_array_new(FALSE, FALSE, sizeof(struct code_range)),
        .placed = g_array_new(FALSE, FALSE, sizeof(struct code_range)),
        .symbolizers = symbolizers_new(symbol_paths),
    };
    return objects;
}

static void forget_scan(struct objects *objects)
{
    g_clear_pointer(&objects->tracee, tracee_free);
    g_array_set_size(objects->list, 0);
}

void objects_free(struct objects *objects)
{
    forget_scan(objects);
    symbolizers_free(objects->symbolizers);
    g_array_unref(objects->list);
    g_array_unref(objects->placed);
    module_cache_free(objects->modules);
    g_free(objects);
}

struct module_cache *objects_modules(const struct objects *objects)
{
    return objects->modules;
}

struct symbolizers *objects_symbolizers(const struct objects *objects)
{
    return objects->symbolizers;
}

static struct code_range object_at(const struct module *module, uint64_t bias)
{
    uint64_t start, end;
    elf_file_extent(module->file, &start, &end);
    return (struct code_range){start + bias, end + bias, bias, .module = module};
}

static void list_mapped(struct objects *objects, pid_t tid)
{
    const GArray *code = objects->tracee->code;
    const struct code_range *last = NULL;
    guint front = objects->list->len;
    g_autofree char *program = procfs_link(tid, "exe");
    for (guint i = 0; i < code->len; i++) {
        const struct code_range *range = &g_array_index(code, struct code_range, i);
        if (!range->module || (last && last->module == range->module && last->bias == range->bias))
            continue;
        last = range;
        struct code_range object = object_at(range->module, range->bias);
        bool is_program = !g_strcmp0(program, elf_file_path(range->module->file));
        g_array_insert_val(objects->list, is_program ? front : objects->list->len, object);
    }
}

bool objects_scan(struct objects *objects, pid_t pid, pid_t tid, bool has_placed, GError **error)
{
    forget_scan(objects);
    g_autoptr(GArray) regions = procfs_regions(tid);
    if (!regions)
        return failure_errno(error, "cannot look at thread %d", tid);
    objects->tracee = tracee_open(pid, tid, error);
    if (!objects->tracee)
        return false;
    /* The collector has told of the files that cannot be read. */
    g_autoptr(GPtrArray) problems = g_ptr_array_new_with_free_func(g_free);
    tracee_update_code(objects->tracee, regions, UINT64_MAX, objects->modules, problems);
    objects->tracee->own_areas = code_areas_find(objects->tracee, regions);
    g_array_append_vals(objects->list, objects->placed->data,
                        has_placed ? objects->placed->len : 0);
    objects->has_placed = has_placed;
    list_mapped(objects, tid);
    return true;
}

const GArray *objects_list(const struct objects *objects)
{
    return objects->list;
}

const struct code_range *objects_find(const struct objects *objects, uint64_t address)
{
    for (guint i = 0; i < objects->list->len; i++) {
        const struct code_range *object = &g_array_index(objects->list, struct code_range, i);
        if (address >= object->start && address < object->end)
            return object;
    }
    return NULL;
}

bool objects_read(const struct objects *objects, uint64_t address, void *bytes, size_t size)
{
    return tracee_read(objects->tracee, address, bytes, size);
}

const struct code_range *objects_python(const struct objects *objects)
{
    return python_runtime_range(objects->tracee->code);
}

uint64_t objects_recorder(const struct objects *objects)
{
    return recorder_find(objects->tracee);
}

unsigned objects_walk(const struct objects *objects, const struct thread_registers *registers,
                      uint32_t depth, struct native_stack *stack)
{
    return stack_walk(objects->tracee, objects->has_placed ? objects->placed : NULL, registers,
                      depth, stack);
}

void objects_place(struct objects *objects, struct elf_file *file, uint64_t bias)
{
    forget_scan(objects);
    for (guint i = objects->placed->len; i-- > 0;) {
        const struct code_range *earlier = &g_array_index(objects->placed, struct code_range, i);
        if (!strcmp(elf_file_path(earlier->module->file), elf_file_path(file)))
            g_array_remove_index(objects->placed, i);
    }
    struct code_range object = object_at(module_cache_add(objects->modules, file), bias);
    g_array_prepend_val(objects->placed, object);
}

void objects_forget_placed(struct objects *objects)
{
    forget_scan(objects);
    g_array_set_size(objects->placed, 0);
}

const GArray *objects_placed(const struct objects *objects)
{
    return objects->placed;
}

struct elf_file *objects_debug_file(const struct objects *objects, const struct code_range *object)
{
    struct debug_search search = symbolizers_search(objects->symbolizers, object->module);
    return debug_file_for(object->module->file, &search);
}
