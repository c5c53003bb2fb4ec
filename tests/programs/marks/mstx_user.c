/* Makes marks and pools through a double of mstx. */
#include "mstx_loader.h"

static char memory[64 * KIB];

static void marks(void)
{
    void *domain = CREATE("mine");
    uint64_t plain = CALL(CORE, CORE_START, uint64_t, (const char *, void *), "plain", NULL);
    uint64_t other = CALL(DOMAIN, DOMAIN_START, uint64_t, (void *, const char *, void *), domain,
                          "in a domain", NULL);
    CALL(CORE, CORE_END, void, (uint64_t), plain);
    usleep(100);
    CALL(CORE, CORE_MARK, void, (const char *, void *), "point", NULL);
    usleep(100);
    CALL(DOMAIN, DOMAIN_END, void, (void *, uint64_t), domain, other);
    usleep(100);
    CALL(DOMAIN, DOMAIN_MARK, void, (void *, const char *, void *), domain, "point in a domain",
         NULL);
}

static void *add_heap(void *domain, uint32_t device, size_t offset, size_t size)
{
    struct heap_description heap = {.range =
                                        &(struct virtual_range){device, memory + offset, size}};
    return CALL(MEMORY, HEAP_REGISTER, void *, (void *, const void *), domain, &heap);
}

/* The reserve peaks at 12 KiB and ends at 10. */
SITE static void heaps_that_add(void)
{
    void *domain = CREATE("atb"), *handles[3];
    void *heap = add_heap(domain, 3, 0, 10 * KIB);
    ON_MEMORY(HEAP_UNREGISTER, domain, add_heap(domain, 3, 16 * KIB, 2 * KIB));
    struct virtual_range ranges[3];
    for (size_t i = 0; i < 3; i++)
        ranges[i] = (struct virtual_range){3, ALLOCATED(memory + i * KIB, 100 << i), 100 << i};
    ON_MEMORY(REGIONS_REGISTER, domain, (&(struct register_batch){heap, 0, 3, ranges, handles}));
    releasing(memory + KIB);
    struct region_reference references[] = {{BY_HANDLE, handles[1]},
                                            {BY_POINTER, releasing(memory)}};
    ON_MEMORY(REGIONS_UNREGISTER, domain, (&(struct unregister_batch){2, references}));
}

/* The reserve ends at 6 KiB. A framework has no use for handles, so that pointer may be anything.
 */
SITE static void heaps_that_replace(void)
{
    add_heap(CREATE("ptaCaching"), 0, 32 * KIB, 2 * KIB);
    add_heap(CREATE("ptaCaching"), 0, 34 * KIB, 5 * KIB);
    add_heap(CREATE("ptaWorkspace"), 0, 48 * KIB, KIB);
    struct virtual_range range = {0, ALLOCATED(memory + 32 * KIB, 512), 512};
    ON_MEMORY(REGIONS_REGISTER, CREATE("ptaCaching"),
              (&(struct register_batch){NULL, 0, 1, &range, (void **)8}));
}

SCENARIOS(SCENARIO(marks), SCENARIO(heaps_that_add), SCENARIO(heaps_that_replace))
