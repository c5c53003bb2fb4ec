/* The leaks in a trace are rows of the report. */
#include "analyzers/core/describe.h"
#include "analyzers/core/stack_section.h"
#include "output/export/trace_parts.h"

struct section {
    const char *name;
    enum section_id id;
    bool has_verdict; /* then only what is growing counts */
};

static const struct section SECTIONS[] = {
    {"step leaks", SECTION_STEP_LEAKS, true},
    {"growth", SECTION_GROWTH, true},
    {"live at end", SECTION_LIVE_AT_END, false},
    {"small blocks live at end", SECTION_SMALL_BLOCKS, false},
};

static void changed(void *held_since, G_GNUC_UNUSED const struct replay *replay,
                    const struct change *change)
{
    if (!change->site_before.count)
        *SLOT(held_since, uint64_t, change->block->site) = change->time;
}

GArray *trace_leaks_start(struct trace *trace)
{
    GArray *held_since = ANALYSIS_SLOTS(trace->analysis, uint64_t);
    replay_observe(
        trace->analysis->replay,
        (struct observer){.changed = changed, .state = held_since, .takes_levels = true});
    return held_since;
}

/* By leading site: how long the sites that print as it does had held something, at their end. */
static uint64_t *find_ages(const struct analysis *analysis, GArray *held_since)
{
    const struct replay *replay = analysis->replay;
    uint64_t *ages = g_new0(uint64_t, replay->sites->len);
    for (guint id = 1; id < replay->sites->len; id++) {
        const struct site *site = replay_site(replay, id);
        if (!site->live.count)
            continue;
        uint64_t end = replay_image_end(replay, replay_ledger(replay, site->ledger)->image);
        uint64_t *age = &ages[call_stacks_leader(analysis->stacks, id)];
        *age = MAX(*age, end - MIN(end, *SLOT(held_since, uint64_t, id)));
    }
    return ages;
}

/* A slice carries its row as the report has it. */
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
    const char *name, *title; /* of its section */
    const struct ledger *ledger;
    uint32_t thread;
    uint64_t bytes; /* of the rows so far */
};

/* All end with their process, so they nest. */
static void put_slice(struct lane *lane, const char *function, uint64_t bytes, uint64_t age,
                      json_object *args)
{
    uint32_t image = lane->ledger->image;
    g_autofree char *title = describe_total(lane->ledger->total);
    g_autofree char *lane_name = g_strdup_printf("%s: %s", lane->name, title);
    g_autofree char *name = g_strdup_printf("%s in %s", SIZE_TEXT(bytes), function);
    uint64_t end = replay_image_end(lane->trace->replay, image);
    lane->thread = lane->thread ?: trace_add_lane(lane->trace, image, lane_name);
    trace_put(lane->trace,
              (struct trace_event){PHASE_SLICE, "leak", name, image, lane->thread, end - age, end,
                                   .args = args_add_text(args, "SECTION", lane->title)});
}

static void put_section(struct trace *trace, struct analysis *analysis, const struct section *kind,
                        const uint64_t *ages)
{
    const struct stack_section *section = analysis->sections[kind->id];
    const struct table *table = stack_section_tabulate(analysis, section);
    struct lane lane = {0};
    for (guint i = 0; i < section->rows->len; i++) {
        const struct stack_row *row = STACK_ROW(section, i);
        if (!choice_has_ledger(trace->choice, trace->replay, row->ledger) ||
            (kind->has_verdict && !row->is_growing))
            continue;
        if (!lane.ledger || row->ledger != lane.ledger)
            lane = (struct lane){trace, kind->name, section->title, .ledger = row->ledger};
        lane.bytes += row->amount.bytes;
        OWNED_STACK printed;
        call_stacks_print(analysis->stacks, row->site, &printed);
        /* The allocator's own mappings are no leak of the program's. */
        if (!stack_row_backs_heap(analysis, row))
            put_slice(&lane, printed.function, row->amount.bytes,
                      ages[call_stacks_leader(analysis->stacks, row->site)], row_args(table, i));

        bool is_last = i + 1 == section->rows->len || row[1].ledger != row->ledger;
        uint64_t rest = section->totals[row->ledger->id].bytes - lane.bytes;
        if (is_last && rest && lane.thread && !kind->has_verdict)
            put_slice(&lane, "[smaller stacks]", rest, 0, args_add_number(NULL, "BYTES", rest));
    }
}

void trace_leaks_put(struct trace *trace, GArray *held_since)
{
    g_autofree uint64_t *ages = find_ages(trace->analysis, held_since);
    for (size_t i = 0; i < G_N_ELEMENTS(SECTIONS); i++)
        if (trace->analysis->sections[SECTIONS[i].id])
            put_section(trace, trace->analysis, &SECTIONS[i], ages);
}
