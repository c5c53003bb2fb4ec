#include "output/summary/screen.h"

#include <string.h>
#include <sys/ioctl.h>

#include "base/text.h"

#define ELLIPSIS "..."
#define MIN_COLUMNS 40
/* A sentence can hold a name from the traced program, which can be of any length. */
#define MAX_SENTENCE_COLUMNS 400

struct item {
    enum importance importance;
    int indent;
    unsigned block; /* items with the same number go together */
    char *text;
    GString *lines; /* once the width is known */
    unsigned line_count;
};

struct screen {
    GArray *items;
    unsigned block;
    bool is_in_block;
};

static struct item *item_at(const struct screen *screen, guint index)
{
    return &g_array_index(screen->items, struct item, index);
}

static void clear_item(void *pointer)
{
    struct item *item = pointer;
    g_free(item->text);
    g_string_free(item->lines, TRUE);
}

struct screen *screen_new(void)
{
    struct screen *screen = g_new0(struct screen, 1);
    screen->items = g_array_new(FALSE, FALSE, sizeof(struct item));
    g_array_set_clear_func(screen->items, clear_item);
    return screen;
}

void screen_free(struct screen *screen)
{
    g_array_unref(screen->items);
    g_free(screen);
}

void screen_hanging(struct screen *screen, enum importance importance, int indent,
                    const char *format, ...)
{
    g_autofree char *raw = FORMAT_ARGUMENTS(format);
    screen->block += !screen->is_in_block;
    struct item item = {importance, indent, screen->block, text_printable(raw),
                        .lines = g_string_new(NULL)};
    if (indent == SCREEN_SAME_INDENT)
        item.indent = (int)MIN(strspn(item.text, " "), MIN_COLUMNS / 2);
    g_array_append_val(screen->items, item);
}

void screen_begin_block(struct screen *screen)
{
    screen->block++;
    screen->is_in_block = true;
}

void screen_end_block(struct screen *screen)
{
    screen->is_in_block = false;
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
    if (screen->items->len && *item_at(screen, screen->items->len - 1)->text)
        screen_line(screen, ESSENTIAL, "%s", "");
}

/* Where the text ends if it may take `room` columns. */
static const char *end_of_room(const char *text, long room)
{
    for (; *text; text = g_utf8_next_char(text)) {
        gunichar character = g_utf8_get_char(text);
        room -= g_unichar_iszerowidth(character) ? 0 : 1 + g_unichar_iswide(character);
        if (room < 0)
            break;
    }
    return text;
}

/* The last space up to `end` that does not separate a number from its unit; failing that, `end`. */
static const char *last_break(const char *text, const char *end)
{
    for (const char *at = end; at > text + (end - text) / 2; at--)
        if (*at == ' ' && !g_ascii_isdigit(at[-1]))
            return at;
    return end;
}

/* Moves one line from `text` to the item, and returns the rest. */
static const char *take_line(struct item *item, const char *text, long room, bool last)
{
    const char *end = end_of_room(text, room);
    bool is_cut = *end && last;
    if (*end)
        end = last ? end_of_room(text, room - (long)strlen(ELLIPSIS)) : last_break(text, end);
    /* The cut may fall within an ellipsis of the text's own. */
    while (is_cut && end > text && end[-1] == '.')
        end--;
    g_string_append_len(item->lines, text, end - text);
    g_string_append(item->lines, is_cut ? ELLIPSIS "\n" : "\n");
    item->line_count++;
    return last ? "" : end + strspn(end, " ");
}

static void lay_out(struct item *item, long columns)
{
    const char *rest = take_line(item, item->text, columns, item->indent == SCREEN_NO_WRAP);
    for (long room = columns - item->indent; *rest;) {
        g_string_append_printf(item->lines, "%*s", item->indent, "");
        rest = take_line(item, rest, room, (item->line_count + 1) * room >= MAX_SENTENCE_COLUMNS);
    }
}

static long columns_of(FILE *stream)
{
    struct winsize size = {0};
    uint64_t columns = SCREEN_COLUMNS;
    if (ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col)
        columns = size.ws_col;
    else
        parse_count(g_getenv("COLUMNS") ?: "", 1, UINT16_MAX, &columns, NULL);
    return (long)MAX(columns, MIN_COLUMNS);
}

void screen_print(struct screen *screen, FILE *stream)
{
    long columns = columns_of(stream);
    unsigned lines = 0;
    if (screen->items->len && !*item_at(screen, screen->items->len - 1)->text)
        g_array_set_size(screen->items, screen->items->len - 1);
    for (guint i = 0; i < screen->items->len; i++) {
        lay_out(item_at(screen, i), columns);
        lines += item_at(screen, i)->line_count;
    }
    for (enum importance spared = EXTRA; spared > ESSENTIAL; spared--) {
        unsigned dropped_block = 0;
        for (guint i = screen->items->len; i-- > 0;) {
            const struct item *item = item_at(screen, i);
            if (item->importance == spared &&
                (lines > SCREEN_LINES || item->block == dropped_block)) {
                lines -= item->line_count;
                dropped_block = item->block;
                g_array_remove_index(screen->items, i);
            }
        }
    }
    for (guint i = 0; i < screen->items->len; i++)
        fputs(item_at(screen, i)->lines->str, stream);
}
