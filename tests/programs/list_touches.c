/* Prints a session's touches, a line each, with tabs between the fields. */
#include <inttypes.h>
#include <stdio.h>

#include "session/reader.h"

static void keep(GHashTable *table, uint32_t id, void *value)
{
    g_hash_table_insert(table, GUINT_TO_POINTER(id), value);
}

static void *find(GHashTable *table, uint32_t id)
{
    return g_hash_table_lookup(table, GUINT_TO_POINTER(id)) ?: "";
}

static char *describe(const struct symbol_record *symbol)
{
    GString *text = g_string_new(NULL);
    for (uint32_t i = 0; i < symbol->count; i++)
        g_string_append_printf(text, "%s%s@%s:%u", i ? ";" : "", symbol->locations[i].function,
                               g_path_get_basename(symbol->locations[i].file),
                               symbol->locations[i].line);
    return g_string_free(text, false);
}

int main(int argc, char **argv)
{
    OWNED(session_reader) *reader = argc == 2 ? session_reader_open(argv[1], NULL) : NULL;
    if (!reader)
        return 1;
    GHashTable *strings = g_hash_table_new(NULL, NULL), *frames = g_hash_table_new(NULL, NULL),
               *stacks = g_hash_table_new(NULL, NULL);
    for (const struct record *record; (record = session_reader_next(reader));) {
        const struct mem_access_record *mem_access = &record->mem_access;
        if (record->kind == RECORD_STRING)
            keep(strings, record->string.id, g_strdup(record->string.text));
        else if (record->kind == RECORD_SYMBOL)
            keep(frames, record->symbol.frame, describe(&record->symbol));
        else if (record->kind == RECORD_STACK)
            keep(stacks, record->stack.id, find(frames, record->stack.frame));
        else if (record->kind == RECORD_MEM_ACCESS)
            printf("%s\t%s\t%u\t%u\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64
                   "\t%" PRIu64 "\n",
                   (char *)find(strings, mem_access->launch),
                   (char *)find(stacks, mem_access->stack), mem_access->space, mem_access->flags,
                   mem_access->bytes, mem_access->block, mem_access->offset, mem_access->address,
                   mem_access->thread_index, mem_access->block_index);
    }
    return 0;
}
