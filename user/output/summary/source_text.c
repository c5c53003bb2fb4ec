#include "output/summary/source_text.h"

#include <string.h>
#include <sys/stat.h>

#include "base/units.h"

#define MAX_FILE_BYTES (16 * MIB)

char *source_text(const struct catalog *catalog, const char *source)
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
    const char *line = text;
    while (--number && (line = strchr(line, '\n')))
        line++;
    if (!line)
        return NULL;
    char *copy = g_strndup(line, strcspn(line, "\n"));
    return g_strstrip(g_strdelimit(copy, "\t", ' '));
}
