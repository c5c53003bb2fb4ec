#include "binary/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FUNCTION(library, name) ((typeof(name) *)dlsym(library, #name))

static char *cache_folder(void)
{
    const char *chosen = g_getenv(DEBUGINFOD_CACHE_PATH_ENV_VAR), *home = g_getenv("HOME") ?: "/";
    if (chosen && *chosen)
        return g_strdup(chosen);
    g_autofree char *old = g_build_filename(home, ".debuginfod_client_cache", NULL);
    if (g_file_test(old, G_FILE_TEST_IS_DIR))
        return g_steal_pointer(&old);
    const char *caches = g_getenv("XDG_CACHE_HOME");
    return caches && *caches ? g_build_filename(caches, "debuginfod_client", NULL)
                             : g_build_filename(home, ".cache", "debuginfod_client", NULL);
}

/* A session may hold any text, and this one becomes part of a path and of a URL. */
static bool is_build_id(const char *text)
{
    return *text && !text[strspn(text, "0123456789abcdef")];
}

char *debuginfod_cached_path(const char *build_id)
{
    g_autofree char *folder = cache_folder();
    return is_build_id(build_id) ? g_build_filename(folder, build_id, "debuginfo", NULL) : NULL;
}

bool debuginfod_is_cached(const char *build_id)
{
    g_autofree char *path = debuginfod_cached_path(build_id);
    return path && g_file_test(path, G_FILE_TEST_IS_REGULAR);
}

bool debuginfod_has_servers(void)
{
    const char *urls = g_getenv(DEBUGINFOD_URLS_ENV_VAR);
    return urls && urls[strspn(urls, " ")];
}

/* Not linked, as it brings libcurl and some thirty more libraries into every run. */
static void *load_library(GError **error)
{
    void *library = dlopen(DEBUGINFOD_SONAME, RTLD_NOW);
    if (!library)
        error_set(error, 0, "%s; install libdebuginfod1 or elfutils-debuginfod-client", dlerror());
    return library;
}

bool debuginfod_check(GError **error)
{
    if (!debuginfod_has_servers())
        return failure(error, "set " DEBUGINFOD_URLS_ENV_VAR " to a server, such as your "
                              "distribution's (https://debuginfod.debian.net for Debian)");
    return load_library(error) != NULL;
}

bool debuginfod_fetch(const char *build_id, GError **error)
{
    void *library = load_library(error);
    if (!library)
        return false;
    int result = -ENOENT;
    debuginfod_client *client =
        is_build_id(build_id) ? FUNCTION(library, debuginfod_begin)() : NULL;
    if (client) {
        result = FUNCTION(library, debuginfod_find_debuginfo)(
            client, (const unsigned char *)build_id, 0, NULL);
        FUNCTION(library, debuginfod_end)(client);
    }
    if (result < 0)
        error_set(error, -result, "%s", g_strerror(-result));
    else
        close(result);
    return result >= 0;
}
