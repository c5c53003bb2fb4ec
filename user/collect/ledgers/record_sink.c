#include "collect/ledgers/record_sink.h"

#include <inttypes.h>

#include "base/log.h"

void record_sink_init(struct record_sink *record_sink, struct session_writer *writer)
{
    *record_sink = (struct record_sink){
        .writer = writer,
        .strings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .warnings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
}

void record_sink_clear(struct record_sink *record_sink)
{
    g_hash_table_unref(record_sink->strings);
    g_hash_table_unref(record_sink->warnings);
}

uint32_t record_sink_define_ledger(struct record_sink *record_sink, uint32_t image,
                                   enum layer layer, const char *device)
{
    uint32_t id = ++record_sink->ledger_count;
    record_sink_write(record_sink, RECORD_LEDGER, ledger, id, image, layer, device);
    return id;
}

uint32_t record_sink_string(struct record_sink *record_sink, const char *text)
{
    if (!text)
        return 0;
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(record_sink->strings, text));
    if (id)
        return id;
    id = g_hash_table_size(record_sink->strings) + 1;
    g_hash_table_insert(record_sink->strings, g_strdup(text), GUINT_TO_POINTER(id));
    record_sink_write(record_sink, RECORD_STRING, string, id, text);
    return id;
}

bool record_sink_admit_mem_access(struct record_sink *record_sink, uint64_t most)
{
    if (record_sink->access_count < most) {
        record_sink->access_count++;
        return true;
    }
    if (record_sink->mem_accesses_are_cut)
        return false;
    record_sink->mem_accesses_are_cut = true;
    g_autofree char *limit = g_strdup_printf("%" PRIu64, most);
    record_sink_write(record_sink, RECORD_INFO, info, INFO_ACCESSES_CUT, limit);
    record_sink_note(
        record_sink, NOTE_REMARK, 0,
        "Access tracing was cut at the --max-accesses of %s; later loads and stores are missing.",
        limit);
    return false;
}

void record_sink_note(struct record_sink *record_sink, enum note_kind kind, uint32_t image,
                      const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    record_sink_write(record_sink, RECORD_NOTE, note, kind, image, text);
    if (kind == NOTE_GAP && g_hash_table_add(record_sink->warnings, g_strdup(text)))
        log_warning("%s", text);
}
