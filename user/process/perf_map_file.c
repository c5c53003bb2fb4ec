#include "process/perf_map_file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "base/cleanup.h"
#include "base/foreign_file.h"
#include "process/procfs.h"

#define FOLDER "/tmp"
/* The times here are in whole seconds. */
#define TIME_SLACK 2

struct perf_map_file {
    int folder;
    uint64_t pid; /* as the process knows it */
    uid_t owner;
    time_t earliest; /* an older file is from an earlier process with this PID */
};

static time_t start_of(const struct process_stat *process)
{
    struct timespec uptime;
    clock_gettime(CLOCK_BOOTTIME, &uptime);
    return time(NULL) - uptime.tv_sec + (time_t)process->start_time / sysconf(_SC_CLK_TCK);
}

/* The last number of a line of /proc/PID/status. */
static uint64_t last_field(const char *status, const char *key, uint64_t otherwise)
{
    const char *line = status ? strstr(status, key) : NULL;
    const char *tab = line ? memrchr(line, '\t', 1 + strcspn(line + 1, "\n")) : NULL;
    return tab ? strtoull(tab, NULL, 10) : otherwise;
}

struct perf_map_file *perf_map_file_new(pid_t pid)
{
    struct process_stat process = {0};
    pid_t thread = procfs_live_thread(pid);
    OWNED_FD root = thread ? procfs_open(thread, "root", O_PATH) : -1;
    g_autofree char *status = root >= 0 ? procfs_read(thread, "status", NULL) : NULL;
    if (!procfs_stat(pid, &process))
        procfs_stat(getpid(), &process);

    struct perf_map_file *file = g_new(struct perf_map_file, 1);
    *file = (struct perf_map_file){
        .folder = foreign_file_locate(root, FOLDER),
        .pid = last_field(status, "\nNStgid:", pid),
        .owner = last_field(status, "\nUid:", geteuid()),
        .earliest = start_of(&process) - TIME_SLACK,
    };
    return file;
}

void perf_map_file_free(struct perf_map_file *file)
{
    close_fd(&file->folder);
    g_free(file);
}

FILE *perf_map_file_open(const struct perf_map_file *file)
{
    g_autofree char *name = g_strdup_printf("perf-%" G_GUINT64_FORMAT ".map", file->pid);
    OWNED_FD located = openat(file->folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (located < 0 || fstat(located, &status) != 0 || status.st_mtime < file->earliest)
        return NULL;
    /* Anybody can put a file there. Root's may be from before the process gave up its rights. */
    if (status.st_uid != file->owner && (status.st_uid || !(status.st_mode & S_IROTH)))
        return NULL;
    OWNED_FD fd = foreign_file_open(located);
    FILE *stream = fd >= 0 ? fdopen(fd, "r") : NULL;
    if (stream)
        g_steal_fd(&fd);
    return stream;
}
