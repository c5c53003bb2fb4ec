/* Chooses blocks from the recorder's events, and traps their pages. */
#include "trapper/trapper.h"
#include "unwind/walk.h"

/* Of each kind, the latest are kept. A coroutine's is renewed at each switch to it. */
#define RANGES_OF_A_KIND 256
#define RESERVED_RANGES (2 * RANGES_OF_A_KIND)
/* An access can fault this far outside a block, and still touch it. */
#define WIDEST_ACCESS 64
/* Around a thread's fs base lie the words that the kernel writes for rseq and at its end. */
#define BELOW_FS_BASE 256
#define ABOVE_FS_BASE 2560
#define POCL_MEMORY_WORDS 32

struct range {
    uint64_t start, size;
};

struct block {
    uint64_t key; /* what the program will give to free(), or a watch's number; 0 in a free entry */
    uint64_t size;
    uint64_t start;        /* 0 while its pages are not trapped */
    uint64_t storage_from; /* where its start will be written; 0 if that is not awaited */
    bool is_buffer;
    uint32_t spec; /* of a watch */
};

static struct block blocks[MAX_TRAPPED_BLOCKS];
static uint32_t block_count, awaited_count, evicted_count;
static uint32_t seen_changes, seen_watch_changes[MAX_TRAPPED_WATCHES];
static bool has_told_method;
static struct range reserved[RESERVED_RANGES];

static struct range pages_of(uint64_t start, uint64_t size)
{
    return (struct range){PAGE_FLOOR(start), PAGE_CEILING(start % PAGE_BYTES + size)};
}

static bool overlap(struct range a, struct range b)
{
    return a.size && b.size && (a.start - b.start < b.size || b.start - a.start < a.size);
}

static bool is_on(const struct block *block, struct range pages)
{
    return block->start && overlap(pages_of(block->start, block->size), pages);
}

static void notice(enum trap_notice what)
{
    life_send(TRAP_NOTICE, what, 0, 0, 0);
}

uint64_t blocks_find_near(uint64_t address)
{
    uint64_t found = 0;
    for (const struct block *block = blocks; block < blocks + LOAD(block_count); block++) {
        uint64_t start = block->start;
        if (address - start < block->size)
            return address;
        if (start && address + WIDEST_ACCESS - start < block->size + WIDEST_ACCESS + WIDEST_ACCESS)
            found = start;
    }
    return found;
}

static bool is_fit(uint64_t start, uint64_t size)
{
    for (const struct range *range = reserved; range < reserved + RESERVED_RANGES; range++)
        if (overlap(*range, pages_of(start, size)))
            return false;
    pages_open(start, 1);
    pages_open(start + size - 1, 1);
    return life_can_write(start, 1) && life_can_write(start + size - 1, 1);
}

/* Those that no other block lies on. */
static void release_pages(struct block *block)
{
    struct range pages = pages_of(block->start, block->size);
    uint64_t end = pages.start + pages.size;
    for (uint64_t at = pages.start, next; at < end; at = next) {
        bool is_needed = false;
        next = end;
        for (const struct block *other = blocks; other < blocks + block_count; other++) {
            struct range theirs = pages_of(other->start, other->size);
            if (other == block || !other->start)
                continue;
            if (at - theirs.start < theirs.size) {
                is_needed = true;
                next = theirs.start + theirs.size;
                break;
            }
            if (theirs.start > at && theirs.start < next)
                next = theirs.start;
        }
        if (!is_needed)
            pages_release(at, next - at);
    }
    block->start = 0;
}

static void trap(struct block *block, uint64_t start)
{
    key_set(false);
    bool fits = is_fit(start, block->size);
    key_set(trapper.rests_closed);
    pages_close();
    if (!fits) {
        notice(NOTICE_UNFIT_BLOCK);
        return;
    }
    if (!trapper.key && !has_told_method)
        notice(NOTICE_NO_KEY);
    has_told_method = true;
    if (trapper.is_for_watches)
        life_send(TRAP_WATCHED, start, block->size, block->key, block->spec);
    else
        life_send(TRAP_CHOSEN, start, block->size, block->key,
                  block->is_buffer ? LAYER_DEVICE : LAYER_HEAP);
    block->start = start;
    struct range pages = pages_of(start, block->size);
    if (!pages_trap(pages.start, pages.size)) {
        release_pages(block);
        notice(NOTICE_UNFIT_BLOCK);
    }
}

static void untrap(struct block *block)
{
    if (!block->start)
        return;
    life_send(TRAP_DROPPED, block->start, block->key, 0, 0);
    release_pages(block);
}

static void vacate(struct range pages, bool is_unmapped)
{
    for (struct block *block = blocks; block < blocks + block_count; block++) {
        if (!is_on(block, pages))
            continue;
        /* A buffer's storage is freed before its handle. */
        if (!is_unmapped || !block->is_buffer)
            notice(NOTICE_REMAPPED_BLOCK);
        untrap(block);
    }
}

void blocks_vacate(uint64_t address, uint64_t size, bool is_unmapped)
{
    uint64_t mask = life_lock();
    vacate(pages_of(address, size), is_unmapped);
    for (struct range *range = reserved; is_unmapped && range < reserved + RESERVED_RANGES; range++)
        if (range->start - address < size && range->start + range->size <= address + size)
            range->size = 0;
    life_unlock(mask);
}

static void reserve_among(struct range *ranges, uint64_t address, uint64_t size)
{
    uint64_t mask = life_lock();
    vacate(pages_of(address, size), false);
    struct range *place = 0;
    for (struct range *range = ranges; range < ranges + RANGES_OF_A_KIND; range++)
        if ((range->start == address && range->size == size) || (!place && !range->size))
            place = range;
    *(place ? place : &ranges[evicted_count++ % RANGES_OF_A_KIND]) = (struct range){address, size};
    life_unlock(mask);
}

void blocks_reserve(uint64_t address, uint64_t size)
{
    reserve_among(reserved, address, size);
}

void blocks_reserve_recent(uint64_t address, uint64_t size)
{
    reserve_among(reserved + RANGES_OF_A_KIND, address, size);
}

void blocks_reserve_thread(uint64_t fs_base)
{
    if (fs_base)
        blocks_reserve(fs_base - BELOW_FS_BASE, BELOW_FS_BASE + ABOVE_FS_BASE);
}

void blocks_forget_all(void)
{
    pages_release_all();
    block_count = awaited_count = seen_changes = 0;
    __builtin_memset(seen_watch_changes, 0, sizeof seen_watch_changes);
}

/* The release of a buffer's handle is to be sent, however small a heap block that is. */
static void count_in_filter(struct recorder_thread *thread, const struct block *block, int change)
{
    if (block->is_buffer && thread->filter)
        filter_change(thread->process, block->key, change);
}

/* `start` is 0 where the block's storage is awaited. */
static void insert(struct recorder_thread *thread, struct block wanted, uint64_t start)
{
    struct block *block = blocks;
    while (block < blocks + block_count && block->key)
        block++;
    if (block == blocks + MAX_TRAPPED_BLOCKS) {
        notice(NOTICE_TOO_MANY_BLOCKS);
        return;
    }
    *block = wanted;
    STORE(block_count, block_count + (block == blocks + block_count));
    count_in_filter(thread, block, 1);
    if (start)
        trap(block, start);
    else
        awaited_count++;
}

static void remove_block(struct recorder_thread *thread, struct block *block)
{
    untrap(block);
    count_in_filter(thread, block, -1);
    awaited_count -= block->storage_from != 0;
    *block = (struct block){0};
}

static void add(struct recorder_thread *thread, struct block wanted, uint64_t start)
{
    uint64_t mask = life_lock_in_turn();
    if (!trapper.is_lifted)
        insert(thread, wanted, start);
    life_unlock_in_turn(mask);
}

static void drop(struct recorder_thread *thread, uint64_t key)
{
    for (struct block *block = blocks; key && block < blocks + LOAD(block_count); block++) {
        if (block->key != key)
            continue;
        uint64_t mask = life_lock();
        if (!trapper.is_lifted)
            remove_block(thread, block);
        life_unlock(mask);
    }
}

/*
 * No call of OpenCL's tells where a buffer lies. PoCL's cl_mem has its size, then its origin, which
 * is 0, and then that address, which stays 0 until the buffer is first used. Newer versions have
 * another 0 before the address. In older ones a counter follows it.
 */
static uint64_t read_storage(uint64_t field)
{
    const uint64_t *words = (const uint64_t *)field;
    return words[0] ?: words[1] >= PAGE_BYTES ? words[1] : 0;
}

static uint64_t find_storage_field(uint64_t handle, uint64_t size)
{
    const uint64_t *words = (const uint64_t *)handle;
    pages_open(handle, POCL_MEMORY_WORDS * sizeof *words);
    if (!life_can_read(handle, POCL_MEMORY_WORDS * sizeof *words))
        return 0;
    for (int i = POCL_MEMORY_WORDS - 4; i > 0; i--)
        if (words[i] == size && !words[i + 1] && words[i + 2] - 1 >= PAGE_BYTES)
            return (uint64_t)&words[i + 2];
    return 0;
}

static void add_buffer(struct recorder_thread *thread, const uint64_t *values, bool is_pointer)
{
    struct block block = {values[VALUE_ADDRESS], values[VALUE_SIZE], .is_buffer = true};
    if (is_pointer) {
        add(thread, block, block.key);
        return;
    }
    uint64_t mask = life_lock_in_turn();
    block.storage_from = find_storage_field(block.key, block.size);
    uint64_t storage = block.storage_from ? read_storage(block.storage_from) : 0;
    life_unlock_in_turn(mask);
    if (!block.storage_from)
        notice(NOTICE_NO_STORAGE);
    else if (storage > (uint64_t)&block && storage < thread->readable_end)
        notice(NOTICE_UNFIT_BLOCK); /* on the stack */
    else
        add(thread, block, 0);
}

static bool is_choosing_frame(const struct trap_setup *setup, uint64_t ip)
{
    uint64_t address = walk_rule_address(ip);
    for (uint32_t i = 0; i < LOAD(setup->range_count) && i < MAX_CHOOSING_RANGES; i++)
        if (address >= setup->ranges[i].start && address < setup->ranges[i].end)
            return true;
    return false;
}

static bool has_choosing_frame(const struct recorder_thread *thread, const struct event *event)
{
    const struct trap_setup *setup = &thread->process->trap;
    for (uint32_t i = 0; i < event->header.frame_count; i++)
        if (is_choosing_frame(setup, event->words[event->header.value_count + i]))
            return true;
    for (uint32_t i = 0; i < event->header.kept_frames; i++)
        if (is_choosing_frame(setup, thread->known[i].registers.ip))
            return true;
    return false;
}

static void follow_heap(struct recorder_thread *thread, const struct event *event)
{
    static const uint8_t MADE = EVENT_RETURN | EVENT_WANTED;
    const uint64_t *values = event->words;
    uint8_t flags = event->header.flags;
    if (!(flags & EVENT_RETURN))
        drop(thread, values[VALUE_OLD_ADDRESS]);
    /* A call that may throw has its stack sent at its entry. */
    if (event->header.flags >> EVENT_WALK_SHIFT)
        thread->is_choosing = trapper.rests_closed && has_choosing_frame(thread, event);
    if ((flags & (MADE | EVENT_FAILED | EVENT_SAMPLED)) == MADE && thread->is_choosing &&
        values[VALUE_ADDRESS] && values[VALUE_SIZE])
        add(thread, (struct block){.key = values[VALUE_ADDRESS], .size = values[VALUE_SIZE]},
            values[VALUE_ADDRESS]);
}

static void follow_watches(struct recorder_thread *thread)
{
    const struct trap_setup *setup = &thread->process->trap;
    uint32_t all_changes = LOAD(setup->watch_changes);
    if (all_changes == LOAD(seen_changes))
        return;
    uint64_t mask = life_lock_in_turn();
    for (uint64_t i = 0; !trapper.is_lifted && i < MAX_TRAPPED_WATCHES; i++) {
        uint32_t changes = LOAD(setup->watches[i].changes);
        struct trapped_watch watch = setup->watches[i];
        if (changes == seen_watch_changes[i])
            continue;
        seen_watch_changes[i] = changes;
        for (struct block *block = blocks; block < blocks + block_count; block++)
            if (block->key == i + 1)
                remove_block(thread, block);
        if (watch.size)
            insert(thread, (struct block){i + 1, watch.size, .spec = watch.spec}, watch.start);
    }
    STORE(seen_changes, all_changes);
    life_unlock_in_turn(mask);
}

void blocks_on_event(struct recorder_thread *thread, const struct event *event)
{
    if ((event && event->header.row >= MAX_PROBE_ROWS) || !life_begin(thread))
        return;
    if (trapper.is_for_watches)
        follow_watches(thread);
    if (trapper.is_for_watches || !event)
        return;
    const struct probe_row *row = &thread->process->rows[event->header.row];
    if (row->layer == LAYER_HEAP && row_is_block(row))
        follow_heap(thread, event);
    else if ((row->flags & (PROBE_MAKES_BUFFER | PROBE_MAKES_POINTER)) && !trapper.rests_closed &&
             event->words[VALUE_ADDRESS] && event->words[VALUE_SIZE])
        add_buffer(thread, event->words, row->flags & PROBE_MAKES_POINTER);
}

/* Under the lock. */
static void trap_awaited(void)
{
    for (struct block *block = blocks; awaited_count && block < blocks + block_count; block++) {
        if (!block->storage_from)
            continue;
        key_set(false);
        pages_open(block->storage_from, 2 * sizeof(uint64_t));
        uint64_t start = read_storage(block->storage_from);
        if (!start)
            continue;
        trap(block, start);
        block->storage_from = 0;
        STORE(awaited_count, awaited_count - 1);
    }
}

void blocks_on_kernel(int is_entry)
{
    struct recorder_thread *thread =
        LOAD(trapper.has_started) && !trapper.rests_closed ? life_check() : 0;
    if (!thread)
        return;
    if (!trapper.key || (is_entry && LOAD(awaited_count))) {
        uint64_t mask = life_lock_in_turn();
        if (is_entry)
            trap_awaited();
        if (!trapper.key && !is_entry != !thread->is_in_kernel)
            pages_count_kernel(is_entry);
        life_unlock_in_turn(mask);
    }
    thread->is_in_kernel = is_entry;
    key_set(is_entry);
}
