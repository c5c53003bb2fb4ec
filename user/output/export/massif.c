/*
 * Massif's format, for one ledger. A first replay picks the moments worth a snapshot, and a second
 * stops at each of them to see what is live.
 */
#include <inttypes.h>

#include "base/log.h"
#include "base/numbers.h"
#include "base/units.h"
#include "import/escape.h"
#include "output/export/curve.h"
#include "output/export/profile.h"
#include "output/output_file.h"
#include "session/layers.h"

#define MAX_SNAPSHOTS 200
#define DETAILED_EVERY 5
/* Massif's default threshold, and the most that its --depth allows. */
#define MIN_PERCENT 1
#define MAX_DEPTH 200
#define RECORDS_PER_PROGRESS 128
/* It starts a comment anywhere in a line. */
#define SPECIAL "#"

struct massif {
    struct profile *profile;
    GArray *points; /* of the curve: the moments worth a snapshot */
    unsigned peak;  /* its index among them */
    const struct mark_window *window;
    FILE *stream;
    GStringChunk *labels;
    GPtrArray *stacks; /* by site: its labels, innermost first, once it has been live */
    uint64_t changes;
    unsigned next_point, snapshots;
};

struct holder {
    const GPtrArray *stack;
    uint64_t bytes;
};

/* The holders whose stacks are equal up to some depth. */
struct branch {
    const char *label;
    uint64_t bytes;
    GArray *holders;
};

/* Is told of each true value of a ledger's bytes, which in a checkpoint is not each change. */
struct point_observer {
    void (*take)(void *state, const struct replay *replay, const struct ledger *ledger);
    void *state;
};

static void take_change(void *state, const struct replay *replay, const struct change *change)
{
    const struct point_observer *observer = state;
    if (!replay_is_in_checkpoint(replay))
        observer->take(observer->state, replay, change->ledger);
}

static void take_record(void *state, const struct replay *replay, const struct record *record)
{
    const struct point_observer *observer = state;
    const struct ledger *ledger = replay_settled_ledger(replay, record);
    if (ledger)
        observer->take(observer->state, replay, ledger);
}

static struct observer observe_points(struct point_observer *observer)
{
    return (struct observer){.changed = take_change, .record = take_record, .state = observer};
}

static void put_text(FILE *stream, const char *key, const char *text)
{
    g_autoptr(GString) safe = g_string_new(NULL);
    escape_append(safe, text, SPECIAL);
    fprintf(stream, "%s: %s\n", key, safe->str);
}

/* Wrappers go, as with Massif's --alloc-fn. Equal labels are one pointer. */
static const void *label_frame(void *labels, const struct printed_frame *frame)
{
    if (frame->is_wrapper)
        return NULL;
    g_autofree char *text =
        *frame->file
            ? g_strdup_printf("%s (%s:%u)", frame->name, frame->file, frame->line)
            : g_strdup_printf("%s (in %s)", frame->name, *frame->module ? frame->module : "???");
    g_autoptr(GString) label = g_string_new("0x0: ");
    escape_append(label, text, SPECIAL);
    return g_string_chunk_insert_const(labels, label->str);
}

static struct branch *branch_new(const char *label)
{
    struct branch *branch = g_new(struct branch, 1);
    *branch = (struct branch){label, 0, g_array_new(FALSE, FALSE, sizeof(struct holder))};
    return branch;
}

static void branch_free(void *branch)
{
    g_array_unref(((struct branch *)branch)->holders);
    g_free(branch);
}

DEFINE_OWNED(branch, branch_free)

static void branch_add(struct branch *branch, struct holder holder)
{
    branch->bytes += holder.bytes;
    g_array_append_val(branch->holders, holder);
}

static int largest_first(const void *left, const void *right)
{
    const struct branch *const *a = left, *const *b = right;
    return COMPARE((*b)->bytes, (*a)->bytes);
}

static GPtrArray *split_by_caller(const struct branch *branch, unsigned depth)
{
    GPtrArray *callers = g_ptr_array_new_with_free_func(branch_free);
    g_autoptr(GHashTable) by_label = g_hash_table_new(NULL, NULL);
    for (guint i = 0; depth < MAX_DEPTH && i < branch->holders->len; i++) {
        struct holder holder = g_array_index(branch->holders, struct holder, i);
        if (depth >= holder.stack->len)
            continue;
        char *label = holder.stack->pdata[depth];
        struct branch *caller = g_hash_table_lookup(by_label, label);
        if (!caller) {
            g_hash_table_insert(by_label, label, caller = branch_new(label));
            g_ptr_array_add(callers, caller);
        }
        branch_add(caller, holder);
    }
    g_ptr_array_sort(callers, largest_first);
    return callers;
}

static void put_branch(FILE *stream, const struct branch *branch, unsigned depth, uint64_t least)
{
    g_autoptr(GPtrArray) callers = split_by_caller(branch, depth);
    unsigned shown = 0;
    uint64_t rest = 0;
    for (guint i = 0; i < callers->len; i++) {
        const struct branch *caller = callers->pdata[i];
        shown += caller->bytes >= least;
        rest += caller->bytes >= least ? 0 : caller->bytes;
    }
    unsigned hidden = callers->len - shown;
    fprintf(stream, "%*sn%u: %" PRIu64 " %s\n", (int)depth, "", shown + !!hidden, branch->bytes,
            branch->label);
    for (unsigned i = 0; i < shown; i++)
        put_branch(stream, callers->pdata[i], depth + 1, least);
    if (hidden)
        fprintf(stream, "%*sn0: %" PRIu64 " in %u %s below massif's threshold (%d.00%%)\n",
                (int)depth + 1, "", rest, hidden, hidden > 1 ? "places, all" : "place,",
                MIN_PERCENT);
}

static void put_tree(struct massif *massif, const struct replay *replay)
{
    const struct ledger *ledger = massif->profile->main_ledger;
    g_autofree char *title =
        g_strdup_printf("(%s allocation functions)", layer_name(ledger->layer));
    OWNED(branch) *root = branch_new(title);
    for (guint id = 1; id < MIN(replay->sites->len, massif->stacks->len); id++) {
        const struct site *site = replay_site(replay, id);
        if (site->ledger != ledger->id || !site->live.bytes)
            continue;
        if (!massif->stacks->pdata[id])
            profile_stack(massif->profile, id, label_frame, massif->labels,
                          massif->stacks->pdata[id] = g_ptr_array_new());
        branch_add(root, (struct holder){massif->stacks->pdata[id], site->live.bytes});
    }
    put_branch(massif->stream, root, 0, root->bytes / 100 * MIN_PERCENT);
}

static void put_snapshot(struct massif *massif, uint64_t time, uint64_t bytes, const char *tree)
{
    fprintf(massif->stream,
            "#-----------\nsnapshot=%u\n#-----------\ntime=%" PRIu64 "\nmem_heap_B=%" PRIu64
            "\nmem_heap_extra_B=0\nmem_stacks_B=0\nheap_tree=%s\n",
            massif->snapshots++, excess(time, massif->window->times.from) / NS_PER_MS, bytes, tree);
}

static bool is_done(const struct massif *massif)
{
    return massif->next_point == massif->points->len;
}

static void put_if_due(void *state, const struct replay *replay, const struct ledger *ledger)
{
    struct massif *massif = state;
    if (ledger->id != massif->profile->main_ledger->id || is_done(massif) ||
        massif->changes++ !=
            g_array_index(massif->points, struct series_point, massif->next_point).tag)
        return;
    bool is_peak = massif->next_point++ == massif->peak;
    bool is_detailed = is_peak || is_done(massif) || massif->next_point % DETAILED_EVERY == 0;
    put_snapshot(massif, replay->time, ledger->usage.live_bytes,
                 is_peak       ? "peak"
                 : is_detailed ? "detailed"
                               : "empty");
    if (is_detailed)
        put_tree(massif, replay);
}

static void put_header(const struct massif *massif)
{
    const struct profile *profile = massif->profile;
    const struct catalog *catalog = &profile->replay->catalog;
    /* massif-visualizer takes only one line of description. */
    g_autoptr(GString) description = g_string_new(NULL);
    g_string_printf(description, "memtrace: %s.", profile->title);
    for (guint i = 0; i < profile->caveats->len; i++)
        g_string_append_printf(description, " %s", (const char *)profile->caveats->pdata[i]);
    g_autofree char *command =
        g_strjoin(" ", catalog_info(catalog, INFO_TARGET_PATH) ?: catalog_image(catalog, 1)->name,
                  catalog_info(catalog, INFO_TARGET_ARGUMENTS), NULL);
    put_text(massif->stream, "desc", description->str);
    put_text(massif->stream, "cmd", g_strchomp(command));
    put_text(massif->stream, "time_unit", "ms");
}

static bool write_snapshots(const struct draft *draft, void *context, GError **error)
{
    struct massif *massif = context;
    const struct profile *profile = massif->profile;
    uint32_t image = profile->main_ledger->image;
    massif->stream = draft->stream;
    put_header(massif);
    uint64_t start = catalog_image(&profile->replay->catalog, image)->start_time;
    put_snapshot(massif, MIN(start, replay_end(profile->replay)), 0, "empty");

    OWNED(replay) *replay = replay_new(massif->window->times);
    struct point_observer points_seen = {put_if_due, massif};
    replay_observe(replay, observe_points(&points_seen));
    struct record_place place = {0};
    for (uint64_t count = 0; !is_done(massif); count++) {
        const struct record *record = session_reader_next(massif->profile->reader);
        if (!record)
            return failure(error, "the session changed while it was read");
        struct record timed = *record;
        timed.time = mark_window_time(massif->window, &place, record->time);
        replay_feed(replay, &timed);
        if (count % RECORDS_PER_PROGRESS == 0)
            log_progress("taking snapshots: %.0f%%",
                         100 * session_reader_progress(massif->profile->reader));
    }
    put_snapshot(massif, replay_image_end(profile->replay, image),
                 profile->main_ledger->usage.live_bytes, "empty");
    return true;
}

static void follow_ledgers(void *curves, const struct replay *replay, const struct ledger *ledger)
{
    curve_add(SLOT(curves, struct curve, ledger->id), MAX_SNAPSHOTS, replay->time,
              ledger->usage.live_bytes);
}

static void free_stack(void *stack)
{
    if (stack)
        g_ptr_array_unref(stack);
}

bool export_massif(const struct export_request *request, GError **error)
{
    if (request->choice.sums_processes)
        return failure(error,
                       "--pid: a massif file holds one process; name it, or leave --pid out");
    g_autoptr(GArray) curves = SLOTS_NEW(struct curve);
    g_array_set_clear_func(curves, (GDestroyNotify)curve_clear);
    struct point_observer points_seen = {follow_ledgers, curves};
    struct observer observer = observe_points(&points_seen);
    OWNED(profile) *profile = profile_load(request, &observer, error);
    if (!profile)
        return false;
    g_autoptr(GStringChunk) labels = g_string_chunk_new(1 << 16);
    g_autoptr(GPtrArray) stacks = g_ptr_array_new_with_free_func(free_stack);
    g_ptr_array_set_size(stacks, profile->replay->sites->len);
    unsigned peak;
    g_autoptr(GArray) points =
        curve_points(SLOT(curves, struct curve, profile->main_ledger->id), &peak);
    struct massif massif = {profile,          points,           peak,
                            &request->window, .labels = labels, .stacks = stacks};
    return output_file_fill(request->path, write_snapshots, &massif, error);
}
