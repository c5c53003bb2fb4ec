#include "replay/late_symbols.h"

#include "base/log.h"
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
                    "taken from it; give that build's folder with --symbol-path",
                    module->name, module->build_id);
    for (guint i = 0; symbolizer && i < frames->len; i++) {
        uint32_t id = g_array_index(frames, uint32_t, i);
        const struct frame *frame = catalog_frame(catalog, id);
        g_autoptr(GArray) symbols =
            symbolizer_lookup(symbolizer, frame->address - (frame->kind == FRAME_RETURN));
        late_symbols_name_frame(catalog, id, symbols);
    }
}

void late_symbols_add(struct catalog *catalog, const char *const *symbol_paths)
{
    g_autofree GArray **wanted = g_new0(GArray *, catalog->modules->len);
    for (uint32_t id = 1; id < catalog->frames->len; id++) {
        const struct frame *frame = catalog_frame(catalog, id);
        bool is_named = symbol_paths ? has_line(catalog, frame)
                                     : *catalog_frame_function(catalog, frame) != '\0';
        if (is_named || frame->kind == FRAME_PYTHON)
            continue;
        if (!wanted[frame->module])
            wanted[frame->module] = g_array_new(FALSE, FALSE, sizeof id);
        g_array_append_val(wanted[frame->module], id);
    }
    for (guint id = 0; id < catalog->modules->len; id++) {
        g_autoptr(GArray) frames = wanted[id];
        if (frames)
            name_module(catalog, catalog_module(catalog, id), frames, symbol_paths);
    }
}
