#include "process/recorder_blob.h"

#include "common/embed.h"

EMBED_FILE(recorder, "recorder.bin");
EMBED_FILE(recorder_elf, "recorder.elf");

struct blob blob_get(void)
{
    return (struct blob){(const uint8_t *)recorder_start, recorder_end - recorder_start,
                         (const struct recorder_directory *)recorder_start};
}

struct elf_file *blob_file_new(void)
{
    return elf_file_from_memory(recorder_elf_start, recorder_elf_end - recorder_elf_start,
                                "the recorder", NULL);
}

struct elf_file *blob_file(void)
{
    static struct elf_file *file;
    if (!file)
        file = blob_file_new();
    return file;
}
