#include "replay/time_zone_frames.h"

#include "binary/debug_files.h"
#include "code/decoder.h"
#include "code/flow.h"

struct code_span {
    uint64_t start, end;
};

static void keep_localtime(const struct elf_function *function, void *found)
{
    if (g_str_equal(function->name, "localtime_r"))
        *(struct elf_function *)found = *function;
}

/* Empty if it is not found. */
static struct code_span find_tz_convert(const struct catalog_module *libc)
{
    bool mismatch = false;
    OWNED(elf_file) *file = debug_file_find_module(libc->path, libc->build_id,
                                                   &(struct debug_search){-1, NULL}, &mismatch);
    struct elf_function caller = {0};
    if (file)
        elf_file_each_function(file, keep_localtime, &caller);
    struct instruction instruction;
    struct code_span span;
    for (uint64_t at = caller.address;
         at - caller.address < caller.size && instruction_decode(file, at, &instruction);
         at += instruction.size)
        if (instruction.flow == FLOW_JUMP && instruction.target - caller.address >= caller.size &&
            code_bounds(file, instruction.target, &span.start, &span.end))
            return span;
    return (struct code_span){0};
}

static bool is_glibc(const struct catalog_module *module)
{
    return *module->build_id && (g_str_has_prefix(module->name, "libc.so.6") ||
                                 g_str_has_prefix(module->name, "libc-2."));
}

void time_zone_frames_name(struct catalog *catalog)
{
    static const struct source_location NAME = {"__tz_convert", "", 0};
    g_autoptr(GHashTable) spans = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (uint32_t id = 1; id < catalog->frames->len; id++) {
        const struct frame *frame = catalog_frame(catalog, id);
        const struct catalog_module *module = catalog_module(catalog, frame->module);
        if (*catalog_frame_function(catalog, frame) || !is_glibc(module))
            continue;
        struct code_span *span = g_hash_table_lookup(spans, module);
        if (!span) {
            span = g_new(struct code_span, 1);
            *span = find_tz_convert(module);
            g_hash_table_insert(spans, (void *)module, span);
        }
        uint64_t address = frame->address - (frame->kind == FRAME_RETURN);
        if (address >= span->start && address < span->end)
            catalog_name_frame(catalog, &(struct symbol_record){id, 1, &NAME});
    }
}
