#include "output/output_file.h"

#include <fcntl.h>

static const char *_Atomic open_draft;

/* Sets `error` only where `fill` does; otherwise errno has the cause. */
static bool complete(const char *path, int fd, draft_filler *fill, void *context, GError **error)
{
    struct draft draft = {path, fdopen(fd, "w")};
    if (!draft.stream) {
        close_fd(&fd);
        return false;
    }
    bool written = fill(&draft, context, error) && !ferror(draft.stream);
    return fclose(draft.stream) == 0 && written;
}

bool output_file_fill(const char *path, draft_filler *fill, void *context, GError **error)
{
    g_autofree char *draft = g_strconcat(path, ".XXXXXX", NULL);
    g_autoptr(GError) own = NULL;
    int fd = g_mkstemp_full(draft, O_WRONLY | O_CLOEXEC, 0600);
    open_draft = fd >= 0 ? draft : NULL;
    bool is_written =
        fd >= 0 && complete(draft, fd, fill, context, &own) && rename(draft, path) == 0;
    open_draft = NULL;
    if (is_written)
        return true;
    int cause = errno;
    if (fd >= 0)
        unlink(draft);
    if (own)
        return failure(error, "cannot write %s: %s", path, own->message);
    error_set(error, cause, "cannot write %s: %s; %s", path, g_strerror(cause),
              cause == ENOSPC || cause == EDQUOT
                  ? "free some space, or copy the session to another disk"
                  : "copy the session to a folder that you can write to");
    return false;
}

void output_file_abandon(void)
{
    const char *draft = open_draft;
    if (draft)
        unlink(draft);
}
