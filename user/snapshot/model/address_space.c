#include "snapshot/model/address_space.h"

#include <string.h>

#include "base/numbers.h"
#include "base/units.h"
#include "machine/constants.h"

#define CACHED_PAGES 1024
/* Small enough to stay in the processor's cache while it is scanned. */
#define PIECE_BYTES (128 * KIB)

struct page_cache {
    uint64_t tags[CACHED_PAGES]; /* the page's number plus 1 */
    bool is_readable[CACHED_PAGES];
    uint8_t pages[CACHED_PAGES][MIN_PAGE_BYTES];
};

struct address_space *address_space_new(const struct address_space_class *class, void *source)
{
    struct address_space *space = g_new(struct address_space, 1);
    *space = (struct address_space){
        .class = class,
        .source = source,
        .page_bytes = PAGE_BYTES,
        .threads = g_array_new(FALSE, TRUE, sizeof(struct stopped_thread)),
        .own_spans = g_array_new(FALSE, FALSE, sizeof(struct address_span)),
        .kernel_words = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
        .modules = g_array_new(FALSE, FALSE, sizeof(struct loaded_module)),
        .cache = g_malloc(sizeof(struct page_cache)),
    };
    memset(space->cache->tags, 0, sizeof space->cache->tags);
    return space;
}

void address_space_free(struct address_space *space)
{
    if (space->class->close)
        space->class->close(space);
    g_clear_pointer(&space->regions, g_array_unref);
    g_clear_pointer(&space->code, g_array_unref);
    g_clear_pointer(&space->pages, page_scan_unref);
    g_clear_pointer(&space->page_states, page_states_free);
    g_array_unref(space->threads);
    g_array_unref(space->own_spans);
    g_array_unref(space->kernel_words);
    g_array_unref(space->modules);
    g_free(space->doubt);
    g_free(space->cache);
    g_free(space);
}

void address_space_load_modules(struct address_space *space, struct module_files *files)
{
    g_array_set_size(space->modules, 0);
    FOR_EACH_IN (const struct code_range, range, space->code) {
        struct loaded_module loaded = {
            .file = range->module ? module_files_get(files, range->module) : NULL,
            .bias = range->bias,
            .is_program = range->module == space->program,
        };
        if (!loaded.file || address_space_module(space, range->start))
            continue;
        elf_file_extent(loaded.file->elf, &loaded.start, &loaded.end);
        elf_file_data_extent(loaded.file->elf, &loaded.data_start, &loaded.data_end);
        loaded.start += range->bias;
        loaded.end += range->bias;
        loaded.data_start += range->bias;
        loaded.data_end += range->bias;
        g_array_append_val(space->modules, loaded);
    }
}

const struct loaded_module *address_space_module(const struct address_space *space,
                                                 uint64_t address)
{
    const struct loaded_module *modules = (const struct loaded_module *)space->modules->data;
    guint low = 0, high = space->modules->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (modules[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && address < modules[low - 1].end ? &modules[low - 1] : NULL;
}

/* The first run that ends after `address`; or NULL. */
static const struct page_run *next_run(const GArray *runs, uint64_t address)
{
    guint low = 0, high = runs->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (g_array_index(runs, struct page_run, middle).end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low < runs->len ? &g_array_index(runs, struct page_run, low) : NULL;
}

/* Whether the page at `address` may hold anything; `*end` is lowered to where that changes. */
static bool is_touched(const struct address_space *space, const struct region *region,
                       uint64_t address, uint64_t *end)
{
    if (!space->pages || (region->inode && !region->shared) || address >= space->pages->position)
        return true;
    const GArray *lists[] = {space->pages->resident, space->pages->skipped};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        const struct page_run *run = next_run(lists[i], address);
        if (!run)
            continue;
        *end = MIN(*end, run->start <= address ? run->end : run->start);
        if (run->start <= address)
            return true;
    }
    return false;
}

static const uint8_t *cached_page(struct address_space *space, uint64_t page)
{
    struct page_cache *cache = space->cache;
    size_t slot = page % CACHED_PAGES;
    if (cache->tags[slot] != page + 1) {
        uint64_t address = page * MIN_PAGE_BYTES, end = UINT64_MAX;
        const struct region *region = region_at(space->regions, address);
        cache->tags[slot] = page + 1;
        cache->is_readable[slot] = region;
        if (region && is_touched(space, region, address, &end))
            cache->is_readable[slot] = space->class->read(space, address, cache->pages[slot],
                                                          MIN_PAGE_BYTES) == MIN_PAGE_BYTES;
        else if (region)
            memset(cache->pages[slot], 0, MIN_PAGE_BYTES);
    }
    return cache->is_readable[slot] ? cache->pages[slot] : NULL;
}

bool address_space_read(struct address_space *space, uint64_t address, void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        uint64_t at = address + done;
        const uint8_t *page = at < address ? NULL : cached_page(space, at / MIN_PAGE_BYTES);
        if (!page) {
            memset(bytes, 0, size);
            return false;
        }
        size_t part = MIN(size - done, MIN_PAGE_BYTES - at % MIN_PAGE_BYTES);
        memcpy((char *)bytes + done, page + at % MIN_PAGE_BYTES, part);
        done += part;
    }
    return true;
}

uint64_t address_space_word(struct address_space *space, uint64_t address)
{
    uint64_t word;
    address_space_read(space, address, &word, sizeof word);
    return word;
}

void memory_reader_clear(struct memory_reader *reader)
{
    g_clear_pointer(&reader->buffer, g_free);
}

static uint64_t next_region_start(const GArray *regions, uint64_t address)
{
    FOR_EACH_IN (const struct region, region, regions)
        if (region->start > address)
            return region->start;
    return UINT64_MAX;
}

void memory_reader_fill(struct memory_reader *reader, uint64_t address)
{
    struct address_space *space = reader->space;
    const struct region *region = region_at(space->regions, address);
    uint64_t page_end = (address / MIN_PAGE_BYTES + 1) * MIN_PAGE_BYTES;
    reader->start = address;
    reader->end = region ? region->end : next_region_start(space->regions, address);
    reader->words = NULL;
    if (!region || !is_touched(space, region, address, &reader->end))
        return;
    uint64_t size = MIN(reader->end - address, page_end - address + PIECE_BYTES - MIN_PAGE_BYTES);
    if (reader->limit > address)
        size = MIN(size, (reader->limit - address + 7) / 8 * 8);
    if (!reader->buffer)
        reader->buffer = g_malloc(PIECE_BYTES);
    size_t got = space->class->read(space, address, reader->buffer, size) / 8 * 8;
    reader->words = got ? reader->buffer : NULL;
    reader->end = got ? address + got : page_end;
    reader->unread_bytes += got || region->inode ? 0 : page_end - address;
}
