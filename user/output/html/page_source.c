#include "output/html/page_source.h"

#include "output/source_text.h"

#define TITLE "source"
#define CONTEXT_LINES 3
#define MAX_LINE_BYTES 300

void page_add_source(GPtrArray *tables, const struct catalog *catalog, const char *source)
{
    struct table *table = tables->pdata[tables->len - 1];
    if (!g_str_equal(table->title, TITLE))
        table = tables_add(tables, TITLE, "source", "first", "lines");
    if (!source || !*source)
        return;
    uint64_t first = 0;
    g_auto(GStrv) lines = source_lines(catalog, source, CONTEXT_LINES, &first);
    g_autoptr(GPtrArray) shown = g_ptr_array_new_with_free_func(g_free);
    for (char **line = lines; line && *line; line++) {
        GString *text = g_string_truncate(g_string_new(*line), MAX_LINE_BYTES);
        g_string_replace(text, "\t", "    ", 0);
        g_ptr_array_add(shown, g_string_free(text, FALSE));
    }
    table_put_text(table, source);
    table_put_number(table, first);
    table_put_list(table, shown);
}
