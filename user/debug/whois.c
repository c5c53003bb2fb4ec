#include <inttypes.h>

#include "base/units.h"
#include "debug/commands.h"
#include "debug/inspection.h"
#include "debug/live_blocks.h"
#include "debug/location.h"
#include "process/procfs.h"
#include "session/layers.h"

/* An address this close behind a block has probably run off its end. */
#define NEARBY_BYTES 64

/* Those whose blocks lie in another's come first. */
static const enum layer INNERMOST_FIRST[] = {LAYER_POOL, LAYER_HEAP, LAYER_DEVICE, LAYER_DRIVER,
                                             LAYER_MAPPING};

struct inquiry {
    struct debugger *debugger;
    const struct replay *replay;
    struct call_stacks *stacks;
    uint64_t address;
    bool is_live, was_freed; /* in any block but those that hold the heap */
};

static void say_event(const struct inquiry *inquiry, const struct ledger *ledger, const char *verb,
                      uint32_t thread, uint64_t time, uint32_t stack)
{
    debugger_say(inquiry->debugger, "  %s by thread %u at %.3f s:", verb, thread,
                 (double)time / NS_PER_SECOND);
    say_recorded_stack(inquiry->debugger, inquiry->stacks, ledger->layer, stack);
}

static void say_block(const struct inquiry *inquiry, const struct ledger *ledger, const char *verb,
                      const char *state, const struct live_block *block)
{
    uint64_t offset = inquiry->address - block->address;
    g_autofree char *place =
        block->block->is_opaque ? g_strdup("the handle of")
        : live_block_holds(block, inquiry->address)
            ? g_strdup_printf("at offset %" PRIu64 " of", offset)
            : g_strdup_printf("%" PRIu64 " bytes past the end of", offset - block->bytes);
    debugger_say(inquiry->debugger,
                 "0x%" PRIx64 " %s %s a %s %s block of %" PRIu64 " bytes at 0x%" PRIx64 " on %s.",
                 inquiry->address, verb, place, state, layer_name(ledger->layer), block->bytes,
                 block->address, ledger->device);
    say_event(inquiry, ledger, "Allocated", block->block->thread, block->block->time,
              replay_site(inquiry->replay, block->block->site)->stack);
}

static bool holds_heap(const struct inquiry *inquiry, const struct block *block)
{
    return replay_site(inquiry->replay, block->site)->flags & BLOCK_BACKS_HEAP;
}

static void search_ledger(struct inquiry *inquiry, const struct ledger *ledger)
{
    struct live_block live = live_block_at_or_below(ledger, inquiry->address);
    bool is_inside = live_block_holds(&live, inquiry->address);
    if (is_inside && holds_heap(inquiry, live.block))
        return;
    if (is_inside)
        say_block(inquiry, ledger, "is", "live", &live);

    /* A stale pointer may well point into a newer block. */
    const struct released_block *old = released_find(inquiry->debugger->inspection->released,
                                                     inquiry->replay, ledger->id, inquiry->address);
    if (old && ledger->ranges &&
        (inquiry->is_live || is_inside || holds_heap(inquiry, &old->block)))
        old = NULL;
    if (old) {
        say_block(inquiry, ledger, is_inside ? "was earlier" : "is", "freed",
                  &(struct live_block){&old->block, old->address, old->bytes});
        say_event(inquiry, ledger, "Freed", old->thread, old->time, old->stack);
    }
    if (!is_inside && !inquiry->is_live && live.block && !ledger->ranges &&
        inquiry->address - live.address - live.bytes < NEARBY_BYTES)
        say_block(inquiry, ledger, "is", "live", &live);
    inquiry->is_live |= is_inside;
    inquiry->was_freed |= old != NULL;
}

/* Whether the memory may yet be a block. */
static bool say_region(struct debugger *debugger, uint64_t address)
{
    g_autofree char *symbol = location_describe(debugger, address);
    if (symbol) {
        debugger_say(debugger, "0x%" PRIx64 " is in no block: it is %s.", address, symbol);
        return false;
    }
    g_autoptr(GArray) regions = procfs_regions(debugger->thread);
    const struct region *region = region_at(regions, address);
    if (region) {
        debugger_say(debugger,
                     "0x%" PRIx64 " is in no recorded block. It lies in %s, mapped at 0x%" PRIx64
                     "-0x%" PRIx64 ".",
                     address, *region->path ? region->path : "anonymous memory", region->start,
                     region->end);
        return !g_str_equal(region->path, "[stack]");
    }
    debugger_say(debugger, "0x%" PRIx64 " is in no recorded block, and nothing is mapped there.",
                 address);
    return true;
}

static bool run_whois(struct debugger *debugger, char **words, GError **error)
{
    if (words[0] && words[1])
        return failure(error, "'whois' takes one address, with no spaces in it");
    struct location location;
    if (!location_parse(debugger, words[0] ?: EVENT_BLOCK, &location, error))
        return false;

    const struct replay *replay = inspection_lock(debugger);
    OWNED(call_stacks) *stacks = call_stacks_new(replay, NULL);
    struct inquiry inquiry = {debugger, replay, stacks, .address = location.address};
    for (size_t i = 0; i < G_N_ELEMENTS(INNERMOST_FIRST); i++)
        for (const struct ledger *ledger = replay_first_ledger(replay, debugger->image); ledger;
             ledger = ledger->next_of_image)
            if (ledger->layer == INNERMOST_FIRST[i])
                search_ledger(&inquiry, ledger);

    if (inquiry.is_live) {
        say_if_gaps(debugger, replay);
    } else if (inquiry.was_freed) {
        /* A block that is not known may have taken its place. */
        say_what_is_unrecorded(debugger, replay, 1U << LAYER_HEAP);
    } else if (say_region(debugger, location.address)) {
        say_what_is_unrecorded(debugger, replay, ALL_LAYERS);
        if (released_forgot_some(debugger->inspection->released))
            debugger_say(debugger, "Only the last %d releases are remembered.", RELEASES_KEPT);
    }
    live_replay_unlock(debugger->live);
    return true;
}

const struct debug_command whois_command = {
    .name = "whois",
    .operands = "[ADDRESS]",
    .summary = "Name the block that holds an address, who allocated it and who freed it",
    .details = LOCATION_HELP,
    .keywords = EVENT_BLOCK,
    .needs_process = true,
    .run = run_whois,
};
