/* The finding on a process that the OOM killer ended, with what held its memory. */
#include "analyzers/core/describe.h"
#include "analyzers/findings/largest_holders.h"
#include "analyzers/snapshot/holding.h"
#include "analyzers/usage/lines.h"
#include "analyzers/usage/memory_limits.h"

/* Unless the evidence is certain, a process with a smaller part of the memory is no likely victim.
 */
#define MIN_PART_OF_CGROUP 8
#define MIN_PART_OF_MACHINE 64
/* A line or a holder is named from this part of the process's memory. */
#define MIN_PART_NAMED 8
/* Other users of the cgroup are mentioned from this part of its limit. */
#define MIN_PART_MENTIONED 20
/* What a session may lack at its end when memtrace is killed. */
#define UNWRITTEN_SECONDS 0.3

struct victim {
    const struct image *image;
    const struct limit_history *history;
    uint64_t limit;
    uint64_t measured; /* the most that it is known to have had at the end */
    uint64_t bytes;    /* the same, with what it may have touched of its last allocations */
};

static struct victim measure(const struct analysis *analysis, uint32_t id)
{
    const struct limit_history *history = limit_history(analysis, id);
    const struct process_memory_record *last = &history->last.memory;
    const struct limit_reading *before = &history->before_last;
    struct victim victim = {catalog_image(&analysis->replay->catalog, id), history,
                            history->end.limit ?: last->limit,
                            .measured = unreclaimable_bytes(last)};
    if (last->peak_rss > before->memory.peak_rss)
        victim.measured = MAX(victim.measured, excess(last->peak_rss, last->file) + last->swap);
    /* A spike is over between two readings, but its allocations were recorded. */
    uint64_t recent = excess(host_allocated_bytes(analysis->replay, id), before->allocated);
    uint64_t most = excess(victim.limit, excess(last->cgroup_used, unreclaimable_bytes(last)));
    victim.bytes = MAX(victim.measured, MIN(unreclaimable_bytes(&before->memory) + recent, most));
    return victim;
}

/* Whether its own last allocations, or its pace, would take the room that its cgroup had left. */
static bool was_about_to_fill_cgroup(const struct victim *victim)
{
    const struct limit_reading *last = &victim->history->last,
                               *before = &victim->history->before_last;
    uint64_t own = unreclaimable_bytes(&last->memory);
    uint64_t room = excess(victim->limit, last->memory.cgroup_used);
    double seconds = (double)MAX(last->time - before->time, NS_PER_SECOND / 10) / NS_PER_SECOND;
    double pace = (double)excess(own, unreclaimable_bytes(&before->memory)) / seconds;
    /* The kernel's own memory takes the last of it. */
    return last->memory.limit && MAX(excess(victim->bytes, own),
                                     before->time ? round_bytes(pace * UNWRITTEN_SECONDS) : 0) +
                                         victim->limit / 64 >=
                                     room;
}

/* memory.oom.group kills memtrace too, and so may the OOM killer by itself. */
static bool is_cut_at_limit(const struct analysis *analysis, const struct victim *victim)
{
    const struct replay *replay = analysis->replay;
    return !replay->ended && replay->window.to >= replay->time &&
           victim->image->end_time == UINT64_MAX && victim->history->last.memory.tracing_used &&
           was_about_to_fill_cgroup(victim);
}

static enum oom_verdict judge(const struct analysis *analysis, const struct victim *victim)
{
    const struct image_end_record *end = &victim->history->end;
    if (!end->oom_cause)
        return victim->history->late_bytes || is_cut_at_limit(analysis, victim)
                   ? OOM_PROBABLY_KILLED
                   : OOM_NOT_KILLED;
    if (!end->is_oom_doubtful)
        return OOM_KILLED;
    if (MAX(victim->bytes, victim->history->late_bytes) <
        victim->limit / (end->oom_cause == OOM_CGROUP ? MIN_PART_OF_CGROUP : MIN_PART_OF_MACHINE))
        return OOM_NOT_KILLED;
    return end->oom_cause == OOM_CGROUP && !victim->history->late_bytes &&
                   victim->bytes > victim->limit / 2 && was_about_to_fill_cgroup(victim)
               ? OOM_KILLED
               : OOM_PROBABLY_KILLED;
}

static bool is_victims_own(const struct victim *victim, const struct source_line *line)
{
    const struct ledger *ledger = line->ledger;
    return ledger->image == victim->image->id && !line->is_allocator &&
           (ledger->layer == LAYER_HEAP || ledger->layer == LAYER_MAPPING);
}

/* The last scan of pages did not see what was touched after it. */
static const struct source_line *find_line(const struct analysis *analysis,
                                           const struct victim *victim, uint64_t *most)
{
    const GArray *all = analysis->lines->all;
    uint64_t unscanned =
        excess(victim->bytes, unreclaimable_bytes(&victim->history->before_last.memory));
    uint64_t unexplained = victim->bytes;
    for (guint i = 0; i < all->len; i++) {
        const struct source_line *line = LINE_AT(analysis->lines, i);
        if (is_victims_own(victim, line))
            unexplained = excess(unexplained, line_touched_bytes(line, line->live.bytes));
    }
    unscanned = MIN(unscanned, unexplained);
    const struct source_line *best = NULL;
    *most = victim->bytes / MIN_PART_NAMED;
    double best_weight = (double)*most;
    for (guint i = 0; i < all->len; i++) {
        const struct source_line *line = LINE_AT(analysis->lines, i);
        if (!is_victims_own(victim, line))
            continue;
        uint64_t touched = line_touched_bytes(line, line->live.bytes);
        uint64_t later = MIN(line->live.bytes - touched, unscanned);
        /* An untouched mapping is mostly a reservation, such as a thread's stack. */
        double weight =
            (double)touched + (double)later / (line->ledger->layer == LAYER_HEAP ? 1 : 2);
        if (weight > best_weight) {
            best = line;
            best_weight = weight;
            *most = MIN(touched + later, victim->bytes);
        }
    }
    return best;
}

static void describe_cause(GString *text, struct analysis *analysis, const struct victim *victim)
{
    const struct image_end_record *end = &victim->history->end;
    const struct image *image = victim->image;
    const char *limit =
        describe_limit(analysis, victim->limit, victim->history->last.memory.limit_swap);
    if (!end->oom_cause) {
        g_string_append_printf(
            text,
            "The OOM killer probably killed memtrace, and perhaps %s (PID %u) too, which was "
            "filling their cgroup's limit of %s when memtrace last saw it.",
            image->name, image->pid, limit);
        return;
    }
    g_string_append_printf(text, "The OOM killer %skilled %s (PID %u) %sat %.2f s",
                           victim->history->verdict == OOM_KILLED ? "" : "probably ", image->name,
                           image->pid,
                           victim->history->late_bytes ? "after recording had stopped " : "",
                           (double)image->end_time / NS_PER_SECOND);
    if (end->oom_cause == OOM_CGROUP)
        g_string_append_printf(text, ", as its cgroup reached its limit of %s.", limit);
    else if (end->oom_cause == OOM_MACHINE)
        g_string_append_printf(text, ", as the machine's %s of memory and swap ran out.",
                               SIZE_TEXT(victim->limit));
    else
        g_string_append(text, ", as the machine, or a cgroup that memtrace could not see, ran out "
                              "of memory.");
}

static void describe_use(GString *text, struct analysis *analysis, const struct victim *victim)
{
    const struct process_memory_record *last = &victim->history->last.memory;
    if (victim->history->late_bytes) {
        g_string_append_printf(text, " It had %s, and %s when recording stopped.",
                               SIZE_TEXT(victim->history->late_bytes), SIZE_TEXT(victim->measured));
        return;
    }
    bool is_estimated = victim->bytes > victim->measured + victim->measured / 10;
    g_string_append_printf(
        text, " It had %s",
        describe_size(analysis, is_estimated ? victim->bytes : victim->measured, is_estimated));
    uint64_t others = excess(last->cgroup_used, unreclaimable_bytes(last) + last->tracing_used);
    if (others >= victim->limit / MIN_PART_MENTIONED)
        g_string_append_printf(text, "; other processes, tmpfs and the kernel had %s",
                               SIZE_TEXT(others));
    if (last->tracing_used >= victim->limit / MIN_PART_MENTIONED)
        g_string_append_printf(text, "; memtrace had %s", SIZE_TEXT(last->tracing_used));
    g_string_append_c(text, '.');
}

/* For memory that has no recorded line, as that from before an attach. */
static void add_largest_holder(struct analysis *analysis, const struct victim *victim,
                               struct finding *finding)
{
    for (unsigned i = 0; i < KEPT_SNAPSHOTS && !finding->held_by; i++) {
        const struct heap_snapshot *snapshot = snapshot_kept(analysis, victim->image->id, i);
        g_autoptr(GArray) holders = snapshot ? largest_holders(snapshot) : NULL;
        uint32_t number = holders && holders->len ? g_array_index(holders, uint32_t, 0) : 0;
        if (!number ||
            HOLDER_AT(snapshot, number)->record.reached_bytes < victim->bytes / MIN_PART_NAMED)
            continue;
        finding->snapshot = snapshot;
        finding->holder = number;
        finding->held_by =
            describe_holding(analysis, &(struct holding){snapshot, .holder = number});
    }
}

static void add_finding(struct analysis *analysis, const struct victim *victim, unsigned others)
{
    g_autoptr(GString) text = g_string_new(NULL);
    describe_cause(text, analysis, victim);
    describe_use(text, analysis, victim);
    if (others)
        g_string_append_printf(text, " It killed %u more traced process%s%s.", others,
                               others > 1 ? "es" : "",
                               victim->history->end.is_group_kill ? ", by memory.oom.group" : "");
    uint64_t bytes;
    const struct source_line *line = find_line(analysis, victim, &bytes);
    struct finding finding = {FINDING_OOM_KILL, .image = victim->image->id,
                              .bytes = victim->measured};
    if (line) {
        finding = line_finding(analysis, FINDING_OOM_KILL, line, bytes);
        g_string_append_printf(text, " This line %sheld %s",
                               victim->history->late_bytes ? "then " : "",
                               describe_size(analysis, bytes, line->is_estimated));
        if (line->ledger->layer == LAYER_HEAP && line->live.bytes > bytes + bytes / 4)
            g_string_append_printf(text, ", of %s that it had allocated",
                                   SIZE_TEXT(line->live.bytes));
        g_string_append_c(text, '.');
    } else {
        add_largest_holder(analysis, victim, &finding);
    }
    findings_add(analysis->findings, finding, "%s", text->str);
}

static void finish(G_GNUC_UNUSED void *state, struct analysis *analysis)
{
    struct victim largest = {0};
    const struct image *bystander = NULL;
    unsigned killed = 0;
    for (uint32_t id = 1; id < analysis->replay->catalog.images->len; id++) {
        struct victim victim = measure(analysis, id);
        struct limit_history *history = limit_history(analysis, id);
        history->verdict = judge(analysis, &victim);
        killed += history->verdict && history->end.oom_cause;
        if (history->verdict && (!largest.image || victim.bytes > largest.bytes))
            largest = victim;
        if (!history->verdict && history->end.oom_cause)
            bystander = victim.image;
    }
    if (largest.image)
        add_finding(analysis, &largest, killed - (largest.history->end.oom_cause != OOM_NONE));
    else if (bystander)
        findings_add_text(analysis->findings, FINDING_NOTE, TOPIC_NOTES,
                          "%s (PID %u) ended just as the OOM killer killed some process, but was "
                          "too small to be a likely victim; the kernel's log names that.",
                          bystander->name, bystander->pid);
}

const struct analyzer oom_kill_analyzer = {.finish = finish};
