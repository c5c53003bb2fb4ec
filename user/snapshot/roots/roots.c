#include "snapshot/roots/roots.h"

#include <string.h>

#include "base/numbers.h"
#include "snapshot/model/devices.h"
#include "snapshot/roots/threads.h"

/* An array in rising order, and the first of its entries that may still matter. */
struct position {
    const GArray *array;
    guint next;
};

/* Memory passes through each of these in rising order, and what is left becomes a root. */
struct finder {
    struct position claims, resident, excluded, blocks;
    GArray *roots;
};

static void add_root(struct finder *finder, const struct root *kind, uint64_t start, uint64_t end)
{
    struct root root = *kind;
    root.start = (start + 7) & -UINT64_C(8);
    root.end = end & -UINT64_C(8);
    if (root.start < root.end)
        g_array_append_val(finder->roots, root);
}

/* The first block that ends after `address`, or a little before it. */
static guint skip_blocks(const GArray *blocks, guint low, uint64_t address)
{
    for (guint high = blocks->len; high - low > 1;) {
        guint middle = low + (high - low) / 2;
        *(g_array_index(blocks, struct heap_block, middle).address <= address ? &low : &high) =
            middle;
    }
    return low;
}

static void add_outside_blocks(struct finder *finder, const struct root *kind, uint64_t start,
                               uint64_t end)
{
    const GArray *blocks = finder->blocks.array;
    if (start >= end)
        return;
    finder->blocks.next = skip_blocks(blocks, finder->blocks.next, start);
    for (guint i = finder->blocks.next; i < blocks->len; i++) {
        const struct heap_block *block = &g_array_index(blocks, struct heap_block, i);
        if (block->address >= end)
            break;
        add_root(finder, kind, start, block->address);
        start = MAX(start, block->address + block->size);
    }
    add_root(finder, kind, start, end);
}

static void add_not_excluded(struct finder *finder, const struct root *kind, uint64_t start,
                             uint64_t end)
{
    struct position *excluded = &finder->excluded;
    for (; start < end && excluded->next < excluded->array->len; excluded->next++) {
        const struct address_span *span =
            &g_array_index(excluded->array, struct address_span, excluded->next);
        if (span->start >= end)
            break;
        add_outside_blocks(finder, kind, start, span->start);
        start = MAX(start, span->end);
        if (span->end > end)
            break;
    }
    add_outside_blocks(finder, kind, start, end);
}

/* Only a page that was written can hold a pointer, and reading the others would load the file. */
static void add_file_mapping(struct finder *finder, const struct root *kind, uint64_t start,
                             uint64_t end)
{
    struct position *resident = &finder->resident;
    for (; start < end && resident->next < resident->array->len; resident->next++) {
        const struct page_run *run =
            &g_array_index(resident->array, struct page_run, resident->next);
        add_not_excluded(finder, kind, MAX(start, run->start), MIN(end, run->end));
        if (run->end > end)
            break;
    }
}

static void add_unclaimed(struct finder *finder, const struct region *region, uint64_t start,
                          uint64_t end)
{
    static const struct root MAPPING = {.kind = ROOT_MAPPING};
    if (region->inode && !region->writable)
        return;
    if (region->inode && finder->resident.array)
        add_file_mapping(finder, &MAPPING, start, end);
    else
        add_not_excluded(finder, &MAPPING, start, end);
}

/* The loader stores pointers in its data before it protects it. A static program is its own. */
static bool may_hold_pointers(const struct region *region, const struct loaded_module *module)
{
    return region->writable || !region->inode || !module || module->is_program ||
           g_str_has_prefix(module->file->name, "ld-");
}

static void add_region(struct finder *finder, const struct region *region)
{
    struct position *claims = &finder->claims;
    uint64_t start = region->start;
    for (; claims->next < claims->array->len; claims->next++) {
        const struct claim *claim = &g_array_index(claims->array, struct claim, claims->next);
        const struct root *root = &claim->root;
        if (root->start >= region->end)
            break;
        add_unclaimed(finder, region, start, root->start);
        if (!claim->is_dead && may_hold_pointers(region, root->module))
            add_not_excluded(finder, root, MAX(start, root->start), MIN(region->end, root->end));
        start = MAX(start, root->end);
        if (root->end > region->end)
            break;
    }
    add_unclaimed(finder, region, start, region->end);
}

static void claim_modules(const struct address_space *space, GArray *claims)
{
    FOR_EACH_IN (const struct loaded_module, module, space->modules) {
        struct claim claim = {
            .root.kind = module->is_program ? ROOT_PROGRAM_DATA : ROOT_LIBRARY_DATA,
            .root.start = align_down(module->data_start, space->page_bytes),
            .root.end = align_up(module->data_end, space->page_bytes),
            .root.module = module,
            .root.is_runtimes = is_device_code(module->file->name),
        };
        if (module->data_start < module->data_end)
            g_array_append_val(claims, claim);
    }
}

static int compare_claims(const void *left, const void *right)
{
    return COMPARE(((const struct claim *)left)->root.start,
                   ((const struct claim *)right)->root.start);
}

/* The loader allocates from the rest of its last page, where the first thread's data may fit. */
static void shorten_module_claims(GArray *claims)
{
    for (guint i = 1; i < claims->len; i++) {
        struct root *root = &g_array_index(claims, struct claim, i - 1).root;
        uint64_t next = g_array_index(claims, struct claim, i).root.start;
        if (root->module)
            root->end = MIN(root->end, MAX(next, align_up(root->module->data_end, 8)));
    }
}

static int compare_spans(const void *left, const void *right)
{
    return COMPARE(((const struct address_span *)left)->start,
                   ((const struct address_span *)right)->start);
}

static GArray *excluded_spans(const struct heap *heap)
{
    GArray *spans = g_array_copy(heap->space->own_spans);
    FOR_EACH_IN (const struct heap_area, area, heap->areas)
        g_array_append_vals(spans, &(struct address_span){area->start, area->end}, 1);
    g_array_sort(spans, compare_spans);
    return spans;
}

/* The kernel's own pages are "[vdso]", "[vvar]" and the like, and its rings "anon_inode:...". */
static bool is_programs_memory(const struct region *region)
{
    return region->accessible && is_user_address(region->start) && !region_is_device(region) &&
           !g_str_has_prefix(region->path, "[v") && strcmp(region->path, "[uprobes]") != 0 &&
           !g_str_has_prefix(region->path, "anon_inode:");
}

void roots_find(const struct heap *heap, GArray *roots)
{
    struct address_space *space = heap->space;
    g_autoptr(GArray) claims = g_array_new(FALSE, FALSE, sizeof(struct claim));
    claim_modules(space, claims);
    threads_claim(space, claims, roots);
    g_array_sort(claims, compare_claims);
    shorten_module_claims(claims);
    g_autoptr(GArray) excluded = excluded_spans(heap);
    struct finder finder = {
        .claims.array = claims,
        .resident.array = space->pages ? space->pages->resident : NULL,
        .excluded.array = excluded,
        .blocks.array = heap->blocks,
        .roots = roots,
    };
    FOR_EACH_IN (const struct region, region, space->regions)
        if (is_programs_memory(region))
            add_region(&finder, region);

    size_t bytes = space->kernel_words->len * sizeof(uint64_t);
    struct root kernel = {ROOT_MAPPING, 0, bytes, g_memdup2(space->kernel_words->data, bytes),
                          .name = g_intern_static_string("[kernel]")};
    if (bytes)
        g_array_append_val(roots, kernel);
}
