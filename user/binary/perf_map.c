#include "binary/perf_map.h"

#include <string.h>

#include "base/numbers.h"
#include "base/units.h"

#define MAX_LINE_BYTES 1024
#define MAX_MAP_BYTES (1024 * MIB)
/* Lines may overlap without end, and must not make the work quadratic. */
#define MAX_NAMINGS_FOR_A_FRAME 64

/* As in "JS:*parse /app/a.js:12:5", where the sign tells which compiler made this copy. */
#define V8_NAME                                                                                \
    "^(?:JS|LazyCompile|Function|InterpretedFunction|Eval|Script):[~^+*'?]*(.*?) (?:file://)?" \
    "((?:/|node:|[^ ]*:\\d+(?::\\d+)?$).*?)(?::(\\d{1,9})(?::\\d+)?)?$"

static int compare_addresses(const void *left, const void *right)
{
    const struct generated_frame *a = left, *b = right;
    return COMPARE(a->address, b->address);
}

static guint first_from(const GArray *frames, uint64_t address)
{
    guint low = 0, high = frames->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (g_array_index(frames, struct generated_frame, middle).address < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* A long line is cut. False at the end, where a line without its newline is still being written. */
static bool read_line(FILE *map, char line[static MAX_LINE_BYTES], uint64_t *bytes_left)
{
    size_t length = 0;
    for (int byte; *bytes_left && (byte = getc_unlocked(map)) != EOF;) {
        --*bytes_left;
        if (byte == '\n') {
            line[length] = '\0';
            return true;
        }
        if (length < MAX_LINE_BYTES - 1)
            line[length++] = (char)byte;
    }
    return false;
}

static bool read_number(char **text, uint64_t *number)
{
    if (!g_ascii_isxdigit(**text))
        return false;
    *number = g_ascii_strtoull(*text, text, 16);
    return *(*text)++ == ' ';
}

void perf_map_name_frames(FILE *map, GArray *frames)
{
    g_array_sort(frames, compare_addresses);
    uint64_t bytes_left = MAX_MAP_BYTES, start, size;
    uint64_t namings_left = (uint64_t)frames->len * MAX_NAMINGS_FOR_A_FRAME;
    for (char line[MAX_LINE_BYTES]; namings_left && read_line(map, line, &bytes_left);) {
        char *name = line;
        if (!read_number(&name, &start) || !read_number(&name, &size) || !*g_strstrip(name))
            continue;
        for (guint i = first_from(frames, start); i < frames->len && namings_left; i++) {
            struct generated_frame *frame = &g_array_index(frames, struct generated_frame, i);
            if (frame->address - start >= size)
                break;
            g_free(frame->name);
            frame->name = g_strdup(name);
            namings_left--;
        }
    }
}

static void *compile(void *pattern)
{
    return g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
}

struct source_location perf_map_location(const char *name)
{
    static GOnce v8_name = G_ONCE_INIT;
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(g_once(&v8_name, compile, V8_NAME), name, 0, &match))
        return (struct source_location){g_strdup(name), g_strdup(""), 0};
    g_autofree char *function = g_match_info_fetch(match, 1), *line = g_match_info_fetch(match, 3);
    return (struct source_location){g_strdup(*function ? function : "[anonymous]"),
                                    g_match_info_fetch(match, 2),
                                    line ? g_ascii_strtoull(line, NULL, 10) : 0};
}
