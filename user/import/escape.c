#include "import/escape.h"

#include <string.h>

#include "base/text.h"
#include "import/forms.h"

/* The byte that `at` spells, or 0. */
static int spelt_byte(const char *at)
{
    if (at[0] != '\\' || at[1] != 'x' || !g_ascii_isxdigit(at[2]) || !g_ascii_isxdigit(at[3]))
        return 0;
    return g_ascii_xdigit_value(at[2]) << 4 | g_ascii_xdigit_value(at[3]);
}

void escape_append(GString *out, const char *text, const char *separators)
{
    for (const char *at = text; *at;) {
        gunichar character = g_utf8_get_char_validated(at, -1);
        bool is_outer_space = *at == ' ' && (at == text || !at[1]);
        if (!g_unichar_validate(character) || text_is_control(character) || is_outer_space ||
            spelt_byte(at) || text_parts_formula(at) || strchr(separators, *at)) {
            g_string_append_printf(out, "\\x%02x", (unsigned char)*at++);
        } else {
            g_string_append_unichar(out, character);
            at = g_utf8_next_char(at);
        }
    }
}

void escape_append_first(GString *line, const char *text, const char *separators)
{
    if (text_begins_formula(text))
        g_string_append_printf(line, "\\x%02x", *text++);
    escape_append(line, text, separators);
}

char *escape_undo(char *text)
{
    char *out = text;
    for (const char *at = text; *at;) {
        int byte = spelt_byte(at);
        *out++ = (char)(byte ?: *at);
        at += byte ? strlen("\\x00") : 1;
    }
    *out = '\0';
    return text;
}

bool escape_needs_apostrophe(const char *text)
{
    text += strspn(text, "'");
    bool is_numeric =
        !text[strspn(text, G_CSET_DIGITS " .,:/-+eE%$")] && strpbrk(text, G_CSET_DIGITS);
    return (*text && strchr("=+-@", *text)) || is_numeric || !g_ascii_strcasecmp(text, NO_VALUE) ||
           !g_ascii_strcasecmp(text, "true") || !g_ascii_strcasecmp(text, "false");
}

char *escape_skip_apostrophe(char *cell)
{
    return cell + (*cell == '\'' && escape_needs_apostrophe(cell));
}
