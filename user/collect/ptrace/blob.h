/* The recorder's code, as it is copied into a process. */
#pragma once

#include <stddef.h>

#include "recorder_memory.h"

#define RECORDER_ALIGNMENT 64

struct blob {
    const uint8_t *bytes;
    size_t size;
    const struct recorder_directory *directory;
};

struct blob blob_get(void);
