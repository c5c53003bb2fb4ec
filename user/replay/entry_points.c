#include "replay/entry_points.h"

#include <string.h>

#include "replay/code_origin.h"

/* pip writes 8 lines, and setuptools 33. */
#define MAX_SCRIPT_LINES 40

/* A console script calls its package through these. */
static const char *const DISPATCHERS[] = {
    "click",    "rich_click",    "asyncclick",         "typer",
    "cyclopts", "pkg_resources", "importlib_metadata", NULL,
};

struct entry_points {
    GHashTable *packages; /* the set of their folders */
    GHashTable *scripts;
};

/* How far the search has come at one stack, from its root inward. */
struct search {
    const char *script; /* or NULL */
    enum {
        BEFORE_PYTHON,
        LAUNCHING,
        IMPORTING,
        ENDED,
    } stage;
};

struct finder {
    struct entry_points *found;
    GHashTable *programs; /* files that have functions, or are too long for a console script */
};

static const struct source_location *python_location(const struct catalog *catalog, uint32_t id)
{
    const struct frame *frame = catalog_frame(catalog, id);
    return frame->kind == FRAME_PYTHON && frame->location_count
               ? catalog_location(catalog, frame->first_location)
               : NULL;
}

static char *package_folder(const char *file)
{
    const char *name = installed_name(file);
    return g_strndup(file, name + strcspn(name, "/") - file);
}

/* PREFIX/bin goes with PREFIX/lib, or with an environment that pipx or uv keeps under PREFIX. */
static bool is_installed_with(const char *script, const char *file)
{
    g_autofree char *path = g_canonicalize_filename(script, "/");
    g_autofree char *package = g_canonicalize_filename(file, "/");
    char *end = strrchr(path, '/');
    *end = '\0';
    if (!g_str_has_suffix(path, "/bin") && !g_str_has_suffix(path, "/sbin"))
        return false;
    strrchr(path, '/')[1] = '\0';
    if (!g_str_has_prefix(package, path))
        return false;
    const char *rest = package + strlen(path);
    return g_str_has_prefix(rest, "lib") || g_str_has_prefix(rest, "pipx/") ||
           g_str_has_prefix(rest, "share/") ||
           (!path[1] && g_str_has_prefix(rest, "usr/lib")); /* /bin is a link to /usr/bin */
}

/* Returns false if the search must go on. */
static bool try_package(struct finder *finder, const char *script, const char *file)
{
    g_autofree char *folder = package_folder(file);
    if (script && g_strv_contains(DISPATCHERS, installed_name(folder)))
        return false;
    if (script && !is_installed_with(script, file))
        return true;
    if (script)
        g_hash_table_add(finder->found->scripts, (char *)script);
    g_hash_table_add(finder->found->packages, g_steal_pointer(&folder));
    return true;
}

static struct search advance(struct finder *finder, struct search search,
                             const struct source_location *at)
{
    bool is_top_level = !strcmp(at->function, "<module>");
    enum code_origin origin = python_file_origin(at->file);
    if (search.stage == BEFORE_PYTHON) {
        if (!strcmp(at->function, "_run_module_as_main"))
            return (struct search){NULL, LAUNCHING};
        if (is_top_level && origin == ORIGIN_OWN &&
            !g_hash_table_contains(finder->programs, at->file))
            return (struct search){at->file, LAUNCHING};
        if (is_top_level && origin == ORIGIN_LIBRARY)
            try_package(finder, NULL, at->file);
        return (struct search){.stage = ENDED};
    }
    if (is_import_machinery(at->file))
        search.stage = IMPORTING;
    else if (search.stage == IMPORTING && !is_top_level)
        return search; /* an import hook */
    else if (origin == ORIGIN_LIBRARY)
        search.stage =
            try_package(finder, search.script, at->file) || is_top_level ? ENDED : LAUNCHING;
    else if (origin != ORIGIN_STANDARD || search.stage == IMPORTING)
        search.stage = ENDED;
    return search;
}

struct entry_points *entry_points_find(const struct catalog *catalog)
{
    struct entry_points *found = g_new(struct entry_points, 1);
    *found = (struct entry_points){g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                                   g_hash_table_new(NULL, NULL)};
    if (!catalog->has_python)
        return found;

    g_autoptr(GHashTable) programs = g_hash_table_new(NULL, NULL);
    for (guint id = 1; id < catalog->frames->len; id++) {
        const struct source_location *at = python_location(catalog, id);
        if (at && (at->line > MAX_SCRIPT_LINES || (strcmp(at->function, "<module>") != 0 &&
                                                   !strstr(at->function, "load_entry_point"))))
            g_hash_table_add(programs, (char *)at->file);
    }
    struct finder finder = {found, programs};
    g_autofree struct search *searches = g_new0(struct search, catalog->stacks->len);
    searches[STACK_TOO_DEEP].stage = ENDED;
    for (guint id = STACK_FIRST_ID; id < catalog->stacks->len; id++) {
        const struct stack_node *node = catalog_stack(catalog, id);
        struct search search = searches[node->caller];
        const struct source_location *at =
            search.stage == ENDED ? NULL : python_location(catalog, node->frame);
        searches[id] = at ? advance(&finder, search, at) : search;
    }
    return found;
}

void entry_points_free(struct entry_points *entry_points)
{
    g_hash_table_unref(entry_points->packages);
    g_hash_table_unref(entry_points->scripts);
    g_free(entry_points);
}

bool entry_points_has_file(const struct entry_points *entry_points, const char *file)
{
    g_autofree char *folder = package_folder(file);
    return g_hash_table_contains(entry_points->packages, folder);
}

bool entry_points_has_script(const struct entry_points *entry_points, const char *file)
{
    return g_hash_table_contains(entry_points->scripts, file);
}
