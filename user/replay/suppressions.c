#include "replay/suppressions.h"

#include <string.h>

#include "base/units.h"
#include "replay/wrappers.h"

#define MAX_SUPPRESSIONS (16 * MIB)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

struct suppressions {
    GPtrArray *patterns; /* each is the texts between its stars; "" first or last if unanchored */
};

struct suppressions *suppressions_new(void)
{
    struct suppressions *suppressions = g_new(struct suppressions, 1);
    suppressions->patterns = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    return suppressions;
}

void suppressions_free(struct suppressions *suppressions)
{
    g_ptr_array_unref(suppressions->patterns);
    g_free(suppressions);
}

static void add_pattern(struct suppressions *suppressions, char *pattern)
{
    bool from_start = *pattern == '^', to_end = g_str_has_suffix(pattern, "$");
    pattern[strlen(pattern) - to_end] = '\0';
    g_autofree char *glob =
        g_strconcat(from_start ? "" : "*", pattern + from_start, to_end ? "" : "*", NULL);
    if (*glob)
        g_ptr_array_add(suppressions->patterns, g_strsplit(glob, "*", -1));
}

static bool parse_line(struct suppressions *suppressions, char *line, GError **error)
{
    if (!*g_strstrip(line) || *line == '#')
        return true;
    if (*line == '{')
        return failure(error, "this is Valgrind's format; write a line like leak:FUNCTION instead");
    g_auto(GStrv) parts = g_strsplit(line, ":", 2);
    if (!parts[1] || g_ascii_strcasecmp(g_strstrip(parts[0]), "leak") != 0)
        return failure(error, "'%.60s' is not a suppression; write it like leak:FUNCTION", line);

    char *comment = strstr(g_strdelimit(parts[1], "\t", ' '), " #");
    if (comment)
        *comment = '\0';
    if (!*g_strstrip(parts[1]))
        return failure(error, "'leak:' has no pattern; name a function, source file or library");
    add_pattern(suppressions, parts[1]);
    return true;
}

bool suppressions_parse(struct suppressions *suppressions, const char *contents, size_t length,
                        GError **error)
{
    if (memchr(contents, '\0', length))
        return failure(error, "it is UTF-16 or not text at all; save it as UTF-8");
    g_autoptr(GString) text = g_string_new_len(contents, (gssize)length);
    g_string_replace(text, BYTE_ORDER_MARK, "", 0);
    g_string_replace(text, NO_BREAK_SPACE, " ", 0);
    g_string_replace(text, "\r\n", "\n", 0);
    g_auto(GStrv) lines = g_strsplit_set(text->str, "\r\n", -1);
    for (size_t i = 0; lines[i]; i++) {
        if (!parse_line(suppressions, lines[i], error)) {
            g_prefix_error(error, "line %zu: ", i + 1);
            return false;
        }
    }
    return true;
}

static bool pattern_matches(char *const *parts, const char *text)
{
    if (!parts[1])
        return !strcmp(text, parts[0]);
    if (!g_str_has_prefix(text, parts[0]))
        return false;
    for (text += strlen(*parts++); parts[1]; text += strlen(*parts++)) {
        text = strstr(text, *parts);
        if (!text)
            return false;
    }
    return g_str_has_suffix(text, *parts);
}

/* By a stream, so that a pipe will do and an endless one is refused. */
static bool load_file(struct suppressions *suppressions, const char *path, GError **error)
{
    g_autoptr(FILE) file = fopen(path, "re");
    g_autofree char *contents = g_malloc(MAX_SUPPRESSIONS);
    size_t length = file ? fread(contents, 1, MAX_SUPPRESSIONS, file) : 0;
    if (!file || ferror(file))
        return failure_errno(error, "cannot read %s", path);
    if (length == MAX_SUPPRESSIONS)
        return failure(error, "%s is too large for a list of suppressions; the limit is %s", path,
                       SIZE_TEXT(MAX_SUPPRESSIONS));
    if (suppressions_parse(suppressions, contents, length, error))
        return true;
    g_prefix_error(error, "%s: ", path);
    return false;
}

bool suppressions_load(struct suppressions *suppressions, char **paths, GError **error)
{
    for (char **path = paths; path && *path; path++)
        if (!load_file(suppressions, *path, error))
            return false;
    return true;
}

bool suppressions_match(const struct suppressions *suppressions, const char *text)
{
    for (guint i = 0; *text && i < suppressions->patterns->len; i++)
        if (pattern_matches(suppressions->patterns->pdata[i], text))
            return true;
    return false;
}

static bool frame_matches(const struct suppressions *suppressions, const struct catalog *catalog,
                          const struct frame *frame)
{
    for (uint32_t i = 0; i < frame->location_count; i++) {
        const struct source_location *at = catalog_location(catalog, frame->first_location + i);
        g_autofree char *short_name = function_short_name(at->function);
        if (suppressions_match(suppressions, at->function) ||
            suppressions_match(suppressions, short_name) ||
            suppressions_match(suppressions, at->file))
            return true;
    }
    return suppressions_match(suppressions, catalog_module(catalog, frame->module)->path);
}

bool *suppressions_match_stacks(const struct suppressions *suppressions,
                                const struct catalog *catalog)
{
    bool *stacks = g_new0(bool, catalog->stacks->len);
    if (!suppressions || !suppressions->patterns->len)
        return stacks;
    g_autofree bool *frames = g_new0(bool, catalog->frames->len);
    for (guint id = 1; id < catalog->frames->len; id++)
        frames[id] = frame_matches(suppressions, catalog, catalog_frame(catalog, id));
    for (guint id = STACK_FIRST_ID; id < catalog->stacks->len; id++) {
        const struct stack_node *node = catalog_stack(catalog, id);
        stacks[id] = stacks[node->caller] || frames[node->frame];
    }
    return stacks;
}
