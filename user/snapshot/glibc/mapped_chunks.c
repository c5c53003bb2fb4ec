/*
 * Finds the chunks that have a mapping of their own. malloc keeps no list of them, only their
 * number and total size, and the kernel merges their mappings with any neighbour.
 */
#include <inttypes.h>

#include "machine/constants.h"
#include "snapshot/glibc/walk.h"

struct mapped_chunk {
    uint64_t start, end; /* of the mapping */
    uint64_t chunk;
};

static bool is_header(const uint64_t *header, uint64_t offset)
{
    return header[0] == offset && (header[1] & CHUNK_FLAGS) == IS_MMAPPED &&
           header[1] > IS_MMAPPED && !(header[1] >> ADDRESS_BITS) &&
           (offset + header[1] - IS_MMAPPED) % PAGE_BYTES == 0;
}

/* memalign() writes a second header further in. The first stays, and realloc() leaves it stale. */
static struct mapped_chunk chunk_of_mapping(struct address_space *space, uint64_t start,
                                            uint64_t size)
{
    for (uint64_t alignment = MIN_CHUNK; alignment < size; alignment *= 2) {
        uint64_t chunk = ((start + CHUNK_HEADER + alignment - 1) & -alignment) - CHUNK_HEADER;
        uint64_t header[2];
        chunk += chunk - start < MIN_CHUNK ? alignment : 0;
        if (address_space_read(space, chunk, header, sizeof header) &&
            is_header(header, chunk - start))
            return (struct mapped_chunk){start, chunk + header[1] - IS_MMAPPED, chunk};
    }
    return (struct mapped_chunk){start, start + size, start};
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
            if (header && reader->end - at >= CHUNK_HEADER && is_header(header, 0))
                found = chunk_of_mapping(walk->space, at, header[1] - IS_MMAPPED);
            if (found.start && mapped_end(walk->space, at, found.end) == found.end &&
                found.end - at <= walk->mapped_bytes) {
                g_array_append_val(chunks, found);
                bytes += found.end - at;
                at = found.end;
            } else if (is_thorough) {
                at = PAGE_CEILING(header ? at + 1 : MIN(reader->end, span->end));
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
        uint64_t address = each->chunk + CHUNK_HEADER;
        heap_add_block(walk->heap, address, each->end - address, ORIGIN_GLIBC);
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
