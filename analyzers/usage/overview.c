/* The header sections. */
#include "analyzers/core/analyzer.h"

struct info_field {
    const char *label, *key;
    enum cell_type type;
};

static const struct info_field EXECUTION[] = {
    {"Target Path", INFO_TARGET_PATH, CELL_TEXT},
    {"Command Line Arguments", INFO_TARGET_ARGUMENTS, CELL_TEXT},
    {"Working Directory", INFO_TARGET_DIRECTORY, CELL_TEXT},
    {"Attached PID", INFO_ATTACHED_PID, CELL_NUMBER},
    {"Exit Status", INFO_TARGET_STATUS, CELL_NUMBER},
    {"Command", INFO_COMMAND, CELL_TEXT},
    {0},
};

static const struct info_field SETTINGS[] = {
    {"Engine", INFO_ENGINE_ASKED, CELL_TEXT},
    {"Engine Used", INFO_ENGINE, CELL_TEXT},
    {"Layers", INFO_LAYERS, CELL_TEXT},
    {"Events", INFO_EVENTS, CELL_TEXT},
    {"Levels", INFO_LEVELS, CELL_TEXT},
    {"Steps Recorded", INFO_STEPS, CELL_TEXT},
    {"Collect Mode", INFO_COLLECT_MODE, CELL_TEXT},
    {"Devices", INFO_DEVICES, CELL_TEXT},
    {"Memory Threshold", INFO_THRESHOLD, CELL_NUMBER},
    {"Sample Interval", INFO_SAMPLE_INTERVAL, CELL_NUMBER},
    {"Sample Interval In Steps", INFO_STEP_SAMPLE_INTERVAL, CELL_NUMBER},
    {"Call Stack Depth", INFO_STACK_DEPTH, CELL_NUMBER},
    {"Ioctls Seen By", INFO_IOCTL_ROUTE, CELL_TEXT},
    {"Sample Budget", INFO_SAMPLE_BUDGET, CELL_NUMBER},
    {"Keep", INFO_KEEP, CELL_TEXT},
    {0},
};

static const struct info_field SYSTEM[] = {
    {"Host", INFO_HOST, CELL_TEXT},
    {"Kernel", INFO_KERNEL, CELL_TEXT},
    {"CPU", INFO_CPU, CELL_TEXT},
    {"Architecture", INFO_ARCHITECTURE, CELL_TEXT},
    {"Page Size", INFO_PAGE_SIZE, CELL_NUMBER},
    {"Rank", INFO_RANK, CELL_NUMBER},
    {"Job", INFO_JOB, CELL_TEXT},
    {"Memtrace Version", INFO_VERSION, CELL_TEXT},
    {0},
};

static struct table *add_section(struct analysis *analysis, const char *title,
                                 const struct info_field *fields)
{
    struct table *table = tables_append(analysis->tables, title, TABLE_FIELDS, NULL);
    for (; fields->label; fields++) {
        const char *text = catalog_info(&analysis->replay->catalog, fields->key);
        uint64_t number;
        if (text && fields->type == CELL_NUMBER && parse_count(text, 0, UINT64_MAX, &number, NULL))
            table_put_number(table_field(table, fields->label), number);
        else if (text)
            table_put_text(table_field(table, fields->label), text);
    }
    return table;
}

static void put_times(struct table *table, const struct replay *replay)
{
    uint64_t start = catalog_info_number(&replay->catalog, INFO_START_TIME);
    if (start) {
        g_autoptr(GDateTime) date = g_date_time_new_from_unix_utc((gint64)(start / NS_PER_SECOND));
        g_autofree char *text = g_date_time_format_iso8601(date);
        table_put_text(table_field(table, "Profile Start Time"), text);
    }
    table_put_number(table_field(table, "Profile Duration (ns)"), replay->time);
    if (replay->catalog.checkpoint.end_time)
        table_put_number(table_field(table, "Events Kept From (ns)"),
                         replay->catalog.checkpoint.end_time);
    if (replay->window.from)
        table_put_number(table_field(table, "From (ns)"), replay->window.from);
    if (replay->window.to != UINT64_MAX)
        table_put_number(table_field(table, "To (ns)"), replay->window.to);
}

static void put_quality(struct table *table, const struct analysis *analysis)
{
    const struct replay *replay = analysis->replay;
    const struct catalog *catalog = &replay->catalog;
    table_put_number(table_field(table, "Processes"), catalog->process_count);
    table_put_number(table_field(table, "Lost Events"), catalog->lost_events);
    table_put_number(table_field(table, "Unmatched Releases"), replay->unmatched_releases);
    table_put_number(table_field(table, "Missed Releases"), replay->missed_releases);
    table_put_flag(table_field(table, "Complete"), replay_is_complete(replay));
    table_put_hundredths(table_field(table, "Whole Stacks (%)"), analysis->whole_stacks);

    g_autoptr(GPtrArray) notes = g_ptr_array_new();
    for (guint i = 0; i < catalog->notes->len; i++)
        g_ptr_array_add(notes, (char *)catalog_note(catalog, i)->text);
    table_put_list(table_field(table, "Note"), notes);
}

static void tabulate(G_GNUC_UNUSED void *state, struct analysis *analysis)
{
    add_section(analysis, "EXECUTION", EXECUTION);
    struct table *details = add_section(analysis, "PROFILE DETAILS", SETTINGS);
    put_times(details, analysis->replay);
    put_quality(details, analysis);
    add_section(analysis, "SYSTEM DETAILS", SYSTEM);
}

const struct analyzer overview_analyzer = {.tabulate = tabulate};
