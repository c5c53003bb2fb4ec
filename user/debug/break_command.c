#include <inttypes.h>
#include <string.h>

#include "debug/code_breaks.h"
#include "debug/commands.h"
#include "debug/event_breaks.h"
#include "debug/location.h"

/* Spells out the address that `break free` is given, unless the word begins a condition. */
static bool resolve_block(struct debugger *debugger, char **word, GError **error)
{
    struct location location;
    if (!*word ||
        g_regex_match_simple("^(size|layer|in|if)\\b", *word, G_REGEX_CASELESS | G_REGEX_RAW, 0))
        return true;
    if (!location_parse(debugger, *word, &location, error))
        return false;
    g_free(*word);
    *word = g_strdup_printf("0x%" PRIx64, location.address);
    return true;
}

static bool run_break(struct debugger *debugger, char **words, GError **error)
{
    if (!words[0] || !*words[0])
        return failure(error, "say where to stop; 'help break' has the forms");
    enum event_kind kind;
    g_autofree char *first = g_strndup(words[0], strcspn(words[0], ">")); /* as in live>1G */
    bool is_event = event_kind_parse(first, &kind);
    if (is_event && kind == ON_FREE && !resolve_block(debugger, &words[1], error))
        return false;
    g_autofree char *text = g_strjoinv(" ", words);
    g_autofree char *rest = g_strjoinv(" ", words + 1);
    if (is_event) {
        struct event_spec *spec = event_spec_parse(kind, text + strlen(first), error);
        return spec && event_breaks_add(debugger->event_breaks, spec, text, error);
    }
    if (*rest && !g_ascii_strcasecmp(words[0], "function"))
        return code_breaks_add(debugger->code_breaks, rest, error);
    /* Few functions have a space in their name, so this is most likely a typo. */
    if (*rest && !strpbrk(words[0], "(<:") && !g_str_has_suffix(words[0], "operator"))
        return failure(error, "'%s' is none of alloc, free, fail, live, mark, step and kernel",
                       words[0]);
    return code_breaks_add(debugger->code_breaks, text, error);
}

const struct debug_command break_command = {
    .name = "break",
    .alias = "b",
    .operands = "EVENT | FUNCTION | FILE:LINE",
    .summary = "Stop at a memory event, a mark, a kernel or a place in the code",
    .details =
        "  break alloc [CONDITIONS]        an allocation\n"
        "  break fail [CONDITIONS]         an allocation that fails\n"
        "  break free [CONDITIONS]         the release of such a block\n"
        "  break free ADDRESS              the release of this block, such as $block\n"
        "  break live > SIZE [layer NAME]  live bytes passing a limit, once\n"
        "  break mark [TEXT]               a mark or the start of a range; * matches anything\n"
        "  break step [N]                  the start of each step, or of this one\n"
        "  break kernel [NAME]             a kernel's launch\n"
        "  break [function] FUNCTION       a native function's first instruction\n"
        "  break FILE:LINE\n"
        "Conditions: size >= 10M (or >, <, <=, ==), layer NAME, in FUNCTION",
    .keywords = "alloc fail free live mark step kernel function size layer in heap mapping pool "
                "device driver",
    .needs_process = true,
    .run = run_break,
};
