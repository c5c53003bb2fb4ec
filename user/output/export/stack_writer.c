#include "output/export/stack_writer.h"

#include <inttypes.h>

#include "import/escape.h"
#include "import/stack_text.h"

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
    escape_append_first(new_line(cell), location->file, "");
    g_string_append_printf(cell, "(%u): ", location->line);
    escape_append(cell, location->function, "");
}

static void append_native(GString *cell, const struct catalog *catalog, const struct frame *frame)
{
    for (uint32_t i = 0; i < MAX(frame->location_count, 1); i++) {
        const struct source_location *location = location_of(catalog, frame, i);
        escape_append_first(new_line(cell), catalog_module(catalog, frame->module)->name, "(");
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

/* Spelling costs more than all the rest of a row, and stacks share most of their frames. */
static void append_frame(GString *cell, const struct catalog *catalog, uint32_t id, char **spelt)
{
    const struct frame *frame = catalog_frame(catalog, id);
    if (!spelt[id]) {
        GString *text = g_string_new(NULL);
        if (frame->kind == FRAME_PYTHON)
            append_python(text, location_of(catalog, frame, 0));
        else
            append_native(text, catalog, frame);
        spelt[id] = g_string_free(text, FALSE);
    }
    g_string_append(new_line(cell), spelt[id]);
}

static void append_run(GString *cell, unsigned run, const struct catalog_module *interpreter)
{
    g_string_append_printf(new_line(cell), PYTHON_RUN_START "%u] ", run);
    escape_append(cell, interpreter->name, "");
}

void stack_text_append(const struct catalog *catalog, uint32_t stack, char **spelt, GString *python,
                       GString *native)
{
    unsigned run = 0;
    const struct catalog_module *interpreter = NULL;
    for (; stack >= STACK_FIRST_ID; stack = catalog_stack(catalog, stack)->caller) {
        uint32_t id = catalog_stack(catalog, stack)->frame;
        const struct frame *frame = catalog_frame(catalog, id);
        if (frame->kind == FRAME_PYTHON) {
            append_frame(python, catalog, id, spelt);
            interpreter = catalog_module(catalog, frame->module);
            run++;
            continue;
        }
        if (run)
            append_run(native, run, interpreter);
        run = 0;
        append_frame(native, catalog, id, spelt);
    }
    if (run)
        append_run(native, run, interpreter);
    if (stack == STACK_BROKEN || stack == STACK_TOO_DEEP)
        g_string_append(new_line(native), stack == STACK_BROKEN ? BROKEN_LINE : TOO_DEEP_LINE);
}
