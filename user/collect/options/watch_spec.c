#include "collect/options/watch_spec.h"

#include <inttypes.h>
#include <string.h>

#include "base/units.h"

bool host_watch_is_meant(const char *text)
{
    return strchr(text, '=');
}

static void clear_spec(void *pointer)
{
    struct host_watch_spec *spec = pointer;
    g_free(spec->text);
    g_free(spec->name);
}

static bool parse_bytes(const char *text, uint64_t *bytes, GError **error)
{
    if (g_ascii_strncasecmp(text, "0x", 2) != 0)
        return parse_size(text, bytes, error);
    return g_ascii_string_to_unsigned(text + 2, 16, 0, INT64_MAX, bytes, NULL) ||
           failure(error, "'%s' is not a number of bytes", text);
}

static bool parse_setting(char *text, struct host_watch_spec *spec, GError **error)
{
    g_auto(GStrv) sides = g_strsplit(text, "=", 2);
    const char *key = *sides ? g_strstrip(sides[0]) : "";
    const char *value = *sides && sides[1] ? g_strstrip(sides[1]) : "";
    if (!spec->name) {
        spec->is_symbol = !g_ascii_strcasecmp(key, "symbol");
        if (!spec->is_symbol && g_ascii_strcasecmp(key, "alloc") != 0)
            return failure(error, "begin with symbol=NAME or alloc=FUNCTION, not '%s'", text);
        spec->name = g_strdup(value);
        return *value || failure(error, "a name must follow %s=", key);
    }
    if (!g_ascii_strcasecmp(key, "offset"))
        return parse_bytes(value, &spec->offset, error);
    if (!g_ascii_strcasecmp(key, "length"))
        return parse_bytes(value, &spec->length, error) &&
               (spec->length || failure(error, "give a length of more than 0 bytes"));
    return failure(error,
                   "only offset=N and length=N may follow the name, not '%s'; for a second "
                   "watch, repeat --watch",
                   text);
}

static char *plain_form(const struct host_watch_spec *spec)
{
    GString *text = g_string_new(spec->is_symbol ? "symbol=" : "alloc=");
    g_string_append(text, spec->name);
    if (spec->offset)
        g_string_append_printf(text, ",offset=%" PRIu64, spec->offset);
    if (spec->length)
        g_string_append_printf(text, ",length=%" PRIu64, spec->length);
    return g_string_free(text, FALSE);
}

bool host_watch_parse(const char *text, GArray **specs, GError **error)
{
    if (!*specs) {
        *specs = g_array_new(FALSE, TRUE, sizeof(struct host_watch_spec));
        g_array_set_clear_func(*specs, clear_spec);
    }
    guint index = (*specs)->len;
    if (index == MAX_HOST_WATCHES)
        return failure(error, "at most %d watches can be given", MAX_HOST_WATCHES);
    g_array_set_size(*specs, index + 1);
    struct host_watch_spec *spec = &g_array_index(*specs, struct host_watch_spec, index);
    /* Commas in the brackets of a C++ name belong to it. */
    g_auto(GStrv) settings = g_regex_split_simple(",(?![^(<]*[)>])", text, G_REGEX_RAW, 0);
    for (char **setting = settings; *setting; setting++)
        if (!parse_setting(*setting, spec, error))
            return false;
    spec->text = plain_form(spec);
    for (guint i = 0; i < index; i++)
        if (!strcmp(g_array_index(*specs, struct host_watch_spec, i).text, spec->text))
            return failure(error, "%s is given twice", spec->text);
    return true;
}

bool host_watches_have_allocations(const GArray *specs)
{
    for (guint i = 0; specs && i < specs->len; i++)
        if (!g_array_index(specs, struct host_watch_spec, i).is_symbol)
            return true;
    return false;
}
