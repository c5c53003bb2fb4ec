/* The headers and notes of an ELF core file, as the kernel and gdb's gcore write it. */
#pragma once

#include "snapshot/model/address_space.h"

struct core_segment {
    uint64_t start, end;
    uint64_t offset;  /* in the core file */
    uint64_t dumped;  /* how many of its first bytes were to be written */
    uint64_t present; /* and how many of those the file has */
    uint32_t flags;   /* PF_R, PF_W and PF_X */
};

struct core_mapping {
    uint64_t start, end, offset;
    const char *path;
};

struct core_file {
    int fd;
    uint64_t size, whole_size; /* which is larger if it was cut off */
    GArray *segments;          /* struct core_segment; disjoint and in rising order */
    GArray *mappings;          /* struct core_mapping, of files; the same */
    GArray *threads;           /* struct stopped_thread */
    bool is_damaged;           /* some headers or notes made no sense, and were left out */
    bool is_kernels;           /* so it has a segment for each mapping, dumped or not */
    uint64_t page_bytes;       /* this kernel's, if no note says */

    /* These are 0 or empty without their notes. */
    pid_t pid;
    const char *name, *command_line;
    uint64_t entry, vdso, stack_address; /* the last lies in the main thread's stack */
    GStringChunk *texts;
};

/* The error says what else the file is, and what to do about it. */
struct core_file *core_file_open(const char *path, GError **error);
void core_file_free(struct core_file *core);
DEFINE_OWNED(core_file, core_file_free)

/* NULL if none holds the address. */
const struct core_segment *core_file_segment(const struct core_file *core, uint64_t address);
/* Within one segment. Returns how many of the first bytes the file has. */
size_t core_file_read(const struct core_file *core, uint64_t address, void *bytes, size_t size);
