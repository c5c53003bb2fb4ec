#include "collect/ledgers/record_sink.h"

#include <inttypes.h>

void record_sink_init(struct record_sink *record_sink, struct session_writer *writer)
{
    *record_sink = (struct record_sink){
        .writer = writer,
        .strings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .notes = notes_new(),
    };
}

void record_sink_clear(struct record_sink *record_sink)
{
    g_hash_table_unref(record_sink->strings);
    notes_free(record_sink->notes);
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
    notes_add(
        record_sink->notes, NOTE_REMARK | NOTE_IS_QUIET, 0,
        "Access tracing was cut at the --max-accesses of %s; later loads and stores are missing.",
        limit);
    return false;
}

void record_sink_write_notes(struct record_sink *record_sink)
{
    notes_write(record_sink->notes, notes_count_unwritten(record_sink->notes), record_sink->writer,
                record_sink->time);
}
