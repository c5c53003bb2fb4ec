#include "debug/objects.h"

#include <string.h>

#include "binary/debug_files.h"
#include "collect/engine/ptrace/code_area.h"
#include "process/python_runtime.h"
#include "process/recorder_frames.h"
#include "process/stack_walk.h"
#include "process/tracee.h"

struct objects {
    const GPtrArray *symbol_paths;
    struct probe_table no_probes;
    struct module_cache *modules;
    struct tracee *tracee;
    GArray *list, *placed, *own_areas;
    GPtrArray *placed_files; /* kept to the end, as others know them by their addresses */
    GHashTable *symbolizers; /* by file */
    guint paths_known;       /* to the symbolizers */
};

struct objects *objects_new(const GPtrArray *symbol_paths)
{
    struct objects *objects = g_new(struct objects, 1);
    *objects = (struct objects){
        .symbol_paths = symbol_paths,
        .no_probes.by_symbol = g_hash_table_new(NULL, NULL),
        .modules = module_cache_new(&objects->no_probes, 0),
        .list = g_array_new(FALSE, FALSE, sizeof(struct object)),
        .placed = g_array_new(FALSE, FALSE, sizeof(struct object)),
        .placed_files = g_ptr_array_new_with_free_func((GDestroyNotify)elf_file_unref),
        .symbolizers = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)symbolizer_free),
    };
    return objects;
}

static void forget_scan(struct objects *objects)
{
    g_clear_pointer(&objects->tracee, tracee_free);
    g_clear_pointer(&objects->own_areas, g_array_unref);
    g_array_set_size(objects->list, 0);
}

void objects_free(struct objects *objects)
{
    forget_scan(objects);
    g_hash_table_unref(objects->symbolizers);
    g_array_unref(objects->list);
    g_array_unref(objects->placed);
    g_ptr_array_unref(objects->placed_files);
    module_cache_free(objects->modules);
    g_hash_table_unref(objects->no_probes.by_symbol);
    g_free(objects);
}

static struct object object_at(struct elf_file *file, uint64_t bias)
{
    struct object object = {.file = file, .bias = bias, .root_fd = -1};
    elf_file_extent(file, &object.start, &object.end);
    object.start += bias;
    object.end += bias;
    return object;
}

static void list_mapped(struct objects *objects, pid_t tid)
{
    const GArray *code = objects->tracee->code;
    const struct code_range *python = python_runtime_range(code), *last = NULL;
    guint front = objects->list->len;
    g_autofree char *program = procfs_link(tid, "exe");
    for (guint i = 0; i < code->len; i++) {
        const struct code_range *range = &g_array_index(code, struct code_range, i);
        if (!range->module || (last && last->module == range->module && last->bias == range->bias))
            continue;
        last = range;
        struct object object = object_at(range->module->file, range->bias);
        object.root_fd = range->module->root_fd;
        if (python && python->module == range->module && python->bias == range->bias)
            object.python = range->module->python;
        bool is_program = !g_strcmp0(program, elf_file_path(object.file));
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
    tracee_update_code(objects->tracee, regions, objects->modules, problems);
    objects->own_areas = code_areas_find(objects->tracee, regions);
    g_array_append_vals(objects->list, objects->placed->data,
                        has_placed ? objects->placed->len : 0);
    list_mapped(objects, tid);
    return true;
}

const GArray *objects_list(const struct objects *objects)
{
    return objects->list;
}

const struct object *objects_find(const struct objects *objects, uint64_t address)
{
    for (guint i = 0; i < objects->list->len; i++) {
        const struct object *object = &g_array_index(objects->list, struct object, i);
        if (address >= object->start && address < object->end)
            return object;
    }
    return NULL;
}

bool objects_read(const struct objects *objects, uint64_t address, void *bytes, size_t size)
{
    return tracee_read(objects->tracee, address, bytes, size);
}

uint64_t objects_recorder(const struct objects *objects)
{
    return recorder_find(objects->tracee, objects->own_areas);
}

unsigned objects_walk(const struct objects *objects, const struct user_regs_struct *registers,
                      uint32_t depth, struct native_stack *stack)
{
    g_autoptr(GArray) placed = g_array_new(FALSE, FALSE, sizeof(struct placed_code));
    for (guint i = 0; i < objects->list->len; i++) {
        const struct object *object = &g_array_index(objects->list, struct object, i);
        struct placed_code code = {object->start, object->end, object->bias, object->file};
        if (object->is_placed)
            g_array_append_val(placed, code);
    }
    return stack_walk(&(struct walked_process){objects->tracee, objects->own_areas, placed},
                      registers, depth, stack);
}

void objects_place(struct objects *objects, struct elf_file *file, uint64_t bias)
{
    forget_scan(objects);
    for (guint i = objects->placed->len; i-- > 0;) {
        const struct object *earlier = &g_array_index(objects->placed, struct object, i);
        if (!strcmp(elf_file_path(earlier->file), elf_file_path(file)))
            g_array_remove_index(objects->placed, i);
    }
    g_ptr_array_add(objects->placed_files, elf_file_ref(file));
    struct object object = object_at(file, bias);
    object.is_placed = true;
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

static struct debug_search search_for(const struct objects *objects, const struct object *object)
{
    return (struct debug_search){object->root_fd,
                                 (const char *const *)objects->symbol_paths->pdata};
}

GArray *objects_name(struct objects *objects, const struct object *object, uint64_t address)
{
    if (objects->paths_known != objects->symbol_paths->len)
        g_hash_table_remove_all(objects->symbolizers);
    objects->paths_known = objects->symbol_paths->len;
    struct symbolizer *symbolizer = g_hash_table_lookup(objects->symbolizers, object->file);
    if (!symbolizer) {
        struct debug_search search = search_for(objects, object);
        symbolizer = symbolizer_new(object->file, &search);
        g_hash_table_insert(objects->symbolizers, object->file, symbolizer);
    }
    return symbolizer_lookup(symbolizer, address - object->bias);
}

struct elf_file *objects_debug_file(const struct objects *objects, const struct object *object)
{
    struct debug_search search = search_for(objects, object);
    return debug_file_for(object->file, &search);
}
