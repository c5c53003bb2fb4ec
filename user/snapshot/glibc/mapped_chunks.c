/*
 * Finds the chunks that have a mapping of their own. malloc keeps no list of them, only their
 * number and total size, and the kernel merges their mappings with any neighbour.
 */
#include <inttypes.h>

#include "snapshot/glibc/walk.h"

struct mapped_chunk {
    uint64_t start, end;    /* of the mapping */
    uint64_t address, size; /* of the block */
};

/* Since glibc 2.43 a chunk stops short of its mapping's end, and marks huge pages by this bit. */
#define HAS_HUGE_PAGES UINT64_C(1)
#define MIN_HUGE_PAGE (UINT64_C(2) << 20)

/* Leaves `found` alone unless `header` is right for a chunk at `offset` in a mapping. */
static bool read_header(const uint64_t *header, uint64_t start, uint64_t offset,
                        struct mapped_chunk *found)
{
    uint64_t size = header[1] & ~CHUNK_FLAGS, shortfall = -(offset + size) % MIN_PAGE_BYTES;
    /* Python's integers end in a 1 and their value, so a list of them has many such pairs. */
    bool may_be_huge = shortfall && start % MIN_HUGE_PAGE == 0;
    if ((header[0] & ~(may_be_huge ? HAS_HUGE_PAGES : 0)) != offset ||
        (header[1] & CHUNK_FLAGS) != IS_MMAPPED || size < MIN_CHUNK || size >> ADDRESS_BITS ||
        (shortfall && shortfall != CHUNK_HEADER))
        return false;
    *found = (struct mapped_chunk){start, start + offset + size + shortfall,
                                   start + offset + CHUNK_HEADER,
                                   size - (shortfall ? CHUNK_OVERHEAD : CHUNK_HEADER)};
    return true;
}

/* memalign() writes a second header further in. The first stays, and realloc() leaves it stale. */
static void find_aligned_header(struct walk *walk, struct mapped_chunk *found)
{
    uint64_t start = found->start, header[2];
    for (uint64_t offset = MIN_CHUNK; offset < MIN_PAGE_BYTES; offset *= 2)
        if (address_space_read(walk->space, start + offset - CHUNK_HEADER, header, sizeof header) &&
            read_header(header, start, offset - CHUNK_HEADER, found))
            return;
    /* mremap() keeps no greater alignment, so it may end any page. Those before it are blank. */
    struct memory_reader *reader = &walk->reader;
    for (uint64_t end = start + MIN_PAGE_BYTES; end < found->end;) {
        reader->limit = end;
        const uint64_t *words = memory_reader_at(reader, end - CHUNK_HEADER);
        if (words && reader->end >= end && (words[0] || words[1])) {
            read_header(words, start, end - CHUNK_HEADER - start, found);
            return;
        }
        end = MIN_PAGE_BYTES + (words ? end : MIN_PAGE_CEILING(MIN(reader->end, found->end)));
    }
}

/* Looks at each page that was touched, or only where a mapping or an earlier chunk ends. */
static uint64_t search(struct walk *walk, const GArray *spans, bool is_thorough, GArray *chunks)
{
    struct memory_reader *reader = &walk->reader;
    uint64_t bytes = 0, at = 0;
    g_array_set_size(chunks, 0);
    FOR_EACH_IN (const struct address_span, span, spans)
        for (at = MAX(at, span->start); at < span->end;) {
            reader->limit = at + CHUNK_HEADER;
            const uint64_t *header = memory_reader_at(reader, at);
            struct mapped_chunk found = {0};
            if (header && reader->end - at >= CHUNK_HEADER && read_header(header, at, 0, &found))
                find_aligned_header(walk, &found);
            if (found.start && mapped_end(walk->space, at, found.end) == found.end &&
                found.end - at <= walk->mapped_bytes) {
                g_array_append_val(chunks, found);
                bytes += found.end - at;
                at = found.end;
            } else if (is_thorough) {
                at = MIN_PAGE_CEILING(header ? at + 1 : MIN(reader->end, span->end));
            } else {
                at = region_at(walk->space->regions, at)->end;
            }
        }
    return bytes;
}

void mapped_chunks_find(struct walk *walk)
{
    if (!walk->mapped_count)
        return;
    g_autoptr(GArray) spans = unclaimed_memory(walk);
    g_autoptr(GArray) chunks = g_array_new(FALSE, FALSE, sizeof(struct mapped_chunk));
    uint64_t bytes = search(walk, spans, false, chunks);
    if (bytes != walk->mapped_bytes || chunks->len != walk->mapped_count)
        bytes = search(walk, spans, true, chunks);

    /* Where the program's data looks like a header, none that could be the false one is a block. */
    bool has_extra =
        !walk->space->is_running && chunks->len > walk->mapped_count && bytes > walk->mapped_bytes;
    uint64_t count = 0;
    FOR_EACH_IN (const struct mapped_chunk, each, chunks) {
        uint64_t size = each->end - each->start, extra = bytes - walk->mapped_bytes;
        if (has_extra && (chunks->len == walk->mapped_count + 1 ? size == extra : size < extra))
            continue;
        heap_add_block(walk->heap, each->address, each->size, ORIGIN_GLIBC);
        heap_add_area(walk->heap, &(struct heap_area){each->start, each->end, ORIGIN_GLIBC,
                                                      .header = CHUNK_HEADER});
        count++;
    }
    if (count < walk->mapped_count)
        NOTE_DAMAGE(walk,
                    "Only %" PRIu64 " of the %" PRIu64
                    " blocks that malloc has mapped singly were found by their headers",
                    count, walk->mapped_count);
}
