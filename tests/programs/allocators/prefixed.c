/* Debian's jemalloc, linked in with its functions renamed to acme_*. */
#include <stdbool.h>
#include <sys/mman.h>

#include "../truth.h"

void *acme_malloc(size_t size);
void *acme_calloc(size_t count, size_t size);
void *acme_realloc(void *block, size_t size);
void acme_free(void *block);
void *acme_mallocx(size_t size, int flags);
void *acme_rallocx(void *block, size_t size, int flags);
void acme_dallocx(void *block, int flags);
void acme_sdallocx(void *block, size_t size, int flags);
size_t acme_malloc_usable_size(void *block);
int acme_mallctl(const char *name, void *old, size_t *old_size, void *new, size_t new_size);

/* Doubles of the functions that Redis adds to its jemalloc. */
#define PUBLIC __attribute__((used)) SITE
void *acme_malloc_with_usize(size_t size, size_t *usable);
void *acme_calloc_with_usize(size_t count, size_t size, size_t *usable);
void *acme_realloc_with_usize(void *old, size_t size, size_t *old_usable, size_t *usable);

static void *measured(void *block, size_t *usable)
{
    *usable = acme_malloc_usable_size(block);
    return block;
}

PUBLIC void *acme_malloc_with_usize(size_t size, size_t *usable)
{
    return measured(acme_malloc(size), usable);
}

PUBLIC void *acme_calloc_with_usize(size_t count, size_t size, size_t *usable)
{
    return measured(acme_calloc(count, size), usable);
}

PUBLIC void *acme_realloc_with_usize(void *old, size_t size, size_t *old_usable, size_t *usable)
{
    return measured(acme_realloc(measured(old, old_usable), size), usable);
}

/* No allocator's, though they have the names. */
void *other_malloc(size_t size);
void other_free(void *block);

PUBLIC void *other_malloc(size_t size)
{
    static char room[MIB];
    return room + size;
}

PUBLIC void other_free(void *block)
{
    keep(block);
}

#if defined INLINED
/* What is left of a call of free whose fast path the compiler has inlined. */
void je_free_default(void *block);
#define RELEASE je_free_default
#elif defined SPECIALISED
static void special_version(void *block) __asm__("acme_dallocx.constprop.0");
static SITE void special_version(void *block)
{
    acme_dallocx(block, 0);
}
#define RELEASE special_version
#else
#define RELEASE acme_free
#endif

/* Not static, so that they keep their names in a stripped file. */
void churn(void);
void kept(void);

PUBLIC void churn(void)
{
    for (size_t size = 2 * KIB; size < 4 * MIB; size *= 2) {
        RELEASE(releasing(ALLOCATED(acme_malloc(size), size)));
        acme_dallocx(releasing(ALLOCATED(acme_calloc(2, size), 2 * size)), 0);
        void *block = releasing(ALLOCATED(acme_mallocx(size, 0), size));
        acme_sdallocx(releasing(ALLOCATED(acme_rallocx(block, 3 * size, 0), 3 * size)), 3 * size,
                      0);
    }
    other_free(other_malloc(8 * KIB));
}

PUBLIC void kept(void)
{
    size_t old_usable = 0, usable = 0;
    ALLOCATED(acme_malloc_with_usize(4 * KIB, &usable), 4 * KIB);
    void *block = releasing(ALLOCATED(acme_calloc_with_usize(2, 4 * KIB, &usable), 8 * KIB));
    ALLOCATED(acme_realloc_with_usize(block, 64 * KIB, &old_usable, &usable), 64 * KIB);
    MUST(old_usable == 8 * KIB && usable == 64 * KIB);
    other_malloc(8 * KIB);
    MALLOC(5 * KIB);
}

static void *release_first(void *block)
{
    free(block);
    return NULL;
}

/* The allocators map memory outside any call that allocates. The program maps 3 pages. */
static SITE void own_mappings(void)
{
    unsigned arena;
    MUST(acme_mallctl("arenas.create", &arena, &(size_t){sizeof arena}, NULL, 0) == 0);
    static char stack[MIB] __attribute__((aligned(LARGEST_PAGE)));
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, sizeof stack);
    MUST(pthread_create(&thread, &attributes, release_first, malloc(64)) == 0);
    pthread_join(thread, NULL);
    MUST(mmap(NULL, 3 * PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
}

SCENARIOS(SCENARIO(churn), SCENARIO(kept), SCENARIO(own_mappings))
