#include "base/address_set.h"

#include "base/address_map.h"

/* The address bits that choose within a bitmap. The three lowest are nearly always 0. */
#define BITMAP_BITS UINT64_C(0xff8)
#define BITMAP_WORDS 8
#define RECENT_PAGES 256

struct page {
    uint64_t key, count;
    uint64_t bits[BITMAP_WORDS];
};

struct address_set {
    struct address_map *pages; /* struct page * */
    /* A page may be empty only while it is here, which spares a page that fills and empties. */
    struct page *recent[RECENT_PAGES];
};

struct address_set *address_set_new(void)
{
    struct address_set *set = g_new0(struct address_set, 1);
    set->pages = address_map_new(sizeof(struct page *));
    return set;
}

void address_set_free(struct address_set *set)
{
    uint64_t key;
    struct page **page;
    for (size_t at = 0; (page = address_map_next(set->pages, &at, &key));)
        g_free(*page);
    address_map_free(set->pages);
    g_free(set);
}

static unsigned word_of(uint64_t address)
{
    return address >> 9 & (BITMAP_WORDS - 1);
}

static uint64_t bit_of(uint64_t address)
{
    return UINT64_C(1) << (address >> 3 & 63);
}

static G_NO_INLINE struct page *bring_page(struct address_set *set, uint64_t key,
                                           struct page **recent)
{
    if (*recent && !(*recent)->count) {
        address_map_take(set->pages, (*recent)->key, NULL);
        g_free(*recent);
    }
    bool added;
    struct page **page = address_map_insert(set->pages, key, &added);
    if (added)
        *page = g_memdup2(&(struct page){.key = key}, sizeof **page);
    return *recent = *page;
}

static struct page *page_of(struct address_set *set, uint64_t address)
{
    uint64_t key = address & ~BITMAP_BITS;
    /* The arenas of threads lie 64 MiB apart. */
    struct page **recent = &set->recent[((key >> 12) + 17 * (key >> 26)) % RECENT_PAGES];
    return G_LIKELY(*recent && (*recent)->key == key) ? *recent : bring_page(set, key, recent);
}

bool address_set_contains(const struct address_set *set, uint64_t address)
{
    struct page **page = address_map_find(set->pages, address & ~BITMAP_BITS);
    return page && (*page)->bits[word_of(address)] & bit_of(address);
}

bool address_set_add(struct address_set *set, uint64_t address)
{
    struct page *page = page_of(set, address);
    bool added = !(page->bits[word_of(address)] & bit_of(address));
    page->bits[word_of(address)] |= bit_of(address);
    page->count += added;
    return added;
}

bool address_set_remove(struct address_set *set, uint64_t address)
{
    struct page *page = page_of(set, address);
    bool removed = page->bits[word_of(address)] & bit_of(address);
    page->bits[word_of(address)] &= ~bit_of(address);
    page->count -= removed;
    return removed;
}

void address_set_foreach(const struct address_set *set, void (*visit)(void *, uint64_t),
                         void *context)
{
    uint64_t key;
    struct page **page;
    for (size_t at = 0; (page = address_map_next(set->pages, &at, &key));)
        for (uint64_t word = 0; word < BITMAP_WORDS; word++)
            for (uint64_t bits = (*page)->bits[word]; bits; bits &= bits - 1)
                visit(context, key | word << 9 | (uint64_t)__builtin_ctzll(bits) << 3);
}
