#include "snapshot/capture/live_memory.h"

#include <fcntl.h>
#include <string.h>

#include "base/numbers.h"
#include "snapshot/model/devices.h"

/* Memory that is not read through the descriptor. */
struct piece {
    uint64_t start, end;
    uint8_t *bytes; /* NULL for a device's */
};

struct live_memory {
    int memory_fd;
    struct frozen_copy *copy; /* or NULL */
    GArray *pieces;           /* in rising order */
    bool is_all_saved;
};

/* Of an array of structs that begin as struct address_span, the first that ends after `address`. */
static guint first_ending_after(GArray *spans, uint64_t address)
{
    guint low = 0, high = spans->len, size = g_array_get_element_size(spans);
    while (low < high) {
        guint middle = low + (high - low) / 2;
        uint64_t end;
        memcpy(&end, spans->data + (size_t)middle * size + offsetof(struct address_span, end),
               sizeof end);
        if (end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/*
 * Not by process_vm_readv, which pins the pages: that unshares each one that a fork has shared, and
 * so takes as much memory as it reads.
 */
static size_t read_process(struct address_space *space, uint64_t address, void *bytes, size_t size)
{
    const struct live_memory *memory = space->source;
    int fd = memory->copy ? frozen_copy_memory_fd(memory->copy) : memory->memory_fd;
    ssize_t got = pread(fd, bytes, size, (off_t)address);
    /* The file is empty once the address space is gone. */
    if (!got && !memory->is_all_saved)
        space->failure = !memory->copy ? "the process has ended, or executed another program"
                         : frozen_copy_was_dropped(memory->copy)
                             ? "its copy was dropped, to leave the program the remaining memory"
                             : "its copy was killed";
    return MAX(got, 0);
}

static size_t read_memory(struct address_space *space, uint64_t address, void *bytes, size_t size)
{
    GArray *pieces = ((struct live_memory *)space->source)->pieces;
    size_t done = 0;
    for (size_t part = 1; part && done < size; done += part) {
        uint64_t at = address + done;
        guint index = first_ending_after(pieces, at);
        const struct piece *next =
            index < pieces->len ? &g_array_index(pieces, struct piece, index) : NULL;
        uint8_t *to = (uint8_t *)bytes + done;
        if (!next || at < next->start) {
            part = read_process(space, at, to, MIN(size - done, next ? next->start - at : size));
        } else if (next->bytes) {
            part = MIN(size - done, next->end - at);
            memcpy(to, next->bytes + (at - next->start), part);
        } else {
            part = 0;
        }
    }
    return done;
}

static void close_memory(struct address_space *space)
{
    struct live_memory *memory = space->source;
    g_clear_pointer(&memory->copy, frozen_copy_free);
    close_fd(&memory->memory_fd);
    FOR_EACH_IN (struct piece, piece, memory->pieces)
        g_free(piece->bytes);
    g_array_unref(memory->pieces);
    g_free(memory);
}

struct address_space *live_memory_new(const struct tracee *tracee, GArray *regions)
{
    static const struct address_space_class CLASS = {read_memory, close_memory};
    struct live_memory *memory = g_new(struct live_memory, 1);
    *memory = (struct live_memory){.memory_fd = fcntl(tracee->memory_fd, F_DUPFD_CLOEXEC, 0),
                                   .pieces = g_array_new(FALSE, FALSE, sizeof(struct piece))};
    FOR_EACH_IN (const struct region, region, regions)
        if (region_is_device(region))
            g_array_append_vals(memory->pieces, &(struct piece){region->start, region->end, NULL},
                                1);
    struct address_space *space = address_space_new(&CLASS, memory);
    space->regions = regions;
    return space;
}

static uint64_t add_span(GArray *spans, uint64_t start, uint64_t end)
{
    if (start < end)
        g_array_append_vals(spans, &(struct address_span){start, end}, 1);
    return excess(end, start);
}

static uint64_t add_runs(GArray *spans, GArray *runs, uint64_t start, uint64_t end)
{
    uint64_t size = 0;
    for (guint i = first_ending_after(runs, start); i < runs->len; i++) {
        const struct page_run *run = &g_array_index(runs, struct page_run, i);
        if (run->start >= end)
            break;
        size += add_span(spans, MAX(start, run->start), MIN(end, run->end));
    }
    return size;
}

uint64_t live_memory_find_touched(const struct address_space *space, const struct region *region,
                                  GArray *spans)
{
    FOR_EACH_IN (const struct address_span, own, space->own_spans)
        if (own->start <= region->start && region->end <= own->end)
            return 0;
    if (region_is_device(region))
        return 0;
    if (region->inode && !region->shared)
        return add_span(spans, region->start, region->end);
    const struct page_scan *pages = space->pages;
    return add_runs(spans, pages->resident, region->start, region->end) +
           add_runs(spans, pages->skipped, region->start, region->end) +
           add_span(spans, MAX(region->start, pages->position), region->end);
}

static int compare_pieces(const void *left, const void *right)
{
    return COMPARE(((const struct piece *)left)->start, ((const struct piece *)right)->start);
}

void live_memory_save(struct address_space *space, const GArray *spans, bool is_all)
{
    struct live_memory *memory = space->source;
    FOR_EACH_IN (const struct address_span, span, spans) {
        uint8_t *bytes = g_malloc(span->end - span->start);
        size_t size = read_process(space, span->start, bytes, span->end - span->start);
        if (size)
            g_array_append_vals(memory->pieces,
                                &(struct piece){span->start, span->start + size, bytes}, 1);
        else
            g_free(bytes);
    }
    g_array_sort(memory->pieces, compare_pieces);
    memory->is_all_saved = is_all;
}

void live_memory_use_copy(struct address_space *space, struct frozen_copy *copy)
{
    ((struct live_memory *)space->source)->copy = copy;
}
