#include "base/text.h"

#include <string.h>

bool text_is_control(gunichar character)
{
    return g_unichar_iscntrl(character) || (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

char *text_printable(const char *text)
{
    size_t plain = 0;
    while (text[plain] >= ' ' && text[plain] <= '~')
        plain++;
    if (!text[plain])
        return g_strndup(text, plain);
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *printable = g_string_new(NULL);
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        if (text_is_control(character))
            g_string_append_printf(printable, character > 0xff ? "\\u%04x" : "\\x%02x", character);
        else
            g_string_append_unichar(printable, character);
    }
    return g_string_free(printable, FALSE);
}

bool text_begins_formula(const char *text)
{
    char first = text[strspn(text, " \"")];
    return first && strchr("=+-@", first);
}

bool text_parts_formula(const char *at)
{
    return *at == ';' && text_begins_formula(at + 1);
}
