#include "process/trapped_pages.h"

#include <string.h>

#include "abi/trap.h"
#include "base/arrays.h"

static struct trapped_pages *read_pages(const struct tracee *tracee)
{
    struct trapper_directory directory;
    g_autofree struct trapped_pages *pages = g_new(struct trapped_pages, 1);
    bool is_read = tracee_read(tracee, tracee->trapper, &directory, sizeof directory) &&
                   tracee_read(tracee, tracee->trapper + directory.pages, pages, sizeof *pages);
    return is_read && pages->count <= MAX_TRAPPED_RUNS ? g_steal_pointer(&pages) : NULL;
}

static bool continues(const struct region *last, const struct region *next)
{
    return last->end == next->start && last->inode == next->inode &&
           (!last->inode || last->offset + (last->end - last->start) == next->offset) &&
           last->writable && next->writable && last->executable == next->executable &&
           last->shared == next->shared && !strcmp(last->path, next->path);
}

static void add_part(GArray *regions, struct region part, uint64_t start, uint64_t end,
                     bool is_trapped, bool may_join)
{
    part.offset += part.inode ? start - part.start : 0;
    part.start = start;
    part.end = end;
    part.accessible |= is_trapped;
    part.writable |= is_trapped;
    struct region *last =
        regions->len ? &g_array_index(regions, struct region, regions->len - 1) : NULL;
    if (may_join && last && continues(last, &part)) {
        last->end = end;
        return;
    }
    part.path = g_strdup(part.path);
    g_array_append_val(regions, part);
}

GArray *trapped_pages_hide(const struct tracee *tracee, GArray *regions)
{
    g_autofree struct trapped_pages *pages = regions && tracee->trapper ? read_pages(tracee) : NULL;
    if (!pages)
        return regions;
    GArray *plain = procfs_regions_new();
    const struct address_span *run = pages->runs, *runs_end = run + pages->count;
    bool was_trapped = false;
    /* A closed page may have merged with a guard page, so regions are both split and joined. */
    FOR_EACH_IN (const struct region, region, regions) {
        for (uint64_t at = region->start, end; at < region->end; at = end) {
            while (run < runs_end && run->end <= at)
                run++;
            bool is_trapped = run < runs_end && run->start <= at;
            end = run == runs_end ? region->end
                                  : MIN(region->end, is_trapped ? run->end : run->start);
            add_part(plain, *region, at, end, is_trapped, is_trapped || was_trapped);
            was_trapped = is_trapped;
        }
    }
    g_array_unref(regions);
    return plain;
}
