#include "debug/breakpoints.h"

#include "base/units.h"
#include "debug/commands.h"

struct breakpoint *breakpoint_add(struct debugger *debugger, const struct breakpoint_class *class,
                                  const char *text, void *state)
{
    struct breakpoint *breakpoint = g_new(struct breakpoint, 1);
    *breakpoint = (struct breakpoint){.number = ++debugger->last_breakpoint,
                                      .text = g_strdup(text),
                                      .class = class,
                                      .state = state};
    g_ptr_array_add(debugger->breakpoints, breakpoint);
    return breakpoint;
}

struct breakpoint *breakpoint_find(const struct debugger *debugger, unsigned number)
{
    for (guint i = 0; i < debugger->breakpoints->len; i++) {
        struct breakpoint *breakpoint = debugger->breakpoints->pdata[i];
        if (breakpoint->number == number)
            return breakpoint;
    }
    return NULL;
}

void breakpoint_delete(struct debugger *debugger, struct breakpoint *breakpoint)
{
    breakpoint->class->remove(debugger, breakpoint->state);
    for (guint i = debugger->stops->len; i-- > 0;)
        if (((struct stop *)debugger->stops->pdata[i])->breakpoint == breakpoint->number)
            g_ptr_array_remove_index(debugger->stops, i);
    g_ptr_array_remove(debugger->breakpoints, breakpoint);
    g_free(breakpoint->text);
    g_free(breakpoint);
}

void breakpoints_delete_all(struct debugger *debugger)
{
    while (debugger->breakpoints->len)
        breakpoint_delete(debugger, debugger->breakpoints->pdata[0]);
}

void stop_request(struct debugger *debugger, const struct stop *stop)
{
    g_ptr_array_add(debugger->stops, g_memdup2(stop, sizeof *stop));
}

void stop_free(struct stop *stop)
{
    g_free(stop->text);
    g_free(stop);
}

static bool run_breakpoints(struct debugger *debugger, char **words, GError **error)
{
    if (!command_takes_nothing(words, error))
        return false;
    debugger_say(debugger, debugger->breakpoints->len ? "NUMBER   HITS  STOPS AT"
                                                      : "There are no breakpoints.");
    for (guint i = 0; i < debugger->breakpoints->len; i++) {
        const struct breakpoint *breakpoint = debugger->breakpoints->pdata[i];
        debugger_say(debugger, "%6u %6u  %s%s", breakpoint->number, breakpoint->hits,
                     breakpoint->text, breakpoint->is_pending ? " (pending)" : "");
    }
    return true;
}

const struct debug_command breakpoints_command = {
    .name = "breakpoints",
    .summary = "List the breakpoints",
    .run = run_breakpoints,
};

static struct breakpoint *parse_number(const struct debugger *debugger, const char *word)
{
    uint64_t number;
    return parse_count(word, 1, UINT32_MAX, &number, NULL) ? breakpoint_find(debugger, number)
                                                           : NULL;
}

static bool run_delete(struct debugger *debugger, char **words, GError **error)
{
    if (!words[0] || (!words[1] && !g_ascii_strcasecmp(words[0], "all"))) {
        debugger_say(debugger, "Deleted all breakpoints.");
        breakpoints_delete_all(debugger);
        return true;
    }
    for (char **word = words; *word; word++)
        if (!parse_number(debugger, *word))
            return failure(error, "there is no breakpoint '%s'; 'breakpoints' lists their numbers",
                           *word);
    for (char **word = words; *word; word++) {
        struct breakpoint *breakpoint = parse_number(debugger, *word);
        if (!breakpoint)
            continue;
        debugger_say(debugger, "Deleted %u: %s", breakpoint->number, breakpoint->text);
        breakpoint_delete(debugger, breakpoint);
    }
    return true;
}

const struct debug_command delete_command = {
    .name = "delete",
    .alias = "d",
    .operands = "[NUMBER...]",
    .summary = "Delete these breakpoints, or all",
    .run = run_delete,
};
