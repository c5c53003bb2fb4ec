#include "replay/late_symbols.h"

#include <errno.h>

#include "base/log.h"
#include "binary/debuginfod.h"
#include "binary/symbolizer.h"

static bool has_line(const struct catalog *catalog, const struct frame *frame)
{
    return frame->location_count && *catalog_location(catalog, frame->first_location)->file;
}

void late_symbols_name_frame(struct catalog *catalog, uint32_t id, const GArray *symbols)
{
    const struct frame *frame = catalog_frame(catalog, id);
    if (!symbols->len)
        return;
    const struct source_location *locations = (struct source_location *)symbols->data;
    if (!*catalog_frame_function(catalog, frame) || (*locations->function && *locations->file))
        catalog_name_frame(catalog, &(struct symbol_record){id, symbols->len, locations});
}

static void name_module(struct catalog *catalog, const struct catalog_module *module,
                        const GArray *frames, const char *const *symbol_paths)
{
    /* Without a build ID, nothing shows that a file is the one that ran. */
    if (!*module->build_id)
        return;
    log_progress("looking for the symbols of %s", module->name);
    bool mismatch = false;
    OWNED(symbolizer) *symbolizer = symbolizer_find(
        module->path, module->build_id, &(struct debug_search){-1, symbol_paths}, &mismatch);
    if (!symbolizer && mismatch)
        log_warning("the %s found here is not the build that ran (build ID %s), so no names are "
                    "taken from it; %s",
                    module->name, module->build_id,
                    symbol_paths ? "the given paths lack that build"
                                 : "give that build's folder with --symbol-path");
    for (guint i = 0; symbolizer && i < frames->len; i++) {
        uint32_t id = g_array_index(frames, uint32_t, i);
        const struct frame *frame = catalog_frame(catalog, id);
        g_autoptr(GArray) symbols =
            symbolizer_lookup(symbolizer, frame->address - (frame->kind == FRAME_RETURN));
        late_symbols_name_frame(catalog, id, symbols);
    }
}

/* For each module, NULL or the ids of its native frames that have no line. */
static GArray **frames_without_lines(const struct catalog *catalog)
{
    GArray **wanted = g_new0(GArray *, catalog->modules->len);
    for (uint32_t id = 1; id < catalog->frames->len; id++) {
        const struct frame *frame = catalog_frame(catalog, id);
        if (has_line(catalog, frame) || frame->kind == FRAME_PYTHON)
            continue;
        if (!wanted[frame->module])
            wanted[frame->module] = g_array_new(FALSE, FALSE, sizeof id);
        g_array_append_val(wanted[frame->module], id);
    }
    return wanted;
}

static bool has_nameless(const struct catalog *catalog, const GArray *frames)
{
    for (guint i = 0; i < frames->len; i++)
        if (!*catalog_frame_function(catalog,
                                     catalog_frame(catalog, g_array_index(frames, uint32_t, i))))
            return true;
    return false;
}

void late_symbols_add(struct catalog *catalog, const char *const *symbol_paths)
{
    g_autofree GArray **wanted = frames_without_lines(catalog);
    for (guint id = 0; id < catalog->modules->len; id++) {
        const struct catalog_module *module = catalog_module(catalog, id);
        g_autoptr(GArray) frames = wanted[id];
        if (frames && (symbol_paths || has_nameless(catalog, frames) ||
                       debuginfod_is_cached(module->build_id)))
            name_module(catalog, module, frames, symbol_paths);
    }
}

void late_symbols_fetch(struct catalog *catalog)
{
    g_autofree GArray **wanted = frames_without_lines(catalog);
    bool is_reachable = true;
    for (guint id = 0; id < catalog->modules->len; id++) {
        const struct catalog_module *module = catalog_module(catalog, id);
        g_autoptr(GArray) frames = wanted[id];
        if (!frames || !*module->build_id || !is_reachable)
            continue;
        log_progress("downloading the symbols of %s", module->name);
        g_autoptr(GError) error = NULL;
        if (debuginfod_fetch(module->build_id, &error)) {
            name_module(catalog, module, frames, NULL);
        } else if (error->code == ENOENT) {
            log_info("debuginfod has no debug file for %s", module->name);
        } else {
            log_warning("cannot download the debug file of %s: %s", module->name, error->message);
            /* Each further module would wait as long. */
            is_reachable =
                error->code != ETIME && error->code != ECONNREFUSED && error->code != EHOSTUNREACH;
        }
    }
}
