/* The tool's side of Ascend's mstx. Handles, which are pointers to the program, are numbers here.
 */
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "target/library/injection.h"
#include "target/library/torch_npu.h"

#define SUCCESS 0
#define BY_HANDLE 1

enum {
    CORE = 1,
    DOMAINS,
    MEMORY
};

struct range {
    uint32_t device;
    uint64_t address, size;
};

struct heap {
    int usage, type;
    const struct range *range;
};

struct regions {
    uint64_t heap;
    int type;
    size_t count;
    const struct range *ranges;
    uint64_t *handles;
};

struct references {
    size_t count;
    const struct {
        int kind;
        uint64_t value;
    } * each;
};

typedef int table_getter(unsigned module, any_function ***table, unsigned *size);

static struct {
    void (*mark)(const char *, void *);
    uint64_t (*start)(const char *, void *);
    void (*end)(uint64_t);
    uint64_t (*create)(const char *);
    void (*domain_mark)(uint64_t, const char *, void *);
    uint64_t (*domain_start)(uint64_t, const char *, void *);
    void (*domain_end)(uint64_t, uint64_t);
    uint64_t (*add_heap)(uint64_t, const struct heap *);
    void (*remove_heap)(uint64_t, uint64_t);
    void (*memtrace_mstx_add_regions)(uint64_t, const struct regions *);
    void (*remove_regions)(uint64_t, const struct references *);
} earlier;

/*
 * PyTorch and MindSpore give their whole reserve as each heap's size. They name regions by address,
 * and msMemScope gives them no handles, so their pointer for those is not relied on.
 */
static struct {
    const char *name;
    bool is_torch_npu;
    uint64_t domain;
} frameworks[] = {{"ptaCaching", true, 0},
                  {"msleaks", true, 0},
                  {"ptaWorkspace", true, 0},
                  {"mindsporeMemPool", false, 0}};

#define FRAMEWORK_COUNT (sizeof frameworks / sizeof *frameworks)

static bool is_framework(uint64_t domain)
{
    for (size_t i = 0; domain && i < FRAMEWORK_COUNT; i++)
        if (__atomic_load_n(&frameworks[i].domain, __ATOMIC_RELAXED) == domain)
            return true;
    return false;
}

static uint64_t create(const char *name)
{
    uint64_t domain = PASS_ON(create, handle_of(name), name);
    for (size_t i = 0; name && i < FRAMEWORK_COUNT; i++) {
        if (strcmp(name, frameworks[i].name) != 0)
            continue;
        __atomic_store_n(&frameworks[i].domain, domain, __ATOMIC_RELAXED);
        if (frameworks[i].is_torch_npu)
            torch_npu_is_reporting();
    }
    return domain;
}

static void mark(const char *text, void *stream)
{
    announce_text(ANNOUNCE_MARK, BY_MSTX, text, 0);
    PASS_ON(mark, (void)0, text, stream);
}

static uint64_t start(const char *text, void *stream)
{
    uint64_t id = PASS_ON(start, new_range_id(), text, stream);
    announce_text(ANNOUNCE_START, BY_MSTX, text, id);
    return id;
}

static void end(uint64_t id)
{
    announce_end(ANNOUNCE_END, BY_MSTX, id);
    PASS_ON(end, (void)0, id);
}

static void domain_mark(uint64_t domain, const char *text, void *stream)
{
    announce_text(ANNOUNCE_MARK, BY_MSTX, text, 0);
    PASS_ON(domain_mark, (void)0, domain, text, stream);
}

static uint64_t domain_start(uint64_t domain, const char *text, void *stream)
{
    uint64_t id = PASS_ON(domain_start, new_range_id(), domain, text, stream);
    announce_text(ANNOUNCE_START, BY_MSTX, text, id);
    return id;
}

static void domain_end(uint64_t domain, uint64_t id)
{
    announce_end(ANNOUNCE_END, BY_MSTX, id);
    PASS_ON(domain_end, (void)0, domain, id);
}

struct device_name {
    char text[16];
};

static struct device_name device_of(const struct range *range)
{
    struct device_name name;
    snprintf(name.text, sizeof name.text, "npu:%u", range->device);
    return name;
}

static uint64_t add_heap(uint64_t domain, const struct heap *heap)
{
    const struct range *range = heap ? heap->range : NULL;
    uint64_t handle = PASS_ON(add_heap, range ? range->address : 0, domain, heap);
    if (range && is_framework(domain))
        memtrace_announce_stackless(ANNOUNCE_RESERVE, BY_MSTX, device_of(range).text, domain,
                                    range->size, 0);
    else if (range)
        memtrace_announce_stackless(ANNOUNCE_HEAP, BY_MSTX, device_of(range).text,
                                    handle ?: range->address, range->size, domain);
    return handle;
}

static void remove_heap(uint64_t domain, uint64_t handle)
{
    memtrace_announce_stackless(ANNOUNCE_HEAP_END, BY_MSTX, NULL, handle, 0, domain);
    PASS_ON(remove_heap, (void)0, domain, handle);
}

/* It is in the blocks' stacks, where replay/wrappers.c knows it by this name. */
static void memtrace_mstx_add_regions(uint64_t domain, const struct regions *regions)
{
    size_t count = regions && regions->ranges ? regions->count : 0;
    uint64_t *handles = count && !is_framework(domain) ? regions->handles : NULL;
    for (size_t i = 0; handles && i < count; i++)
        handles[i] = regions->ranges[i].address;
    PASS_ON(memtrace_mstx_add_regions, (void)0, domain, regions);
    for (size_t i = 0; i < count; i++) {
        const struct range *range = &regions->ranges[i];
        memtrace_announce(ANNOUNCE_ALLOCATION, BY_MSTX, device_of(range).text, range->address,
                          range->size, handles ? handles[i] : 0);
    }
}

static void remove_regions(uint64_t domain, const struct references *references)
{
    for (size_t i = 0; references && references->each && i < references->count; i++)
        announce_end(references->each[i].kind == BY_HANDLE ? ANNOUNCE_HANDLE_RELEASE
                                                           : ANNOUNCE_RELEASE,
                     BY_MSTX, references->each[i].value);
    PASS_ON(remove_regions, (void)0, domain, references);
}

static const struct tool_slot SLOTS[] = {
    SLOT(CORE, 1, mark),
    SLOT(CORE, 2, start),
    SLOT(CORE, 3, end),
    SLOT(DOMAINS, 1, create),
    SLOT(DOMAINS, 3, domain_mark),
    SLOT(DOMAINS, 4, domain_start),
    SLOT(DOMAINS, 5, domain_end),
    SLOT(MEMORY, 1, add_heap),
    SLOT(MEMORY, 2, remove_heap),
    SLOT(MEMORY, 3, memtrace_mstx_add_regions),
    SLOT(MEMORY, 4, remove_regions),
};

static any_function *find(void *get_table, const struct tool_slot *slot)
{
    any_function **table = NULL;
    unsigned size = 0;
    return ((table_getter *)get_table)(slot->module, &table, &size) == SUCCESS && table &&
                   slot->index < size
               ? table[slot->index]
               : NULL;
}

static int start_earlier(void *get_table)
{
    int (*entry)(void *) =
        earlier_tool("MSTX_INJECTION_PATH", "InitInjectionMstx", "InitInjectionMstx");
    return entry && entry(get_table) == SUCCESS;
}

EXPORTED int InitInjectionMstx(void *get_table);

int InitInjectionMstx(void *get_table)
{
    inject(&(struct injection){find, start_earlier, SLOTS, sizeof SLOTS / sizeof *SLOTS},
           get_table);
    return SUCCESS;
}
