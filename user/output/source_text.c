#include "output/source_text.h"

#include <string.h>
#include <sys/stat.h>

#include "base/numbers.h"
#include "base/units.h"

#define MAX_FILE_BYTES (16 * MIB)

GStrv source_lines(const struct catalog *catalog, const char *source, unsigned context,
                   uint64_t *first)
{
    const char *colon = strrchr(source, ':');
    uint64_t number;
    if (!colon || !parse_count(colon + 1, 1, UINT32_MAX, &number, NULL) ||
        g_strcmp0(catalog_info(catalog, INFO_HOST), g_get_host_name()) != 0)
        return NULL;
    g_autofree char *path = g_strndup(source, colon - source), *text = NULL;
    struct stat status;
    /* A relative path is from wherever the program was built or run. */
    if (!g_path_is_absolute(path) || stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        !status.st_size || (uint64_t)status.st_size > MAX_FILE_BYTES ||
        (uint64_t)status.st_mtim.tv_sec * NS_PER_SECOND + status.st_mtim.tv_nsec >
            catalog_info_number(catalog, INFO_START_TIME) ||
        !g_file_get_contents(path, &text, NULL, NULL))
        return NULL;
    *first = MAX(excess(number, context), 1);
    g_autoptr(GStrvBuilder) lines = g_strv_builder_new();
    uint64_t at = 1;
    for (char *rest = text; rest && *rest && at <= number + context; at++) {
        char *line = strsep(&rest, "\n");
        if (at >= *first)
            g_strv_builder_add(lines, g_strchomp(line));
    }
    return at > number ? g_strv_builder_end(lines) : NULL;
}

char *source_text(const struct catalog *catalog, const char *source)
{
    uint64_t first;
    g_auto(GStrv) lines = source_lines(catalog, source, 0, &first);
    return lines ? g_strdup(g_strchug(g_strdelimit(*lines, "\t", ' '))) : NULL;
}
