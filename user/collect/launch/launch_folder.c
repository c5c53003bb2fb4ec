#include "collect/launch/launch_folder.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/cleanup.h"
#include "process/procfs.h"

#define PREFIX "memtrace-launch-"
/* Locked while its memtrace lives. It holds the program's PID. */
#define LOCK_FILE "lock"

struct launch_folder {
    char *path;
    int lock;
    bool is_private; /* no other user can write to its parent */
};

/* Under sudo, this may be the sudo user. */
static uid_t file_user(void)
{
    return setfsuid(-1);
}

static int remove_entry(const char *path, G_GNUC_UNUSED const struct stat *status,
                        G_GNUC_UNUSED int type, struct FTW *place)
{
    if (place->level)
        remove(path);
    return 0;
}

static void clear(const char *path, bool frees_name)
{
    nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    if (frees_name)
        rmdir(path);
}

static int open_lock(const char *path, int flags)
{
    g_autofree char *file = g_build_filename(path, LOCK_FILE, NULL);
    return open(file, O_RDWR | O_NOFOLLOW | O_CLOEXEC | flags, 0600);
}

static bool is_abandoned(const char *path)
{
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != file_user())
        return false;
    OWNED_FD lock = open_lock(path, O_NONBLOCK);
    pid_t program;
    return read(lock, &program, sizeof program) == sizeof program &&
           flock(lock, LOCK_EX | LOCK_NB) == 0 && !procfs_live_thread(program);
}

static void clear_abandoned(const char *parent, bool is_private)
{
    g_autoptr(GDir) entries = g_dir_open(parent, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        g_autofree char *path = g_build_filename(parent, name, NULL);
        if (g_str_has_prefix(name, PREFIX) && is_abandoned(path))
            clear(path, is_private);
    }
}

struct launch_folder *launch_folder_new(const char *parent, pid_t program)
{
    g_autofree char *absolute = realpath(parent, NULL);
    struct statvfs mount;
    struct stat status;
    if (!absolute || strpbrk(absolute, ":$") || stat(absolute, &status) != 0 ||
        statvfs(absolute, &mount) != 0 || (mount.f_flag & ST_NOEXEC))
        return NULL;
    /* Its owner could put another folder in place of ours. */
    if (status.st_uid != file_user() && !(status.st_mode & S_ISVTX))
        return NULL;
    bool is_private = !(status.st_mode & S_IWOTH);
    clear_abandoned(absolute, is_private);

    g_autofree char *path = g_build_filename(absolute, PREFIX "XXXXXX", NULL);
    if (!g_mkdtemp_full(path, 0755))
        return NULL;
    /* With no PID, as on a file system without locks, it is never taken for abandoned. */
    int lock = open_lock(path, O_CREAT | O_EXCL);
    if (flock(lock, LOCK_EX) != 0 || write(lock, &program, sizeof program) != sizeof program)
        close_fd(&lock);
    struct launch_folder folder = {g_steal_pointer(&path), lock, is_private};
    return g_memdup2(&folder, sizeof folder);
}

const char *launch_folder_path(const struct launch_folder *folder)
{
    return folder->path;
}

void launch_folder_remove(struct launch_folder *folder, bool may_be_sought)
{
    /* First, as NFS keeps a removed file that is open, and so its folder. */
    close_fd(&folder->lock);
    clear(folder->path, folder->is_private || !may_be_sought);
    g_free(folder->path);
    g_free(folder);
}
