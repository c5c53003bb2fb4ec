/* Walks the chunks of each arena, in the order of their addresses. */
#include <inttypes.h>

#include "base/numbers.h"
#include "snapshot/glibc/walk.h"

/* A search takes this many valid chunks in a row for the real thing. */
#define CONVINCING_RUN 32
/* A heap is aligned to its greatest size: 64 MiB, or four huge pages. */
#define MIN_HEAP_ALIGNMENT (UINT64_C(1) << 20)
#define MAX_HEAP_ALIGNMENT (UINT64_C(1) << 32)

struct heap_info {
    uint64_t arena, previous, size, mprotect_size;
};

/* Memory that one arena has divided into chunks. */
struct segment {
    const struct arena *arena;
    uint64_t start;
    uint64_t limit;      /* the end of a secondary arena's heap; else only a bound */
    uint64_t read_limit; /* no header lies beyond it */
};

enum chunk_kind {
    CHUNK_INVALID,
    CHUNK_PLAIN,
    CHUNK_TOP,
    CHUNK_FENCE, /* it ends a segment that the arena has outgrown */
};

static uint64_t align_chunk(uint64_t address)
{
    return (address + CHUNK_ALIGNMENT - 1) & -CHUNK_ALIGNMENT;
}

static inline enum chunk_kind kind_of(const struct segment *segment, uint64_t chunk, uint64_t head)
{
    const struct arena *arena = segment->arena;
    uint64_t size = head & ~CHUNK_FLAGS, room = segment->limit - chunk;
    if (chunk == arena->top)
        return CHUNK_TOP;
    if (head & (IS_MMAPPED | 8 | (arena->is_main ? NON_MAIN_ARENA : 0)) || !size ||
        size > room - CHUNK_HEADER || arena->top - chunk < size)
        return CHUNK_INVALID;
    if (arena->is_main)
        return size >= MIN_CHUNK                                     ? CHUNK_PLAIN
               : MIN_PAGE_CEILING(chunk) - chunk <= 3 * CHUNK_HEADER ? CHUNK_FENCE
                                                                     : CHUNK_INVALID;
    if (size == room - CHUNK_HEADER && size <= MIN_CHUNK)
        return CHUNK_FENCE;
    return size >= MIN_CHUNK ? CHUNK_PLAIN : CHUNK_INVALID;
}

static bool starts_run(struct walk *walk, const struct segment *segment, uint64_t chunk)
{
    uint64_t previous_size = 0;
    for (unsigned i = 0; i < CONVINCING_RUN; i++) {
        uint64_t header[2];
        if (!walk->search_budget || !address_space_read(walk->space, chunk, header, sizeof header))
            return false;
        walk->search_budget--;
        if (i && !(header[1] & PREV_INUSE) && header[0] != previous_size)
            return false;
        enum chunk_kind kind = kind_of(segment, chunk, header[1]);
        if (kind != CHUNK_PLAIN)
            return kind == CHUNK_TOP || (kind == CHUNK_FENCE && i);
        previous_size = header[1] & ~CHUNK_FLAGS;
        chunk += previous_size;
    }
    return true;
}

/* The first chunk from `from` on, at a multiple of `step`; or 0. A segment's first is fresh. */
static uint64_t find_run(struct walk *walk, const struct segment *segment, uint64_t from,
                         uint64_t step, bool is_fresh)
{
    struct memory_reader *reader = &walk->reader;
    for (uint64_t chunk = from; chunk + MIN_CHUNK <= segment->limit && walk->search_budget;) {
        reader->limit = step == MIN_PAGE_BYTES ? chunk + CHUNK_HEADER : segment->limit;
        const uint64_t *header = memory_reader_at(reader, chunk);
        if (header && reader->end - chunk >= CHUNK_HEADER &&
            (!is_fresh || (!header[0] && header[1] & PREV_INUSE)) &&
            kind_of(segment, chunk, header[1]) != CHUNK_INVALID && starts_run(walk, segment, chunk))
            return chunk;
        chunk = header ? chunk + step : (MIN(reader->end, segment->limit) + step - 1) & -step;
    }
    return 0;
}

static void add_area(struct walk *walk, const struct arena *arena, uint64_t start, uint64_t end,
                     uint64_t free_start)
{
    heap_add_area(walk->heap, &(struct heap_area){start, end, ORIGIN_GLIBC, arena->number,
                                                  CHUNK_OVERHEAD, false, free_start});
}

static void add_metadata(struct walk *walk, const struct arena *arena, uint64_t start, uint64_t end)
{
    heap_add_area(walk->heap, &(struct heap_area){start, end, ORIGIN_GLIBC, arena->number,
                                                  .is_metadata = true});
}

static inline void add_block(struct walk *walk, uint64_t chunk, uint64_t size)
{
    uint64_t address = chunk + CHUNK_HEADER;
    heap_add_block(walk->heap, address, size - CHUNK_OVERHEAD, ORIGIN_GLIBC);
    if (size >= MIN_TCACHE_CHUNK && is_size_of_tcache(size))
        g_array_append_val(walk->possible_tcaches, address);
}

/* Adds blocks from `*chunk` on, and leaves that at the first chunk that is not plain. */
static enum chunk_kind walk_run(struct walk *walk, const struct segment *segment, uint64_t *chunk)
{
    struct memory_reader *reader = &walk->reader;
    for (uint64_t at = *chunk, size = 0;; at += size) {
        /* Large blocks tend to come together, and only their headers are needed. */
        reader->limit = size >= 4 * MIN_PAGE_BYTES ? at + MIN_PAGE_BYTES : segment->read_limit;
        const uint64_t *head = memory_reader_at(reader, at + 8);
        enum chunk_kind kind = head ? kind_of(segment, at, *head) : CHUNK_INVALID;
        /* A block that has overflowed into the next header is in use. */
        if (size && (kind == CHUNK_INVALID || *head & PREV_INUSE))
            add_block(walk, at - size, size);
        if (kind != CHUNK_PLAIN) {
            *chunk = at;
            return kind;
        }
        size = *head & ~CHUNK_FLAGS;
    }
}

static uint64_t top_end(struct walk *walk, const struct segment *segment)
{
    uint64_t top = segment->arena->top;
    if (!segment->arena->address)
        return segment->limit;
    uint64_t size = address_space_word(walk->space, top + 8) & ~CHUNK_FLAGS;
    if (size >= MIN_CHUNK && size <= segment->limit - top)
        return top + size;
    NOTE_DAMAGE(walk, "The heap is corrupt at 0x%" PRIx64 ": the top chunk has an invalid size",
                top + 8);
    return top + CHUNK_HEADER;
}

/* Returns where the segment ends. */
static uint64_t walk_segment(struct walk *walk, const struct segment *segment)
{
    const struct arena *arena = segment->arena;
    for (uint64_t start = segment->start; start && start + MIN_CHUNK <= segment->limit;) {
        uint64_t chunk = start;
        enum chunk_kind kind = walk_run(walk, segment, &chunk);
        if (kind != CHUNK_INVALID) {
            uint64_t end = kind == CHUNK_TOP ? top_end(walk, segment)
                           : arena->is_main  ? MIN_PAGE_CEILING(chunk + 1)
                                             : segment->limit;
            add_area(walk, arena, start, end, kind == CHUNK_TOP ? chunk + CHUNK_HEADER : 0);
            return end;
        }
        uint64_t head;
        NOTE_DAMAGE(walk,
                    address_space_read(walk->space, chunk + 8, &head, sizeof head)
                        ? "The heap is corrupt at 0x%" PRIx64 ": a chunk has an invalid size"
                        : "The heap cannot be read at 0x%" PRIx64,
                    chunk + 8);
        if (chunk > start)
            add_area(walk, arena, start, chunk + CHUNK_OVERHEAD, 0);
        start = find_run(walk, segment, chunk + CHUNK_ALIGNMENT, CHUNK_ALIGNMENT, false);
    }
    return segment->limit;
}

static struct segment segment_of(const struct arena *arena, uint64_t start, uint64_t limit)
{
    bool has_top = arena->top >= start && arena->top < limit;
    return (struct segment){arena, align_chunk(start), limit,
                            has_top ? arena->top + CHUNK_HEADER : limit};
}

static bool read_heap_info(struct walk *walk, const struct arena *arena, uint64_t address,
                           struct heap_info *info)
{
    return address % MIN_HEAP_ALIGNMENT == 0 &&
           address_space_read(walk->space, address, info, sizeof *info) &&
           info->arena == arena->address && info->size >= MIN_PAGE_BYTES &&
           info->size % MIN_PAGE_BYTES == 0 && info->size <= info->mprotect_size &&
           info->mprotect_size <= MAX_HEAP_ALIGNMENT &&
           mapped_end(walk->space, address, address + info->mprotect_size) >= address + info->size;
}

/* Adds a segment for each heap of a secondary arena. They are linked from the newest. */
static void find_heaps(struct walk *walk, const struct arena *arena, GArray *segments,
                       GHashTable *seen)
{
    struct heap_info info;
    uint64_t first = MIN_PAGE_FLOOR(arena->address), address = first;
    for (uint64_t alignment = MAX_HEAP_ALIGNMENT; alignment >= MIN_HEAP_ALIGNMENT; alignment /= 2)
        if (read_heap_info(walk, arena, arena->top & -alignment, &info) &&
            arena->top % alignment < info.size)
            address = arena->top & -alignment;
    for (; address; address = address == first ? 0 : info.previous) {
        if (!read_heap_info(walk, arena, address, &info) ||
            !g_hash_table_add(seen, (void *)address)) {
            NOTE_DAMAGE(walk, "The heap is corrupt at 0x%" PRIx64 ": an arena's header is invalid",
                        address);
            return;
        }
        uint64_t start = address == first ? arena->end : address + (arena->address - first);
        struct segment segment = segment_of(arena, start, address + info.size);
        g_array_append_val(segments, segment);
        add_metadata(walk, arena, address, segment.start);
        /* A heap that has shrunk stays writable. */
        add_area(walk, arena, segment.limit, address + info.mprotect_size, segment.limit);
    }
}

/* When brk() fails, a main arena goes on in mappings, to which nothing points. */
static void find_extensions(struct walk *walk, const struct arena *arena, uint64_t missing)
{
    heap_sort(walk->heap);
    g_autoptr(GArray) gaps = unclaimed_memory(walk);
    FOR_EACH_IN (const struct address_span, gap, gaps) {
        struct segment segment = segment_of(arena, gap->start, gap->end);
        while (missing &&
               (segment.start = find_run(walk, &segment, segment.start, MIN_PAGE_BYTES, true))) {
            uint64_t end = walk_segment(walk, &segment);
            missing = excess(missing, end - segment.start);
            segment.start = MIN_PAGE_CEILING(end);
        }
    }
}

/* Returns how many of the arena's bytes were not found. */
static uint64_t walk_main_arena(struct walk *walk, const struct arena *arena)
{
    if (arena->address)
        add_metadata(walk, arena, arena->address, arena->end);
    if (!arena->system_bytes)
        return 0;
    uint64_t base = arena->sbrk_base;
    if (!base && arena->is_contiguous)
        base = arena->top + (address_space_word(walk->space, arena->top + 8) & ~CHUNK_FLAGS) -
               arena->system_bytes;
    if (!is_user_address(base) || arena->system_bytes >> ADDRESS_BITS)
        return arena->system_bytes;
    uint64_t limit = mapped_end(walk->space, base, MIN_PAGE_CEILING(base + arena->system_bytes));
    struct segment segment = segment_of(arena, base, limit);
    uint64_t end = base;
    /* The program's own calls of sbrk() leave gaps, which count as the arena's bytes. */
    while (segment.start) {
        end = walk_segment(walk, &segment);
        if (arena->top >= segment.start && arena->top < end)
            break;
        segment.start = find_run(walk, &segment, end, CHUNK_ALIGNMENT, true);
    }
    return excess(arena->system_bytes, end - base);
}

static int compare_segments(const void *left, const void *right)
{
    return COMPARE(((const struct segment *)left)->start, ((const struct segment *)right)->start);
}

void chunks_walk(struct walk *walk)
{
    g_autoptr(GArray) segments = g_array_new(FALSE, FALSE, sizeof(struct segment));
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autofree uint64_t *missing = g_new0(uint64_t, walk->arenas->len + 1);
    FOR_EACH_IN (const struct arena, arena, walk->arenas) {
        if (arena->is_main)
            missing[arena->number] = walk_main_arena(walk, arena);
        else
            find_heaps(walk, arena, segments, seen);
    }
    g_array_sort(segments, compare_segments);
    uint64_t end = 0;
    FOR_EACH_IN (const struct segment, segment, segments)
        if (segment->start >= end)
            end = walk_segment(walk, segment);
    FOR_EACH_IN (const struct arena, arena, walk->arenas)
        if (missing[arena->number] && !arena->is_contiguous)
            find_extensions(walk, arena, missing[arena->number]);
}
