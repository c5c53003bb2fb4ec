#include "checkpoint/trim.h"

#include <fcntl.h>

#include "checkpoint/condense.h"
#include "session/folder.h"

/* The share of --keep SIZE for the history, and the bytes for it under --keep DURATION. */
#define HISTORY_SHARE 8
#define HISTORY_BYTES (8 * MIB)
/* A checkpoint is written again only to drop this share of its size, so the work stays linear. */
#define MIN_DROPPED_SHARE 4

static const struct segment_file *segment_at(const GArray *segments, guint index)
{
    return &g_array_index(segments, struct segment_file, index);
}

static uint64_t checkpoint_size(const GArray *segments)
{
    return segment_at(segments, 0)->is_checkpoint ? segment_at(segments, 0)->size : 0;
}

/* The old checkpoint and the new one exist together, while the last segment fills. */
static uint64_t fixed_size(const GArray *segments, struct keep keep)
{
    return 2 * checkpoint_size(segments) + keep.size / SEGMENTS_KEPT;
}

/* The index of the first segment to keep; or 0 if none is to go. */
static guint choose_first(const GArray *segments, struct keep keep)
{
    guint oldest = segment_at(segments, 0)->is_checkpoint, first = segments->len - 1;
    uint64_t now = segment_at(segments, first)->start.time;
    /* There must still be room when the last segment is full, and the next trimming begins. */
    uint64_t size = fixed_size(segments, keep), dropped = 0;
    for (; first > oldest; first--) {
        size += segment_at(segments, first - 1)->size;
        if (keep.size ? size > keep.size
                      : now - segment_at(segments, first)->start.time >= keep.duration)
            break;
    }
    for (guint i = oldest; i < first; i++)
        dropped += segment_at(segments, i)->size;
    return first > oldest && dropped >= checkpoint_size(segments) / MIN_DROPPED_SHARE ? first : 0;
}

static bool replace(struct session_reader *reader, guint first, const char *session, int folder,
                    struct keep keep, GError **error)
{
    int file = checkpoint_file_begin(folder);
    if (file < 0)
        return session_folder_failure(session, error);
    OWNED(session_writer) *writer = session_writer_adopt(file, session);
    uint32_t number = segment_at(session_reader_segments(reader), first)->number;
    bool is_done =
        condense(reader, first, keep.size ? keep.size / HISTORY_SHARE : HISTORY_BYTES, writer,
                 error) &&
        (checkpoint_file_commit(folder, file, number) || session_folder_failure(session, error));
    if (!is_done)
        segments_remove_before(folder, 0);
    return is_done;
}

bool session_trim(const char *session, struct keep keep, uint64_t *needed, GError **error)
{
    *needed = 0;
    OWNED_FD folder = open(session, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return failure_errno(error, "cannot open the session %s", session);
    OWNED(session_reader) *reader = session_reader_open(session, error);
    if (!reader)
        return false;
    const GArray *segments = session_reader_segments(reader);
    if (!segment_at(segments, 0)->number)
        return failure(error, "%s was not recorded with --keep", session);
    *needed = fixed_size(segments, keep);
    guint first = choose_first(segments, keep);
    return !first || replace(reader, first, session, folder, keep, error);
}
