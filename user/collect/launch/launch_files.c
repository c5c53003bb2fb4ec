#include "collect/launch/launch_files.h"

#include <string.h>
#include <sys/stat.h>

#include "base/name_set.h"
#include "base/sudo_user.h"
#include "collect/launch/launch_folder.h"
#include "common/embed.h"

#define LIBRARY "libmemtrace-launch.so"
/* Empty files that tell sitecustomize.py what to do. See target/library/torch_npu.h for the second.
 */
#define LOAD_PACKAGE "load-package"
#define TORCH_NPU_HOOK "libascend_kernel_hook.so"

EMBED_FILE(launch_library, LIBRARY);
EMBED_FILE(python_package, "python-package.bin");
EMBED_FILE(sitecustomize, "user/target/python/sitecustomize.py");

enum chaining {
    CHAIN_BY_FILE, /* the earlier value is left in the folder, in a file of the variable's name */
    CHAIN_IN_LIST, /* it follows ours, after a colon */
};

static const struct given_variable {
    const char *name, *path;
    enum chaining chaining;
    bool (*is_needed)(const struct collect_options *options); /* NULL if it always is */
} VARIABLES[] = {
    {"NVTX_INJECTION64_PATH", LIBRARY, CHAIN_BY_FILE, NULL},
    {"MSTX_INJECTION_PATH", LIBRARY, CHAIN_BY_FILE, NULL},
    {"CUDA_INJECTION64_PATH", LIBRARY, CHAIN_BY_FILE, spool_is_needed},
    {"PYTHONPATH", "python", CHAIN_IN_LIST, NULL},
};

struct launch_files {
    struct launch_folder *folder;
    /* A program that stays root under sudo must load nothing that the sudo user could replace. */
    bool belong_to_root;
};

static bool write_file(const char *folder, const char *name, const char *bytes, gssize size)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autofree char *parent = g_path_get_dirname(path);
    return g_mkdir_with_parents(parent, 0755) == 0 &&
           g_file_set_contents_full(path, bytes, size, G_FILE_SET_CONTENTS_NONE, 0644, NULL);
}

static bool write_package(const char *folder)
{
    for (const char *path = python_package_start; path < python_package_end;) {
        const char *text = path + strlen(path) + 1;
        if (!write_file(folder, path, text, -1))
            return false;
        path = text + strlen(text) + 1;
    }
    return true;
}

/* For the package's _config.py: texts that end in NUL. */
static bool write_config(const char *folder, const struct collect_options *options,
                         const char *session)
{
    g_autofree char *session_path = session ? g_canonicalize_filename(session, NULL) : g_strdup("");
    g_autofree char *levels = name_set_format(options->levels, LEVEL_NAMES);
    g_autofree char *events = name_set_format(options->events, EVENT_NAMES);
    g_autofree char *analyses = name_set_format(options->analyses, COLLECTED_ANALYSES);
    const char *values[] = {levels,
                            events,
                            analyses,
                            options->steps_text ?: "",
                            options->watch ?: "",
                            options->handshake ? "handshake" : "",
                            session_path};
    g_autoptr(GString) config = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
        g_string_append_len(config, values[i], (gssize)strlen(values[i]) + 1);
    return write_file(folder, "config", config->str, (gssize)config->len);
}

static bool needs_package(const struct collect_options *options)
{
    return (options->levels & LEVEL_OP) || (options->events & (EVENTS_ACCESS | EVENTS_TRACEBACK)) ||
           options->steps || options->watch || options->analyses;
}

/* A launched script may set up Ascend's environment itself. Elsewhere Python is left alone. */
static bool may_run_torch_npu(const struct collect_options *options)
{
    return (options->layers & 1U << LAYER_POOL) &&
           (g_getenv("ASCEND_HOME_PATH") ||
            g_file_test("/dev/davinci_manager", G_FILE_TEST_EXISTS));
}

static bool write_sitecustomize(const char *folder, bool is_needed, const char *task)
{
    return !is_needed || (write_file(folder, task, "", 0) &&
                          write_file(folder, "python/sitecustomize.py", sitecustomize_start, -1));
}

static bool fill_folder(const char *folder, const struct collect_options *options,
                        const char *session)
{
    bool filled = write_file(folder, LIBRARY, launch_library_start,
                             launch_library_end - launch_library_start) &&
                  write_package(folder) && write_config(folder, options, session) &&
                  write_sitecustomize(folder, needs_package(options), LOAD_PACKAGE) &&
                  write_sitecustomize(folder, may_run_torch_npu(options), TORCH_NPU_HOOK);
    for (size_t i = 0; i < G_N_ELEMENTS(VARIABLES); i++) {
        const char *earlier = g_getenv(VARIABLES[i].name);
        if (earlier && VARIABLES[i].chaining == CHAIN_BY_FILE)
            filled = filled && write_file(folder, VARIABLES[i].name, earlier, -1);
    }
    return filled;
}

/* The session comes first: if memtrace is killed, the files then go when the session does. */
static struct launch_folder *make_folder(const struct launch *launch,
                                         const struct collect_options *options, const char *session,
                                         bool is_for_root)
{
    const struct sudo_user *sudo_user = sudo_user_get();
    g_autofree char *cache = sudo_user && sudo_user->home
                                 ? g_build_filename(sudo_user->home, ".cache", NULL)
                                 : g_strdup(g_get_user_cache_dir());
    const char *for_user[] = {session, g_getenv("XDG_RUNTIME_DIR"), cache, "/tmp", "/var/tmp"};
    const char *for_root[G_N_ELEMENTS(for_user)] = {"/var/cache", "/tmp", "/var/tmp"};
    for (size_t i = 0; i < G_N_ELEMENTS(for_user); i++) {
        const char *parent = is_for_root ? for_root[i] : for_user[i];
        if (parent == cache)
            mkdir(cache, 0700);
        struct launch_folder *folder =
            parent ? launch_folder_new(parent, options->program ? launch->pid : options->pid)
                   : NULL;
        if (folder && fill_folder(launch_folder_path(folder), options, session))
            return folder;
        if (folder)
            launch_folder_remove(folder, false);
    }
    return NULL;
}

static void set_variables(const struct launch *launch, const struct collect_options *options,
                          const char *folder)
{
    for (size_t i = 0; i < G_N_ELEMENTS(VARIABLES); i++) {
        if (VARIABLES[i].is_needed && !VARIABLES[i].is_needed(options))
            continue;
        const char *earlier = g_getenv(VARIABLES[i].name);
        bool follows = earlier && *earlier && VARIABLES[i].chaining == CHAIN_IN_LIST;
        g_autofree char *path = g_build_filename(folder, VARIABLES[i].path, NULL);
        g_autofree char *value = g_strjoin(":", path, follows ? earlier : NULL, NULL);
        launch_set_variable(launch, VARIABLES[i].name, value);
    }
}

struct launch_files *launch_files_give(const struct launch *launch,
                                       const struct collect_options *options, const char *session,
                                       struct recording *recording, struct notes *notes)
{
    struct launch_files files = {.belong_to_root = options->as_root && sudo_user_get()};
    if (!files.belong_to_root)
        sudo_user_files_begin();
    files.folder = make_folder(launch, options, session, files.belong_to_root);
    struct spool_folder spool;
    if (files.folder && spool_is_needed(options) &&
        spool_folder_make(launch_folder_path(files.folder), options, &spool))
        recording_set_spool(recording, spool);
    sudo_user_files_end();
    if (!files.folder) {
        notes_add(notes, NOTE_REMARK, 0,
                  "NVTX and mstx calls are not recorded, and the Python package is not given: no "
                  "library can be written to and run from the session's folder, /tmp or /var/tmp. "
                  "Choose another folder with -o.");
        return NULL;
    }
    set_variables(launch, options, launch_folder_path(files.folder));
    return g_memdup2(&files, sizeof files);
}

void launch_files_remove(struct launch_files *files, bool may_be_sought)
{
    if (!files)
        return;
    if (!files->belong_to_root)
        sudo_user_files_begin();
    launch_folder_remove(files->folder, may_be_sought);
    sudo_user_files_end();
    g_free(files);
}
