#include "top/rows.h"

#include <string.h>

#include "base/units.h"
#include "replay/wrappers.h"
#include "session/layers.h"

#define SCOPE_FORMAT "%2s%-15s %10s %10s %10s %10s %10s %s"
#define STACK_FORMAT "%10s %11s %10s %8s  %s"
#define WIDTH_FOR_PROCESS_NAMES 96

static const char *const ORDER_TITLES[ORDER_COUNT] = {
    [ORDER_LIVE] = "LARGEST",
    [ORDER_GROWTH] = "FASTEST GROWING",
    [ORDER_RATE] = "BUSIEST",
    [ORDER_BLOCKS] = "MOST BLOCKS",
};

struct cell {
    char text[48];
};

static struct cell size_cell(uint64_t bytes, bool is_estimated, const char *sign)
{
    struct cell cell = {"-"};
    if (bytes)
        g_snprintf(cell.text, sizeof cell.text, "%s%s%s", is_estimated ? "~" : "", sign,
                   SIZE_TEXT(bytes));
    return cell;
}

#define SIZE_CELL(bytes, is_estimated) (size_cell(bytes, is_estimated, "").text)

static struct cell blocks_cell(const struct stack_reading *stack)
{
    struct cell cell = {"-"};
    uint64_t count = stack->live.count;
    const char *mark = stack->is_estimated ? "~" : "";
    if (count >= 1000000)
        g_snprintf(cell.text, sizeof cell.text, "%s%.1f M", mark, (double)count / 1e6);
    else if (count)
        g_snprintf(cell.text, sizeof cell.text, "%s%s", mark, COUNT_TEXT(count));
    return cell;
}

static struct cell ledger_cell(const struct scope *scope)
{
    struct cell cell;
    bool on_host = !strcmp(scope->device, HOST_DEVICE);
    g_snprintf(cell.text, sizeof cell.text, "%s%s%s", layer_name(scope->layer), on_host ? "" : " ",
               on_host ? "" : scope->device);
    return cell;
}

static bool has_estimates(const struct reading *reading)
{
    for (guint i = 0; i < reading->scopes->len; i++)
        if (g_array_index(reading->scopes, struct scope, i).is_estimated)
            return true;
    return false;
}

void rows_add_title(struct lines *lines, const struct reading *reading, bool view_is_paused)
{
    uint64_t seconds = reading->time / NS_PER_SECOND;
    g_autofree char *others = reading->process_count > 1
                                  ? g_strdup_printf(" in %u processes", reading->process_count)
                                  : g_strdup("");
    lines_add(lines, LINE_STRONG, "%s%s (%u)   %u:%02u:%02u   RSS %s%s   %s engine",
              view_is_paused     ? "PAUSED   "
              : reading->is_last ? "At the end: "
                                 : "",
              reading->program, reading->pid, (unsigned)(seconds / 3600),
              (unsigned)(seconds / 60 % 60), (unsigned)(seconds % 60), SIZE_TEXT(reading->rss),
              others, reading->engine);
    if (reading->lost_events)
        lines_add(lines, LINE_WARNING, "Incomplete: %s events were lost; raise --buffer-size.",
                  COUNT_TEXT(reading->lost_events));
    else if (reading->has_gap)
        lines_add(lines, LINE_WARNING, "Incomplete: events may be missing; see the warnings.");
    lines_add(lines, LINE_FAINT, "%s%s%s",
              reading->is_attached ? "Only blocks allocated since attaching count. " : "",
              reading->is_paused ? "Recording is paused. " : "",
              has_estimates(reading) ? "~ is estimated from samples." : "");
}

void rows_add_scope_heading(struct lines *lines)
{
    lines_add(lines, LINE_STRONG, SCOPE_FORMAT, "", "LEDGER", "LIVE", "SMALL", "PEAK", "ALLOC/s",
              "RSS", "PID");
}

void rows_add_scope(struct lines *lines, const struct scope *scope, bool is_chosen)
{
    bool has_room = lines->width >= WIDTH_FOR_PROCESS_NAMES;
    g_autofree char *process =
        scope->ledger ? g_strdup_printf("%u %s", scope->pid, has_room ? scope->process : "")
                      : g_strdup("all");
    lines_add(
        lines, is_chosen ? LINE_STRONG : LINE_PLAIN, SCOPE_FORMAT, is_chosen ? "> " : "  ",
        ledger_cell(scope).text, SIZE_CELL(scope->live, scope->is_estimated),
        SIZE_CELL(scope->small, scope->is_estimated), SIZE_CELL(scope->peak, scope->is_estimated),
        SIZE_CELL(scope->rate, scope->rate_is_estimated), SIZE_CELL(scope->rss, false), process);
}

void rows_add_stack_heading(struct lines *lines, const struct scope *scope, enum stack_order order)
{
    g_autofree char *title =
        g_strdup_printf("%s in %s", ORDER_TITLES[order], ledger_cell(scope).text);
    lines_add(lines, LINE_STRONG, STACK_FORMAT, "LIVE", "GROWTH/s", "ALLOC/s", "BLOCKS", title);
}

static bool ends_the_programs_part(const struct printed_frame *frame)
{
    return !strcmp(frame->name, "main") || (frame->is_python && !strcmp(frame->name, "<module>"));
}

/* The function at fault with its line, and then its callers: in Python's stacks, only Python's. */
static void append_stack(GString *text, const GArray *frames, int width)
{
    const struct printed_frame *first = NULL;
    for (guint i = 0; i < frames->len && text->len < 4 * (size_t)width; i++) {
        const struct printed_frame *frame = &g_array_index(frames, struct printed_frame, i);
        if (frame->is_wrapper || (first && first->is_python && !frame->is_python))
            continue;
        g_autofree char *name = function_short_name(frame->name);
        g_string_append_printf(text, "%s%s", first ? CALL_STACK_SEPARATOR : "", name);
        const char *slash = strrchr(frame->file, '/');
        if (!first && frame->line)
            g_string_append_printf(text, " (%s:%u)", slash ? slash + 1 : frame->file, frame->line);
        first = first ?: frame;
        if (ends_the_programs_part(frame))
            break;
    }
}

static void add_figures(struct lines *lines, enum line_style style,
                        const struct stack_reading *stack, const char *text)
{
    lines_add(lines, style, STACK_FORMAT, SIZE_CELL(stack->live.bytes, stack->is_estimated),
              size_cell(stack->growth, stack->is_estimated, "+").text,
              SIZE_CELL(stack->rate, stack->is_estimated), blocks_cell(stack).text, text);
}

void rows_add_stack(struct lines *lines, const struct reading *reading, const struct scope *scope,
                    const struct stack_reading *stack, bool is_selected)
{
    g_autoptr(GArray) frames = reading_frames(reading, stack);
    g_autoptr(GString) text = g_string_new(NULL);
    if (!scope->ledger)
        g_string_printf(text, "[%u] ", stack->pid);
    if (stack->backs_heap)
        g_string_append(text, "[heap] ");
    append_stack(text, frames, lines->width);
    add_figures(lines, is_selected ? LINE_SELECTED : LINE_PLAIN, stack, text->str);
}

void rows_add_stack_figures(struct lines *lines, const struct stack_reading *stack)
{
    g_autofree char *title =
        g_strdup_printf("STACK in %s of %u", layer_name(stack->layer), stack->pid);
    lines_add(lines, LINE_STRONG, STACK_FORMAT, "LIVE", "GROWTH/s", "ALLOC/s", "BLOCKS", title);
    add_figures(lines, LINE_PLAIN, stack, "");
}

void rows_add_frames(struct lines *lines, const struct reading *reading,
                     const struct stack_reading *stack)
{
    g_autoptr(GArray) frames = reading_frames(reading, stack);
    bool has_passed_wrappers = false;
    for (guint i = 0; i < frames->len; i++) {
        const struct printed_frame *frame = &g_array_index(frames, struct printed_frame, i);
        g_autoptr(GString) text = g_string_new(frame->name);
        if (*frame->file)
            g_string_append_printf(text, "  %s", frame->file);
        if (*frame->file && frame->line)
            g_string_append_printf(text, ":%u", frame->line);
        if (*frame->module && !g_str_has_prefix(frame->name, frame->module))
            g_string_append_printf(text, "  [%s]", frame->module);
        g_autofree char *number = g_strdup_printf("%4u  ", i);
        enum line_style style = frame->is_wrapper     ? LINE_FAINT
                                : has_passed_wrappers ? LINE_PLAIN
                                                      : LINE_STRONG;
        lines_add_wrapped(lines, style, number, text->str);
        has_passed_wrappers |= !frame->is_wrapper;
    }
}
