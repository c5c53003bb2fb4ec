/* WATCHED WRITES: who wrote to the host memory that was watched. */
#include <inttypes.h>
#include <string.h>

#include "analyzers/core/analyzer.h"
#include "analyzers/core/row_set.h"

#define MAX_WRITERS 100000
/* In the summary, whose room the watches share. */
#define MAX_NAMED_WATCHES 3
#define MAX_NAMED_STACKS 6

struct values {
    bool are_known;
    uint64_t old, new;
};

/* The writes of one thread and stack to one watch. */
struct writer {
    struct {
        uint32_t image, watch, thread, stack;
    } key;
    uint64_t count, first_time, last_time;
    uint64_t address, offset, bytes; /* of the first */
    struct values first, last;
};

struct writers {
    struct row_set *set;
    uint64_t left_out; /* writes */
};

static void *start(struct analysis *analysis)
{
    return ANALYSIS_COPY(
        analysis,
        (struct writers){.set = ANALYSIS_KEEP(analysis, ROW_SET_NEW(struct writer), row_set_free)});
}

static void note_write(void *pointer, G_GNUC_UNUSED const struct replay *replay,
                       const struct record *record)
{
    const struct mem_access_record *access = &record->mem_access;
    if (record->kind != RECORD_MEM_ACCESS || !access->watch)
        return;
    struct writers *state = pointer;
    struct writer wanted = {
        .key = {access->image, access->watch, access->thread, access->stack},
        .first_time = record->time,
        .address = access->address,
        .offset = access->offset,
        .bytes = access->bytes,
        .first = {access->has_values, access->old_value, access->new_value},
    };
    struct writer *writer = state->set->rows->len < MAX_WRITERS ? row_set_get(state->set, &wanted)
                                                                : row_set_find(state->set, &wanted);
    if (!writer) {
        state->left_out++;
        return;
    }
    writer->count++;
    writer->last_time = record->time;
    writer->last = wanted.first;
}

static const char *unsupported_reason(void *pointer, const struct replay *replay)
{
    const struct writers *state = pointer;
    bool is_used = state->set->rows->len || catalog_info(&replay->catalog, INFO_HOST_WATCHED);
    return is_used ? NULL : "no host memory was watched.";
}

/* The C library writes on behalf of its caller, as in memcpy. Free the source. */
static struct printed_frame find_writer(const struct analysis *analysis, uint32_t stack,
                                        char **source)
{
    g_autoptr(GArray) frames = call_stacks_frames(analysis->stacks, LAYER_HEAP, stack);
    struct printed_frame found = {.name = "", .module = "", .file = ""};
    for (guint i = frames->len; i-- > 0;) {
        const struct printed_frame *frame = FRAME_AT(frames, i);
        bool is_own = !frame->is_wrapper && *frame->module &&
                      !g_str_has_prefix(frame->module, "libc.so") &&
                      !g_str_has_suffix(frame->file, "_fortified.h");
        if (is_own || (!i && !*found.name))
            found = *frame;
    }
    *source = found.line ? g_strdup_printf("%s:%u", found.file, found.line) : g_strdup(found.file);
    return found;
}

static void put_value(struct table *table, bool is_known, uint64_t value)
{
    g_autofree char *text = g_strdup_printf("0x%" PRIx64, value);
    table_put_text(table, is_known ? text : NOT_APPLICABLE);
}

static void put_row(const struct analysis *analysis, struct table *table, const struct writer *row)
{
    const struct catalog *catalog = &analysis->replay->catalog;
    OWNED_STACK printed;
    call_stacks_print_in(analysis->stacks, LAYER_HEAP, row->key.stack, &printed);
    g_autofree char *source = NULL;
    struct printed_frame writer = find_writer(analysis, row->key.stack, &source);
    table_put_texts(table, catalog_text(catalog, row->key.watch),
                    row->key.thread ? writer.name : "[kernel]", source, writer.module);
    table_put_number(table, catalog_image(catalog, row->key.image)->pid);
    table_put_if_known(table, row->key.thread, row->key.thread);
    table_put_numbers(table, row->count, row->first_time, row->last_time);
    put_value(table, true, row->address);
    table_put_numbers(table, row->offset, row->bytes);
    put_value(table, row->first.are_known, row->first.old);
    put_value(table, row->first.are_known, row->first.new);
    put_value(table, row->last.are_known, row->last.old);
    put_value(table, row->last.are_known, row->last.new);
    table_put_text(table, row->key.thread ? printed.text : "");
}

/* The writes of one line and call stack to one watch, in all threads. */
struct stack_writes {
    uint64_t count;
    const struct writer *latest;
};

/*
 * A stray write is most often rare. Of equally rare writers, the earlier ones set things up, and
 * the kernel has no stack to show.
 */
static int compare_suspects(const void *left, const void *right)
{
    const struct stack_writes *one = left, *other = right;
    return COMPARE(one->count, other->count)
               ?: COMPARE(!one->latest->key.thread, !other->latest->key.thread)
                      ?: COMPARE(other->latest->last_time, one->latest->last_time);
}

/* The copies of a line in an unrolled loop are one writer. Free it. */
static char *stack_key(const struct analysis *analysis, uint32_t stack)
{
    g_autoptr(GArray) frames = call_stacks_frames(analysis->stacks, LAYER_HEAP, stack);
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < frames->len; i++) {
        const struct printed_frame *frame = FRAME_AT(frames, i);
        g_string_append_printf(text, "%p:%u ", (const void *)frame->name, frame->line);
    }
    return g_string_free(text, FALSE);
}

/* Of struct stack_writes, the rarest first. */
static GArray *rank_stacks(const struct analysis *analysis, const GPtrArray *writers,
                           uint32_t watch)
{
    GArray *stacks = SLOTS_NEW(struct stack_writes);
    /* By description: its index plus 1. */
    g_autoptr(GHashTable) places = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < writers->len; i++) {
        const struct writer *writer = writers->pdata[i];
        if (writer->key.watch != watch)
            continue;
        char *stack = stack_key(analysis, writer->key.stack);
        guint place = GPOINTER_TO_UINT(g_hash_table_lookup(places, stack)) ?: stacks->len + 1;
        g_hash_table_insert(places, stack, GUINT_TO_POINTER(place));
        struct stack_writes *writes = SLOT(stacks, struct stack_writes, place - 1);
        writes->count += writer->count;
        if (!writes->latest || writer->last_time >= writes->latest->last_time)
            writes->latest = writer;
    }
    g_array_sort(stacks, compare_suspects);
    return stacks;
}

static void name_writer(struct analysis *analysis, const char *lead,
                        const struct stack_writes *writes)
{
    const struct replay *replay = analysis->replay;
    const struct writer *writer = writes->latest;
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%s was written %" PRIu64 " time%s",
                    catalog_text(&replay->catalog, writer->key.watch), writes->count,
                    plural(writes->count));
    if (writer->key.thread) {
        g_autofree char *path = NULL;
        const char *function = find_writer(analysis, writer->key.stack, &path).name;
        const char *slash = strrchr(path, '/');
        g_string_append_printf(text, " by %s%s%s, last in thread %u", function, *path ? " at " : "",
                               slash ? slash + 1 : path, writer->key.thread);
    } else {
        g_string_append(text, " by the kernel or another process, last");
    }
    if (writer->last.are_known)
        g_string_append_printf(text, " from 0x%" PRIx64 " to 0x%" PRIx64, writer->last.old,
                               writer->last.new);
    const struct ledger *ledger =
        writer->key.thread ? replay_first_ledger(replay, writer->key.image) : NULL;
    analysis_add_finding(analysis, FINDING_CORRUPTION, ledger, writer->key.stack, writer->bytes,
                         "%s%s.", lead, text->str);
}

static void add_findings(struct analysis *analysis, const GPtrArray *writers, uint32_t watch,
                         guint room)
{
    g_autoptr(GArray) stacks = rank_stacks(analysis, writers, watch);
    for (guint i = 0; i < MIN(stacks->len, room); i++)
        name_writer(analysis, i ? "" : "WATCHED WRITES: ", SLOT(stacks, struct stack_writes, i));
    uint64_t rest = 0;
    for (guint i = room; i < stacks->len; i++)
        rest += SLOT(stacks, struct stack_writes, i)->count;
    if (rest)
        analysis_add_finding(analysis, FINDING_CORRUPTION, NULL, 0, 0,
                             "%s was written %" PRIu64 " more time%s from %u other stack%s; see "
                             "WATCHED WRITES in the report.",
                             catalog_text(&analysis->replay->catalog, watch), rest, plural(rest),
                             stacks->len - room, plural(stacks->len - room));
}

static void finish(void *pointer, struct analysis *analysis)
{
    const struct writers *state = pointer;
    g_autoptr(GPtrArray) watches = g_ptr_array_new();
    for (guint i = 0; i < state->set->rows->len; i++) {
        const struct writer *row = state->set->rows->pdata[i];
        void *watch = GUINT_TO_POINTER(row->key.watch);
        if (watches->len < MAX_NAMED_WATCHES && !g_ptr_array_find(watches, watch, NULL))
            g_ptr_array_add(watches, watch);
    }
    for (guint i = 0; i < watches->len; i++)
        add_findings(analysis, state->set->rows, GPOINTER_TO_UINT(watches->pdata[i]),
                     MAX_NAMED_STACKS / watches->len);
    if (!state->set->rows->len)
        analysis_add_remark(analysis, "WATCHED WRITES: no write to watched memory was seen.");
    if (state->left_out)
        analysis_add_finding(analysis, FINDING_INCOMPLETE, NULL, 0, 0,
                             "WATCHED WRITES: past %d rows, %" PRIu64 " writes were left out.",
                             MAX_WRITERS, state->left_out);
}

static void tabulate(void *pointer, struct analysis *analysis)
{
    const GPtrArray *rows = ((struct writers *)pointer)->set->rows;
    struct table *table = tables_add(
        analysis->tables, "WATCHED WRITES", "WATCH", "FUNCTION", "SOURCE", "MODULE", "PID",
        "THREAD", "COUNT", "FIRST TIME (ns)", "LAST TIME (ns)", "ADDRESS", "OFFSET", "BYTES",
        "FIRST OLD VALUE", "FIRST NEW VALUE", "LAST OLD VALUE", "LAST NEW VALUE", "CALL STACK");
    for (guint i = 0; i < rows->len; i++)
        put_row(analysis, table, rows->pdata[i]);
}

const struct analyzer watched_writes_analyzer = {.name = "watch",
                                                 .start = start,
                                                 .record = note_write,
                                                 .unsupported_reason = unsupported_reason,
                                                 .finish = finish,
                                                 .tabulate = tabulate};
