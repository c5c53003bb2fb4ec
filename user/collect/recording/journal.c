#include "collect/recording/journal.h"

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
    if (!journal->strings)
        journal->strings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(journal->strings, text));
    if (id)
        return id;
    id = g_hash_table_size(journal->strings) + 1;
    g_hash_table_insert(journal->strings, g_strdup(text), GUINT_TO_POINTER(id));
    journal_write(journal, RECORD_STRING, string, id, text);
    return id;
}

void journal_clear(struct journal *journal)
{
    g_clear_pointer(&journal->strings, g_hash_table_unref);
}
