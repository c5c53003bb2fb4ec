#include "debug/inspection.h"

#include "base/log.h"
#include "base/units.h"
#include "binary/debug_files.h"
#include "collect/debug_control/debug_control.h"
#include "collect/snapshots/snapshotter.h"
#include "replay/late_symbols.h"
#include "session/layers.h"

#define PATH_VARIABLE "LAUNCH_KERNEL_PATH"

static void take_variable(struct debugger *debugger)
{
    g_auto(GStrv) paths = g_strsplit(g_getenv(PATH_VARIABLE) ?: "", ":", -1);
    for (char **path = paths; *path; path++) {
        g_autoptr(GError) error = NULL;
        if (**path && debug_path_check(*path, &error))
            g_ptr_array_add(debugger->symbol_paths, g_strdup(*path));
        else if (error)
            log_warning(PATH_VARIABLE ": %s", error->message);
    }
}

void inspection_begin(struct debugger *debugger)
{
    take_variable(debugger);
    debugger->inspection = g_new0(struct inspection, 1);
    debugger->inspection->objects = objects_new(debugger->symbol_paths);
    debugger->inspection->released = released_new(live_replay_lock(debugger->live));
    live_replay_unlock(debugger->live);
}

void inspection_end(struct debugger *debugger)
{
    objects_free(debugger->inspection->objects);
    g_free(debugger->inspection->released);
    g_clear_pointer(&debugger->inspection, g_free);
}

struct objects *inspection_scan(struct debugger *debugger, GError **error)
{
    struct objects *objects = debugger->inspection->objects;
    bool has_placed = debugger->image == debugger->inspection->placing_image;
    return objects_scan(objects, debugger->pid, debugger->thread, has_placed, error) ? objects
                                                                                     : NULL;
}

/* A frame's run-time address, or 0 if its module is not mapped now. */
static uint64_t locate_frame(const struct objects *objects, const struct catalog *catalog,
                             const struct frame *frame)
{
    const GArray *list = objects_list(objects);
    for (guint i = 0; frame->module && i < list->len; i++) {
        const struct code_range *object = &g_array_index(list, struct code_range, i);
        if (!object_is_placed(object) && g_str_equal(elf_file_path(object->module->file),
                                                     catalog_module(catalog, frame->module)->path))
            return frame->address + object->bias;
    }
    return frame->module ? 0 : frame->address;
}

static void name_placed_frames(struct objects *objects, struct catalog *catalog)
{
    for (uint32_t id = 1; id < catalog->frames->len; id++) {
        const struct frame *frame = catalog_frame(catalog, id);
        uint64_t address = locate_frame(objects, catalog, frame) - (frame->kind == FRAME_RETURN);
        const struct code_range *object = objects_find(objects, address);
        if (frame->kind == FRAME_PYTHON || !object || !object_is_placed(object))
            continue;
        g_autoptr(GArray) symbols =
            symbolizers_lookup(objects_symbolizers(objects), object, address);
        late_symbols_name_frame(catalog, id, symbols);
    }
}

struct replay *inspection_lock(struct debugger *debugger)
{
    struct inspection *inspection = debugger->inspection;
    guint placed = objects_placed(inspection->objects)->len, paths = debugger->symbol_paths->len;
    bool has_scanned = placed && inspection_scan(debugger, NULL);
    struct replay *replay = live_replay_lock(debugger->live);
    struct catalog *catalog = &replay->catalog;
    if (inspection->frames_named == catalog->frames->len && inspection->paths_used == paths)
        return replay;
    if (paths)
        late_symbols_add(catalog, (const char *const *)debugger->symbol_paths->pdata);
    log_progress_end();
    if (has_scanned)
        name_placed_frames(inspection->objects, catalog);
    inspection->frames_named = catalog->frames->len;
    inspection->paths_used = paths;
    return replay;
}

struct snapshot *inspection_snapshot(struct debugger *debugger, GError **error)
{
    struct inspection *inspection = debugger->inspection;
    if (inspection->kept_image != debugger->image)
        inspection_forget(debugger);
    if (!inspection->kept)
        inspection->kept = debug_control_snapshot(debugger->debug_control, debugger->image, error);
    inspection->kept_image = debugger->image;
    return inspection->kept ? inspection->kept->snapshot : NULL;
}

void inspection_forget(struct debugger *debugger)
{
    g_clear_pointer(&debugger->inspection->kept, kept_snapshot_free);
}

void say_frame(struct debugger *debugger, const char *indent, unsigned number,
               const struct printed_frame *frame)
{
    g_autoptr(GString) line = g_string_new(frame->name);
    if (*frame->file)
        g_string_append_printf(line, " at %s", frame->file);
    if (*frame->file && frame->line)
        g_string_append_printf(line, ":%u", frame->line);
    if (frame->is_python)
        g_string_append(line, " [Python]");
    else if (!*frame->file && !g_str_has_prefix(frame->name, frame->module))
        g_string_append_printf(line, " in %s", frame->module);
    debugger_say(debugger, "%s#%-2u %s", indent, number, line->str);
}

void say_recorded_stack(struct debugger *debugger, struct call_stacks *stacks, enum layer layer,
                        uint32_t stack)
{
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct printed_frame));
    call_stacks_list(stacks, layer, stack, frames);
    for (guint i = 0; i < frames->len; i++)
        say_frame(debugger, "    ", i, &g_array_index(frames, struct printed_frame, i));
}

void say_what_is_unrecorded(struct debugger *debugger, const struct replay *replay, unsigned layers)
{
    const struct catalog *catalog = &replay->catalog;
    const struct collect_options *options = debugger->options;
    enum image_origin origin = catalog_image(catalog, debugger->image)->origin;
    if ((layers & options->layers & 1U << LAYER_HEAP) && options->capture.threshold)
        debugger_say(debugger,
                     "Heap blocks under %s are %s; --memory-threshold 0 records them all.",
                     SIZE_TEXT(options->capture.threshold),
                     options->capture.sample_interval ? "only sampled" : "not recorded");
    g_autofree char *left_out = layers_format(layers & ~options->layers);
    if (layers & ~options->layers)
        debugger_say(debugger, "Layers that are not recorded: %s.", left_out);
    if (origin == IMAGE_ATTACHED || origin == IMAGE_FORKED)
        debugger_say(debugger, "Blocks from before %s are not known.",
                     origin == IMAGE_FORKED ? "the fork" : "memtrace attached");
    if (catalog->has_paused)
        debugger_say(debugger, "Blocks from while the recording was paused are not known.");
    say_if_gaps(debugger, replay);
}

void say_if_gaps(struct debugger *debugger, const struct replay *replay)
{
    const struct catalog *catalog = &replay->catalog;
    if (catalog->lost_events || catalog_has_gap(catalog))
        debugger_say(debugger,
                     "The recording has gaps, so allocations and releases may be missing.");
}
