#include "analyzers/check/processes.h"

#include <signal.h>
#include <string.h>

/*
 * What runs between `make check` and its tests, and leaves its memory to exit. This is a list, and
 * not all that is installed, so that an unknown program or an interpreter is judged.
 */
#define TOOL_NAMES                                                                        \
    "g?make|ninja|samu|cmake|ctest|cargo|ccache|sccache|pkg-?conf(ig)?|git|m4|"           \
    "g?cc|[gc]\\+\\+|cpp|gfortran|clang(\\+\\+)?|rustc|cc1(plus)?|f951|lto1|lto-wrapper|" \
    "collect2|as|ld|lld|mold|(llvm-|gcc-)?(ar|ranlib|nm|strip|objcopy|objdump)|"          \
    "(ba|da|k|z)?sh|busybox|env|timeout|nice|xargs|find|[gm]?awk|sed|[ef]?grep|diff|"     \
    "cmp|cat|tee|head|tail|sort|uniq|cut|tr|wc|expr|seq|echo|printf|true|false|sleep|"    \
    "date|uname|basename|dirname|pwd|ls|cp|mv|rm|ln|mkdir|rmdir|mktemp|touch|chmod"
/* As in x86_64-linux-gnu-gcc-12 and ld.gold. */
#define TOOL_PATTERN "^(\\w+-(\\w+-)?linux-\\w+-)?(" TOOL_NAMES ")(\\.(bfd|gold|lld))?(-[0-9.]+)?$"

struct watcher {
    struct analysis *analysis;
    GArray *processes;
};

static void note_record(void *state, G_GNUC_UNUSED const struct replay *replay,
                        const struct record *record)
{
    const struct watcher *watcher = state;
    const struct image_start_record *start = &record->image_start;
    if (record->kind != RECORD_IMAGE_START)
        return;
    GStringChunk *strings = watcher->analysis->replay->catalog.strings;
    *SLOT(watcher->processes, struct process, start->id) =
        (struct process){.path = g_string_chunk_insert_const(strings, start->path),
                         .command_line = g_string_chunk_insert_const(strings, start->command_line)};
}

GArray *processes_start(struct analysis *analysis)
{
    struct watcher watcher = {analysis, ANALYSIS_SLOTS(analysis, struct process)};
    replay_observe(analysis->replay, (struct observer){.record = note_record,
                                                       .state = ANALYSIS_COPY(analysis, watcher)});
    return watcher.processes;
}

const char *process_program(const struct process *process)
{
    const char *slash = strrchr(process->path, '/');
    return slash ? slash + 1 : process->path;
}

static bool matches(char **patterns, const struct process *process, const struct image *image)
{
    for (; patterns && *patterns; patterns++)
        if (g_pattern_match_simple(*patterns, image->name) ||
            g_pattern_match_simple(*patterns, process_program(process)) ||
            g_pattern_match_simple(*patterns, process->path))
            return true;
    return false;
}

/* A program in the working directory is the project's own, whatever its name. */
static bool is_tool(const struct process *process, const GRegex *names, const char *directory)
{
    bool is_own = directory && g_str_has_prefix(process->path, directory) &&
                  process->path[strlen(directory)] == '/';
    return !is_own && g_regex_match(names, process_program(process), 0, NULL);
}

static bool has_crashed(const struct catalog *catalog, const struct image *image)
{
    if (image->end_reason != IMAGE_KILLED)
        return false;
    switch (image->status) {
    case SIGSEGV:
    case SIGBUS:
    case SIGILL:
    case SIGFPE:
    case SIGABRT:
    case SIGTRAP:
    case SIGSYS:
    case SIGXCPU:
    case SIGXFSZ:
        return true;
    case SIGKILL: /* Programs end their own children so, but the first may have met the OOM killer.
                   */
        return image->pid == catalog_image(catalog, 1)->pid;
    default:
        return false;
    }
}

static void find_namesakes(GArray *processes, const struct catalog *catalog)
{
    g_autoptr(GHashTable) first_images = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint id = 1; id < processes->len; id++) {
        char *name = (char *)catalog_image(catalog, id)->name;
        guint first = GPOINTER_TO_UINT(g_hash_table_lookup(first_images, name));
        if (first)
            PROCESS_AT(processes, id)->has_namesake = PROCESS_AT(processes, first)->has_namesake =
                true;
        else
            g_hash_table_insert(first_images, name, GUINT_TO_POINTER(id));
    }
}

void processes_finish(GArray *processes, struct analysis *analysis,
                      const struct process_choice *choice)
{
    const struct catalog *catalog = &analysis->replay->catalog;
    const char *directory = catalog_info(catalog, INFO_TARGET_DIRECTORY);
    g_autoptr(GRegex) tools = g_regex_new(TOOL_PATTERN, G_REGEX_RAW, 0, NULL);
    bool any_judged = false;
    for (guint id = 1; id < processes->len; id++) {
        struct process *process = PROCESS_AT(processes, id);
        const struct image *image = catalog_image(catalog, id);
        process->is_judged = choice->judged
                                 ? matches(choice->judged, process, image)
                                 : !choice->skips_tools || !is_tool(process, tools, directory);
        process->has_crashed = has_crashed(catalog, image);
        process->may_crash = matches(choice->may_crash, process, image);
        any_judged |= process->is_judged;
    }
    for (guint id = 1; id < processes->len && !any_judged && !choice->judged; id++)
        PROCESS_AT(processes, id)->is_judged = true;
    find_namesakes(processes, catalog);
}
