#include "analyzers/snapshot/holding.h"

#include <string.h>

#include "analyzers/core/describe.h"
#include "analyzers/snapshot/holders.h"

#define MAX_TYPE_LENGTH 40

struct line_choice {
    const struct ledger *ledger;
    uint64_t line;
    bool in_heap;
};

static bool is_chosen(struct analysis *analysis, const struct line_choice *choice,
                      const struct held_record *held)
{
    if (!held->ledger)
        return false;
    bool is_in_ledger = choice->in_heap
                            ? replay_ledger(analysis->replay, held->ledger)->layer == LAYER_HEAP
                            : held->ledger == choice->ledger->id;
    return is_in_ledger && snapshot_line(analysis, held->ledger, held->stack) == choice->line;
}

/* In a running process, a path that leads through a new block ends there, or starts from it. */
static bool is_path_broken(const struct heap_snapshot *snapshot, uint32_t number)
{
    if (snapshot->head.certainty != LOSS_NOT_JUDGED)
        return false;
    while (HOLDER_AT(snapshot, number)->record.parent)
        number = HOLDER_AT(snapshot, number)->record.parent;
    return !number || g_str_equal(HOLDER_AT(snapshot, number)->record.step, UNNAMED_MAPPING);
}

static uint64_t bytes_of(struct analysis *analysis, const struct heap_snapshot *snapshot,
                         const struct line_choice *choice)
{
    uint64_t bytes = 0;
    for (guint i = 0; snapshot && i < snapshot->held->len; i++) {
        const struct held_record *held = HELD_AT(snapshot, i);
        if (is_chosen(analysis, choice, held) && !is_path_broken(snapshot, held->holder))
            bytes += held->bytes;
    }
    return bytes;
}

static const struct heap_snapshot *choose_snapshot(struct analysis *analysis,
                                                   const struct line_choice *choice, uint64_t least)
{
    uint32_t image = choice->ledger->image;
    const struct heap_snapshot *latest = snapshot_latest(analysis, image), *kept[KEPT_SNAPSHOTS];
    uint64_t bytes[KEPT_SNAPSHOTS];
    for (unsigned i = 0; i < KEPT_SNAPSHOTS; i++) {
        kept[i] = snapshot_kept(analysis, image, i);
        bool is_too_late = kept[i] && latest && kept[i]->number > latest->number;
        bytes[i] = is_too_late ? 0 : bytes_of(analysis, kept[i], choice);
        least = MAX(least, bytes[i] / 2);
    }
    for (unsigned i = 0; i < KEPT_SNAPSHOTS; i++)
        if (bytes[i] >= MAX(least, 1))
            return kept[i];
    return NULL;
}

struct holding holding_of_line(struct analysis *analysis, const struct ledger *ledger,
                               uint32_t stack, uint64_t least)
{
    struct line_choice choice = {ledger, .line = snapshot_line(analysis, ledger->id, stack)};
    const struct heap_snapshot *snapshot = choose_snapshot(analysis, &choice, least);
    /* A pool on the host may have its blocks listed in the heap that it took them from. */
    choice.in_heap = !snapshot && ledger->layer == LAYER_POOL;
    if (choice.in_heap)
        snapshot = choose_snapshot(analysis, &choice, least);
    if (!snapshot)
        return (struct holding){0};

    g_autofree uint64_t *bytes = g_new0(uint64_t, snapshot->holders->len);
    uint64_t all = 0, unreachable = 0;
    for (guint i = 0; i < snapshot->held->len; i++) {
        const struct held_record *held = HELD_AT(snapshot, i);
        if (!is_chosen(analysis, &choice, held))
            continue;
        all += held->bytes;
        *(held->state == REACHABLE ? &bytes[held->holder] : &unreachable) += held->bytes;
    }
    struct holding holding = {snapshot, .is_unreachable = unreachable > all / 2};
    uint64_t most = 0;
    for (uint32_t number = snapshot->holders->len - 1; number; number--) {
        bytes[HOLDER_AT(snapshot, number)->record.parent] += bytes[number];
        most = MAX(most, bytes[number]);
    }
    holding.is_partial = most <= all / 2;
    uint64_t enough = holding.is_partial ? MAX(all / 4, most - most / 4) : all / 2;
    /* Children come after their parents, so the first with enough is the deepest. */
    for (uint32_t number = snapshot->holders->len - 1; number && !holding.holder; number--)
        holding.holder = !holding.is_unreachable && bytes[number] > enough ? number : 0;
    holding.container = holder_container(snapshot, holding.holder);
    return holding;
}

bool holdings_are_alike(const struct holding *a, const struct holding *b)
{
    return a->container && a->snapshot == b->snapshot && a->container == b->container;
}

static bool is_element(const struct heap_snapshot *snapshot, uint32_t number)
{
    const struct holder_record *holder = &HOLDER_AT(snapshot, number)->record;
    return holder->parent && !length_without_elements(holder->step);
}

uint32_t holder_container(const struct heap_snapshot *snapshot, uint32_t number)
{
    uint32_t container = number;
    while (is_element(snapshot, container))
        container = HOLDER_AT(snapshot, container)->record.parent;
    uint64_t most = 2;
    for (uint32_t parent; number; number = parent) {
        parent = HOLDER_AT(snapshot, number)->record.parent;
        uint64_t each = holder_fan_out(snapshot, number);
        if (each >= most) {
            container = parent ?: number;
            most = MIN(each, MANY_ELEMENTS);
        }
    }
    return container;
}

static void append_type(GString *text, const char *type)
{
    size_t name = strcspn(type, "<");
    g_string_append_len(text, type, name && strlen(type) > MAX_TYPE_LENGTH ? (gssize)name : -1);
}

static void append_counted(GString *text, const struct holder_record *holder)
{
    g_string_append_printf(text, "%s ", COUNT_TEXT(holder->count));
    append_type(text, describe_counted(holder->type, holder->count));
}

/* "list of 50 Client", "3 dict, with 900 str" or "std::set<int>, 70 blocks" */
static void append_contents(GString *text, const struct holder_record *container, bool is_many,
                            const struct holder_record *elements)
{
    if (!*container->type && !elements && container->reached_blocks > 1) {
        g_string_append_printf(text, "%s blocks", COUNT_TEXT(container->reached_blocks));
        return;
    }
    if (is_many)
        append_counted(text, container);
    else
        append_type(text, elements && g_str_has_suffix(container->type, "[]") ? "array"
                                                                              : container->type);
    if (elements) {
        g_string_append(text, is_many ? ", with " : text->len ? " of " : "");
        append_counted(text, elements);
    } else if (container->reached_blocks >=
               2 * MAX(is_many ? container->count : 0, MANY_ELEMENTS / 2)) {
        g_string_append_printf(text, "%s%s blocks%s", text->len ? ", " : "",
                               COUNT_TEXT(container->reached_blocks), is_many ? " in all" : "");
    }
}

/* The child of `container` that stands for its elements, by choice one that leads to `number`. */
static uint32_t elements_of(const struct heap_snapshot *snapshot, uint32_t container,
                            uint32_t number)
{
    while (number && HOLDER_AT(snapshot, number)->record.parent != container)
        number = HOLDER_AT(snapshot, number)->record.parent;
    number = number ?: HOLDER_AT(snapshot, container)->largest_child;
    return is_element(snapshot, number) || holder_fan_out(snapshot, number) > 1 ? number : 0;
}

const char *describe_holder(struct analysis *analysis, const struct heap_snapshot *snapshot,
                            uint32_t number)
{
    uint32_t container = holder_container(snapshot, number);
    uint32_t elements = elements_of(snapshot, container, number);
    g_autofree char *path = holder_path(snapshot, container),
                    *whole = holder_path(snapshot, number);
    g_autoptr(GString) contents = g_string_new(NULL);
    const struct holder_record *record = &HOLDER_AT(snapshot, container)->record;
    bool is_many = record->count >= MANY_ELEMENTS ||
                   (record->count > 1 && (strstr(path, "[i]") || strstr(path, "[key]")));
    append_contents(contents, record, is_many,
                    elements ? &HOLDER_AT(snapshot, elements)->record : NULL);

    const char *rest = whole + strlen(path);
    GString *text = g_string_new_len(path, (gssize)length_without_elements(path) ?: -1);
    if (contents->len)
        g_string_append_printf(text, " (%s)", contents->str);
    if (length_without_elements(rest))
        g_string_append_printf(text, ", through %.*s", (int)length_without_elements(rest), rest);
    return ANALYSIS_KEEP(analysis, g_string_free(text, FALSE), g_free);
}

const char *describe_holding(struct analysis *analysis, const struct holding *holding)
{
    const struct heap_snapshot_record *head = &holding->snapshot->head;
    /* Its counts would not match the finding's figure. */
    bool is_earlier = head->trigger == SNAPSHOT_INTERIM || head->trigger == SNAPSHOT_PERIODIC;
    return analysis_printf(
        analysis, "%s%s%s", describe_holder(analysis, holding->snapshot, holding->holder),
        holding->is_partial ? ", among others" : "",
        is_earlier ? analysis_printf(analysis, ", as of %.1f s", (double)head->time / NS_PER_SECOND)
                   : "");
}
