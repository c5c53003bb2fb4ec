#include <inttypes.h>

#include "debug/commands.h"
#include "debug/inspection.h"
#include "debug/location.h"
#include "debug/thread_stack.h"
#include "process/procfs.h"
#include "unwind/walk.h"

/* One line for each function that is inlined there. */
static void say_native_frame(struct debugger *debugger, struct objects *objects, uint64_t ip,
                             unsigned *number)
{
    uint64_t instruction = walk_rule_address(ip), address = ip & ~FRAME_IS_EXACT;
    const struct code_range *object = objects_find(objects, instruction);
    g_autofree char *module =
        object ? g_path_get_basename(elf_file_path(object->module->file)) : NULL;
    g_autofree char *nameless =
        object ? g_strdup_printf("%s+0x%" PRIx64, module, address - object->bias)
               : g_strdup_printf("0x%" PRIx64, address);
    g_autoptr(GArray) symbols =
        object ? symbolizers_lookup(objects_symbolizers(objects), object, instruction) : NULL;
    guint count = symbols ? symbols->len : 0;
    for (guint i = 0; i < MAX(count, 1); i++) {
        struct printed_frame frame = {nameless, module ?: "", "", .line = 0};
        if (count) {
            const struct source_location *symbol =
                &g_array_index(symbols, struct source_location, i);
            frame.name = *symbol->function ? symbol->function : nameless;
            frame.file = symbol->file;
            frame.line = symbol->line;
        }
        say_frame(debugger, "", (*number)++, &frame);
    }
}

static bool say_stack(struct debugger *debugger, struct objects *objects, pid_t tid, GError **error)
{
    enum walk_end end;
    g_autoptr(GArray) frames = thread_stack_take(objects, tid, &end, error);
    if (!frames)
        return false;
    g_autofree char *name = procfs_read(tid, "comm", NULL);
    debugger_say(debugger, "Thread %d (%s):", tid, name ? g_strchomp(name) : "");
    unsigned number = 0;
    for (guint i = 0; i < frames->len; i++) {
        const struct thread_frame *frame = &g_array_index(frames, struct thread_frame, i);
        if (frame->python.function)
            say_frame(debugger, "", number++,
                      &(struct printed_frame){frame->python.function, "", frame->python.file,
                                              frame->python.line, .is_python = true});
        else
            say_native_frame(debugger, objects, frame->ip, &number);
    }
    if (end != WALK_WHOLE)
        debugger_say(debugger,
                     end == WALK_TOO_DEEP ? "    [depth limit]" : "    [unwinding failed]");
    return true;
}

static bool run_bt(struct debugger *debugger, char **words, GError **error)
{
    bool wants_all = words[0] && !g_ascii_strcasecmp(words[0], "all"), is_found = false;
    uint64_t wanted = debugger->thread;
    if (words[0] && (words[1] || (!wants_all && !location_parse_number(words[0], &wanted, NULL))))
        return failure(error, "'bt' takes 'all', a thread's id, or nothing");
    struct objects *objects = inspection_scan(debugger, error);
    if (!objects)
        return false;
    for (guint i = 0; i < debugger->threads->len; i++) {
        pid_t tid = g_array_index(debugger->threads, pid_t, i);
        if (!wants_all && (uint64_t)tid != wanted)
            continue;
        is_found = true;
        g_autoptr(GError) problem = NULL;
        if (say_stack(debugger, objects, tid, wants_all ? &problem : error))
            continue;
        if (!wants_all)
            return false;
        debugger_say(debugger, "Thread %d: %s", tid, problem->message);
    }
    return is_found ||
           failure(error, "the process has no thread %" PRIu64 "; 'bt all' shows them all", wanted);
}

const struct debug_command bt_command = {
    .name = "bt",
    .alias = "backtrace",
    .operands = "[all | THREAD]",
    .summary = "Show a thread's stack, with native and Python frames",
    .keywords = "all",
    .needs_process = true,
    .run = run_bt,
};
