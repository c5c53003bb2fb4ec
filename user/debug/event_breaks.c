#include "debug/event_breaks.h"

#include <inttypes.h>

#include "base/units.h"
#include "collect/debug_control/debug_control.h"
#include "debug/breakpoints.h"
#include "debug/event_match.h"
#include "debug/live_blocks.h"

struct event_breaks {
    struct debugger *debugger;
    struct event_matcher *matcher;
};

struct event_breaks *event_breaks_new(struct debugger *debugger)
{
    struct event_breaks *breaks = g_new(struct event_breaks, 1);
    *breaks = (struct event_breaks){debugger, event_matcher_new(live_replay_lock(debugger->live))};
    live_replay_unlock(debugger->live);
    return breaks;
}

void event_breaks_free(struct event_breaks *breaks)
{
    event_matcher_free(breaks->matcher);
    g_free(breaks);
}

static const struct breakpoint_class EVENT_BREAKPOINT;

static const struct event_spec *spec_at(const struct debugger *debugger, guint index)
{
    const struct breakpoint *breakpoint = debugger->breakpoints->pdata[index];
    return breakpoint->class == &EVENT_BREAKPOINT ? breakpoint->state : NULL;
}

static bool concerns_heap(const struct event_spec *spec)
{
    return spec->kind <= ON_LIVE && event_spec_layers(spec) >> LAYER_HEAP & 1;
}

static void add_condition(struct halt_conditions *conditions, const struct event_spec *spec)
{
    conditions->beyond_heap |= spec->kind > ON_LIVE || event_spec_layers(spec) != 1U << LAYER_HEAP;
    if (!concerns_heap(spec))
        return;
    uint64_t *smallest = spec->function ? &conditions->min_size_by_stack : &conditions->min_size;
    if (spec->kind == ON_ALLOC)
        *smallest = MIN(*smallest, spec->min_size);
    conditions->any_failure |= spec->kind == ON_FAIL;
    if (spec->kind != ON_FREE)
        return;
    int unused = 0;
    while (unused < HALT_RELEASES && conditions->releases[unused])
        unused++;
    if (spec->number && unused < HALT_RELEASES)
        conditions->releases[unused] = spec->number;
    else
        conditions->any_release = true;
}

static void publish_conditions(const struct debugger *debugger, const struct event_spec *leaving)
{
    struct halt_conditions conditions = {.min_size = NO_HALT_SIZE,
                                         .min_size_by_stack = NO_HALT_SIZE};
    bool has_any = false;
    for (guint i = 0; i < debugger->breakpoints->len; i++) {
        const struct event_spec *spec = spec_at(debugger, i);
        if (spec && spec != leaving) {
            add_condition(&conditions, spec);
            has_any = true;
        }
    }
    if (debugger->debug_control)
        debug_control_set_halts(debugger->debug_control, has_any ? &conditions : NULL);
}

static void remove_breakpoint(struct debugger *debugger, void *spec)
{
    live_replay_lock(debugger->live);
    event_matcher_remove(debugger->event_breaks->matcher, spec);
    live_replay_unlock(debugger->live);
    publish_conditions(debugger, spec);
    event_spec_free(spec);
}

static const struct breakpoint_class EVENT_BREAKPOINT = {"Breakpoint", remove_breakpoint};

/* Narrows it to the block that holds its address, in the layer nearest the program. */
static bool find_block(const struct replay *replay, uint32_t image, struct event_spec *spec)
{
    static const enum layer ORDER[] = {LAYER_POOL, LAYER_DEVICE, LAYER_HEAP, LAYER_DRIVER,
                                       LAYER_MAPPING};
    for (size_t i = 0; i < G_N_ELEMENTS(ORDER); i++) {
        for (const struct ledger *ledger = replay_first_ledger(replay, image); ledger;
             ledger = ledger->next_of_image) {
            if (ledger->layer != ORDER[i] || !(event_spec_layers(spec) >> ledger->layer & 1))
                continue;
            struct live_block live = live_block_at_or_below(ledger, spec->number);
            if (!live_block_holds(&live, spec->number) ||
                !event_spec_sees(spec, replay_site(replay, live.block->site)->flags))
                continue;
            spec->layers = 1U << ledger->layer;
            spec->number = ledger->ranges ? spec->number : live.address;
            return true;
        }
    }
    return false;
}

static bool can_happen(struct debugger *debugger, struct event_spec *spec, GError **error)
{
    const struct collect_options *options = debugger->options;
    if (spec->kind == ON_KERNEL && !(options->events & EVENTS_LAUNCH))
        return failure(error, "launches are not recorded; add launch to --events");
    if (spec->kind <= ON_LIVE && !(event_spec_layers(spec) & options->layers))
        return failure(error, "that layer is not recorded; add it to --layers");
    if (spec->function && !options->capture.stack_depth && !options->capture.python_depth)
        return failure(error, "no stacks are taken; leave out --call-stack none");
    if (spec->kind != ON_FREE || !spec->number)
        return true;
    bool is_live = find_block(live_replay_lock(debugger->live), debugger->image, spec);
    live_replay_unlock(debugger->live);
    return is_live ||
           failure(error, "0x%" PRIx64 " lies in no live block that is recorded", spec->number);
}

bool event_breaks_add(struct event_breaks *breaks, struct event_spec *spec, const char *text,
                      GError **error)
{
    struct debugger *debugger = breaks->debugger;
    if (!can_happen(debugger, spec, error)) {
        event_spec_free(spec);
        return false;
    }
    struct breakpoint *breakpoint = breakpoint_add(debugger, &EVENT_BREAKPOINT, text, spec);
    bool names_block = spec->kind == ON_FREE && spec->number;
    breakpoint->is_once = spec->kind == ON_LIVE || names_block;
    live_replay_lock(debugger->live);
    event_matcher_add(breaks->matcher, breakpoint->number, spec, names_block ? debugger->image : 0);
    live_replay_unlock(debugger->live);
    publish_conditions(debugger, NULL);

    debugger_say(debugger, "Breakpoint %u: %s", breakpoint->number, text);
    uint64_t threshold = debugger->options->capture.threshold;
    if (concerns_heap(spec) && spec->kind != ON_FAIL && !names_block && spec->min_size < threshold)
        debugger_say(debugger, "It will not see heap blocks under the --memory-threshold of %s.",
                     SIZE_TEXT(threshold));
    return true;
}

/* The heap can be given this much more before it could pass a limit. */
static uint64_t heap_headroom(const struct debugger *debugger, const struct replay *replay,
                              uint32_t image)
{
    const struct ledger *heap = replay_first_ledger(replay, image);
    while (heap && heap->layer != LAYER_HEAP)
        heap = heap->next_of_image;
    uint64_t live = heap ? heap->figures.live.bytes : 0, headroom = UINT64_MAX / 2;
    for (guint i = 0; i < debugger->breakpoints->len; i++) {
        const struct event_spec *spec = spec_at(debugger, i);
        if (spec && spec->kind == ON_LIVE && concerns_heap(spec))
            headroom = MIN(headroom, spec->number > live ? spec->number - 1 - live : 0);
    }
    return headroom;
}

void event_breaks_serve(struct event_breaks *breaks, bool is_held)
{
    struct debugger *debugger = breaks->debugger;
    struct debug_control *control = debugger->debug_control;
    /* Both before the catching up, so that the replay holds all that they stand for. */
    g_autoptr(GArray) halted = debug_control_halted(control);
    if (!halted->len && !is_held)
        return;
    g_autoptr(GArray) processes = debug_control_processes(control);
    g_autofree uint64_t *allocated = g_new(uint64_t, processes->len);
    for (guint i = 0; i < processes->len; i++)
        allocated[i] = debug_control_allocated(
            control, g_array_index(processes, struct controlled_process, i).image);
    debug_control_catch_up(control);

    /* Of events that come meanwhile, the frames may still have no names. */
    live_replay_lock(debugger->live);
    g_autoptr(GArray) candidates = event_matcher_take(breaks->matcher);
    live_replay_unlock(debugger->live);
    if (candidates->len || is_held)
        debug_control_await_names(control);

    const struct replay *replay = live_replay_lock(debugger->live);
    for (guint i = 0; i < candidates->len; i++) {
        struct stop *stop = &g_array_index(candidates, struct candidate, i).stop;
        if (event_matcher_confirm(breaks->matcher, &g_array_index(candidates, struct candidate, i)))
            stop_request(debugger, stop);
        else
            g_free(stop->text);
    }
    for (guint i = 0; i < processes->len; i++) {
        uint32_t image = g_array_index(processes, struct controlled_process, i).image;
        debug_control_set_allowance(control, image,
                                    allocated[i] + heap_headroom(debugger, replay, image));
    }
    for (guint i = 0; !is_held && !debugger->stops->len && i < halted->len; i++) {
        const struct halted_thread *thread = &g_array_index(halted, struct halted_thread, i);
        debug_control_release(
            control, thread,
            event_matcher_passes_stack(breaks->matcher, thread->tid, thread->block));
    }
    live_replay_unlock(debugger->live);
}
