/* DRIVER MEMORY: how much of what the kernel driver holds is explained by no API call. */
#include "analyzers/device/driver_memory.h"

#include <string.h>

#include "analyzers/device/overhead.h"
#include "base/address_map.h"
#include "session/layers.h"

#define TIME_GRAIN 1000 /* sessions keep times to a microsecond */

struct tally {
    uint64_t peak_time;       /* of a driver ledger */
    uint64_t bytes;           /* live in a device ledger, less the managed blocks */
    uint64_t allocation_time; /* of a device ledger, before its latest block */
};

struct tallies {
    GArray *by_ledger;
    struct address_map *at_peak; /* by driver and device ledger: the latter's `bytes` then */
};

static void *start(struct analysis *analysis)
{
    return ANALYSIS_COPY(analysis, (struct tallies){ANALYSIS_SLOTS(analysis, struct tally),
                                                    analysis_map(analysis, sizeof(uint64_t))});
}

static struct tally *tally_of(struct tallies *state, const struct ledger *ledger)
{
    return SLOT(state->by_ledger, struct tally, ledger->id);
}

static uint64_t *at_peak(struct tallies *state, const struct ledger *driver,
                         const struct ledger *api)
{
    bool added;
    uint64_t *bytes =
        address_map_insert(state->at_peak, (uint64_t)driver->id << 32 | api->id, &added);
    return added ? memset(bytes, 0, sizeof *bytes) : bytes;
}

static void change_api(struct tallies *state, const struct replay *replay,
                       const struct change *change)
{
    const struct ledger *api = change->ledger;
    struct tally *tally = tally_of(state, api);
    uint64_t duration = api->figures.allocation_time - tally->allocation_time;
    uint64_t bytes = change->site->flags & BLOCK_MANAGED ? 0 : change->bytes;
    tally->allocation_time = api->figures.allocation_time;
    tally->bytes += change->cause == CHANGE_ALLOCATED ? bytes : -bytes;
    if (change->cause != CHANGE_ALLOCATED)
        return;
    /* A block is stamped when its call returns, which is after the ioctl that made the peak. */
    for (const struct ledger *driver = NULL;
         (driver = next_ledger(replay, api->image, LAYER_DRIVER, driver));)
        if (change->time - tally_of(state, driver)->peak_time <= duration + TIME_GRAIN)
            *at_peak(state, driver, api) += bytes;
}

static void changed(void *state, const struct replay *replay, const struct change *change)
{
    const struct ledger *ledger = change->ledger;
    if (ledger->layer == LAYER_DEVICE)
        change_api(state, replay, change);
    if (ledger->layer != LAYER_DRIVER || !change->new_peak)
        return;
    tally_of(state, ledger)->peak_time = change->time;
    for (const struct ledger *api = NULL;
         (api = next_ledger(replay, ledger->image, LAYER_DEVICE, api));)
        *at_peak(state, ledger, api) = tally_of(state, api)->bytes;
}

static const struct ledger *namesake(const struct replay *replay, const struct ledger *ledger)
{
    enum layer layer = ledger->layer == LAYER_DRIVER ? LAYER_DEVICE : LAYER_DRIVER;
    for (const struct ledger *other = NULL;
         (other = next_ledger(replay, ledger->image, layer, other));)
        if (other->device == ledger->device)
            return other;
    return NULL;
}

/* Counts the image's devices that only `layer` knows by their name, and gives one of them. */
static unsigned count_unpaired(const struct replay *replay, uint32_t image, enum layer layer,
                               const struct ledger **one)
{
    unsigned count = 0;
    for (const struct ledger *ledger = NULL;
         (ledger = next_ledger(replay, image, layer, ledger));) {
        if (ledger->figures.allocated.count && strcmp(ledger->device, HOST_DEVICE) != 0 &&
            !namesake(replay, ledger)) {
            *one = ledger;
            count++;
        }
    }
    return count;
}

bool driver_memory_find_api(const struct replay *replay, const struct ledger *driver,
                            const struct ledger **api)
{
    *api = namesake(replay, driver);
    if (*api || !strcmp(driver->device, HOST_DEVICE))
        return true;
    /* A driver may have its own name for a device: drm:card0 for opencl:0. */
    const struct ledger *unused;
    unsigned candidates = count_unpaired(replay, driver->image, LAYER_DEVICE, api);
    return !candidates ||
           (candidates == 1 && count_unpaired(replay, driver->image, LAYER_DRIVER, &unused) == 1);
}

static bool measure(void *state, const struct replay *replay, const struct ledger *ledger,
                    struct overhead *overhead)
{
    if (ledger->layer != LAYER_DRIVER || !ledger->figures.allocated.count ||
        !(catalog_layers(&replay->catalog) & 1U << LAYER_DEVICE))
        return false;
    const struct ledger *api;
    overhead->is_known = driver_memory_find_api(replay, ledger, &api);
    overhead->at_peak =
        (struct holdings){ledger->figures.peak_bytes, api ? *at_peak(state, ledger, api) : 0};
    overhead->at_end =
        (struct holdings){ledger->figures.live.bytes, api ? tally_of(state, api)->bytes : 0};
    return true;
}

static void finish(void *state, struct analysis *analysis)
{
    overheads_add_finding(analysis, "Explained by no API call", measure, state);
}

static void tabulate(void *state, struct analysis *analysis)
{
    const struct replay *replay = analysis->replay;
    struct table *table = tables_add(
        analysis->tables, "DRIVER MEMORY", LEDGER_COLUMNS, "API DEVICE", "DRIVER AT PEAK",
        "API AT PEAK", "UNEXPLAINED AT PEAK", "DRIVER AT END", "API AT END", "UNEXPLAINED AT END");
    for (guint id = 1; id < replay->ledgers->len; id++) {
        const struct ledger *driver = replay_ledger(replay, id), *api;
        struct overhead row;
        if (!measure(state, replay, driver, &row))
            continue;
        analysis_put_ledger(analysis, table, driver);
        table_put_text(table, driver_memory_find_api(replay, driver, &api) && api ? api->device
                                                                                  : NOT_APPLICABLE);
        for (int at_end = 0; at_end < 2; at_end++) {
            struct holdings holdings = at_end ? row.at_end : row.at_peak;
            table_put_number(table, holdings.held);
            table_put_if_known(table, row.is_known, holdings.used);
            table_put_if_known(table, row.is_known, holdings_excess(holdings));
        }
    }
}

const struct analyzer driver_memory_analyzer = {.layers = 1U << LAYER_DEVICE | 1U << LAYER_DRIVER,
                                                .start = start,
                                                .changed = changed,
                                                .takes_levels = true,
                                                .finish = finish,
                                                .tabulate = tabulate};
