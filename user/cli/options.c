#include "cli/options.h"

#include <string.h>

struct option_parser {
    const char *command;
    GOptionContext *context;
    GArray *entries;   /* GOptionEntry */
    GPtrArray *names;  /* of those */
    GPtrArray *shared; /* pairs of places: the value of the first goes to the second */
    char **operands;   /* once it has run */
};

static const GOptionEntry *find_entry(const struct option_parser *parser, const char *name)
{
    guint index;
    return g_ptr_array_find_with_equal_func(parser->names, name, g_str_equal, &index)
               ? &g_array_index(parser->entries, GOptionEntry, index)
               : NULL;
}

struct option_parser *option_parser_new(const char *command, const char *operands,
                                        const char *summary)
{
    g_autofree char *program = g_strconcat("memtrace ", command, NULL);
    g_autofree char *manual = g_strdup_printf("The manual: man memtrace-%s", command);
    g_set_prgname(program);

    struct option_parser *parser = g_new(struct option_parser, 1);
    *parser = (struct option_parser){command,
                                     g_option_context_new(operands),
                                     g_array_new(FALSE, FALSE, sizeof(GOptionEntry)),
                                     g_ptr_array_new(),
                                     g_ptr_array_new(),
                                     NULL};
    g_option_context_set_summary(parser->context, summary);
    g_option_context_set_description(parser->context, manual);
    g_option_context_set_strict_posix(parser->context, TRUE);
    return parser;
}

void option_parser_free(struct option_parser *parser)
{
    g_option_context_free(parser->context);
    g_ptr_array_unref(parser->names);
    g_array_unref(parser->entries);
    g_ptr_array_unref(parser->shared);
    g_free(parser);
}

void option_parser_add(struct option_parser *parser, const GOptionEntry *entries, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const GOptionEntry *earlier = find_entry(parser, entries[i].long_name);
        if (earlier) {
            g_ptr_array_add(parser->shared, earlier->arg_data);
            g_ptr_array_add(parser->shared, entries[i].arg_data);
            continue;
        }
        const GOptionEntry terminated[] = {entries[i], G_OPTION_ENTRY_NULL};
        g_option_context_add_main_entries(parser->context, terminated, NULL);
        g_ptr_array_add(parser->names, (char *)entries[i].long_name);
        g_array_append_val(parser->entries, entries[i]);
    }
}

void option_parser_add_alias(struct option_parser *parser, const char *alias, const char *name,
                             const char *help)
{
    GOptionEntry entry = *find_entry(parser, name);
    entry.long_name = alias;
    entry.short_name = 0;
    entry.description = help;
    option_parser_add(parser, &entry, 1);
}

static void explain(const struct option_parser *parser, const GError *cause, GError **error)
{
    const char *option = strstr(cause->message, " -");
    if (cause->code == G_OPTION_ERROR_UNKNOWN_OPTION && option) {
        option += strspn(option, " -");
        g_autofree char *name = g_strndup(option, strcspn(option, "="));
        const char *meant = closest_word(name, parser->names);
        if (meant) {
            error_set(error, 0, "%s; did you mean --%s?", cause->message, meant);
            return;
        }
    }
    error_set(error, 0, "%s; see 'memtrace %s --help'", cause->message, parser->command);
}

void option_parser_mix_operands(struct option_parser *parser, char ***operands)
{
    const GOptionEntry entries[] = {REPEATED_OPTION(G_OPTION_REMAINING, 0, operands, NULL, NULL),
                                    {0}};
    g_option_context_add_main_entries(parser->context, entries, NULL);
    g_option_context_set_strict_posix(parser->context, FALSE);
}

char **option_parser_run(struct option_parser *parser, char **argv, GError **error)
{
    if (parser->operands)
        return parser->operands;
    /* GLib rearranges the vector, and a program's own arguments must reach it untouched. */
    int count = (int)g_strv_length(argv), left = count;
    g_autofree char **copy = g_memdup2(argv, (count + 1) * sizeof *argv);
    g_autoptr(GError) cause = NULL;
    if (!g_option_context_parse(parser->context, &left, &copy, &cause)) {
        explain(parser, cause, error);
        return NULL;
    }
    for (guint i = 0; i < parser->shared->len; i += 2)
        *(char **)parser->shared->pdata[i + 1] = g_strdup(*(char **)parser->shared->pdata[i]);
    int first = left > 1 && !strcmp(copy[1], "--") ? 2 : 1;
    while (*argv && (first >= left || *argv != copy[first]))
        argv++;
    return parser->operands = argv;
}

const char *option_parser_value(const struct option_parser *parser, const char *name)
{
    return *(char **)find_entry(parser, name)->arg_data;
}

static void replace_value(char **place, const char *value)
{
    g_autofree char *old = *place;
    *place = g_strdup(value);
}

void option_parser_set(struct option_parser *parser, const char *name, const char *value)
{
    char **place = find_entry(parser, name)->arg_data;
    replace_value(place, value);
    for (guint i = 0; i < parser->shared->len; i += 2)
        if (parser->shared->pdata[i] == place)
            replace_value(parser->shared->pdata[i + 1], *place);
}

size_t option_parser_count(const struct option_parser *parser)
{
    return parser->entries->len;
}

const char *option_parser_given(const struct option_parser *parser, size_t first)
{
    for (size_t i = first; i < parser->entries->len; i++) {
        const GOptionEntry *entry = &g_array_index(parser->entries, GOptionEntry, i);
        if (entry->arg == G_OPTION_ARG_NONE ? *(gboolean *)entry->arg_data
                                            : *(void **)entry->arg_data != NULL)
            return entry->long_name;
    }
    return NULL;
}

bool option_ok(const char *name, bool converted, GError **error)
{
    if (!converted)
        g_prefix_error(error, "%s: ", name);
    return converted;
}
