#include "top/view.h"

#include "base/numbers.h"
#include "top/rows.h"

#define PLAIN_SCOPES 12
#define PLAIN_GROWING 5
#define PLAIN_SORTED 10
/* The parts of a screen's height that the ledgers and the growing stacks may take. */
#define SCOPES_SHARE 5
#define GROWING_SHARE 8

const char *const ORDER_NAMES[ORDER_COUNT + 1] = {"live", "growth", "rate", "blocks", NULL};
/* The layer that is nearest to what the program itself asked for comes first. */
static const enum layer MAIN_LAYERS[] = {LAYER_POOL, LAYER_DEVICE, LAYER_HEAP};

static const struct scope *scope_at(const struct reading *reading, int index)
{
    return &g_array_index(reading->scopes, struct scope, index);
}

/* When the chosen one is gone, another of its layer and device stands in. */
static int chosen_index(const struct view *view, const struct reading *reading)
{
    int count = (int)reading->scopes->len, alike = -1;
    for (int i = count; i-- > 0;) {
        if (scope_at(reading, i)->total != view->chosen.total)
            continue;
        if (scope_at(reading, i)->ledger == view->chosen.ledger)
            return i;
        alike = i;
    }
    for (size_t rank = 0; alike < 0 && rank < G_N_ELEMENTS(MAIN_LAYERS); rank++)
        for (int i = 0; i < count; i++)
            if (scope_at(reading, i)->layer == MAIN_LAYERS[rank] && scope_at(reading, i)->peak)
                return i;
    return MAX(alike, 0);
}

static void choose_scope(struct view *view, const struct reading *reading, int step)
{
    int count = (int)reading->scopes->len;
    if (count)
        view->chosen = *scope_at(reading, (chosen_index(view, reading) + count + step) % count);
    view->cursor = 0;
}

void view_act(struct view *view, const struct reading *reading, enum view_action action)
{
    /* Drawing brings it back into range. */
    int *place = view->is_open ? &view->first_frame_line : &view->cursor;
    switch (action) {
    case VIEW_UP:
    case VIEW_DOWN:
        *place += action == VIEW_UP ? -1 : 1;
        break;
    case VIEW_PAGE_UP:
    case VIEW_PAGE_DOWN:
        *place += action == VIEW_PAGE_UP ? -view->page_rows : view->page_rows;
        break;
    case VIEW_FIRST:
    case VIEW_LAST:
        *place = action == VIEW_FIRST ? 0 : G_MAXINT / 2;
        break;
    case VIEW_NEXT_LEDGER:
    case VIEW_PREVIOUS_LEDGER:
        if (!view->is_open)
            choose_scope(view, reading, action == VIEW_NEXT_LEDGER ? 1 : -1);
        break;
    case VIEW_NEXT_ORDER:
        if (!view->is_open) {
            view->order = (view->order + 1) % ORDER_COUNT;
            view->cursor = 0;
        }
        break;
    case VIEW_OPEN:
    case VIEW_BACK:
        view->is_open = action == VIEW_OPEN && !view->is_open && view->selected.site;
        view->has_just_opened = true;
        break;
    case VIEW_PAUSE:
        view->is_paused = !view->is_paused;
        break;
    case VIEW_NOTHING:
        break;
    }
}

static int compare_stacks(const void *left, const void *right, void *order_pointer)
{
    const struct stack_reading *a = *(void *const *)left, *b = *(void *const *)right;
    enum stack_order order = *(enum stack_order *)order_pointer;
    int first = order == ORDER_GROWTH   ? COMPARE(b->growth, a->growth)
                : order == ORDER_RATE   ? COMPARE(b->rate, a->rate)
                : order == ORDER_BLOCKS ? COMPARE(b->live.count, a->live.count)
                                        : 0;
    return first ?: COMPARE(b->live.bytes, a->live.bytes) ?: COMPARE(a->site, b->site);
}

static GPtrArray *sorted_stacks(const struct reading *reading, const struct scope *scope,
                                enum stack_order order, bool only_growing)
{
    GPtrArray *stacks = g_ptr_array_new();
    for (guint i = 0; i < reading->stacks->len; i++) {
        struct stack_reading *stack = &g_array_index(reading->stacks, struct stack_reading, i);
        if (scope_holds(scope, stack) &&
            (only_growing ? stack->growth > 0 : stack->live.count || stack->rate))
            g_ptr_array_add(stacks, stack);
    }
    g_ptr_array_sort_with_data(stacks, compare_stacks, &order);
    return stacks;
}

/* Adds the lines down to the stacks. Returns the chosen scope, or NULL if there is none. */
static const struct scope *add_scopes(struct lines *lines, const struct view *view,
                                      const struct reading *reading, int most)
{
    rows_add_title(lines, reading, view->is_paused);
    lines_add_gap(lines);
    int count = (int)reading->scopes->len, chosen = chosen_index(view, reading);
    if (!count) {
        lines_add(lines, LINE_PLAIN, "No allocation has been recorded%s.",
                  reading->is_last ? "" : " yet");
        return NULL;
    }
    int shown = count > most ? MAX(most - 1, 1) : count;
    int first = CLAMP(chosen - shown / 2, 0, count - shown);
    rows_add_scope_heading(lines);
    for (int i = first; i < first + shown; i++)
        rows_add_scope(lines, scope_at(reading, i), i == chosen);
    if (shown < count)
        lines_add(lines, LINE_FAINT, "  and %d more", count - shown);
    lines_add_gap(lines);
    return scope_at(reading, chosen);
}

/* A table of stacks. Those from `first` on are shown, `room` at most. */
struct listing {
    const struct scope *scope;
    enum stack_order order;
    const GPtrArray *stacks;
    int first, room, cursor;
};

static void add_listing(struct lines *lines, const struct reading *reading, struct listing listing)
{
    rows_add_stack_heading(lines, listing.scope, listing.order);
    int end = MIN(listing.first + listing.room, (int)listing.stacks->len);
    for (int i = listing.first; i < end; i++)
        rows_add_stack(lines, reading, listing.scope, listing.stacks->pdata[i],
                       i == listing.cursor);
    if (!listing.stacks->len)
        lines_add(lines, LINE_FAINT, "%10s", "none");
}

static void set_height(struct lines *lines, int height)
{
    while (lines_count(lines) < height)
        lines_add_gap(lines);
    g_array_set_size(lines->items, MAX(height, 0));
}

static void add_overview(struct lines *lines, struct view *view, const struct reading *reading,
                         int height)
{
    view->selected.site = 0;
    const struct scope *scope = add_scopes(lines, view, reading, height / SCOPES_SHARE + 1);
    if (!scope)
        return;
    int growing_room = view->order == ORDER_GROWTH ? 0 : (height + 2) / GROWING_SHARE;
    g_autoptr(GPtrArray) growing = sorted_stacks(reading, scope, ORDER_GROWTH, true);
    g_autoptr(GPtrArray) sorted = sorted_stacks(reading, scope, view->order, false);
    int above = MIN(growing_room, (int)growing->len), count = (int)sorted->len;
    view->cursor = MAX(MIN(view->cursor, above + count - 1), 0);
    int cursor = view->cursor - above;
    if (above + count)
        view->selected = *(struct stack_reading *)(cursor < 0 ? growing->pdata[view->cursor]
                                                              : sorted->pdata[cursor]);
    if (growing_room) {
        /* Of a fixed height, so that the table below stays in place. */
        int end = lines_count(lines) + growing_room + 2;
        add_listing(lines, reading,
                    (struct listing){scope, ORDER_GROWTH, growing, 0, above, view->cursor});
        set_height(lines, end);
    }
    int room = view->page_rows = MAX(height - lines_count(lines) - 1, 1);
    int first = CLAMP(view->first_row, cursor - room + 1, cursor);
    view->first_row = MAX(MIN(first, count - room), 0);
    add_listing(lines, reading,
                (struct listing){scope, view->order, sorted, view->first_row, room, cursor});
}

static void follow_selected(struct stack_reading *selected, const struct reading *reading)
{
    selected->live = (struct amount){0};
    selected->rate = selected->growth = 0;
    for (guint i = 0; i < reading->stacks->len; i++)
        if (g_array_index(reading->stacks, struct stack_reading, i).site == selected->site)
            *selected = g_array_index(reading->stacks, struct stack_reading, i);
}

/* A framework's frames can fill screens before the function that the row named. */
static int opening_line(const struct lines *frames, int room)
{
    int line = 0;
    while (line < lines_count(frames) && lines_at(frames, line)->style != LINE_STRONG)
        line++;
    return line < room ? 0 : line - room / 4;
}

static void add_open_stack(struct lines *lines, struct view *view, const struct reading *reading,
                           int height)
{
    follow_selected(&view->selected, reading);
    rows_add_title(lines, reading, view->is_paused);
    lines_add_gap(lines);
    rows_add_stack_figures(lines, &view->selected);
    lines_add_gap(lines);

    OWNED(lines) *frames = lines_new(lines->width);
    rows_add_frames(frames, reading, &view->selected);
    int room = view->page_rows = MAX(height - lines_count(lines) - 1, 1);
    if (view->has_just_opened)
        view->first_frame_line = opening_line(frames, room);
    view->has_just_opened = false;
    int first = view->first_frame_line =
        MAX(MIN(view->first_frame_line, lines_count(frames) - room), 0);
    int end = MIN(first + room, lines_count(frames));
    for (int i = first; i < end; i++)
        lines_add(lines, lines_at(frames, i)->style, "%s", lines_at(frames, i)->text);
    if (end < lines_count(frames))
        lines_add(lines, LINE_FAINT, "      and %d more below", lines_count(frames) - end);
}

struct lines *view_screen(struct view *view, const struct reading *reading, int width, int height)
{
    struct lines *lines = lines_new(width);
    int body = height - 1 - (view->message != NULL) - (view->output != NULL);
    if (view->is_open)
        add_open_stack(lines, view, reading, body);
    else
        add_overview(lines, view, reading, body);
    set_height(lines, body);

    if (view->output)
        lines_add(lines, LINE_FAINT, "output: %s", view->output);
    if (view->message)
        lines_add(lines, LINE_WARNING, "%s", view->message);
    lines_add(lines, LINE_SELECTED, " q quit   p %s   %s", view->is_paused ? "resume" : "pause",
              view->is_open ? "Up/Down scroll   Esc back"
                            : "s sort   Tab ledger   Up/Down choose   Enter frames");
    return lines;
}

struct lines *view_plain(const struct view *view, const struct reading *reading, int width)
{
    struct lines *lines = lines_new(width);
    const struct scope *scope = add_scopes(lines, view, reading, PLAIN_SCOPES);
    if (scope) {
        g_autoptr(GPtrArray) growing = sorted_stacks(reading, scope, ORDER_GROWTH, true);
        g_autoptr(GPtrArray) sorted = sorted_stacks(reading, scope, view->order, false);
        if (growing->len && view->order != ORDER_GROWTH) {
            add_listing(lines, reading,
                        (struct listing){scope, ORDER_GROWTH, growing, 0, PLAIN_GROWING, -1});
            lines_add_gap(lines);
        }
        add_listing(lines, reading,
                    (struct listing){scope, view->order, sorted, 0, PLAIN_SORTED, -1});
    }
    lines_add_gap(lines);
    return lines;
}
