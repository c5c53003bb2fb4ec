#include "output/output_file.h"

#include <fcntl.h>

static bool fill(int fd, tables_writer *write, const GPtrArray *tables)
{
    FILE *stream = fdopen(fd, "w");
    if (!stream) {
        close_fd(&fd);
        return false;
    }
    write(stream, tables);
    bool written = !ferror(stream);
    return fclose(stream) == 0 && written;
}

bool output_file_write(const char *path, tables_writer *write, const GPtrArray *tables,
                       GError **error)
{
    g_autofree char *draft = g_strconcat(path, ".XXXXXX", NULL);
    int fd = g_mkstemp_full(draft, O_WRONLY | O_CLOEXEC, 0600);
    if (fd >= 0 && fill(fd, write, tables) && rename(draft, path) == 0)
        return true;
    int cause = errno;
    if (fd >= 0)
        unlink(draft);
    error_set(error, cause, "cannot write %s: %s; %s", path, g_strerror(cause),
              cause == ENOSPC || cause == EDQUOT
                  ? "free some space, or copy the session to another disk"
                  : "copy the session to a folder that you can write to");
    return false;
}
