#include "collect/ledgers/record_sink.h"

#include <inttypes.h>

void record_sink_init(struct record_sink *sink, struct session_writer *writer)
{
    *sink = (struct record_sink){
        .writer = writer,
        .stack_ids = id_table_new(ID_STACK, STACK_FIRST_ID),
        .string_ids = id_table_new(ID_STRING, 1),
        .strings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .notes = notes_new(),
    };
}

void record_sink_clear(struct record_sink *sink)
{
    id_table_clear(&sink->stack_ids);
    id_table_clear(&sink->string_ids);
    g_hash_table_unref(sink->strings);
    notes_free(sink->notes);
    residency_log_clear(&sink->residency);
}

uint32_t record_sink_define_ledger(struct record_sink *sink, uint32_t image, enum layer layer,
                                   const char *device)
{
    uint32_t id = ++sink->ledger_count;
    record_sink_write(sink, RECORD_LEDGER, ledger, id, image, layer, device);
    return id;
}

uint32_t record_sink_string(struct record_sink *sink, const char *text)
{
    if (!text)
        return 0;
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(sink->strings, text));
    if (id) {
        id_table_keep(&sink->string_ids, id);
        return id;
    }
    id = id_table_add(&sink->string_ids, (struct id_entry){0});
    g_hash_table_insert(sink->strings, g_strdup(text), GUINT_TO_POINTER(id));
    record_sink_write(sink, RECORD_STRING, string, id, text);
    return id;
}

void record_sink_sweep_strings(struct record_sink *sink)
{
    id_table_sweep(&sink->string_ids, sink->writer, sink->time);
    g_hash_table_foreach_remove(sink->strings, id_table_lacks_value, &sink->string_ids);
}

bool record_sink_admit_mem_access(struct record_sink *sink, uint64_t most)
{
    if (sink->access_count < most) {
        sink->access_count++;
        return true;
    }
    if (sink->mem_accesses_are_cut)
        return false;
    sink->mem_accesses_are_cut = true;
    g_autofree char *limit = g_strdup_printf("%" PRIu64, most);
    record_sink_write(sink, RECORD_INFO, info, INFO_ACCESSES_CUT, limit);
    notes_add(
        sink->notes, NOTE_REMARK | NOTE_IS_QUIET, 0,
        "Access tracing was cut at the --max-accesses of %s; later loads and stores are missing.",
        limit);
    return false;
}

void record_sink_write_notes(struct record_sink *sink)
{
    notes_write(sink->notes, notes_count_unwritten(sink->notes), sink->writer, sink->time);
}
