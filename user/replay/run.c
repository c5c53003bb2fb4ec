#include "replay/run.h"

#include <dirent.h>
#include <string.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/numbers.h"
#include "base/units.h"
#include "session/reader.h"

/* An id may be missing, or shared by a job's steps, so a run's ranks must also start this close. */
#define MAX_START_GAP (300 * NS_PER_SECOND)

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)

struct candidate {
    char *path, *job;
    uint64_t start;
    int64_t rank; /* -1 for none */
};

static void clear_candidate(void *pointer)
{
    struct candidate *candidate = pointer;
    g_free(candidate->path);
    g_free(candidate->job);
}

/* The recorded start time is preferred: a copy or a report changes the folder's times. */
static struct candidate read_candidate(const char *path)
{
    struct stat status;
    struct candidate found = {g_strdup(path), .rank = -1};
    if (stat(path, &status) == 0)
        found.start = status.st_mtime * NS_PER_SECOND;
    OWNED(session_reader) *reader = session_reader_open(path, NULL);
    for (const struct record *record; reader && (record = session_reader_next(reader));) {
        if (record->kind == RECORD_IMAGE_START)
            break;
        const char *key = record->kind == RECORD_INFO ? record->info.key : "";
        if (!strcmp(key, INFO_START_TIME))
            found.start = g_ascii_strtoull(record->info.value, NULL, 10);
        else if (!strcmp(key, INFO_RANK))
            found.rank = g_ascii_strtoll(record->info.value, NULL, 10);
        else if (!strcmp(key, INFO_JOB) && !found.job)
            found.job = g_strdup(record->info.value);
    }
    return found;
}

static int newest_first(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return COMPARE(b->start, a->start) ?: strcmp(b->path, a->path);
}

static int compare_ranks(const void *left, const void *right)
{
    return COMPARE(left, right);
}

static gboolean add_path(G_GNUC_UNUSED void *rank, void *path, void *builder)
{
    g_strv_builder_add(builder, path);
    return FALSE;
}

/* A rank that comes again belongs to the run before. */
static char **newest_run(GArray *candidates)
{
    g_array_sort(candidates, newest_first);
    const struct candidate *newest = &g_array_index(candidates, struct candidate, 0);
    g_autoptr(GTree) paths = g_tree_new(compare_ranks);
    for (const struct candidate *each = newest; each < newest + candidates->len; each++) {
        if (g_strcmp0(each->job, newest->job) || (each->rank < 0) != (newest->rank < 0))
            continue;
        if (newest->start - each->start > MAX_START_GAP || g_tree_lookup(paths, (void *)each->rank))
            break;
        g_tree_insert(paths, (void *)each->rank, each->path);
    }
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_tree_foreach(paths, add_path, builder);
    return g_strv_builder_end(builder);
}

static bool is_single(const char *input)
{
    return session_exists(input) || g_file_test(input, G_FILE_TEST_IS_REGULAR);
}

static DIR *open_folder(const char *path, GError **error)
{
    DIR *entries = opendir(path);
    if (!entries)
        error_set(error, errno, "cannot open %s: %s; %s", path, g_strerror(errno),
                  errno == EACCES ? "a session can be read only by the user who recorded it"
                                  : "give the folder that 'memtrace collect' named at its end");
    return entries;
}

static char **refuse_empty(const char *input, GError **error)
{
    error_set(error, 0,
              "%s is not a session and holds none that you can read; record one with "
              "'memtrace collect -o %s APP'",
              input, input);
    return NULL;
}

char **run_choose(const char *input, GError **error)
{
    if (is_single(input))
        return g_strdupv((char *[]){(char *)input, NULL});
    g_autoptr(DIR) entries = open_folder(input, error);
    if (!entries)
        return NULL;
    g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(struct candidate));
    g_array_set_clear_func(candidates, clear_candidate);
    for (const struct dirent *entry; (entry = readdir(entries));) {
        g_autofree char *path = g_build_filename(input, entry->d_name, NULL);
        if (!strcmp(entry->d_name, "..") || !session_exists(path))
            continue;
        struct candidate candidate = read_candidate(path);
        g_array_append_val(candidates, candidate);
    }
    if (!candidates->len)
        return refuse_empty(input, error);

    char **run = newest_run(candidates);
    if (run[1])
        log_info("using the newest run in %s: %s and %u more of its ranks", input, run[0],
                 g_strv_length(run) - 1);
    else if (candidates->len > 1)
        log_info("using %s, the newest of %u sessions", run[0], candidates->len);
    else
        log_info("using %s", run[0]);
    return run;
}

/* A link may lead to a session, but is not searched, as it could lead back. */
static bool search_folder(const char *folder, GPtrArray *sessions, GPtrArray *folders,
                          GError **error)
{
    g_autoptr(DIR) entries = open_folder(folder, error);
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        if (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."))
            continue;
        g_autofree char *path = g_build_filename(folder, entry->d_name, NULL);
        struct stat status;
        if (session_exists(path))
            g_ptr_array_add(sessions, g_steal_pointer(&path));
        else if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode))
            g_ptr_array_add(folders, g_steal_pointer(&path));
    }
    return entries;
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

char **run_list_all(const char *input, GError **error)
{
    if (is_single(input))
        return run_choose(input, error);
    g_autoptr(GPtrArray) sessions = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) folders = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(folders, g_strdup(input));
    for (guint i = 0; i < folders->len; i++)
        if (!search_folder(folders->pdata[i], sessions, folders, error))
            return NULL;
    if (!sessions->len)
        return refuse_empty(input, error);
    g_ptr_array_sort(sessions, compare_paths);
    g_ptr_array_add(sessions, NULL);
    return (char **)g_ptr_array_steal(sessions, NULL);
}
