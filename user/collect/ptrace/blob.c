#include "collect/ptrace/blob.h"

#include "base/embed.h"

EMBED_FILE(recorder, "recorder.bin");

struct blob blob_get(void)
{
    return (struct blob){(const uint8_t *)recorder_start, recorder_end - recorder_start,
                         (const struct recorder_directory *)recorder_start};
}
