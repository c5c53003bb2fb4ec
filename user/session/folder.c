#include "session/folder.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/sudo_user.h"
#include "session/format.h"
#include "session/segments.h"

#define MAX_APPLICATION 64

bool session_folder_failure(const char *path, GError **error)
{
    int code = errno;
    bool full = code == ENOSPC || code == EDQUOT;
    const char *fix = full            ? "free some space, or choose another folder with -o"
                      : code == EFBIG ? "raise 'ulimit -f', or choose another folder with -o"
                                      : "choose a folder that you can write to with -o";
    error_set(error, code, "cannot write the session in %s: %s; %s", path, g_strerror(code), fix);
    return false;
}

static char *folder_stem(const char *parent, const char *application)
{
    g_autofree char *safe = g_path_get_basename(application);
    g_strcanon(safe, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "+-._", '_');
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    g_autofree char *date = g_date_time_format(now, "%Y%m%d_%H%M%S");
    g_autofree char *name = g_strdup_printf("memtrace-%.*s-%s", MAX_APPLICATION, safe, date);
    return g_build_filename(parent, name, NULL);
}

/* mkdir() is atomic, also between hosts on a shared file system, so it decides who has a name. */
static char *make_folder(const char *parent, const char *application)
{
    if (g_mkdir_with_parents(parent, 0777) != 0)
        return NULL;
    g_autofree char *stem = folder_stem(parent, application);
    for (unsigned attempt = 1;; attempt++) {
        g_autofree char *path =
            attempt == 1 ? g_strdup(stem) : g_strdup_printf("%s-%u", stem, attempt);
        if (mkdir(path, 0700) == 0)
            return g_steal_pointer(&path);
        if (errno != EEXIST)
            return NULL;
    }
}

static int make_file(const char *path)
{
    OWNED_FD folder = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0)
        return -1;
    return openat(folder, SESSION_FILE,
                  O_WRONLY | O_APPEND | O_CREAT | O_EXCL | O_NOFOLLOW | O_CLOEXEC, 0600);
}

int session_folder_create(const char *parent, const char *application, char **path, GError **error)
{
    sudo_user_files_begin();
    *path = make_folder(parent, application);
    int file = *path ? make_file(*path) : -1;
    if (file < 0)
        session_folder_failure(parent, error);
    if (file < 0 && *path)
        rmdir(*path);
    sudo_user_files_end();
    return file;
}

void session_folder_remove(const char *path)
{
    sudo_user_files_begin();
    OWNED_FD folder = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    segments_remove_before(folder, UINT32_MAX);
    unlinkat(folder, SESSION_FILE, 0);
    rmdir(path);
    sudo_user_files_end();
}
