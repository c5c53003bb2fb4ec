/* The tool's end of device_spool.h. For one thread at a time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "abi/announcement.h"
#include "abi/device_spool.h"

struct spool_file {
    uint64_t id, size;
    int fd;
    int error; /* of the first write that failed */
};

/* Says why some accesses are missing. */
__attribute__((format(printf, 1, 2))) void announce_gap(const char *format, ...);

/* Returns the most accesses that a launch may store, or 0 if none are wanted. */
uint64_t spool_open(void);
/* False for good once the collector has enough, or is gone. */
bool spool_is_wanted(void);

struct spool_file spool_begin(void);
void spool_write(struct spool_file *file, const void *bytes, size_t size);
/* Waits if the collector is far behind. Announces a gap if the file could not be written. */
void spool_send(struct spool_file *file, enum announcement what, uint64_t detail);
void spool_discard(struct spool_file *file);
