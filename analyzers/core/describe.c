#include "analyzers/core/describe.h"

#include <string.h>

#include "replay/runtime_blocks.h"
#include "replay/wrappers.h"
#include "session/layers.h"

#define MAX_STACK_COLUMNS 100

const struct image *main_image(const struct catalog *catalog)
{
    const struct image *image = catalog_image(catalog, 1);
    for (guint id = 2; id < catalog->images->len && image->end_reason == IMAGE_REPLACED; id++)
        if (catalog_image(catalog, id)->pid == image->pid)
            image = catalog_image(catalog, id);
    return image;
}

const char *describe_counted(const char *type, uint64_t count)
{
    if (g_str_equal(type, "bytes"))
        return count == 1 ? "bytes object" : "bytes objects";
    return *type ? type : count == 1 ? "block" : "blocks";
}

const char *describe_signal(struct analysis *analysis, const struct image *image)
{
    if (image->end_reason != IMAGE_KILLED)
        return NULL;
    const char *name = sigabbrev_np((int)image->status);
    return name ? analysis_printf(analysis, "killed by SIG%s", name)
                : analysis_printf(analysis, "killed by signal %u", image->status);
}

const char *describe_size(struct analysis *analysis, uint64_t bytes, bool is_estimated)
{
    return analysis_printf(analysis, "%s%s", is_estimated ? "about " : "", SIZE_TEXT(bytes));
}

const char *describe_session(struct analysis *analysis)
{
    const struct replay *replay = analysis->replay;
    const struct image *image = main_image(&replay->catalog);
    uint32_t others = MAX(replay->catalog.process_count, 1) - 1;
    const char *status = catalog_info(&replay->catalog, INFO_TARGET_STATUS);

    GString *title = g_string_new(NULL);
    g_string_printf(title, "%s (PID %u)", image->name, image->pid);
    if (others)
        g_string_append_printf(title, " and %s other process%s", COUNT_TEXT(others),
                               others > 1 ? "es" : "");
    if (analysis->is_only_snapshots) {
        g_string_append(title, ", heap snapshot");
        return ANALYSIS_KEEP(analysis, g_string_free(title, FALSE), g_free);
    }
    g_string_append_printf(title, ", %s for %.2f s", analysis->is_attached ? "attached" : "traced",
                           (double)replay->time / NS_PER_SECOND);
    if (image->end_reason == IMAGE_KILLED)
        g_string_append_printf(title, ", %s", describe_signal(analysis, image));
    else if (status)
        g_string_append_printf(title, ", exit status %s", status);
    if (replay->is_running)
        g_string_append(title, ", still being recorded");
    if (replay->window.from || replay->window.to < replay->time)
        g_string_append_printf(title, "; showing %.2f s to %.2f s",
                               (double)replay->window.from / NS_PER_SECOND,
                               (double)replay_end(replay) / NS_PER_SECOND);
    return ANALYSIS_KEEP(analysis, g_string_free(title, FALSE), g_free);
}

static bool has_devices(const struct replay *replay, enum layer layer)
{
    for (guint i = 0; i < replay->totals->len; i++) {
        const struct total *total = replay->totals->pdata[i];
        if (total->layer == layer && strcmp(total->device, HOST_DEVICE) != 0)
            return true;
    }
    return false;
}

const char *describe_memory(struct analysis *analysis, const struct total *total)
{
    return has_devices(analysis->replay, total->layer)
               ? analysis_printf(analysis, "%s %s", layer_name(total->layer), total->device)
               : layer_name(total->layer);
}

char *describe_total(const struct total *total)
{
    return g_strjoin(" ", layer_name(total->layer),
                     g_str_equal(total->device, HOST_DEVICE) ? NULL : total->device, NULL);
}

const char *describe_process(struct analysis *analysis, uint32_t image)
{
    const struct catalog *catalog = &analysis->replay->catalog;
    if (catalog->process_count < 2)
        return "";
    return analysis_printf(analysis, " in %s (PID %u)", catalog_image(catalog, image)->name,
                           catalog_image(catalog, image)->pid);
}

/* Where the offset of a frame such as "libfoo.so+0x1a2b" begins; NULL for one that has a name. */
static const char *offset_of(const char *frame)
{
    return strstr(frame, "+0x");
}

/* The runtimes' own frames have no names on most machines, and nobody misses them. */
static void note_unnamed(struct analysis *analysis, const char *frame)
{
    const struct catalog *catalog = &analysis->replay->catalog;
    const char *offset = offset_of(frame);
    analysis->has_unnamed_jit |= g_str_has_prefix(frame, "0x");
    for (guint id = 1; offset && !analysis->unnamed_module && id < catalog->modules->len; id++) {
        const struct catalog_module *module = catalog_module(catalog, id);
        if (strlen(module->name) == (size_t)(offset - frame) &&
            g_str_has_prefix(frame, module->name) && !module_is_runtime(module) &&
            !is_accelerator_wrapper(NULL, module->name))
            analysis->unnamed_module = module->name;
    }
}

/* Rust's is in the crate's namespace. */
static bool is_main(const char *function)
{
    return g_str_equal(function, "main") || g_str_has_suffix(function, "::main");
}

/* Up to main or a Python module's top level. Frames with no name give way to those with one. */
static void append_callers(struct analysis *analysis, GString *text, enum layer layer,
                           uint32_t stack)
{
    g_autoptr(GArray) frames = call_stacks_frames(analysis->stacks, layer, stack);
    guint function = 0;
    while (function < frames->len && FRAME_AT(frames, function)->is_wrapper)
        function++;
    const char *latest = function < frames->len ? FRAME_AT(frames, function)->name : NULL;
    bool passed_over = false,
         is_python = function < frames->len && FRAME_AT(frames, function)->is_python;
    for (guint i = function + 1; i < frames->len && text->len < MAX_STACK_COLUMNS; i++) {
        const char *name = FRAME_AT(frames, i)->name;
        if (g_str_has_prefix(name, "__libc_start_") || !strcmp(name, "start_thread"))
            break;
        /* The interpreter's own frames lie between any two of the script's. */
        if (is_python && !FRAME_AT(frames, i)->is_python)
            continue;
        note_unnamed(analysis, name);
        if (offset_of(name) || g_str_has_prefix(name, "0x") ||
            g_str_has_prefix(FRAME_AT(frames, i)->file, "<frozen ") || is_wrapper(name) ||
            (layer >= LAYER_POOL && is_accelerator_wrapper(name, ""))) {
            passed_over = true;
            continue;
        }
        if (name == latest) /* recursion, or nested imports */
            continue;
        latest = name;
        g_autofree char *short_name = function_short_name(name);
        g_string_append_printf(text, "%s" CALL_STACK_SEPARATOR "%s",
                               passed_over ? CALL_STACK_SEPARATOR "..." : "", short_name);
        passed_over = false;
        if (!is_python && is_main(short_name))
            break;
    }
}

char *describe_function(const struct printed_stack *printed)
{
    g_autofree char *function = function_short_name(printed->function);
    const char *source = printed->source, *slash = strrchr(source, '/');
    return *source ? g_strdup_printf("%s (%s)", function, slash ? slash + 1 : source)
                   : g_steal_pointer(&function);
}

const char *describe_callers(struct analysis *analysis, const struct ledger *ledger, uint32_t stack)
{
    OWNED_STACK printed;
    call_stacks_print_in(analysis->stacks, ledger->layer, stack, &printed);
    note_unnamed(analysis, printed.function);
    g_autofree char *function = function_short_name(printed.function);
    GString *text = g_string_new(function);
    if (!is_main(function))
        append_callers(analysis, text, ledger->layer, stack);
    return ANALYSIS_KEEP(analysis, g_string_free(text, FALSE), g_free);
}

const char *describe_stack(struct analysis *analysis, const struct ledger *ledger, uint32_t stack)
{
    OWNED_STACK printed;
    call_stacks_print_in(analysis->stacks, ledger->layer, stack, &printed);
    const char *slash = strrchr(printed.source, '/');
    return analysis_printf(analysis, "%s%s%s", slash ? slash + 1 : printed.source,
                           *printed.source ? "  " : "", describe_callers(analysis, ledger, stack));
}

char *describe_own_frame(const GArray *frames, const GArray *others)
{
    const char *first = NULL;
    for (guint i = 0; i < frames->len; i++) {
        const char *name = FRAME_AT(frames, i)->name;
        bool is_shared = false;
        for (guint j = 0; j < others->len && !is_shared; j++)
            is_shared = !strcmp(name, FRAME_AT(others, j)->name);
        if (is_shared)
            continue;
        if (!offset_of(name) && !is_wrapper(name))
            return function_short_name(name);
        first = first ?: name;
    }
    return first ? function_short_name(first) : NULL;
}
