/* Lines for a terminal of a given width. Whatever is added is made inert, and made to fit. */
#pragma once

#include <stdbool.h>

#include "base/cleanup.h"

enum line_style {
    LINE_PLAIN,
    LINE_FAINT,
    LINE_STRONG,
    LINE_WARNING,
    LINE_SELECTED,
};

struct line {
    enum line_style style;
    char *text; /* UTF-8 */
};

struct lines {
    int width;
    GArray *items;
};

struct lines *lines_new(int width);
void lines_free(struct lines *lines);
DEFINE_OWNED(lines, lines_free)

/* One line, cut at the right edge. */
G_GNUC_PRINTF(3, 4)
void lines_add(struct lines *lines, enum line_style style, const char *format, ...);
void lines_add_gap(struct lines *lines);
/* As many lines as `text` takes. `label` leads the first, and the rest are indented to match. */
void lines_add_wrapped(struct lines *lines, enum line_style style, const char *label,
                       const char *text);

static inline const struct line *lines_at(const struct lines *lines, guint index)
{
    return &g_array_index(lines->items, struct line, index);
}

static inline int lines_count(const struct lines *lines)
{
    return (int)lines->items->len;
}
