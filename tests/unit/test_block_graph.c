/* The block graph of random heaps, against plain searches. The memory and the namer are doubles. */
#include "snapshot/graph/losses.h"
#include "snapshot/graph/retained.h"
#include "tests/unit/suite.h"

#define BLOCKS 400
#define WORDS 4 /* of each block that may be pointers */
#define BLOCK_BYTES 1024
#define BASE UINT64_C(0x7f0000100000)
#define ROOT BLOCKS

static uint64_t memory[BLOCKS][BLOCK_BYTES / 8];
static int targets[BLOCKS + 1][WORDS]; /* a block, or -1 */

bool native_classify(struct native_names *names, const struct heap_block *block,
                     const uint64_t *words, size_t count, struct block_class *class)
{
    return names && block && words && count && class;
}

static const char *step_of(int from, uint64_t word)
{
    static const char *const NAMES[2][WORDS] = {{NULL, ".a", "[i]", "[i]"}, {"x", "y", "z", "z"}};
    return g_intern_string(NAMES[from == ROOT][word]);
}

void native_name(G_GNUC_UNUSED struct native_names *names, const struct reference *reference,
                 struct path_step *step)
{
    step->text = step_of(reference->root ? ROOT : 0, reference->offset / 8);
}

static size_t read_memory(G_GNUC_UNUSED struct address_space *space, uint64_t address, void *bytes,
                          size_t size)
{
    memcpy(bytes, (const char *)memory + (address - BASE), size);
    return size;
}

/* Mostly a tree. The more `tangle` is, the more pointers lead anywhere. */
static void make_pointers(GRand *random, int tangle, uint64_t *root_words)
{
    for (int from = 0; from <= BLOCKS; from++) {
        for (int word = 0; word < WORDS; word++) {
            int child = from == ROOT ? word : WORDS * (from + 1) + word;
            int roll = g_rand_int_range(random, 0, 100);
            int to = roll < tangle                 ? g_rand_int_range(random, 0, BLOCKS)
                     : roll < 92 && child < BLOCKS ? child
                                                   : -1;
            uint64_t inside = g_rand_boolean(random) ? 0 : g_rand_int_range(random, 0, BLOCK_BYTES);
            targets[from][word] = to;
            (from == ROOT ? root_words : memory[from])[word] =
                to < 0 ? BASE - 1 : BASE + (uint64_t)to * BLOCK_BYTES + inside;
        }
    }
}

static bool lies_under(const struct holders *holders, int block, uint32_t number)
{
    const struct holder *own =
        holder_at(holders, holders->by_place[holders->marking->places[block]]);
    unsigned depth = holder_at(holders, number)->depth;
    return own->depth >= depth && own->path[depth] == number;
}

/* Marks what `from` leads to, without the references of holder `cut`, unless that is 0. */
static void search(const struct holders *holders, uint32_t cut, int from, bool *reached)
{
    const struct holder_record *record = &holder_at(holders, cut)->record;
    for (int word = 0; word < WORDS; word++) {
        int to = targets[from][word];
        if (to < 0 || reached[to] ||
            (cut && holders->by_place[holders->marking->places[from]] == record->parent &&
             step_of(from, word) == record->step && lies_under(holders, to, cut)))
            continue;
        reached[to] = true;
        search(holders, cut, to, reached);
    }
}

static void assert_losses(const struct holders *holders, const struct losses *losses,
                          const bool *reachable)
{
    uint64_t lost = 0, accounted = 0;
    for (int block = 0; block < BLOCKS; block++) {
        enum reachability state = losses_state(losses, block);
        ck_assert_int_eq(state == REACHABLE, reachable[block]);
        lost += reachable[block] ? 0 : BLOCK_BYTES;
        if (state == LOST_DIRECTLY)
            accounted += BLOCK_BYTES + losses_indirect_bytes(losses, block);
        if (state != LOST_INDIRECTLY)
            continue;
        bool from_cause[BLOCKS] = {0};
        search(holders, 0, (int)losses_cause(losses, block), from_cause);
        ck_assert_int_eq(losses_state(losses, losses_cause(losses, block)), LOST_DIRECTLY);
        ck_assert(from_cause[block]);
    }
    ck_assert_uint_eq(accounted, lost);
}

static void assert_retained(const struct holders *holders, const bool *reachable)
{
    for (uint32_t number = 1; number < holders->all->len; number++) {
        bool still[BLOCKS] = {0};
        uint64_t freed = 0, reached = 0;
        search(holders, number, ROOT, still);
        for (int block = 0; block < BLOCKS; block++) {
            freed += reachable[block] && !still[block] ? BLOCK_BYTES : 0;
            reached += lies_under(holders, block, number) ? BLOCK_BYTES : 0;
        }
        ck_assert_uint_eq(holder_at(holders, number)->record.retained_bytes, freed);
        ck_assert_uint_eq(holder_at(holders, number)->record.reached_bytes, reached);
    }
}

START_TEST(a_holder_retains_what_its_removal_would_free)
{
    static const struct address_space_class CLASS = {read_memory, NULL};
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    OWNED(address_space) *space = address_space_new(&CLASS, NULL);
    space->regions = g_array_new(FALSE, FALSE, sizeof(struct region));
    g_array_append_vals(space->regions, &(struct region){.start = BASE, BASE + sizeof memory}, 1);
    OWNED(heap) *heap = heap_new(space);
    for (uint64_t i = 0; i < BLOCKS; i++)
        heap_add_block(heap, BASE + i * 7 % BLOCKS * BLOCK_BYTES, BLOCK_BYTES, ORIGIN_GLIBC);
    heap_sort(heap);

    g_autoptr(GArray) roots = roots_new();
    struct root all[] = {
        {ROOT_PROGRAM_DATA, 0, sizeof(uint64_t[WORDS]), .words = g_new(uint64_t, WORDS)},
        GARBAGE_ROOT,
        WEAK_ROOT};
    make_pointers(random, _i % 20, all[0].words);
    g_array_append_vals(roots, all, G_N_ELEMENTS(all));
    g_autoptr(GArray) none = g_array_new(FALSE, FALSE, sizeof(struct recorded_block));
    struct graph graph = {heap, roots, &(struct recorded_blocks){.all = none},
                          .max_edges = UINT32_MAX};
    struct marking marking;
    struct losses losses = {0};
    struct holders holders;
    ck_assert(graph_scan(&graph));
    marking_run(&marking, &graph);
    losses_find(&losses, &marking);
    holders_find(&holders, &marking);
    holders_find_retained(&holders);

    bool reachable[BLOCKS] = {0};
    search(&holders, 0, ROOT, reachable);
    ck_assert_uint_gt(holders.all->len, 1);
    assert_losses(&holders, &losses, reachable);
    assert_retained(&holders, reachable);
    holders_clear(&holders);
    losses_clear(&losses);
    marking_clear(&marking);
    graph_clear(&graph);
}
END_TEST

START_TEST(the_index_agrees_with_a_search_in_dense_and_sparse_heaps)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    OWNED(heap) *heap = heap_new(NULL);
    uint64_t address = BASE;
    for (int i = 0; i < 100000; i++) {
        uint64_t size =
            i % 30000 == 29999 ? UINT64_C(5) << 30 : g_rand_int_range(random, 0, 16 << 4 * _i);
        heap_add_block(heap, address, size, ORIGIN_RECORDED);
        address += size / 8 * 8 + UINT64_C(8) * g_rand_int_range(random, 1, 4) + (i == 70000);
    }
    struct block_index *index = block_index_new(heap);
    FOR_EACH_IN (const struct heap_block, block, heap->blocks) {
        uint64_t end = block->address + block->size;
        const uint64_t probes[] = {block->address - 1, block->address, (block->address + end) / 2,
                                   end - 1, end};
        for (size_t i = 0; i < G_N_ELEMENTS(probes); i++) {
            uint64_t screened = block_index_screen(index, probes[i] | (uint64_t)i << 56);
            uint32_t found =
                screened ? block_index_find(index, screened, &(unsigned){0}) : NO_BLOCK;
            if ((found == NO_BLOCK ? NULL : &index->blocks[found]) !=
                heap_block_at(heap, probes[i]))
                ck_abort_msg("0x%lx gave block %u", probes[i], found);
        }
    }
    block_index_free(index);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_holder_retains_what_its_removal_would_free, 0, 60);
    tcase_add_loop_test(tests, the_index_agrees_with_a_search_in_dense_and_sparse_heaps, 0, 3);
}
