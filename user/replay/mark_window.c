#include "replay/mark_window.h"

#include <math.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "replay/load.h"

#define MAX_SUGGESTIONS 8
#define MAX_SUGGESTION 60

struct search {
    struct mark_window *window;
    const char *from, *to;
    GPtrArray *strings; /* by id */
    GArray *are_marks;  /* a bool for each */
    bool has_from, has_to;
    bool to_came_early, to_is_open;
    struct mark_record first;
    uint64_t first_kept;
};

char *window_describe_kept(uint64_t first_kept)
{
    /* Rounded up, so that it can be given to --from. */
    return first_kept ? g_strdup_printf("; under --keep, events are kept only from %.3f s on",
                                        ceil((double)first_kept / NS_PER_MS) / 1000)
                      : g_strdup("");
}

bool window_check_kept(struct window window, const struct checkpoint_record *checkpoint,
                       GError **error)
{
    /* The start needs no event. */
    uint64_t earliest = window.from ?: window.to;
    if (!earliest || earliest >= checkpoint->end_time)
        return true;
    g_autofree char *kept = window_describe_kept(checkpoint->end_time);
    return failure(error, "the moment at %.3f s is too early%s", (double)earliest / NS_PER_SECOND,
                   kept);
}

static bool has_text(const struct search *search, const struct mark_record *mark, const char *text)
{
    return text && mark->text && !strcmp(search->strings->pdata[mark->text], text);
}

/* With one range's text at both ends, the window is that range, whatever others lie inside. */
static bool is_other_range(const struct search *search, const struct mark_record *end)
{
    const struct mark_record *first = &search->first;
    return first->kind == MARK_RANGE_START && first->text == end->text &&
           (first->image != end->image || first->range != end->range);
}

static void consider(struct search *search, const struct mark_record *mark, uint64_t time,
                     uint64_t place)
{
    struct mark_window *window = search->window;
    *SLOT(search->are_marks, bool, mark->text) = true;
    bool has_begun = search->has_from && time >= window->times.from;
    if (!search->has_from && mark->kind != MARK_RANGE_END && has_text(search, mark, search->from)) {
        search->has_from = true;
        search->first = *mark;
        window->times.from = time;
        window->first_record = place;
    }
    if (!has_text(search, mark, search->to))
        return;
    if (mark->kind == MARK_RANGE_START) {
        search->to_is_open = true;
    } else if (!has_begun) {
        search->to_came_early = true;
        search->to_is_open = false;
    } else if (!is_other_range(search, mark)) {
        search->has_to = true;
        window->times.to = time;
        window->last_record = place;
    }
}

static bool is_near(const char *text, const char *wanted)
{
    return *text && (strcasestr(text, wanted) || strcasestr(wanted, text));
}

static void list_texts(const struct search *search, const char *near, GString *list)
{
    unsigned count = 0;
    for (guint id = 1; id < search->are_marks->len; id++) {
        const char *text = search->strings->pdata[id];
        if (!g_array_index(search->are_marks, bool, id) || (near && !is_near(text, near)) ||
            ++count > MAX_SUGGESTIONS)
            continue;
        g_autofree char *start = g_strndup(text, MAX_SUGGESTION);
        g_autofree char *printable = text_printable(start);
        g_string_append_printf(list, "%s'%s%s'", list->len ? ", " : "", printable,
                               strlen(text) > MAX_SUGGESTION ? "..." : "");
    }
    if (count > MAX_SUGGESTIONS)
        g_string_append_printf(list, " and %u more", count - MAX_SUGGESTIONS);
}

static bool refuse_text(const struct search *search, const char *option, const char *text,
                        GError **error)
{
    g_autoptr(GString) list = g_string_new(NULL);
    list_texts(search, text, list);
    const char *lead = list->len ? "similar marks: " : "its marks: ";
    if (!list->len)
        list_texts(search, NULL, list);
    g_autofree char *printable = text_printable(text);
    g_autofree char *kept = window_describe_kept(search->first_kept);
    return failure(error,
                   "%s: '%s' is neither a number of seconds, like 5 or 0.25, nor a mark in the "
                   "session; %s%s%s",
                   option, printable, list->len ? lead : "it has no marks", list->str, kept);
}

static bool conclude(const struct search *search, GError **error)
{
    if (!search->has_from)
        return refuse_text(search, "--from", search->from, error);
    if (!search->to)
        return search->window->times.from <= search->window->times.to ||
               failure(error, "the window is empty: the mark of --from is later than --to");
    if (search->has_to)
        return true;
    if (search->to_is_open)
        log_info("the range of --to never ends, so the window ends with the session");
    else if (search->to_came_early)
        return failure(error, "the window is empty: the mark of --to never comes after --from");
    return search->to_is_open || refuse_text(search, "--to", search->to, error);
}

bool mark_window_find(struct mark_window *window, const char *session, const char *from,
                      const char *to, GError **error)
{
    if (!from && !to)
        return true;
    OWNED(session_reader) *reader = replay_open(session, error);
    if (!reader)
        return false;
    g_autoptr(GPtrArray) strings = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) are_marks = SLOTS_NEW(bool);
    g_ptr_array_add(strings, NULL);
    struct search search = {window, from, to, strings, are_marks, .has_from = !from};
    const struct record *record;
    struct record_place place = {0};
    while (!(to ? search.has_to : search.has_from) && (record = session_reader_next(reader))) {
        record_place_advance(&place, record->time);
        if (record->kind == RECORD_STRING)
            g_ptr_array_add(strings, g_strdup(record->string.text));
        else if (record->kind == RECORD_CHECKPOINT)
            search.first_kept = record->checkpoint.end_time;
        else if (record->kind == RECORD_MARK)
            consider(&search, &record->mark, record->time, place.number);
        else if (record->kind == RECORD_SNAPSHOT)
            consider(&search, &(struct mark_record){MARK_POINT, .text = record->snapshot.name},
                     record->time, place.number);
    }
    return conclude(&search, error);
}
