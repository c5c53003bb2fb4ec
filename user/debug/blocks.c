#include <inttypes.h>

#include "base/numbers.h"
#include "base/units.h"
#include "debug/commands.h"
#include "debug/inspection.h"
#include "debug/live_blocks.h"
#include "session/layers.h"

#define DEFAULT_ROWS 10

static int compare_largest_first(const void *left, const void *right)
{
    const struct live_block *a = left, *b = right;
    return COMPARE(b->bytes, a->bytes) ?: COMPARE(a->address, b->address);
}

static void say_block(struct debugger *debugger, const struct replay *replay,
                      struct call_stacks *stacks, const struct live_block *live)
{
    struct printed_stack stack;
    call_stacks_print(stacks, live->block->site, &stack);
    debugger_say(
        debugger, "  0x%-14" PRIx64 " %12" PRIu64 " %8u  %s%s%s%s", live->address, live->bytes,
        live->block->thread, stack.function, *stack.source ? " at " : "", stack.source,
        replay_site(replay, live->block->site)->flags & BLOCK_BACKS_HEAP ? " (holds the heap)"
                                                                         : "");
    printed_stack_clear(&stack);
}

/* False if it has none. */
static bool say_ledger(struct debugger *debugger, const struct replay *replay,
                       struct call_stacks *stacks, const struct ledger *ledger, uint64_t rows)
{
    g_autoptr(GArray) list = live_blocks_list(ledger);
    if (!list->len)
        return false;
    g_array_sort(list, compare_largest_first);
    const struct usage *usage = &ledger->usage;
    bool is_estimated = usage_is_estimated(usage);
    uint64_t count =
        is_estimated ? (uint64_t)CLAMP(usage->live_blocks + 0.5, list->len, 1e18) : list->len;
    debugger_say(debugger, "%s on %s: %s in %s%" PRIu64 " live block%s", layer_name(ledger->layer),
                 ledger->device, ESTIMATE_TEXT(usage->live_bytes, is_estimated),
                 is_estimated ? "~" : "", count, count == 1 ? "" : "s");
    debugger_say(debugger, "  %-16s %12s %8s  %s", "ADDRESS", "BYTES", "THREAD", "ALLOCATED BY");
    for (guint i = 0; i < MIN(list->len, rows); i++)
        say_block(debugger, replay, stacks, &g_array_index(list, struct live_block, i));
    if (list->len > rows)
        debugger_say(debugger, "  and %" PRIu64 " more", list->len - rows);
    return true;
}

static bool run_blocks(struct debugger *debugger, char **words, GError **error)
{
    uint64_t rows = DEFAULT_ROWS;
    unsigned layers = 0, named;
    for (; *words; words++) {
        if (g_ascii_isdigit(**words) || **words == '-') {
            if (!parse_count(*words, 1, UINT32_MAX, &rows, error))
                return false;
        } else if (layers_parse(*words, &named, error)) {
            layers |= named;
        } else {
            return false;
        }
    }
    layers = layers ?: ALL_LAYERS;

    const struct replay *replay = inspection_lock(debugger);
    OWNED(call_stacks) *stacks = call_stacks_new(replay, NULL);
    bool has_any = false;
    for (enum layer layer = 0; layer < LAYER_COUNT; layer++)
        for (const struct ledger *ledger = replay_first_ledger(replay, debugger->image); ledger;
             ledger = ledger->next_of_image)
            if (ledger->layer == layer && (layers & 1U << layer))
                has_any |= say_ledger(debugger, replay, stacks, ledger, rows);
    if (!has_any)
        debugger_say(debugger, "No recorded block is live.");
    say_what_is_unrecorded(debugger, replay, layers);
    live_replay_unlock(debugger->live);
    return true;
}

const struct debug_command blocks_command = {
    .name = "blocks",
    .operands = "[COUNT] [LAYER...]",
    .summary = "List the largest live blocks of each layer, and who allocated them",
    .details =
        "COUNT is " G_STRINGIFY(DEFAULT_ROWS) " unless given. 'whois ADDRESS' shows all frames.",
    .keywords = "heap mapping pool device driver",
    .needs_process = true,
    .run = run_blocks,
};
