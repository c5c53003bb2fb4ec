/* The leaks in a trace are rows of the report. */
#include "analyzers/core/registry.h"
#include "analyzers/leaks/step_leaks.h"
#include "base/table.h"
#include "base/units.h"
#include "output/export/trace_parts.h"
#include "replay/call_stacks.h"

#define ROWS_PER_LEDGER 25

struct section {
    const char *title, *name;
    bool has_verdict; /* then only what is growing counts */
};

static const struct section SECTIONS[] = {
    {STEP_LEAKS_TITLE, "step leaks", true},
    {"GROWTH", "growth", true},
    {"LIVE AT END", "live at end", false},
};

struct trace_leaks {
    struct analysis_options options;
    struct analyzers *analyzers;
    GArray *held_since; /* uint64_t, by site */
};

static void changed(void *held_since, G_GNUC_UNUSED const struct replay *replay,
                    const struct change *change)
{
    if (!change->site_before.count)
        *SLOT(held_since, uint64_t, change->block->site) = change->time;
}

struct trace_leaks *trace_leaks_start(struct replay *replay)
{
    struct trace_leaks *leaks = g_new(struct trace_leaks, 1);
    leaks->options =
        (struct analysis_options){.cutoff = ROWS_PER_LEDGER, .analyses = ANALYSIS_LEAKS};
    leaks->analyzers = analyzers_start(replay, &leaks->options);
    leaks->held_since = SLOTS_NEW(uint64_t);
    replay_observe(replay, (struct proc_poller){.changed = changed, .state = leaks->held_since});
    return leaks;
}

void trace_leaks_free(struct trace_leaks *leaks)
{
    analyzers_free(leaks->analyzers);
    g_array_unref(leaks->held_since);
    g_free(leaks);
}

/* By leading site: how long the sites that print as it does had held something, at their end. */
static uint64_t *find_ages(struct trace_leaks *leaks, const struct replay *replay,
                           struct call_stacks *stacks)
{
    uint64_t *ages = g_new0(uint64_t, replay->sites->len);
    for (guint id = 1; id < replay->sites->len; id++) {
        const struct site *site = replay_site(replay, id);
        if (!site->live.count)
            continue;
        uint64_t end = replay_image_end(replay, replay_ledger(replay, site->ledger)->image);
        uint64_t *age = &ages[call_stacks_leader(stacks, id)];
        *age = MAX(*age, end - MIN(end, *SLOT(leaks->held_since, uint64_t, id)));
    }
    return ages;
}

static json_object *row_args(const struct table *table, size_t row)
{
    json_object *args = json_object_new_object();
    for (unsigned column = 0; column < table->shown; column++) {
        const struct cell *cell = table_cell(table, row, column);
        g_autofree char *text = cell_format(cell);
        if (cell->type == CELL_NUMBER)
            args_add_number(args, table->columns->pdata[column], cell->number);
        else
            args_add_text(args, table->columns->pdata[column], text);
    }
    return args;
}

struct lane {
    struct trace *trace;
    const struct section *section;
    const struct ledger *ledger;
    uint32_t thread;
    uint64_t bytes; /* of the rows so far */
};

/* All end with their process, so they nest. */
static void put_slice(struct lane *lane, const char *function, uint64_t bytes, uint64_t age,
                      json_object *args)
{
    uint32_t image = lane->ledger->image;
    g_autofree char *title = ledger_title(lane->ledger);
    g_autofree char *lane_name = g_strdup_printf("%s: %s", lane->section->name, title);
    g_autofree char *name = g_strdup_printf("%s in %s", SIZE_TEXT(bytes), function);
    uint64_t end = replay_image_end(lane->trace->replay, image);
    lane->thread = lane->thread ?: trace_add_lane(lane->trace, image, lane_name);
    trace_put(lane->trace,
              (struct trace_event){PHASE_SLICE, "leak", name, image, lane->thread, end - age, end,
                                   .args = args_add_text(args, "SECTION", lane->section->title)});
}

static void put_section(struct trace *trace, const struct section *section,
                        const struct table *table, struct call_stacks *stacks, const uint64_t *ages)
{
    struct lane lane = {0};
    for (size_t row = 0; table && row < table_rows(table); row++) {
        const struct ledger *ledger =
            replay_ledger(trace->replay, table_number(table, row, "ledger"));
        if (!choice_has_ledger(trace->choice, trace->replay, ledger) ||
            (section->has_verdict && !g_str_equal(table_text(table, row, "VERDICT"), "growing")))
            continue;
        if (!lane.ledger || ledger != lane.ledger)
            lane = (struct lane){trace, section, .ledger = ledger};
        uint32_t site = table_number(table, row, "site");
        lane.bytes += table_number(table, row, "BYTES");
        /* The allocator's own mappings are no leak of the program's. */
        if (!(replay_site(trace->replay, site)->flags & BLOCK_BACKS_HEAP))
            put_slice(&lane, table_text(table, row, "FUNCTION"), table_number(table, row, "BYTES"),
                      ages[call_stacks_leader(stacks, site)], row_args(table, row));

        bool is_last =
            row + 1 == table_rows(table) || table_number(table, row + 1, "ledger") != ledger->id;
        uint64_t rest = table_number(table, row, "ledger bytes") - lane.bytes;
        if (is_last && rest && lane.thread && !section->has_verdict)
            put_slice(&lane, "[smaller stacks]", rest, 0, args_add_number(NULL, "BYTES", rest));
    }
}

void trace_leaks_put(struct trace_leaks *leaks, struct trace *trace)
{
    g_autoptr(GPtrArray) tables = analyzers_finish(leaks->analyzers);
    OWNED(call_stacks) *stacks = call_stacks_new(trace->replay, NULL);
    g_autofree uint64_t *ages = find_ages(leaks, trace->replay, stacks);
    for (size_t i = 0; i < G_N_ELEMENTS(SECTIONS); i++)
        put_section(trace, &SECTIONS[i], tables_find(tables, SECTIONS[i].title), stacks, ages);
}
