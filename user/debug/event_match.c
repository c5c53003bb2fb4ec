#include "debug/event_match.h"

#include <inttypes.h>

#include "base/address_map.h"
#include "base/units.h"
#include "binary/demangle.h"
#include "session/layers.h"

enum verdict {
    UNDECIDED,
    HAS_FUNCTION,
    LACKS_FUNCTION,
};

struct rule {
    unsigned breakpoint;
    const struct event_spec *spec;
    uint32_t image;
    GArray *verdicts; /* uint8_t, by stack */
};

struct latest_block {
    uint64_t address;
    uint32_t stack;
};

struct event_matcher {
    const struct replay *replay;
    GArray *rules, *candidates;
    struct address_map *latest_blocks; /* by thread */
    uint32_t stepped_image;            /* by the mark that comes next */
};

static struct rule *rule_at(const struct event_matcher *matcher, guint index)
{
    return &g_array_index(matcher->rules, struct rule, index);
}

static char *describe_block(const char *verb, uint64_t size, uint64_t address,
                            const struct ledger *ledger)
{
    g_autofree char *bytes =
        size < KIB ? g_strdup("") : g_strdup_printf(" (%" PRIu64 " bytes)", size);
    g_autofree char *place = address ? g_strdup_printf(" at 0x%" PRIx64, address) : g_strdup("");
    return g_strdup_printf("%s %s%s%s, %s on %s", verb, SIZE_TEXT(size), bytes, place,
                           layer_name(ledger->layer), ledger->device);
}

/* Returns the candidate, which lacks its text; or NULL. */
static struct stop *consider(struct event_matcher *matcher, const struct rule *rule,
                             struct stop stop, uint64_t size, uint32_t block_stack)
{
    const struct event_spec *spec = rule->spec;
    bool fits = size >= spec->min_size && size <= spec->max_size;
    enum verdict verdict =
        spec->function ? *SLOT(rule->verdicts, uint8_t, block_stack) : HAS_FUNCTION;
    /* One that does not fit still gets a verdict, so that the recorder can pass its stack. */
    if (verdict == LACKS_FUNCTION || (!fits && verdict != UNDECIDED))
        return NULL;
    stop.breakpoint = rule->breakpoint;
    stop.is_event = true;
    stop.bytes = size;
    struct candidate candidate = {stop, block_stack, fits};
    g_array_append_val(matcher->candidates, candidate);
    return &g_array_index(matcher->candidates, struct candidate, matcher->candidates->len - 1).stop;
}

static bool suits_change(const struct rule *rule, const struct change *change)
{
    const struct event_spec *spec = rule->spec;
    if (!(event_spec_layers(spec) >> change->ledger->layer & 1) ||
        !event_spec_sees(spec, change->site->flags) ||
        (rule->image && rule->image != change->ledger->image))
        return false;
    if (change->cause == CHANGE_RELEASED && spec->kind == ON_FREE && spec->number)
        return spec->number - change->address < MAX(change->bytes, 1) &&
               (change->ledger->ranges || spec->number == change->address);
    if (site_is_sampled(change->site))
        return false;
    if (change->cause == CHANGE_RELEASED)
        return spec->kind == ON_FREE;
    return change->cause == CHANGE_ALLOCATED &&
           (spec->kind == ON_ALLOC ||
            (spec->kind == ON_LIVE && change->ledger->figures.live.bytes >= spec->number));
}

static void on_change(void *state, const struct replay *replay, const struct change *change)
{
    struct event_matcher *matcher = state;
    if (!matcher->rules->len)
        return;
    const struct ledger *ledger = change->ledger;
    bool is_new = change->cause == CHANGE_ALLOCATED, added;
    struct stop event = {
        .image = ledger->image,
        .thread = (pid_t)(is_new ? change->block->thread : replay->releasing_thread),
        .block = change->address,
        .layer = ledger->layer,
        .stack = is_new ? change->site->stack : replay->releasing_stack,
    };
    if (is_new && ledger->layer == LAYER_HEAP)
        *(struct latest_block *)address_map_insert(matcher->latest_blocks, event.thread, &added) =
            (struct latest_block){change->address, event.stack};
    uint64_t size = ledger->ranges ? change->bytes : change->block->size;
    for (guint i = 0; i < matcher->rules->len; i++) {
        const struct rule *rule = rule_at(matcher, i);
        struct stop *stop = suits_change(rule, change)
                                ? consider(matcher, rule, event, size, change->site->stack)
                                : NULL;
        if (!stop)
            continue;
        g_autofree char *verb = rule->spec->kind == ON_LIVE
                                    ? g_strdup_printf("%s live, having allocated",
                                                      SIZE_TEXT(ledger->figures.live.bytes))
                                    : g_strdup(is_new ? "allocated" : "release of");
        stop->text = describe_block(verb, size, change->address, ledger);
    }
}

static void match_failure(struct event_matcher *matcher, const struct rule *rule,
                          const struct allocation_record *failure)
{
    const struct ledger *ledger = replay_ledger(matcher->replay, failure->ledger);
    if (!(event_spec_layers(rule->spec) >> ledger->layer & 1) ||
        !event_spec_sees(rule->spec, failure->flags))
        return;
    struct stop event = {.image = ledger->image,
                         .thread = (pid_t)failure->thread,
                         .layer = ledger->layer,
                         .stack = failure->stack};
    struct stop *stop = consider(matcher, rule, event, failure->size, failure->stack);
    if (stop)
        stop->text = describe_block("failed to allocate", failure->size, 0, ledger);
}

static void match_mark(struct event_matcher *matcher, const struct rule *rule,
                       const struct mark_record *mark)
{
    const struct event_spec *spec = rule->spec;
    const char *text = catalog_text(&matcher->replay->catalog, mark->text);
    uint32_t step = replay_step(matcher->replay, mark->image);
    struct stop event = {.image = mark->image,
                         .thread = (pid_t)mark->thread,
                         .layer = LAYER_DEVICE,
                         .stack = mark->stack};
    if (spec->kind == ON_STEP && matcher->stepped_image && (!spec->number || spec->number == step))
        consider(matcher, rule, event, 0, 0)->text = g_strdup_printf("step %u begins", step);
    if (spec->kind == ON_MARK && (mark->kind == MARK_POINT || mark->kind == MARK_RANGE_START) &&
        (!spec->name || g_pattern_match_simple(spec->name, text)))
        consider(matcher, rule, event, 0, 0)->text =
            g_strdup_printf(mark->kind == MARK_POINT ? "mark \"%s\"" : "range \"%s\" begins", text);
}

static void match_launch(struct event_matcher *matcher, const struct rule *rule,
                         const struct launch_record *launch)
{
    const struct catalog *catalog = &matcher->replay->catalog;
    const char *name = catalog_launch_name(catalog, launch->name), *wanted = rule->spec->name;
    struct stop event = {.image = launch->image,
                         .thread = (pid_t)launch->thread,
                         .layer = LAYER_DEVICE,
                         .stack = launch->stack};
    if ((launch->kind == LAUNCH_KERNEL || (launch->kind == LAUNCH_OPERATOR && wanted)) &&
        (!wanted || name_means(wanted, name) || g_pattern_match_simple(wanted, name)))
        consider(matcher, rule, event, 0, 0)->text =
            g_strdup_printf("launch of %s on %s", name, catalog_text(catalog, launch->device));
}

static void on_record(void *state, G_GNUC_UNUSED const struct replay *replay,
                      const struct record *record)
{
    struct event_matcher *matcher = state;
    for (guint i = 0; i < matcher->rules->len; i++) {
        const struct rule *rule = rule_at(matcher, i);
        if (record->kind == RECORD_FAILURE && rule->spec->kind == ON_FAIL)
            match_failure(matcher, rule, &record->allocation);
        else if (record->kind == RECORD_MARK)
            match_mark(matcher, rule, &record->mark);
        else if (record->kind == RECORD_LAUNCH && rule->spec->kind == ON_KERNEL)
            match_launch(matcher, rule, &record->launch);
    }
    matcher->stepped_image = 0;
}

static void on_step_end(void *state, G_GNUC_UNUSED const struct replay *replay, uint32_t image,
                        G_GNUC_UNUSED uint32_t step)
{
    ((struct event_matcher *)state)->stepped_image = image;
}

static void clear_rule(void *rule)
{
    g_array_unref(((struct rule *)rule)->verdicts);
}

struct event_matcher *event_matcher_new(struct replay *replay)
{
    struct event_matcher *matcher = g_new(struct event_matcher, 1);
    *matcher = (struct event_matcher){
        .replay = replay,
        .rules = g_array_new(FALSE, FALSE, sizeof(struct rule)),
        .candidates = g_array_new(FALSE, FALSE, sizeof(struct candidate)),
        .latest_blocks = address_map_new(sizeof(struct latest_block)),
    };
    g_array_set_clear_func(matcher->rules, clear_rule);
    replay_observe(replay,
                   (struct observer){on_change, on_record, matcher, .step_ended = on_step_end});
    return matcher;
}

void event_matcher_free(struct event_matcher *matcher)
{
    for (guint i = 0; i < matcher->candidates->len; i++)
        g_free(g_array_index(matcher->candidates, struct candidate, i).stop.text);
    g_array_unref(matcher->candidates);
    g_array_unref(matcher->rules);
    address_map_free(matcher->latest_blocks);
    g_free(matcher);
}

void event_matcher_add(struct event_matcher *matcher, unsigned breakpoint,
                       const struct event_spec *spec, uint32_t image)
{
    struct rule rule = {breakpoint, spec, image, SLOTS_NEW(uint8_t)};
    g_array_append_val(matcher->rules, rule);
}

void event_matcher_remove(struct event_matcher *matcher, const struct event_spec *spec)
{
    for (guint i = matcher->rules->len; i-- > 0;)
        if (rule_at(matcher, i)->spec == spec)
            g_array_remove_index(matcher->rules, i);
}

GArray *event_matcher_take(struct event_matcher *matcher)
{
    GArray *taken = matcher->candidates;
    matcher->candidates = g_array_new(FALSE, FALSE, sizeof(struct candidate));
    return taken;
}

static bool stack_has(const struct catalog *catalog, uint32_t stack, const char *function)
{
    for (; stack >= STACK_FIRST_ID; stack = catalog_stack(catalog, stack)->caller) {
        const struct frame *frame = catalog_frame(catalog, catalog_stack(catalog, stack)->frame);
        for (uint32_t i = 0; i < frame->location_count; i++)
            if (name_means(function,
                           catalog_location(catalog, frame->first_location + i)->function))
                return true;
    }
    return false;
}

bool event_matcher_confirm(struct event_matcher *matcher, const struct candidate *candidate)
{
    for (guint i = 0; i < matcher->rules->len; i++) {
        const struct rule *rule = rule_at(matcher, i);
        if (rule->breakpoint != candidate->stop.breakpoint)
            continue;
        if (!rule->spec->function)
            return true;
        uint8_t *verdict = SLOT(rule->verdicts, uint8_t, candidate->block_stack);
        if (*verdict == UNDECIDED)
            *verdict =
                stack_has(&matcher->replay->catalog, candidate->block_stack, rule->spec->function)
                    ? HAS_FUNCTION
                    : LACKS_FUNCTION;
        return candidate->fits && *verdict == HAS_FUNCTION;
    }
    return false;
}

bool event_matcher_passes_stack(struct event_matcher *matcher, pid_t thread, uint64_t block)
{
    struct latest_block latest;
    if (!address_map_take(matcher->latest_blocks, thread, &latest) || latest.address != block)
        return false;
    for (guint i = 0; i < matcher->rules->len; i++) {
        const struct rule *rule = rule_at(matcher, i);
        if (rule->spec->kind == ON_ALLOC && rule->spec->function &&
            event_spec_layers(rule->spec) >> LAYER_HEAP & 1 &&
            *SLOT(rule->verdicts, uint8_t, latest.stack) != LACKS_FUNCTION)
            return false;
    }
    return true;
}
