/*
 * The memory that a snapshot examines: of a stopped process, a frozen copy, a running process or a
 * core file. Nothing that is read from it can be trusted. For one thread at a time.
 */
#pragma once

#include "base/arrays.h"
#include "process/page_scan.h"
#include "process/page_states.h"
#include "snapshot/model/module_file.h"
#include "thread/registers.h"

/*
 * Compilers use vector registers to move pointers. This is enough for sixteen of 256 bits, or for
 * 32 of 128.
 */
#define VECTOR_WORDS 64

struct stopped_thread {
    pid_t tid;
    struct thread_registers registers;
    uint64_t vector_words[VECTOR_WORDS];
    bool is_exiting; /* it is ending the process, and its exit handlers have run */
};

struct loaded_module {
    struct module_file *file;
    uint64_t bias;
    uint64_t start, end;           /* of all its segments, at run time */
    uint64_t data_start, data_end; /* of the writable ones */
    bool is_program;
};

struct address_space;

struct address_space_class {
    /* Returns how many of the first bytes could be read. */
    size_t (*read)(struct address_space *space, uint64_t address, void *bytes, size_t size);
    /* Releases what the source holds, but not `space`; or NULL. */
    void (*close)(struct address_space *space);
};

struct address_space {
    const struct address_space_class *class;
    void *source;

    /* The source fills in these. */
    pid_t pid;
    uint64_t page_bytes;    /* this kernel's, unless a core file says otherwise */
    bool is_running;        /* the memory changes as it is read, and `threads` is old or empty */
    bool is_cut_off;        /* it is a core file that lacks its end */
    char *doubt;            /* why a pointer may be missed, to follow "as"; or NULL */
    uint64_t pause;         /* of the process, in nanoseconds */
    uint64_t stopped_since; /* if it is still stopped, in place of `pause`; or 0 */
    bool is_in_allocator;   /* a thread is, so lists that are half changed are no sign of damage */
    const char *failure;    /* set by a read that finds the memory gone, which voids the results */
    bool has_executed;      /* it is known to have called exec since its fork */
    uint64_t start_brk, start_stack; /* 0 if not known */
    GArray *regions;                 /* struct region, in rising order */
    GArray *code;                 /* struct code_range, in rising order; the modules outlast it */
    const struct module *program; /* or NULL */
    GArray *threads;              /* struct stopped_thread */
    GArray *own_spans;            /* struct address_span: what memtrace added to the process */
    GArray *kernel_words;    /* uint64_t: what the kernel keeps for the program, as epoll's data */
    struct page_scan *pages; /* the touched ones; NULL if any may be read */
    struct page_states *page_states; /* of the process itself, not of a copy; or NULL */

    GArray *modules; /* struct loaded_module, in rising order; see address_space_load_modules() */
    struct page_cache *cache;
};

/* With empty arrays, but for `regions` and `code`. */
struct address_space *address_space_new(const struct address_space_class *class, void *source);
void address_space_free(struct address_space *space);
DEFINE_OWNED(address_space, address_space_free)

void address_space_load_modules(struct address_space *space, struct module_files *files);
/* NULL if none holds the address. */
const struct loaded_module *address_space_module(const struct address_space *space,
                                                 uint64_t address);

/* For small reads, through a cache. False, with zeros, if any byte cannot be read. */
bool address_space_read(struct address_space *space, uint64_t address, void *bytes, size_t size);
/* 0 if it cannot be read. */
uint64_t address_space_word(struct address_space *space, uint64_t address);

/*
 * Reads in rising order, a piece at a time. Anonymous and shared pages that were never touched are
 * left alone, as reading them would take memory. Start it as {space}, and clear it.
 */
struct memory_reader {
    struct address_space *space;
    uint64_t limit; /* it reads no further ahead than this; 0 for the region's end */
    uint64_t start, end;
    uint64_t *words; /* of [start, end); NULL if those were never touched, or cannot be read */
    uint64_t unread_bytes; /* of anonymous memory that was touched, and could not be read */
    uint64_t *buffer;
};

void memory_reader_clear(struct memory_reader *reader);
/* Moves to a piece that holds `address`, which is aligned to 8 and not in the last page. */
void memory_reader_fill(struct memory_reader *reader, uint64_t address);

/* The words from `address` to `reader->end`; NULL as for `words`. */
static inline const uint64_t *memory_reader_at(struct memory_reader *reader, uint64_t address)
{
    if (G_UNLIKELY(address < reader->start || address >= reader->end))
        memory_reader_fill(reader, address);
    return reader->words ? reader->words + (address - reader->start) / 8 : NULL;
}
