/* The memory of a Python: its allocators are walked, and each pointer is classified and named. */
#include <string.h>

#include "snapshot/python/mimalloc.h"
#include "snapshot/python/pymalloc.h"
#include "snapshot/python/python.h"
#include "snapshot/python/types.h"
#include "tests/fuzz/fuzz.h"

/* The input is one byte that picks the version, and then this much, which repeats in the region. */
#define MEMORY_BYTES 0x3000
#define BASE UINT64_C(0x7f0000000000)
#define REGION_BYTES 0x40000
#define POOL_BYTES 0x1000
#define MAX_NAMED_BLOCKS 200

/* Where the seeds have things. A mimalloc segment comes first. */
#define TABLE (BASE + 0x400)
#define INTERPRETER (BASE + 0x800)
#define TYPES (BASE + 0x1000)
#define TYPE_BYTES 0x140
#define POOL (BASE + 0x2000)
#define BLOCK_BYTES 256
#define SEED_BLOCKS 14

static size_t read_memory(struct address_space *space, uint64_t address, void *bytes, size_t size)
{
    size_t offset = (address - BASE) % MEMORY_BYTES;
    size = MIN(size, MEMORY_BYTES - offset);
    memcpy(bytes, (const uint8_t *)space->source + offset, size);
    return size;
}

static struct address_space *space_of(uint8_t *memory)
{
    static const struct address_space_class CLASS = {.read = read_memory};
    struct address_space *space = address_space_new(&CLASS, memory);
    struct region region = {BASE, BASE + REGION_BYTES, .writable = true, .path = ""};
    struct loaded_module module = {
        .start = TYPES, .end = POOL, .data_start = TYPES, .data_end = POOL};
    space->regions = g_array_new(FALSE, FALSE, sizeof region);
    g_array_append_val(space->regions, region);
    g_array_append_val(space->modules, module);
    return space;
}

/* Follows each pointer of each block in turn, with the shape that the latest step gave it. */
static void name_all(struct python_heap *python)
{
    struct heap *heap = python->heap;
    struct heap_block *blocks = (struct heap_block *)heap->blocks->data;
    g_autofree uint32_t *shapes = g_new0(uint32_t, heap->blocks->len + 1);
    for (guint i = 0; i < MIN(heap->blocks->len, MAX_NAMED_BLOCKS); i++) {
        python_fate_of(python, &blocks[i], 1);
        for (uint64_t offset = 0; offset < MIN((uint64_t)blocks[i].size, POOL_BYTES); offset += 8) {
            struct reference reference = {
                .from = &blocks[i],
                .shape = shapes[i],
                .offset = offset,
                .to = heap_block_at(heap,
                                    address_space_word(heap->space, blocks[i].address + offset)),
            };
            struct path_step step = {0};
            if (!reference.to || !python_name(python, &reference, &step))
                continue;
            g_assert_true(!step.text || python_is_name(step.text, ".[]():<>"));
            g_assert_cmpuint(step.type, <, heap->types->len);
            shapes[reference.to - blocks] = step.shape;
        }
    }
}

/* Returns how many objects there are. */
static unsigned examine(struct input input)
{
    const struct python_layout *basic =
        &PYTHON_LAYOUTS[input_byte(&input) % G_N_ELEMENTS(PYTHON_LAYOUTS)];
    g_autofree uint8_t *memory = g_malloc(MEMORY_BYTES);
    input_copy(&input, memory, MEMORY_BYTES);
    OWNED(address_space) *space = space_of(memory);
    OWNED(heap) *heap = heap_new(space);
    pymalloc_walk(heap, TABLE);
    mimalloc_walk(heap, BASE);
    heap_sort(heap);

    struct python_heap *python = python_heap_new(heap, basic);
    g_array_append_vals(python->interpreters, &(uint64_t){INTERPRETER}, 1);
    python->type_type = TYPES;
    g_autoptr(GArray) roots = roots_new();
    python_add_roots(python, roots);
    unsigned objects = 0;
    FOR_EACH_IN (struct heap_block, block, heap->blocks) {
        uint64_t words[CLASSIFIED_WORDS];
        size_t count = MIN((size_t)block->size / 8, CLASSIFIED_WORDS);
        struct block_class class = {0};
        address_space_read(space, block->address, words, 8 * count);
        if (python_classify(python, block, words, count, &class))
            block->type = class.type;
        objects += python_is_object(python, block);
    }
    name_all(python);
    python_heap_free(python);
    return objects;
}

static void run(struct input input)
{
    examine(input);
}

static void put(uint8_t *memory, uint64_t address, const void *bytes, size_t size)
{
    memcpy(memory + (address - BASE), bytes, size);
}

static void put_word(uint8_t *memory, uint64_t address, uint64_t word)
{
    put(memory, address, &word, sizeof word);
}

static uint64_t block_address(unsigned number)
{
    return POOL + sizeof(struct pymalloc_pool) + (uint64_t)(number % SEED_BLOCKS) * BLOCK_BYTES;
}

/* A type of each kind, and one object of it whose fields point to the other objects. */
static unsigned put_objects(uint8_t *memory, const struct python_layout *basic)
{
    static const struct {
        const char *name;
        uint32_t flags;
    } KINDS[] = {
        {"type", IS_TYPE},        {"dict", IS_DICT}, {"list", IS_LIST}, {"tuple", IS_TUPLE},
        {"str", IS_STR},          {"function", 0},   {"generator", 0},  {"frame", 0},
        {"collections.deque", 0}, {"set", 0},        {"cell", 0},       {"Own", HAS_MANAGED_DICT},
    };
    for (unsigned i = 0; i < G_N_ELEMENTS(KINDS); i++) {
        uint64_t type = TYPES + i * TYPE_BYTES, fields = type + basic->longer_header;
        uint64_t object = block_address(i) + (KINDS[i].flags & HAS_MANAGED_DICT ? 16 : 0);
        put_word(memory, fields + PYTHON_OBJECT_TYPE, TYPES);
        put_word(memory, fields + TYPE_NAME_AT, fields + 64);
        put(memory, fields + 64, KINDS[i].name, strlen(KINDS[i].name));
        put_word(memory, fields + TYPE_FLAGS_AT, KINDS[i].flags | IS_READY);
        put_word(memory, fields + PYTHON_TYPE_SIZE, 64);
        for (unsigned word = 0; word < BLOCK_BYTES / 8; word++)
            put_word(memory, block_address(i) + 8 * word, block_address(i + word));
        for (uint64_t count = 0; count <= basic->longer_header; count += 8)
            put_word(memory, object + count, 4);
        put_word(memory, object + basic->longer_header + PYTHON_OBJECT_TYPE, type);
    }
    const uint64_t keys[] = {1, 0x10303, 3, 2, UINT64_MAX, block_address(4), block_address(2)};
    put(memory, block_address(G_N_ELEMENTS(KINDS)), keys, sizeof keys);
    put_word(memory, block_address(1) + basic->longer_header + DICT_KEYS_AT,
             block_address(G_N_ELEMENTS(KINDS)));
    const struct object_layout *layout = &OBJECT_LAYOUTS[basic->minor - OLDEST_PYTHON];
    put_word(memory, INTERPRETER + layout->interpreter_modules, block_address(1));
    put_word(memory, INTERPRETER + layout->interpreter_threads, INTERPRETER + 0x400);
    put_word(memory, INTERPRETER + 0x400 + basic->thread_frame, INTERPRETER + 0x500);
    return G_N_ELEMENTS(KINDS);
}

static void put_allocators(uint8_t *memory, bool has_mimalloc)
{
    const struct pymalloc_arena arena = {POOL, POOL + POOL_BYTES, .free_pools = 63, .pools = 64};
    const struct pymalloc_pool pool = {
        .used = SEED_BLOCKS,
        .first_free = block_address(0) + SEED_BLOCKS * BLOCK_BYTES,
        .size_class = BLOCK_BYTES / 16 - 1,
        .unused_offset = sizeof pool + (SEED_BLOCKS + 1) * BLOCK_BYTES,
        .last_offset = POOL_BYTES - BLOCK_BYTES,
    };
    put(memory, TABLE, &arena, sizeof arena);
    for (size_t spare = 1; spare < 16; spare++)
        put_word(memory, TABLE + spare * sizeof arena + offsetof(struct pymalloc_arena, next),
                 TABLE);
    put(memory, POOL, &pool, sizeof pool);
    const struct mimalloc_segment segment = {
        .used_pages = 1, .slices = 2, .own_slices = 1, .listed_slices = 2};
    const struct mimalloc_page page = {.slices = 1, .capacity = 4, .used = 4, .block_size = 64};
    if (has_mimalloc) {
        put(memory, BASE, &segment, sizeof segment);
        put(memory, BASE + sizeof segment + sizeof page, &page, sizeof page);
    }
}

static void seed(G_GNUC_UNUSED char **files)
{
    for (size_t row = 0; row < G_N_ELEMENTS(PYTHON_LAYOUTS); row++) {
        g_autofree uint8_t *bytes = g_malloc0(1 + MEMORY_BYTES);
        bytes[0] = row;
        put_allocators(bytes + 1, PYTHON_LAYOUTS[row].longer_header);
        unsigned objects = put_objects(bytes + 1, &PYTHON_LAYOUTS[row]);
        g_assert_cmpuint(examine((struct input){bytes, 1 + MEMORY_BYTES}), ==, objects);
        seed_add(bytes, 1 + MEMORY_BYTES);
    }
}

const struct fuzz_target python_heap_target = {run, .seed = seed};
