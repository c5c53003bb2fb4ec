#include "output/summary/screen.h"

#include <string.h>

#include "base/text.h"

#define ELLIPSIS "..."

/* A line or a sentence, which stays or goes as a whole. */
struct item {
    enum importance importance;
    unsigned lines;
    GString *text;
};

struct screen {
    GArray *items;
    unsigned lines;
};

static void clear_item(void *item)
{
    g_string_free(((struct item *)item)->text, TRUE);
}

struct screen *screen_new(void)
{
    struct screen *screen = g_new(struct screen, 1);
    *screen = (struct screen){g_array_new(FALSE, FALSE, sizeof(struct item)), 0};
    g_array_set_clear_func(screen->items, clear_item);
    return screen;
}

void screen_free(struct screen *screen)
{
    g_array_unref(screen->items);
    g_free(screen);
}

/* The last space up to `end` that does not separate a number from its unit; failing that, `end`. */
static const char *last_break(const char *text, const char *end)
{
    for (const char *at = end; at > text; at--)
        if (*at == ' ' && !g_ascii_isdigit(at[-1]))
            return at;
    return end;
}

/* Moves one line from `text` to the item, and returns the rest. */
static const char *take_line(struct item *item, const char *text, long room, bool last)
{
    bool fits = g_utf8_strlen(text, -1) <= room;
    const char *end = text + strlen(text);
    if (!fits)
        end = g_utf8_offset_to_pointer(text, last ? room - (long)strlen(ELLIPSIS) : room);
    if (!fits && !last)
        end = last_break(text, end);
    /* The cut may fall within an ellipsis of the text's own. */
    while (!fits && last && end > text && end[-1] == '.')
        end--;
    g_string_append_len(item->text, text, end - text);
    g_string_append(item->text, !fits && last ? ELLIPSIS "\n" : "\n");
    item->lines++;
    return end + strspn(end, " ");
}

void screen_add(struct screen *screen, enum importance importance, unsigned max_lines,
                const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *raw = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *text = text_printable(raw);
    int indent = (int)MIN(strspn(text, " "), SCREEN_COLUMNS / 2);
    struct item item = {importance, 0, g_string_new(NULL)};
    const char *rest = text + indent;
    do {
        g_string_append_printf(item.text, "%*s", indent, "");
        rest = take_line(&item, rest, SCREEN_COLUMNS - indent, item.lines + 1 == max_lines);
    } while (*rest && item.lines < max_lines);
    g_array_append_val(screen->items, item);
    screen->lines += item.lines;
}

void screen_findings(struct screen *screen, const GArray *findings, enum finding_topic topic,
                     const char *indent)
{
    for (guint i = 0; i < findings->len; i++)
        if (FINDING_AT(findings, i)->topic == topic && !FINDING_AT(findings, i)->place.function)
            screen_sentence(screen, ESSENTIAL, "%s%s", indent, FINDING_AT(findings, i)->text);
}

void screen_gap(struct screen *screen)
{
    screen_line(screen, USEFUL, "%s", "");
}

void screen_print(struct screen *screen, FILE *stream)
{
    for (enum importance spared = EXTRA; spared > ESSENTIAL; spared--) {
        for (guint i = screen->items->len; i-- > 0 && screen->lines > SCREEN_LINES;) {
            const struct item *item = &g_array_index(screen->items, struct item, i);
            if (item->importance == spared) {
                screen->lines -= item->lines;
                g_array_remove_index(screen->items, i);
            }
        }
    }
    for (guint i = 0; i < screen->items->len; i++)
        fputs(g_array_index(screen->items, struct item, i).text->str, stream);
}
