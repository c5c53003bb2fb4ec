/* Text that comes from users or from the traced program. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* In a printf-like function, the text that its arguments give. Free it. */
#define FORMAT_ARGUMENTS(format)                               \
    ({                                                         \
        va_list arguments;                                     \
        va_start(arguments, format);                           \
        char *formatted = g_strdup_vprintf(format, arguments); \
        va_end(arguments);                                     \
        formatted;                                             \
    })

/* Besides the control codes, those that break a line or reorder the text that follows. */
bool text_is_control(gunichar character);
/* Valid UTF-8 with every control character spelt out, so it is inert on a terminal. Free it. */
char *text_printable(const char *text);
/* Whether a spreadsheet might compute a cell that began here. */
bool text_begins_formula(const char *text);
/*
 * Whether `at` is a semicolon with a formula after it. A spreadsheet set to split cells at
 * semicolons, as in much of Europe, ignores quotes that follow a comma.
 */
bool text_parts_formula(const char *at);
