#include "replay/frame_rules.h"

#include <string.h>

#include "replay/code_origin.h"
#include "replay/wrappers.h"

bool frame_rules_prepare(struct frame_rules *rules, GError **error)
{
    rules->skipped = g_ptr_array_new_with_free_func((GDestroyNotify)g_regex_unref);
    for (char **pattern = rules->skip_frames; pattern && *pattern; pattern++) {
        GRegex *regex = g_regex_new(*pattern, G_REGEX_RAW, 0, error);
        if (!regex) {
            g_prefix_error(error, "--skip-frames: ");
            return false;
        }
        g_ptr_array_add(rules->skipped, regex);
    }
    for (char **name = rules->own_code; name && *name; name++)
        if (!**name || **name == '.' || strpbrk(*name, ",*"))
            return failure(error,
                           "--own-code: '%s' is not the name of one package or library, or an "
                           "absolute path; repeat the option for several",
                           *name);
    return true;
}

void frame_rules_clear(struct frame_rules *rules)
{
    g_strfreev(rules->skip_frames);
    g_strfreev(rules->own_code);
    g_clear_pointer(&rules->skipped, g_ptr_array_unref);
}

bool frame_rules_skip(const struct frame_rules *rules, const char *function)
{
    if (!rules || !rules->skipped || !rules->skipped->len)
        return false;
    g_autofree char *short_name = function_short_name(function);
    for (guint i = 0; i < rules->skipped->len; i++)
        if (g_regex_match(rules->skipped->pdata[i], function, 0, NULL) ||
            g_regex_match(rules->skipped->pdata[i], short_name, 0, NULL))
            return true;
    return false;
}

/* As pip and Python spell it: my-app.core is my_app/core. A suffix or a version may follow. */
static bool begins_with_name(const char *path, const char *name)
{
    for (; *name; name++, path++)
        if (*name != *path && !(*name == '.' && *path == '/') && !(*name == '-' && *path == '_'))
            return false;
    return path[-1] == '/' || strchr("/.@", *path) || (*path == '-' && g_ascii_isdigit(path[1]));
}

bool frame_rules_own(const struct frame_rules *rules, const char *path)
{
    if (!rules || !rules->own_code)
        return false;
    const char *installed = installed_name(path);
    for (char **name = rules->own_code; *name; name++)
        if (begins_with_name(**name == '/' ? path : installed, *name))
            return true;
    return false;
}
