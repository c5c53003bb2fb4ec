#include "process/new_code.h"

#include <fcntl.h>
#include <link.h>
#include <string.h>

#include "abi/control.h"
#include "base/units.h"
#include "process/tracee.h"

/* With fewer ranges of code, all of the file is read as quickly. */
#define MIN_RANGES 16
/* The list is the program's to damage. */
#define MAX_OBJECTS 16384
/* The kernel formats only as many lines as a read asks for. */
#define FIRST_READ 1024

void new_code_clear(struct new_code *state)
{
    g_clear_pointer(&state->counted, g_array_unref);
    state->last_object = 0;
    close_fd(&state->status_fd);
    close_fd(&state->maps_fd);
}

/* Moves to the end of the list. Returns an address above the code of those passed; or 0. */
static uint64_t follow_list(struct tracee *tracee, uint64_t first)
{
    uint64_t *last = &tracee->new_code.last_object, at = *last ?: first, before = 0, highest = 0;
    *last = 0;
    for (unsigned count = 0; at; count++) {
        struct link_map object;
        if (count == MAX_OBJECTS || !tracee_read(tracee, at, &object, sizeof object) ||
            (count && (uint64_t)object.l_prev != before))
            return 0;
        if (count)
            highest = MAX(highest, (uint64_t)object.l_ld);
        before = at;
        at = (uint64_t)object.l_next;
    }
    *last = before;
    return highest;
}

/* 0 unless objects have been added to the list, and none removed. */
static uint64_t bound_new_objects(struct tracee *tracee, bool in_loader)
{
    struct r_debug loader;
    if (!in_loader || tracee->code->len < MIN_RANGES || !tracee->loader_debug ||
        !tracee_read(tracee, tracee->loader_debug, &loader, sizeof loader) ||
        loader.r_state == RT_DELETE) {
        new_code_clear(&tracee->new_code);
        return 0;
    }
    if (loader.r_state != RT_CONSISTENT)
        return 0;
    bool knows_end = tracee->new_code.last_object;
    uint64_t highest = follow_list(tracee, (uint64_t)loader.r_map);
    return knows_end ? highest : 0;
}

/* As the kernel counts for VmExe and VmLib. [vsyscall] is not the process's own. */
static bool is_counted(const struct region *region)
{
    return region->executable && !region->writable && (int64_t)region->start >= 0;
}

static uint64_t read_total(int status_fd)
{
    g_autofree char *status = procfs_read_again(status_fd);
    return (procfs_field(status, "VmExe", 10) + procfs_field(status, "VmLib", 10)) * KIB;
}

/* Returns how many of the counted spans begin below `limit`, and gives the bytes of the others. */
static guint split_counted(const struct new_code *state, uint64_t limit, uint64_t *bytes_above)
{
    *bytes_above = state->counted_bytes;
    guint count = 0;
    for (; count < state->counted->len; count++) {
        const struct address_span *span =
            &g_array_index(state->counted, struct address_span, count);
        if (span->start >= limit)
            break;
        *bytes_above -= span->end - span->start;
    }
    return count;
}

static bool is_enough(const struct tracee *tracee, const GArray *regions, uint64_t bound,
                      uint64_t total, uint64_t *limit)
{
    uint64_t end = 0, bytes = 0, bytes_above;
    for (guint i = 0; i < regions->len; i++) {
        const struct region *region = &g_array_index(regions, struct region, i);
        end = region->end;
        bytes += is_counted(region) ? region->end - region->start : 0;
    }
    /* A range that was split is judged by all of its parts. */
    const struct code_range *next = code_range_at(tracee->code, end);
    split_counted(&tracee->new_code, end, &bytes_above);
    if (end <= bound || (next && next->start < end) || bytes + bytes_above != total)
        return false;
    *limit = end;
    return true;
}

/* NULL if the file cannot be read. It leaves `*limit` alone if it has read all. */
static GArray *read_lowest(struct tracee *tracee, uint64_t bound, uint64_t *limit)
{
    struct new_code *state = &tracee->new_code;
    if (state->status_fd < 0)
        state->status_fd = procfs_open(tracee->anchor, "status", O_RDONLY);
    if (state->maps_fd < 0)
        state->maps_fd = procfs_open(tracee->anchor, "maps", O_RDONLY);
    uint64_t total = read_total(state->status_fd);
    if (!total || lseek(state->maps_fd, 0, SEEK_SET) != 0)
        return NULL;
    g_autoptr(GArray) regions = procfs_regions_new();
    g_autoptr(GString) text = g_string_new(NULL);
    do {
        size_t kept = text->len, size = MAX(FIRST_READ, regions->len * sizeof(struct region));
        ssize_t got = read(state->maps_fd, g_string_set_size(text, kept + size)->str + kept, size);
        if (got <= 0)
            return got == 0 && regions->len ? g_steal_pointer(&regions) : NULL;
        g_string_truncate(text, kept + got);
        g_string_erase(text, 0, (gssize)procfs_add_regions(regions, text->str));
    } while (!is_enough(tracee, regions, bound, total, limit));
    return g_steal_pointer(&regions);
}

static void remember(struct new_code *state, const GArray *regions, uint64_t limit)
{
    if (!state->counted) {
        state->counted = g_array_new(FALSE, FALSE, sizeof(struct address_span));
        state->counted_bytes = 0;
    }
    uint64_t bytes;
    guint replaced = split_counted(state, limit, &bytes);
    g_autoptr(GArray) spans = g_array_new(FALSE, FALSE, sizeof(struct address_span));
    for (guint i = 0; i < regions->len; i++) {
        const struct region *region = &g_array_index(regions, struct region, i);
        struct address_span span = {region->start, region->end};
        if (!is_counted(region))
            continue;
        g_array_append_val(spans, span);
        bytes += span.end - span.start;
    }
    g_array_remove_range(state->counted, 0, replaced);
    g_array_prepend_vals(state->counted, spans->data, spans->len);
    state->counted_bytes = bytes;
}

GArray *new_code_read(struct tracee *tracee, bool in_loader, uint64_t *limit)
{
    struct new_code *state = &tracee->new_code;
    *limit = UINT64_MAX;
    uint64_t bound = bound_new_objects(tracee, in_loader);
    GArray *regions = bound && state->counted ? read_lowest(tracee, bound, limit) : NULL;
    if (!regions) {
        /* They may be of a thread that has exited. */
        close_fd(&state->status_fd);
        close_fd(&state->maps_fd);
        regions = tracee_regions(tracee);
    }
    if (regions && state->last_object)
        remember(state, regions, *limit);
    else
        new_code_clear(state);
    return regions;
}
