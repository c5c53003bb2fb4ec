#include "debug/code_breaks.h"

#include <inttypes.h>
#include <string.h>

#include "base/log.h"
#include "base/units.h"
#include "collect/debug_control/debug_control.h"
#include "debug/breakpoints.h"
#include "debug/inspection.h"
#include "process/hardware.h"
#include "process/procfs.h"

struct place {
    struct breakpoint *breakpoint;
    char *name;            /* of the function, or of the file */
    uint32_t line;         /* 0 for a function */
    GHashTable *addresses; /* by module: a GArray of its own addresses */
    GHashTable *points;    /* the set of struct point */
    bool has_warned;
};

struct point {
    uint32_t image;
    pid_t tid;
    uint64_t address;
    struct hardware_point *hardware;
    bool is_passed; /* its next hit was shown before it was last opened */
};

struct code_breaks {
    struct debugger *debugger;
    GPtrArray *places;
    guint symbol_path_count; /* when the places' addresses were found */
};

struct code_breaks *code_breaks_new(struct debugger *debugger)
{
    struct code_breaks *breaks = g_new(struct code_breaks, 1);
    *breaks = (struct code_breaks){
        .debugger = debugger,
        .places = g_ptr_array_new(),
    };
    return breaks;
}

void code_breaks_free(struct code_breaks *breaks)
{
    g_ptr_array_unref(breaks->places);
    g_free(breaks);
}

static void follow_symbol_paths(struct code_breaks *breaks)
{
    if (breaks->symbol_path_count == breaks->debugger->symbol_paths->len)
        return;
    breaks->symbol_path_count = breaks->debugger->symbol_paths->len;
    for (guint i = 0; i < breaks->places->len; i++)
        g_hash_table_remove_all(((struct place *)breaks->places->pdata[i])->addresses);
}

static struct symbolizer *symbolizer_of(struct code_breaks *breaks, const struct code_range *code)
{
    return symbolizers_get(objects_symbolizers(breaks->debugger->inspection->objects),
                           code->module);
}

/* As struct code_range; what `image load` has placed comes first. */
static GArray *code_of(const struct code_breaks *breaks, uint32_t image)
{
    const struct debugger *debugger = breaks->debugger;
    GArray *ranges = debug_control_code(debugger->debug_control, image);
    const GArray *placed = objects_placed(debugger->inspection->objects);
    if (image == debugger->inspection->placing_image)
        g_array_prepend_vals(ranges, placed->data, placed->len);
    return ranges;
}

char *code_breaks_describe(struct code_breaks *breaks, uint32_t image, uint64_t address)
{
    g_autoptr(GArray) ranges = code_of(breaks, image);
    for (guint i = 0; i < ranges->len; i++) {
        const struct code_range *code = &g_array_index(ranges, struct code_range, i);
        if (!code->module || address < code->start || address >= code->end)
            continue;
        g_autoptr(GArray) symbols =
            symbolizer_lookup(symbolizer_of(breaks, code), address - code->bias);
        const struct source_location *symbol =
            symbols->len ? (const struct source_location *)symbols->data : NULL;
        bool has_line = symbol && symbol->line;
        g_autofree char *file =
            g_path_get_basename(has_line ? symbol->file : elf_file_path(code->module->file));
        if (!symbol)
            return g_strdup_printf("%s+0x%" PRIx64, file, address - code->bias);
        return has_line ? g_strdup_printf("%s (%s:%u)", symbol->function, file, symbol->line)
                        : g_strdup_printf("%s (%s)", symbol->function, file);
    }
    return NULL;
}

/* Its addresses in a running image, as uint64_t. */
static GArray *locate(struct code_breaks *breaks, struct place *place, uint32_t image)
{
    GArray *found = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_autoptr(GArray) ranges = code_of(breaks, image);
    for (guint i = 0; i < ranges->len; i++) {
        const struct code_range *code = &g_array_index(ranges, struct code_range, i);
        if (!code->module)
            continue;
        GArray *own = g_hash_table_lookup(place->addresses, code->module);
        if (!own) {
            struct symbolizer *symbolizer = symbolizer_of(breaks, code);
            own = place->line ? symbolizer_find_line(symbolizer, place->name, place->line)
                              : symbolizer_find_function(symbolizer, place->name);
            g_hash_table_insert(place->addresses, (void *)code->module, own);
        }
        for (guint j = 0; j < own->len; j++) {
            uint64_t address = g_array_index(own, uint64_t, j) + code->bias;
            if (address >= code->start && address < code->end)
                g_array_append_val(found, address);
        }
    }
    return found;
}

static guint hash_point(const void *key)
{
    const struct point *point = key;
    return point->tid ^ point->address;
}

static gboolean is_same_point(const void *first, const void *second)
{
    return !memcmp(first, second, offsetof(struct point, hardware));
}

static void free_point(void *pointer)
{
    struct point *point = pointer;
    g_clear_pointer(&point->hardware, hardware_close);
    g_free(point);
}

static GHashTable *new_points(void)
{
    return g_hash_table_new_full(hash_point, is_same_point, free_point, NULL);
}

/* Replaces its points by those that it should have now. The ones that it had stay open. */
static void plan_points(struct code_breaks *breaks, struct place *place)
{
    g_autoptr(GHashTable) old = place->points;
    place->points = new_points();
    g_autoptr(GArray) processes = debug_control_processes(breaks->debugger->debug_control);
    for (guint i = 0; i < processes->len; i++) {
        const struct controlled_process *process =
            &g_array_index(processes, struct controlled_process, i);
        g_autoptr(GArray) addresses = locate(breaks, place, process->image);
        g_autoptr(GArray) threads = procfs_threads(process->pid);
        for (guint j = 0; j < addresses->len * threads->len; j++) {
            struct point wanted = {process->image, g_array_index(threads, pid_t, j % threads->len),
                                   g_array_index(addresses, uint64_t, j / threads->len),
                                   .hardware = NULL};
            void *point;
            if (!g_hash_table_steal_extended(old, &wanted, &point, NULL))
                point = g_memdup2(&wanted, sizeof wanted);
            g_hash_table_add(place->points, point);
        }
    }
}

static bool arm_place(struct code_breaks *breaks, struct place *place, GError **error)
{
    plan_points(breaks, place);
    g_autoptr(GError) refusal = NULL;
    GHashTableIter points;
    g_hash_table_iter_init(&points, place->points);
    for (struct point *point; g_hash_table_iter_next(&points, (void **)&point, NULL);) {
        g_autoptr(GError) problem = NULL;
        if (point->hardware)
            hardware_set_signal(point->hardware, hardware_choose_signal(point->tid));
        else
            point->hardware =
                hardware_open(point->tid, HARDWARE_EXECUTE, point->address, 0, &problem);
        if (problem && problem->code != ESRCH && !refusal)
            refusal = g_steal_pointer(&problem);
    }
    return !refusal ||
           failure(error, "%s%s", refusal->message,
                   refusal->code == ENOSPC ? ", and each copy of a function or line takes one"
                                           : "");
}

void code_breaks_arm(struct code_breaks *breaks)
{
    follow_symbol_paths(breaks);
    for (guint i = 0; i < breaks->places->len; i++) {
        struct place *place = breaks->places->pdata[i];
        g_autoptr(GError) error = NULL;
        if (!arm_place(breaks, place, &error) && !place->has_warned) {
            log_warning("breakpoint %u may be missed: %s", place->breakpoint->number,
                        error->message);
            place->has_warned = true;
        }
        place->breakpoint->is_pending = !g_hash_table_size(place->points);
    }
}

void code_breaks_disarm(struct code_breaks *breaks)
{
    for (guint i = 0; i < breaks->places->len; i++)
        g_hash_table_remove_all(((struct place *)breaks->places->pdata[i])->points);
}

void code_breaks_rearm(struct code_breaks *breaks)
{
    code_breaks_arm(breaks);
    for (guint i = 0; HARDWARE_STEP_BYTES && i < breaks->places->len; i++) {
        GHashTableIter points;
        g_hash_table_iter_init(&points, ((struct place *)breaks->places->pdata[i])->points);
        for (struct point *point; g_hash_table_iter_next(&points, (void **)&point, NULL);)
            point->is_passed = (uint64_t)THREAD_GET(point->tid, ip) == point->address;
    }
}

static void remove_place(struct debugger *debugger, void *state)
{
    struct place *place = state;
    g_ptr_array_remove(debugger->code_breaks->places, place);
    g_hash_table_unref(place->points);
    g_hash_table_unref(place->addresses);
    g_free(place->name);
    g_free(place);
}

static const struct breakpoint_class CODE_BREAKPOINT = {"Breakpoint", remove_place};

static bool parse_place(const char *text, struct place *place, GError **error)
{
    const char *colon = strrchr(text, ':');
    bool has_line = colon && (colon == text || colon[-1] != ':') && !strchr(colon, ']');
    place->name = g_strstrip(has_line ? g_strndup(text, colon - text) : g_strdup(text));
    uint64_t line = 0;
    if (has_line && (!*place->name || !parse_count(colon + 1, 1, INT32_MAX, &line, NULL)))
        return failure(error, "'%s' is not FILE:LINE", text);
    place->line = line;
    if (!has_line && (g_ascii_isdigit(*text) || strpbrk(text, "*/") == text))
        return failure(error, "'%s' is neither a function nor FILE:LINE", text);
    return !has_line || !g_str_has_suffix(place->name, ".py") ||
           failure(error, "Python's lines cannot be stopped at; use 'break alloc in FUNCTION', or "
                          "call memtrace.mark() there and use 'break mark'");
}

bool code_breaks_add(struct code_breaks *breaks, const char *text, GError **error)
{
    struct debugger *debugger = breaks->debugger;
    struct place *place = g_new(struct place, 1);
    *place = (struct place){
        .addresses = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
        .points = new_points(),
    };
    follow_symbol_paths(breaks);
    if (!parse_place(text, place, error) || !arm_place(breaks, place, error) ||
        (!g_hash_table_size(place->points) && !hardware_check(error))) {
        remove_place(debugger, place);
        return false;
    }
    g_ptr_array_add(breaks->places, place);
    place->breakpoint = breakpoint_add(debugger, &CODE_BREAKPOINT, text, place);
    place->breakpoint->is_pending = !g_hash_table_size(place->points);
    debugger_say(debugger, "Breakpoint %u: %s%s", place->breakpoint->number, text,
                 !place->breakpoint->is_pending ? ""
                 : place->line
                     ? ", pending until code is loaded that has this line in its debug information"
                     : ", pending until a library is loaded that has such a function");
    g_autoptr(GArray) addresses = locate(breaks, place, debugger->image);
    for (guint i = 0; i < addresses->len; i++) {
        uint64_t address = g_array_index(addresses, uint64_t, i);
        g_autofree char *name = code_breaks_describe(breaks, debugger->image, address);
        debugger_say(debugger, "  at 0x%" PRIx64 " in %s", address, name);
    }
    return true;
}

bool code_breaks_have_hit(const struct code_breaks *breaks, pid_t tid)
{
    for (guint i = 0; i < breaks->places->len; i++) {
        GHashTableIter points;
        g_hash_table_iter_init(&points, ((struct place *)breaks->places->pdata[i])->points);
        for (struct point *point; g_hash_table_iter_next(&points, (void **)&point, NULL);)
            if (point->tid == tid && point->hardware && hardware_has_hit(point->hardware))
                return true;
    }
    return false;
}

void code_breaks_serve(struct code_breaks *breaks)
{
    for (guint i = 0; i < breaks->places->len; i++) {
        const struct place *place = breaks->places->pdata[i];
        GHashTableIter points;
        g_hash_table_iter_init(&points, place->points);
        for (struct point *point; g_hash_table_iter_next(&points, (void **)&point, NULL);) {
            struct stop stop = {place->breakpoint->number, point->image, point->tid,
                                .ip = point->address};
            /* There are several only if the thread blocked the signal, and so ran on. */
            bool has_hit = false;
            while (point->hardware && hardware_take_hit(point->hardware, &(uint64_t){0})) {
                has_hit = !point->is_passed;
                point->is_passed = false;
            }
            if (!has_hit)
                continue;
            stop.text = g_strconcat("reached ", place->breakpoint->text, NULL);
            stop_request(breaks->debugger, &stop);
        }
    }
}
