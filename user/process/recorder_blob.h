/* The recorder's code, as it is copied into a process. */
#pragma once

#include <stddef.h>

#include "abi/recorder_memory.h"
#include "binary/elf_file.h"

#define RECORDER_ALIGNMENT 64

struct blob {
    const uint8_t *bytes;
    size_t size;
    const struct recorder_directory *directory;
};

struct blob blob_get(void);
/* With its symbols and unwind rules, and linked at address 0; or NULL. It lasts for the run. */
struct elf_file *blob_file(void);
/* The same, as a handle that another thread may use. */
struct elf_file *blob_file_new(void);
