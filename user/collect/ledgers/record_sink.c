#include "collect/ledgers/record_sink.h"

#include <inttypes.h>

#include "base/log.h"

void journal_init(struct journal *journal, struct session_writer *writer)
{
    *journal = (struct journal){
        .writer = writer,
        .strings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .warnings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
}

void journal_clear(struct journal *journal)
{
    g_hash_table_unref(journal->strings);
    g_hash_table_unref(journal->warnings);
}

uint32_t journal_define_ledger(struct journal *journal, uint32_t image, enum layer layer,
                               const char *device)
{
    uint32_t id = ++journal->ledger_count;
    journal_write(journal, RECORD_LEDGER, ledger, id, image, layer, device);
    return id;
}

uint32_t journal_string(struct journal *journal, const char *text)
{
    if (!text)
        return 0;
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(journal->strings, text));
    if (id)
        return id;
    id = g_hash_table_size(journal->strings) + 1;
    g_hash_table_insert(journal->strings, g_strdup(text), GUINT_TO_POINTER(id));
    journal_write(journal, RECORD_STRING, string, id, text);
    return id;
}

bool journal_admit_touch(struct journal *journal, uint64_t most)
{
    if (journal->touch_count < most) {
        journal->touch_count++;
        return true;
    }
    if (journal->touches_are_cut)
        return false;
    journal->touches_are_cut = true;
    g_autofree char *limit = g_strdup_printf("%" PRIu64, most);
    journal_write(journal, RECORD_INFO, info, INFO_ACCESSES_CUT, limit);
    journal_note(
        journal, NOTE_REMARK, 0,
        "Access tracing was cut at the --max-accesses of %s; later loads and stores are missing.",
        limit);
    return false;
}

void journal_note(struct journal *journal, enum note_kind kind, uint32_t image, const char *format,
                  ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    journal_write(journal, RECORD_NOTE, note, kind, image, text);
    if (kind == NOTE_GAP && g_hash_table_add(journal->warnings, g_strdup(text)))
        log_warning("%s", text);
}
