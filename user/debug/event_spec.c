#include "debug/event_spec.h"

#include <string.h>

#include "base/units.h"
#include "session/layers.h"
#include "session/record.h"

#define SIZE_PATTERN "([0-9.]+\\s+(?:[kmgt]i?b?|b)\\b|[^\\s,]+)"

static const char *const KIND_PATTERNS[] = {
    [ON_ALLOC] = "^alloc(ation)?$", [ON_FREE] = "^release$|^free$", [ON_FAIL] = "^fail(ed|ure)?$",
    [ON_LIVE] = "^live$",           [ON_MARK] = "^mark$",           [ON_STEP] = "^step$",
    [ON_KERNEL] = "^kernel$",
};

bool event_kind_parse(const char *word, enum event_kind *kind)
{
    for (*kind = 0; *kind < G_N_ELEMENTS(KIND_PATTERNS); ++*kind)
        if (g_regex_match_simple(KIND_PATTERNS[*kind], word, G_REGEX_CASELESS | G_REGEX_RAW, 0))
            return true;
    return false;
}

void event_spec_free(struct event_spec *spec)
{
    g_free(spec->function);
    g_free(spec->name);
    g_free(spec);
}

static bool take_size(struct event_spec *spec, char **parts, GError **error)
{
    uint64_t size;
    if (!parse_size(parts[2], &size, error))
        return false;
    bool is_strict = !strchr(parts[1], '=');
    if (*parts[1] != '<')
        spec->min_size = MAX(spec->min_size, size + is_strict);
    if (*parts[1] != '>')
        spec->max_size = MIN(spec->max_size, size - is_strict);
    return (spec->min_size <= spec->max_size && (size || strcmp(parts[1], "<") != 0)) ||
           failure(error, "no block has such a size");
}

static bool take_limit(struct event_spec *spec, char **parts, GError **error)
{
    uint64_t size;
    if (!parse_size(parts[2], &size, error))
        return false;
    spec->number = size + !strchr(parts[1], '=');
    return true;
}

static bool take_layers(struct event_spec *spec, char **parts, GError **error)
{
    return layers_parse(parts[1], &spec->layers, error);
}

static bool take_function(struct event_spec *spec, char **parts, GError **error)
{
    if (spec->function)
        return failure(error, "give one function; for another, set another breakpoint");
    spec->function = g_strdup(parts[1]);
    return true;
}

static bool take_address(struct event_spec *spec, char **parts, GError **error)
{
    return g_ascii_string_to_unsigned(parts[1], 16, 1, UINT64_MAX, &spec->number, NULL) ||
           failure(error, "'%s' is not the address of a block", parts[0]);
}

static bool take_step(struct event_spec *spec, char **parts, GError **error)
{
    return parse_count(parts[1], 2, UINT32_MAX, &spec->number, NULL) ||
           failure(error,
                   "'%s' is not a step to stop at; the first begins with the program, so give 2 or "
                   "more",
                   parts[1]);
}

static bool take_name(struct event_spec *spec, char **parts, G_GNUC_UNUSED GError **error)
{
    spec->name = g_strdup(parts[0]);
    return true;
}

#define ON_BLOCKS (1U << ON_ALLOC | 1U << ON_FREE | 1U << ON_FAIL)

static const struct clause {
    unsigned kinds;
    const char *pattern;
    bool (*take)(struct event_spec *spec, char **parts, GError **error);
} CLAUSES[] = {
    {1U << ON_MARK | 1U << ON_KERNEL, ".+", take_name},
    {1U << ON_STEP, "(.+)", take_step},
    {ON_BLOCKS | 1U << ON_LIVE, "and\\b|if\\b|&&|,", NULL},
    {ON_BLOCKS | 1U << ON_LIVE, "layer\\s*=*\\s*(\\w+(?:,\\w+)*)", take_layers},
    {ON_BLOCKS, "size\\s*([<>=]=?)\\s*" SIZE_PATTERN, take_size},
    {ON_BLOCKS, "in\\s+(.+?)(?=,?\\s+(?:and|size|layer)\\b|$)", take_function},
    {1U << ON_FREE, "0x(\\S*)", take_address},
    {1U << ON_LIVE, "(>=?|)\\s*(?=[0-9])" SIZE_PATTERN, take_limit},
};

static const char *usage_of(enum event_kind kind)
{
    if (kind == ON_LIVE)
        return "live > 100M [layer NAME]";
    return kind == ON_FREE ? "0xADDRESS, size >= 10M, layer NAME or in FUNCTION"
                           : "size >= 10M, layer NAME or in FUNCTION";
}

static bool take_clause(struct event_spec *spec, const char **text, GError **error)
{
    for (const struct clause *clause = CLAUSES; clause < CLAUSES + G_N_ELEMENTS(CLAUSES);
         clause++) {
        g_autoptr(GRegex) regex = g_regex_new(
            clause->pattern, G_REGEX_CASELESS | G_REGEX_RAW | G_REGEX_ANCHORED, 0, NULL);
        g_autoptr(GMatchInfo) match = NULL;
        if (!(clause->kinds >> spec->kind & 1) || !g_regex_match(regex, *text, 0, &match))
            continue;
        g_auto(GStrv) parts = g_match_info_fetch_all(match);
        *text += strlen(parts[0]);
        return !clause->take || clause->take(spec, parts, error);
    }
    return failure(error, "'%s' is not a condition; write %s", *text, usage_of(spec->kind));
}

struct event_spec *event_spec_parse(enum event_kind kind, const char *text, GError **error)
{
    OWNED(event_spec) *spec = g_new(struct event_spec, 1);
    *spec = (struct event_spec){.kind = kind, .max_size = UINT64_MAX};
    while (*(text += strspn(text, " \t")))
        if (!take_clause(spec, &text, error))
            return NULL;
    if (kind == ON_LIVE && !spec->number) {
        error_set(error, 0, "give a limit, as in %s", usage_of(kind));
        return NULL;
    }
    return g_steal_pointer(&spec);
}

unsigned event_spec_layers(const struct event_spec *spec)
{
    if (spec->layers)
        return spec->layers;
    /* The mappings' total has the heap's in it. */
    return spec->kind == ON_LIVE ? ALL_LAYERS & ~(1U << LAYER_MAPPING) : ALL_LAYERS;
}

bool event_spec_sees(const struct event_spec *spec, uint32_t flags)
{
    /* Or one large malloc would stop twice. */
    return !(flags & BLOCK_BACKS_HEAP) || spec->layers;
}
