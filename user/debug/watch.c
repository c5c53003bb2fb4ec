#include <errno.h>
#include <inttypes.h>

#include "collect/debug_control/debug_control.h"
#include "debug/breakpoints.h"
#include "debug/code_breaks.h"
#include "debug/commands.h"
#include "debug/live_blocks.h"
#include "debug/location.h"
#include "process/hardware.h"

struct watchpoint {
    struct debugger *debugger;
    struct breakpoint *breakpoint;
    uint32_t image;
    bool has_ended;
};

static void remove_watchpoint(struct debugger *debugger, void *state)
{
    struct watchpoint *watchpoint = state;
    if (!watchpoint->has_ended)
        debug_control_unwatch(debugger->debug_control, watchpoint->image, watchpoint);
    g_free(watchpoint);
}

static const struct breakpoint_class WATCHPOINT = {"Watchpoint", remove_watchpoint};

static int64_t with_sign(uint64_t value, uint64_t bytes)
{
    unsigned unused = 64 - 8 * bytes;
    return (int64_t)(value << unused) >> unused;
}

static void show_write(void *state, const struct seen_write *write)
{
    const struct watchpoint *watchpoint = state;
    struct debugger *debugger = watchpoint->debugger;
    if (!write->has_values)
        return;
    g_autofree char *writer = write->thread ? code_breaks_describe(debugger->code_breaks,
                                                                   watchpoint->image, write->ip - 1)
                                            : g_strdup("the kernel or another process");
    g_autofree char *text = g_strdup_printf(
        "%s wrote to 0x%" PRIx64 "; old value %" PRId64 " (0x%" PRIx64 "), new value %" PRId64
        " (0x%" PRIx64 ")",
        writer ?: "code of no file", write->address, with_sign(write->old_value, write->bytes),
        write->old_value, with_sign(write->new_value, write->bytes), write->new_value);
    unsigned number = watchpoint->breakpoint->number;
    if (write->thread)
        stop_request(debugger, &(struct stop){number, watchpoint->image, write->thread,
                                              g_steal_pointer(&text),
                                              .ip = write->is_stopped_at ? 0 : write->ip});
    else
        debugger_say(debugger, "%s %u: %s", WATCHPOINT.name, number, text);
}

static void show_end(void *state, bool is_released)
{
    struct watchpoint *watchpoint = state;
    watchpoint->has_ended = true;
    if (is_released)
        debugger_say(watchpoint->debugger, "%s %u is deleted, as its block is released.",
                     WATCHPOINT.name, watchpoint->breakpoint->number);
    breakpoint_delete(watchpoint->debugger, watchpoint->breakpoint);
}

/* The live heap block that holds the address, or 0. */
static uint64_t find_block(struct debugger *debugger, uint64_t address)
{
    uint64_t block = 0;
    const struct replay *replay = live_replay_lock(debugger->live);
    for (const struct ledger *ledger = replay_first_ledger(replay, debugger->image); ledger;
         ledger = ledger->next_of_image) {
        if (ledger->layer != LAYER_HEAP)
            continue;
        struct live_block live = live_block_at_or_below(ledger, address);
        block = live_block_holds(&live, address) ? live.address : 0;
    }
    live_replay_unlock(debugger->live);
    return block;
}

static bool run_watch(struct debugger *debugger, char **words, GError **error)
{
    if (words[0] && words[1] && words[2])
        return failure(error, "'watch' takes an address and a length");
    const char *name = words[0] ?: EVENT_BLOCK;
    struct location location;
    if (!location_parse(debugger, name, &location, error))
        return false;
    uint64_t size = location.bytes ?: HARDWARE_WIDEST;
    if (words[0] && words[1] && (!location_parse_number(words[1], &size, NULL) || !size))
        return failure(error, "'%s' is not a length; give a number of bytes", words[1]);

    struct watchpoint *watchpoint = g_new(struct watchpoint, 1);
    *watchpoint = (struct watchpoint){.debugger = debugger, .image = debugger->image};
    struct watch_order order = {
        .name = name,
        .address = location.address,
        .size = size,
        .block = find_block(debugger, location.address),
        .written = show_write,
        .ended = show_end,
        .state = watchpoint,
    };
    g_autoptr(GError) refusal = NULL;
    if (!debug_control_watch(debugger->debug_control, debugger->image, &order, &refusal)) {
        g_free(watchpoint);
        return failure(error, "%s%s", refusal->message,
                       refusal->code == E2BIG    ? "; give a smaller length"
                       : refusal->code == ENOSPC ? "; 'delete' frees some"
                                                 : "");
    }
    g_autofree char *text = g_strdup_printf("a write to %s, %" PRIu64 " byte%s at 0x%" PRIx64, name,
                                            size, size == 1 ? "" : "s", location.address);
    watchpoint->breakpoint = breakpoint_add(debugger, &WATCHPOINT, text, watchpoint);
    debugger_say(debugger, "%s %u: %s", WATCHPOINT.name, watchpoint->breakpoint->number, text);
    return true;
}

const struct debug_command watch_command = {
    .name = "watch",
    .operands = "[ADDRESS [LENGTH]]",
    .summary = "Stop after each write to memory, and show the old and the new value",
    .details = LOCATION_HELP "\nLENGTH is the rest of the variable or block, or else 8 bytes. "
                             "Up to 32 aligned bytes can be watched.",
    .keywords = EVENT_BLOCK,
    .needs_process = true,
    .run = run_watch,
};
