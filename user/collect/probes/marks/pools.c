/* Pools that are announced through memtrace.h or mstx. */
#include <inttypes.h>

#include "collect/probes/marks/marks.h"

#define MAX_DEVICE_NAME 63
#define MAX_PARTS 65536

/* A device's reserve is the sum of its parts: heaps, and the totals of whole pools. */
struct part {
    uint64_t bytes;
    char device[MAX_DEVICE_NAME + 1];
};

struct pools {
    GHashTable *parts;     /* by a name made up here */
    GHashTable *reserves;  /* bytes, by device */
    GHashTable *addresses; /* by handle, where another tool has chosen the handles */
};

static void start_pools(void *state)
{
    *(struct pools *)state = (struct pools){
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        g_hash_table_new(NULL, NULL),
    };
}

static void clear_pools(void *state)
{
    struct pools *pools = state;
    g_hash_table_unref(pools->parts);
    g_hash_table_unref(pools->reserves);
    g_hash_table_unref(pools->addresses);
}

static const struct state_class POOLS = {sizeof(struct pools), start_pools, clear_pools};

static void release(struct device_state *state, const struct call *call, uint64_t address)
{
    struct pools *pools = device_state_state(state, &POOLS);
    const struct held_block *block = device_state_find(state, LAYER_POOL, address);
    if (block)
        g_hash_table_remove(pools->addresses, (void *)block->handle);
    device_state_release(state, call, LAYER_POOL, address);
}

static void allocate(struct device_state *state, const struct call *call,
                     const struct announced *said, const char *device)
{
    struct pools *pools = device_state_state(state, &POOLS);
    struct held_block block = {LAYER_POOL, device, said->id, said->size,
                               .handle = said->detail == said->id ? 0 : said->detail};
    if (!block.address) {
        device_state_fail(state, call, &block);
        return;
    }
    if (device_state_find(state, LAYER_POOL, block.address)) {
        device_state_tally(
            state, NOTE_REMARK,
            "A pool announced a block at the address of a live one, which was taken as released");
        release(state, call, block.address);
    }
    device_state_allocate(state, call, &block);
    if (block.handle && device_state_find(state, LAYER_POOL, block.address))
        g_hash_table_insert(pools->addresses, (void *)block.handle, (void *)block.address);
}

static uint64_t add_to_reserve(struct pools *pools, const char *device, uint64_t bytes)
{
    uint64_t sum = (uint64_t)g_hash_table_lookup(pools->reserves, device) + bytes;
    if (sum)
        g_hash_table_insert(pools->reserves, g_strdup(device), (void *)sum);
    else
        g_hash_table_remove(pools->reserves, device);
    return sum;
}

/* Replaces the part that is called `name`; one of no bytes is dropped. */
static void set_part(struct device_state *state, const char *name, const struct part *part)
{
    struct pools *pools = device_state_state(state, &POOLS);
    const struct part *old = g_hash_table_lookup(pools->parts, name);
    if (!old && part->bytes && g_hash_table_size(pools->parts) == MAX_PARTS) {
        device_state_tally(state, NOTE_GAP, "With %d heaps announced, further ones were left out",
                           MAX_PARTS);
        return;
    }
    uint64_t rest = old ? add_to_reserve(pools, old->device, -old->bytes) : 0;
    if (old && !(part->bytes && g_str_equal(old->device, part->device)))
        device_state_reserve(state, old->device, rest);
    g_hash_table_remove(pools->parts, name);
    if (!part->bytes)
        return;
    g_hash_table_insert(pools->parts, g_strdup(name), g_memdup2(part, sizeof *part));
    device_state_reserve(state, part->device, add_to_reserve(pools, part->device, part->bytes));
}

void announced_pool_enter(struct device_state *state, const struct call *call,
                          const struct announced *said)
{
    struct pools *pools = device_state_state(state, &POOLS);
    struct part part = {.bytes = said->size};
    g_strlcpy(part.device, said->text && *said->text ? said->text : HOST_DEVICE,
              sizeof part.device);
    g_autofree char *name = NULL;
    switch (said->what) {
    case ANNOUNCE_ALLOCATION:
        allocate(state, call, said, part.device);
        break;
    case ANNOUNCE_RELEASE:
        release(state, call, said->id);
        break;
    case ANNOUNCE_HANDLE_RELEASE:
        release(state, call,
                (uint64_t)g_hash_table_lookup(pools->addresses, (void *)said->id) ?: said->id);
        break;
    case ANNOUNCE_RESERVE:
        name = g_strdup_printf("pool %" PRIx64 " on %s", said->id, part.device);
        set_part(state, name, &part);
        break;
    case ANNOUNCE_HEAP:
    case ANNOUNCE_HEAP_END:
        name = g_strdup_printf("heap %" PRIx64 " in %" PRIx64, said->id, said->detail);
        set_part(state, name, &part);
        break;
    default:
        device_state_tally(state, NOTE_REMARK, "A call to a newer libmemtrace was not understood");
    }
}
