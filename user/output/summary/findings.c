/* The summary's numbered list of findings: what is wrong, how much, and where. */
#include <string.h>

#include "analyzers/usage/out_of_memory.h"
#include "output/source_text.h"
#include "output/summary/parts.h"

/* What follows "1. Step leak " lines up under it. */
#define INDENT "             "
#define MAX_OF_A_KIND 4
#define MAX_OF_A_STORY 3
#define MAX_WATCH_FINDINGS 12
/* Beside a leak, a group is shown only if other lines have this share of it, and of the leak. */
#define MIN_OTHER_SHARE 0.25
/* A line of a group gets its holder from this part of the group. */
#define MIN_HELD_SHARE 5

struct list {
    struct screen *screen;
    struct analysis *analysis;
    GPtrArray *shown; /* the findings that have a place */
    unsigned number;
    uint64_t leaked; /* the most that a finding so far claims */
};

static void put_head(struct list *list, enum importance importance, const struct finding *finding,
                     const char *text)
{
    g_autofree char *head = g_strdup_printf("%u. %s", ++list->number, finding_label(finding));
    screen_hanging(list->screen, importance, strlen(INDENT), "%-*s%s", (int)strlen(INDENT), head,
                   text);
}

static const char *short_source(const struct finding *finding)
{
    const char *source = finding->place.source ?: "", *slash = strrchr(source, '/');
    return slash ? slash + 1 : source;
}

static char *code_of(const struct list *list, const struct finding *finding)
{
    return source_text(&list->analysis->replay->catalog, finding->place.source ?: "");
}

/* Whether the code says more than the name of its function. */
static bool is_at_top_level(const struct finding *finding)
{
    return g_str_equal(finding->callers, "main") || g_str_equal(finding->callers, "<module>") ||
           g_str_has_suffix(finding->place.function, "::main");
}

static void put_place(struct list *list, const struct finding *finding, enum importance importance)
{
    if (!finding->callers)
        return;
    g_autofree char *code = code_of(list, finding);
    const char *source = short_source(finding);
    screen_line(list->screen, importance, INDENT "%s%s%s", source, *source ? "  " : "",
                code ?: finding->callers);
    if (code && !is_at_top_level(finding))
        screen_line(list->screen, importance, INDENT "in %s", finding->callers);
    g_ptr_array_add(list->shown, (void *)finding);
}

static bool was_holder_shown(const struct list *list, const struct finding *finding)
{
    for (guint i = 0; finding->held_by && i < list->shown->len; i++) {
        const struct finding *earlier = list->shown->pdata[i];
        if (earlier != finding && !g_strcmp0(earlier->held_by, finding->held_by))
            return true;
    }
    return false;
}

/* `offset` is how much further than INDENT it begins. */
static void put_holder(struct list *list, const struct finding *finding, enum importance importance,
                       int offset)
{
    g_autofree char *phrase = finding_holder_phrase(finding);
    if (phrase)
        screen_hanging(list->screen, importance, (int)strlen(INDENT) + offset, INDENT "%*s%s",
                       offset, "", phrase);
}

static void put_tensors(struct list *list, const struct finding *finding,
                        enum importance importance, int offset)
{
    if (finding->tensors.phrase)
        screen_hanging(list->screen, importance, (int)strlen(INDENT) + offset, INDENT "%*s%s",
                       offset, "", finding->tensors.phrase);
}

/* Another leak with the holder that was just named. */
static void put_sequel(struct list *list, const struct finding *finding)
{
    g_autofree char *code = code_of(list, finding);
    const char *source = short_source(finding);
    screen_line(list->screen, ESSENTIAL, INDENT "and so is %s%s from %s%s%s",
                finding->is_estimated ? "~" : "", SIZE_TEXT(finding->bytes), source,
                *source ? "  " : "", code ?: finding->callers);
    g_ptr_array_add(list->shown, (void *)finding);
}

static void put_failure(struct list *list, const struct finding *finding)
{
    const struct last_failure *failure = list->analysis->failure;
    put_head(list, ESSENTIAL, finding, failure->headline);
    for (enum failure_role role = 0; role < ROLE_COUNT && failure->places[role]; role++)
        screen_line(list->screen, role == ROLE_NEWEST ? USEFUL : ESSENTIAL, INDENT "%-8s %10s  %s",
                    FAILURE_ROLE_NAMES[role], SIZE_TEXT(failure->bytes[role]),
                    failure->places[role]);
}

static bool was_shown(const struct list *list, const struct finding *finding)
{
    for (guint i = 0; i < list->shown->len; i++) {
        const struct finding *earlier = list->shown->pdata[i];
        if (findings_share_line(earlier, finding) &&
            (finding_claims_leak(earlier->kind) || earlier->kind == FINDING_OOM_KILL ||
             finding->bytes >= earlier->bytes - earlier->bytes / 20))
            return true;
    }
    return false;
}

static void put_share(struct list *list, const struct finding *finding, enum importance importance)
{
    g_autofree char *code = code_of(list, finding);
    bool is_first = !list->shown->len, is_top = is_at_top_level(finding);
    g_autofree char *size =
        g_strconcat(finding->is_estimated ? "~" : "", SIZE_TEXT(finding->bytes), NULL);
    const char *source = short_source(finding);
    screen_line(list->screen, importance, INDENT "%10s  %s%s%s", size, source, *source ? "  " : "",
                code && is_top ? code : finding->callers);
    if (code && !is_top && is_first)
        screen_line(list->screen, importance, INDENT "%10s  %s", "", code);
    if (is_first || finding->bytes >= finding->group->bytes / MIN_HELD_SHARE)
        put_tensors(list, finding, importance, 12);
    if (finding->bytes >= finding->group->bytes / MIN_HELD_SHARE &&
        !was_holder_shown(list, finding))
        put_holder(list, finding, importance, 12);
    g_ptr_array_add(list->shown, (void *)finding);
}

/* `first` to `end` are of one group. Lines that the list has named are not named again. */
static void put_group(struct list *list, const struct finding *first, const struct finding *end)
{
    const struct finding_group *group = first->group;
    g_autoptr(GPtrArray) fresh = g_ptr_array_new();
    uint64_t fresh_bytes = 0, repeated_bytes = group->repeated_bytes;
    for (const struct finding *finding = first; finding < end && finding->callers; finding++) {
        bool is_fresh = !was_shown(list, finding);
        *(is_fresh ? &fresh_bytes : &repeated_bytes) += finding->bytes;
        if (is_fresh)
            g_ptr_array_add(fresh, (void *)finding);
    }
    if (group->is_minor ||
        (list->leaked &&
         (double)fresh_bytes < MIN_OTHER_SHARE * (double)MAX(group->bytes, list->leaked)))
        return;

    enum importance importance = list->number < 3 ? ESSENTIAL : USEFUL;
    unsigned room = list->number ? 3 : fresh->len, count = MIN(fresh->len, room);
    unsigned more = group->lines - MIN(group->lines, (end - first) - (fresh->len - count));
    screen_begin_block(list->screen);
    put_head(list, importance, first, group->headline);
    if (repeated_bytes)
        screen_line(list->screen, importance, INDENT "%10s  from the lines above",
                    SIZE_TEXT(repeated_bytes));
    for (unsigned i = 0; i < count; i++)
        put_share(list, fresh->pdata[i], importance);
    if (more)
        screen_line(list->screen, importance, INDENT "%10s  and %s more line%s", "",
                    COUNT_TEXT(more), plural(more));
    if (group->remark)
        screen_hanging(list->screen, importance, strlen(INDENT), INDENT "%s", group->remark);
    screen_end_block(list->screen);
}

/* Beside a leak, only if it has holders that were not named and that matter as much. */
static void put_holders(struct list *list, const struct finding *first, const struct finding *end)
{
    const struct finding_group *group = first->group;
    uint64_t fresh_bytes = 0;
    for (const struct finding *finding = first; finding < end; finding++)
        fresh_bytes += was_holder_shown(list, finding) ? 0 : finding->bytes;
    if (list->leaked && !list->analysis->is_only_snapshots &&
        (double)fresh_bytes < MIN_OTHER_SHARE * (double)MAX(group->bytes, list->leaked))
        return;
    enum importance importance = list->number < 3 ? ESSENTIAL : USEFUL;
    screen_begin_block(list->screen);
    put_head(list, importance, first, group->headline);
    for (const struct finding *finding = first; finding < end && finding->held_by; finding++) {
        g_ptr_array_add(list->shown, (void *)finding);
        screen_hanging(list->screen, importance, strlen(INDENT) + 12, INDENT "%10s  held by %s",
                       SIZE_TEXT(finding->bytes), finding->held_by);
    }
    if (group->remark)
        screen_hanging(list->screen, importance, strlen(INDENT), INDENT "%s", group->remark);
    screen_end_block(list->screen);
}

static bool is_listed(const struct finding *finding)
{
    return finding->topic == TOPIC_ANALYSIS || finding->topic == TOPIC_FAILURE;
}

/* The findings from `first` on that go with it: those of its group, the leaks, or of its kind. */
static const struct finding *end_of_run(const struct finding *first, const struct finding *end)
{
    const struct finding *next = first + 1;
    while (next < end && is_listed(next) && next->group == first->group &&
           (next->kind == first->kind ||
            (finding_claims_leak(next->kind) && finding_claims_leak(first->kind))))
        next++;
    return next;
}

static bool is_leak_by_marks(const struct finding *finding)
{
    return finding->kind == FINDING_STEP_LEAK || finding->kind == FINDING_MARK_LEAK;
}

/* The finding on a step leak or a mark leak says itself that its blocks are lost. */
static bool is_told_elsewhere(const struct finding *finding, const struct finding *first,
                              const struct finding *end)
{
    for (; finding->kind == FINDING_LOST && first < end; first++)
        if (is_leak_by_marks(first) && first->no_holder && findings_share_line(first, finding))
            return true;
    return false;
}

static bool follows_kill_at_its_line(const struct list *list, const struct finding *finding)
{
    const struct finding *earlier = list->shown->len == 1 ? list->shown->pdata[0] : NULL;
    return earlier && earlier->kind == FINDING_OOM_KILL && findings_share_line(earlier, finding);
}

static void put_single(struct list *list, const struct finding *finding)
{
    if (finding->topic == TOPIC_FAILURE) {
        put_failure(list, finding);
    } else if (finding->brief && follows_kill_at_its_line(list, finding)) {
        g_autofree char *text = g_strconcat("The same line: ", finding->brief, NULL);
        put_head(list, ESSENTIAL, finding, text);
        put_tensors(list, finding, ESSENTIAL, 0);
        g_ptr_array_add(list->shown, (void *)finding);
    } else if (finding_label(finding)) {
        put_head(list, ESSENTIAL, finding, finding->brief ?: finding->text);
        put_place(list, finding, ESSENTIAL);
        put_tensors(list, finding, ESSENTIAL, 0);
        put_holder(list, finding, ESSENTIAL, 0);
    } else {
        screen_sentence(list->screen, ESSENTIAL, "%s", finding->text);
    }
}

static void put_run(struct list *list, const struct finding *first, const struct finding *end)
{
    unsigned room = first->kind == FINDING_CORRUPTION ? MAX_WATCH_FINDINGS : MAX_OF_A_KIND;
    unsigned number = list->number, story = 0, in_story = 0, left_out = 0;
    for (const struct finding *finding = first; finding < end; finding++) {
        if (finding_claims_leak(finding->kind) ||
            (finding->kind == FINDING_OOM_KILL && finding->callers))
            list->leaked = MAX(list->leaked, MAX(finding->bytes, 1));
        if (is_told_elsewhere(finding, first, end))
            continue;
        bool is_sequel = story && finding->story == story && !is_leak_by_marks(finding);
        if (is_sequel ? ++in_story >= MAX_OF_A_STORY
                      : list->number - number >= room && !is_leak_by_marks(finding)) {
            left_out++;
        } else if (is_sequel) {
            put_sequel(list, finding);
        } else {
            put_single(list, finding);
            story = finding->story;
            in_story = 0;
        }
    }
    if (left_out)
        screen_line(list->screen, ESSENTIAL, INDENT "and %u more; see FINDINGS in the report",
                    left_out);
}

void summarize_findings(struct screen *screen, struct analysis *analysis)
{
    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    struct list list = {screen, analysis, shown, .number = 0};
    const struct finding *end = FINDING_AT(analysis->findings, analysis->findings->len);
    for (const struct finding *first = FINDING_AT(analysis->findings, 0), *next; first < end;
         first = next) {
        next = is_listed(first) ? end_of_run(first, end) : first + 1;
        if (first->kind == FINDING_HOLDER)
            put_holders(&list, first, next);
        else if (is_listed(first) && first->group)
            put_group(&list, first, next);
        else if (is_listed(first))
            put_run(&list, first, next);
    }
}
