#include "replay/events/stack_text.h"

#include <inttypes.h>

#include "replay/events/escape.h"

static GString *new_line(GString *cell)
{
    return cell->len ? g_string_append_c(cell, '\n') : cell;
}

static const struct source_location *location_of(const struct catalog *catalog,
                                                 const struct frame *frame, uint32_t index)
{
    static const struct source_location UNKNOWN = {"", "", 0};
    return frame->location_count ? catalog_location(catalog, frame->first_location + index)
                                 : &UNKNOWN;
}

static void append_python(GString *cell, const struct source_location *location)
{
    escape_append(new_line(cell), location->file, "");
    g_string_append_printf(cell, "(%u): ", location->line);
    escape_append(cell, location->function, "");
}

static void append_native(GString *cell, const struct catalog *catalog, const struct frame *frame)
{
    for (uint32_t i = 0; i < MAX(frame->location_count, 1); i++) {
        const struct source_location *location = location_of(catalog, frame, i);
        escape_append(new_line(cell), catalog_module(catalog, frame->module)->name, "(");
        escape_append(g_string_append_c(cell, '('), location->function, "");
        if (i + 1 < frame->location_count)
            g_string_append(cell, ") [" INLINED_MARK "]");
        else
            g_string_append_printf(cell, ") [0x%" PRIx64 "]", frame->address);
        if (*location->file) {
            escape_append(g_string_append_c(cell, ' '), location->file, "[");
            g_string_append_printf(cell, ":%u", location->line);
        }
    }
}

void stack_text_append(const struct catalog *catalog, uint32_t stack, GString *python,
                       GString *native)
{
    unsigned run = 0;
    for (; stack >= STACK_FIRST_ID; stack = catalog_stack(catalog, stack)->caller) {
        const struct frame *frame = catalog_frame(catalog, catalog_stack(catalog, stack)->frame);
        if (frame->kind == FRAME_PYTHON) {
            append_python(python, location_of(catalog, frame, 0));
            run++;
            continue;
        }
        if (run)
            g_string_append_printf(new_line(native), PYTHON_RUN_START "%u]", run);
        run = 0;
        append_native(native, catalog, frame);
    }
    if (stack == STACK_BROKEN || stack == STACK_TOO_DEEP)
        g_string_append(new_line(native), stack == STACK_BROKEN ? BROKEN_LINE : TOO_DEEP_LINE);
}
