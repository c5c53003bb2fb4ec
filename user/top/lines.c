#include "top/lines.h"

#include <string.h>

#include "base/text.h"

#define ELLIPSIS "..."

static void clear_line(void *line)
{
    g_free(((struct line *)line)->text);
}

struct lines *lines_new(int width)
{
    struct lines *lines = g_new(struct lines, 1);
    *lines = (struct lines){width, g_array_new(FALSE, FALSE, sizeof(struct line))};
    g_array_set_clear_func(lines->items, clear_line);
    return lines;
}

void lines_free(struct lines *lines)
{
    g_array_unref(lines->items);
    g_free(lines);
}

/* Where `text` has taken that many columns, or its end. */
static const char *after_columns(const char *text, int columns)
{
    for (; *text; text = g_utf8_next_char(text)) {
        gunichar character = g_utf8_get_char(text);
        columns -= g_unichar_iszerowidth(character) ? 0 : 1 + g_unichar_iswide(character);
        if (columns < 0)
            break;
    }
    return text;
}

void lines_add(struct lines *lines, enum line_style style, const char *format, ...)
{
    g_autofree char *raw = FORMAT_ARGUMENTS(format);
    g_autofree char *text = g_strchomp(text_printable(raw));
    bool fits = !*after_columns(text, lines->width);
    const char *end = after_columns(text, lines->width - (fits ? 0 : (int)strlen(ELLIPSIS)));
    struct line line = {style,
                        g_strdup_printf("%.*s%s", (int)(end - text), text, fits ? "" : ELLIPSIS)};
    g_array_append_val(lines->items, line);
}

void lines_add_gap(struct lines *lines)
{
    lines_add(lines, LINE_PLAIN, "%s", "");
}

void lines_add_wrapped(struct lines *lines, enum line_style style, const char *label,
                       const char *text)
{
    g_autofree char *printable = text_printable(text);
    int indent = (int)strlen(label), room = MAX(lines->width - indent, 2);
    for (const char *rest = printable, *end; *rest; rest = end, label = "") {
        end = after_columns(rest, room);
        lines_add(lines, style, "%*s%.*s", indent, label, (int)(end - rest), rest);
    }
}
