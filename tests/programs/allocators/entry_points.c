/*
 * Every function of the preloaded mimalloc, jemalloc or tcmalloc that allocates or releases, under
 * a name of the library's own. Those that the library lacks are passed over.
 */
#include <dlfcn.h>
#include <stdbool.h>

#include "../truth.h"

#define ALIGNMENT 64
#define OFFSET 8
#define OLD_SIZE 1500
#define LONG_TEXT (3 * MIB)

/* Arguments past those that a function takes are harmless on x86-64. */
typedef void *function(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

#define CALL(name, ...) CALL_WITH(find(name), __VA_ARGS__, 0, 0, 0, 0, 0)
#define CALL_WITH(f, a, b, c, d, e, g, ...)                                             \
    (f)((uintptr_t)(a), (uintptr_t)(b), (uintptr_t)(c), (uintptr_t)(d), (uintptr_t)(e), \
        (uintptr_t)(g))

/*
 * A letter for each argument: s size, n count, a alignment, o offset, p old block, h heap, t theap,
 * x string, u a place for a size, z zero.
 */
struct family {
    const char *arguments, *names;
};

static const struct family MIMALLOC[] = {
    {"s", "mi_malloc mi_zalloc mi_new mi_new_nothrow mi_valloc mi_pvalloc mi_malloc_small "
          "mi_zalloc_small"},
    {"su", "mi_umalloc mi_umalloc_small mi_uzalloc_small"},
    {"sa", "mi_malloc_aligned mi_zalloc_aligned mi_new_aligned mi_new_aligned_nothrow"},
    {"sau", "mi_umalloc_aligned mi_uzalloc_aligned"},
    {"sao", "mi_malloc_aligned_at mi_zalloc_aligned_at"},
    {"as", "mi_memalign mi_aligned_alloc _aligned_malloc"},
    {"ns", "mi_calloc mi_mallocn mi_new_n"},
    {"nsu", "mi_ucalloc"},
    {"nsa", "mi_calloc_aligned"},
    {"nsao", "mi_calloc_aligned_at"},
    {"ps", "mi_realloc mi_reallocf reallocf mi_rezalloc mi_new_realloc"},
    {"psuu", "mi_urealloc"},
    {"psa", "mi_realloc_aligned mi_rezalloc_aligned"},
    {"psao", "mi_realloc_aligned_at mi_rezalloc_aligned_at"},
    {"pns", "mi_reallocn mi_recalloc mi_reallocarray mi_new_reallocn"},
    {"pnsa", "mi_recalloc_aligned mi_aligned_recalloc"},
    {"pnsao", "mi_recalloc_aligned_at mi_aligned_offset_recalloc"},
    {"x", "mi_strdup mi_mbsdup"},
    {"xs", "mi_strndup"},
    {"hs", "mi_heap_malloc mi_heap_zalloc mi_heap_alloc_new mi_heap_malloc_small "
           "mi_heap_zalloc_small"},
    {"hsa", "mi_heap_malloc_aligned mi_heap_zalloc_aligned"},
    {"hsao", "mi_heap_malloc_aligned_at mi_heap_zalloc_aligned_at"},
    {"hns", "mi_heap_calloc mi_heap_mallocn mi_heap_alloc_new_n"},
    {"hnsa", "mi_heap_calloc_aligned"},
    {"hnsao", "mi_heap_calloc_aligned_at"},
    {"hps", "mi_heap_realloc mi_heap_reallocf mi_heap_rezalloc"},
    {"hpsa", "mi_heap_realloc_aligned mi_heap_rezalloc_aligned"},
    {"hpsao", "mi_heap_realloc_aligned_at mi_heap_rezalloc_aligned_at"},
    {"hpns", "mi_heap_reallocn mi_heap_recalloc"},
    {"hpnsa", "mi_heap_recalloc_aligned"},
    {"hpnsao", "mi_heap_recalloc_aligned_at"},
    {"hx", "mi_heap_strdup"},
    {"hxs", "mi_heap_strndup"},
    {"ts", "mi_theap_malloc mi_theap_zalloc mi_theap_malloc_small mi_theap_zalloc_small"},
    {"tsa", "mi_theap_malloc_aligned"},
    {"tns", "mi_theap_calloc"},
    {"tps", "mi_theap_realloc"},
    {NULL, NULL},
};

static const struct family MIMALLOC_RELEASES[] = {
    {"p", "mi_free mi_cfree vfree mi_free_small"},
    {"pu", "mi_ufree"},
    {"ps", "mi_free_size"},
    {"pa", "mi_free_aligned"},
    {"psa", "mi_free_size_aligned"},
    {NULL, NULL},
};

static const struct family TCMALLOC[] = {
    {"s", "tc_malloc tc_malloc_skip_new_handler tc_valloc tc_pvalloc tc_new tc_newarray "
          "tc_new_nothrow tc_newarray_nothrow"},
    {"sa", "tc_new_aligned tc_newarray_aligned tc_new_aligned_nothrow tc_newarray_aligned_nothrow"},
    {"as", "tc_memalign"},
    {"ns", "tc_calloc"},
    {"ps", "tc_realloc"},
    {NULL, NULL},
};

static const struct family TCMALLOC_RELEASES[] = {
    {"p", "tc_free tc_cfree tc_delete tc_deletearray tc_delete_nothrow tc_deletearray_nothrow"},
    {"ps", "tc_free_sized tc_delete_sized tc_deletearray_sized"},
    {"pa", "tc_delete_aligned tc_deletearray_aligned tc_delete_aligned_nothrow "
           "tc_deletearray_aligned_nothrow"},
    {"psa", "tc_delete_sized_aligned tc_deletearray_sized_aligned"},
    {NULL, NULL},
};

static const struct family JEMALLOC[] = {{"sz", "mallocx"}, {"psz", "rallocx"}, {NULL, NULL}};
static const struct family JEMALLOC_RELEASES[] = {
    {"pz", "dallocx"}, {"psz", "sdallocx"}, {NULL, NULL}};

static const char *plain_malloc;
static void *heap, *theap;
static char text[LONG_TEXT];

static bool has(const char *name)
{
    return dlsym(RTLD_DEFAULT, name);
}

static function *find(const char *name)
{
    MUST(has(name));
    say("calls %s\n", name);
    return dlsym(RTLD_DEFAULT, name);
}

static const char *text_of_size(size_t size)
{
    memset(text, 'x', size - 1);
    text[size - 1] = 0;
    return text;
}

/* Returns the block that the function yields, if it is one that allocates. */
static SITE void *call(const char *name, const char *letters, bool allocates)
{
    size_t size = strstr(name, "_small") ? KIB : 5 * KIB, count = strchr(letters, 'n') ? 4 : 1;
    size_t old_size = allocates ? OLD_SIZE : size, unused;
    uintptr_t arguments[6] = {0};
    for (int i = 0; letters[i]; i++) {
        const uintptr_t values[] = {
            size / count,       count, ALIGNMENT, OFFSET, (uintptr_t)heap, (uintptr_t)theap,
            (uintptr_t)&unused, 0};
        static const char LETTERS[] = "snaohtuz";
        if (letters[i] == 'p')
            arguments[i] = (uintptr_t)releasing(ALLOCATED(CALL(plain_malloc, old_size), old_size));
        else if (letters[i] == 'x')
            arguments[i] = (uintptr_t)text_of_size(size);
        else
            arguments[i] = values[strchr(LETTERS, letters[i]) - LETTERS];
    }
    void *block = CALL(name, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4],
                       arguments[5]);
    if (!allocates)
        return NULL;
    MUST(!strchr(letters, 'o') || ((uintptr_t)block + OFFSET) % ALIGNMENT == 0);
    return ALLOCATED(block, size);
}

static void *made[256];
static size_t made_count;

/* With `only`, those whose first argument is among these letters. */
static void call_all(const struct family *families, bool allocates, const char *only)
{
    for (; families->names; families++) {
        char names[256], *rest = names;
        snprintf(names, sizeof names, "%s", families->names);
        for (const char *name; (name = strsep(&rest, " "));)
            if (has(name) && (!only || strchr(only, families->arguments[0])))
                made[made_count++] = call(name, families->arguments, allocates);
    }
}

static void make_heap(void)
{
    heap = CALL("mi_heap_new", 0);
    theap = has("mi_heap_theap") ? CALL("mi_heap_theap", heap) : heap;
    made_count = 0;
}

static void destroy_heap(void)
{
    while (made_count)
        releasing(made[--made_count]);
    CALL("mi_heap_destroy", heap);
}

static void *set_default(void *chosen)
{
    return CALL(has("mi_theap_set_default") ? "mi_theap_set_default" : "mi_heap_set_default",
                chosen);
}

/* What libc allocates here is attributed to this function. */
static SITE void set_long_variable(void)
{
    setenv("LONG", text_of_size(3000), 1);
}

static SITE void through_pointers(void)
{
    void *block = NULL;
    MUST(!(int)(uintptr_t)CALL("mi_posix_memalign", &block, ALIGNMENT, 2000));
    releasing(ALLOCATED(block, 2000));
    MUST(!(int)(uintptr_t)CALL("mi_reallocarr", &block, 9, 1000));
    ALLOCATED(block, 9000);
    if (has("reallocarr")) {
        releasing(block);
        MUST(!(int)(uintptr_t)CALL("reallocarr", &block, 30, 1000));
        ALLOCATED(block, 30000);
    }
    size_t length;
    set_long_variable();
    MUST(!(int)(uintptr_t)CALL("mi_dupenv_s", &block, &length, "LONG"));
    ALLOCATED(block, 3000);
}

static SITE void strings(void)
{
    const size_t SIZES[] = {1, 100, PAGE - 1, PAGE, PAGE + 1, 2 * PAGE - 1, LONG_TEXT};
    for (size_t i = 0; i < COUNT_OF(SIZES); i++)
        ALLOCATED(CALL("mi_strdup", text_of_size(SIZES[i])), SIZES[i]);
    ALLOCATED(CALL("mi_strndup", text, 2000), 2001);
    MUST(!CALL("mi_strdup", NULL));
    /* Version 2 takes a wide character for 2 bytes. */
    size_t width = (int)(uintptr_t)CALL("mi_version", 0) < 300 ? 2 : 4;
    memset(text + 2000, 0, 4);
    ALLOCATED(CALL("mi_wcsdup", text), 2000 + width);
    ALLOCATED(CALL("mi_realpath", "/proc/..", NULL), sizeof "/");
    ALLOCATED(CALL("mi_heap_realpath", heap, "/proc/..", NULL), sizeof "/");
    MUST(CALL("mi_realpath", "/", text) == text);
    MUST(!CALL("mi_realpath", "/proc/none", NULL));
}

static SITE void in_place(void)
{
    void *block = ALLOCATED(CALL("mi_malloc", 4100), 4100);
    ALLOCATED(CALL("mi_expand", releasing(block), 4200), 4200);
    ALLOCATED(CALL("mi__expand", releasing(block), 4300), 4300);
    MUST(!CALL("mi_expand", block, MIB));
}

static SITE void failing_reallocf(void)
{
    note_failure(
        CALL("mi_reallocf", releasing(ALLOCATED(CALL("mi_malloc", 2000), 2000)), too_much()));
}

static void mimalloc(void)
{
    plain_malloc = "mi_malloc";
    make_heap();
    call_all(MIMALLOC, true, NULL);
    call_all(MIMALLOC_RELEASES, false, NULL);
    through_pointers();
    strings();
    in_place();
    failing_reallocf();
}

static SITE void standard_functions(void)
{
    bool is_mimalloc = dlsym(RTLD_DEFAULT, "malloc") == dlsym(RTLD_DEFAULT, "mi_malloc");
    void *blocks[] = {MALLOC(3000), ALLOCATED(aligned_alloc(ALIGNMENT, 3200), 3200), NULL};
    MUST(!posix_memalign(&blocks[2], ALIGNMENT, 3400));
    ALLOCATED(blocks[2], 3400);
    for (size_t i = 0; is_mimalloc && i < COUNT_OF(blocks); i++)
        made[made_count++] = blocks[i];
}

static SITE void survivors(void)
{
    /* Resized in place, a block stays in its heap. */
    make_heap();
    void *block = ALLOCATED(CALL("mi_heap_malloc", heap, 4000), 4000);
    if (ALLOCATED(CALL("mi_realloc", releasing(block), 3900), 3900) == block)
        made[made_count++] = block;
    block = ALLOCATED(CALL("mi_heap_malloc", heap, 4000), 4000);
    ALLOCATED(CALL("mi_realloc", releasing(block), 40000), 40000);
    destroy_heap();

    /* The next heap is likely to have the address of the deleted one. */
    make_heap();
    ALLOCATED(CALL("mi_heap_malloc", heap, 6000), 6000);
    CALL("mi_heap_delete", heap);
    make_heap();
    destroy_heap();
}

static void destroyed_heaps(void)
{
    plain_malloc = "mi_malloc";
    make_heap();
    call_all(MIMALLOC, true, "ht");
    destroy_heap();

    make_heap();
    void *before = set_default(theap);
    call_all(MIMALLOC, true, "sanpx");
    standard_functions();
    set_default(before);
    call("mi_malloc", "s", true);
    destroy_heap();
    survivors();
}

static SITE void tcmalloc(void)
{
    plain_malloc = "tc_malloc";
    call_all(TCMALLOC, true, NULL);
    call_all(TCMALLOC_RELEASES, false, NULL);
    void *block;
    MUST(!(int)(uintptr_t)CALL("tc_posix_memalign", &block, ALIGNMENT, 2000));
    ALLOCATED(block, 2000);
}

static SITE void jemalloc(void)
{
    plain_malloc = "mallocx";
    call_all(JEMALLOC, true, NULL);
    call_all(JEMALLOC_RELEASES, false, NULL);
    /* 4100 bytes are in the size class of 5120, and 1000 in that of 1024. */
    void *block = ALLOCATED(CALL("mallocx", 4100), 4100);
    MUST((size_t)CALL("xallocx", releasing(block), 4500, 0) == 5120);
    ALLOCATED(block, 4500);
    MUST((size_t)CALL("xallocx", block, MIB, 0) == 5120);
    block = ALLOCATED(CALL("mallocx", 1000), 1000);
    MUST((size_t)CALL("xallocx", releasing(block), 1001, MIB) == KIB);
    ALLOCATED(block, KIB);
    MUST(!(int)(uintptr_t)CALL("mallctl", "arena.0.purge"));
}

static void reset_arena(void)
{
    unsigned arena;
    char name[32];
    MUST(!(int)(uintptr_t)CALL("mallctl", "arenas.create", &arena, &(size_t){sizeof arena}));
    snprintf(name, sizeof name, "arena.%u.reset", arena);
    MUST(!(int)(uintptr_t)CALL("mallctl", name));
}

SCENARIOS(SCENARIO(mimalloc), SCENARIO(destroyed_heaps), SCENARIO(tcmalloc), SCENARIO(jemalloc),
          SCENARIO(reset_arena))
