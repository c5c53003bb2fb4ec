#include "target/cuda/spool.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "target/library/announce.h"

#define MAX_UNREAD_BYTES (32 << 20)
#define SPOOL_TIMEOUT_MS 10000

/* No descriptor stays open, as the program may close or reuse it. */
static char folder[PATH_MAX - 32];
static uint64_t next_id, limit, unread_bytes;
static bool is_wanted;

void announce_gap(const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memtrace_announce_stackless(ANNOUNCE_DEVICE_GAP, BY_MEMTRACE, text, 0, 0, 0);
}

static int open_limit(void)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" SPOOL_LIMIT_FILE, folder);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        announce_gap("the tool cannot read its settings: %m");
    return file;
}

uint64_t spool_open(void)
{
    Dl_info own;
    const char *slash = dladdr(folder, &own) ? strrchr(own.dli_fname, '/') : NULL;
    if (!slash)
        return 0;
    snprintf(folder, sizeof folder, "%.*s/" SPOOL_FOLDER, (int)(slash - own.dli_fname),
             own.dli_fname);
    /* All processes share the folder. glibc has getrandom() only from 2.25. */
    if (syscall(SYS_getrandom, &next_id, sizeof next_id, GRND_NONBLOCK) < 0)
        next_id = (uint64_t)getpid() << 32;
    int file = open_limit();
    if (file < 0)
        return 0;
    is_wanted = read(file, &limit, sizeof limit) == sizeof limit;
    close(file);
    return spool_is_wanted() ? limit : 0;
}

bool spool_is_wanted(void)
{
    int file = is_wanted ? open_limit() : -1;
    is_wanted = file >= 0 && flock(file, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (file >= 0)
        close(file);
    return is_wanted;
}

static const char *path_of(const struct spool_file *file)
{
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" SPOOL_FILE_FORMAT, folder, file->id);
    return path;
}

struct spool_file spool_begin(void)
{
    struct spool_file file = {.id = next_id++};
    file.fd = open(path_of(&file), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    file.error = file.fd < 0 ? errno : 0;
    return file;
}

void spool_write(struct spool_file *file, const void *bytes, size_t size)
{
    /* Past this limit, the program would get SIGXFSZ. */
    struct rlimit largest;
    file->size += size;
    if (!file->error && getrlimit(RLIMIT_FSIZE, &largest) == 0 && file->size > largest.rlim_cur)
        file->error = EFBIG;
    for (size_t done = 0; done < size && !file->error;) {
        ssize_t written = write(file->fd, (const char *)bytes + done, size - done);
        if (written >= 0)
            done += written;
        else if (errno != EINTR)
            file->error = errno;
    }
}

void spool_discard(struct spool_file *file)
{
    if (file->fd < 0)
        return;
    close(file->fd);
    unlink(path_of(file));
}

static void await_collector(const struct spool_file *file)
{
    for (int waited = 0; access(path_of(file), F_OK) == 0 && spool_is_wanted(); waited++) {
        if (waited == SPOOL_TIMEOUT_MS) {
            announce_gap("memtrace did not take them within %d s", SPOOL_TIMEOUT_MS / 1000);
            is_wanted = false;
        }
        usleep(1000);
    }
    unread_bytes = 0;
}

void spool_send(struct spool_file *file, enum announcement what, uint64_t detail)
{
    if (file->error) {
        announce_gap("a temporary file could not be written: %s", strerror(file->error));
        spool_discard(file);
        return;
    }
    close(file->fd);
    memtrace_announce_stackless(what, BY_MEMTRACE, NULL, file->id, 0, detail);
    unread_bytes += file->size;
    if (unread_bytes >= MAX_UNREAD_BYTES || unread_bytes >= limit * sizeof(struct device_access))
        await_collector(file);
}
