#include "collect/probes/spec.h"

#include <string.h>

#include "base/units.h"
#include "session/layers.h"

#define USAGE "alloc:[LIB:]SYMBOL,size=arg1,ptr=ret[,layer=pool] or free:[LIB:]SYMBOL,ptr=arg1"

static bool parse_operand(const char *text, struct operand *operand, GError **error)
{
    uint64_t number;
    const char *source = text + (*text == '*');
    *operand = (struct operand){.width = *text == '*' ? 8 : 0};
    if (!g_ascii_strcasecmp(source, "ret"))
        operand->source = SOURCE_RETURN;
    else if (!g_ascii_strncasecmp(source, "arg", 3) &&
             parse_count(source + 3, 1, MAX_ARGUMENTS, &number, NULL))
        operand->source = number;
    else
        return failure(error, "'%s' is none of arg1 to arg%d, *argN and ret", text, MAX_ARGUMENTS);
    return true;
}

static bool parse_argument(const char *key, const char *text, struct operand *operand,
                           GError **error)
{
    if (!parse_operand(text, operand, error))
        return false;
    return (operand->source != SOURCE_RETURN && !operand->width) ||
           failure(error, "%s must be a plain argument, such as %s=arg1", key, key);
}

static bool parse_layer(const char *text, struct probe_row *row, GError **error)
{
    enum layer layer;
    if (!layer_parse(text, &layer, error))
        return false;
    row->layer = layer;
    return layer != LAYER_MAPPING ||
           failure(error, "the mapping layer holds pages, not blocks; use layer=pool");
}

static bool parse_field(char *field, struct probe_row *row, GError **error)
{
    char *value = strchr(field, '=');
    if (!value)
        return failure(error, "'%s' is not KEY=VALUE", field);
    *value++ = '\0';
    g_strstrip(value);
    g_autofree char *key = g_ascii_strdown(g_strstrip(field), -1);

    bool allocates = row->action == ACTION_ALLOCATE;
    if (!strcmp(key, "layer"))
        return parse_layer(value, row, error);
    if (!strcmp(key, "ptr"))
        return allocates ? parse_operand(value, &row->operands[VALUE_ADDRESS], error)
                         : parse_argument(key, value, &row->operands[VALUE_OLD_ADDRESS], error);
    if (allocates && !strcmp(key, "size"))
        return parse_argument(key, value, &row->operands[VALUE_SIZE], error);
    if (allocates && !strcmp(key, "count"))
        return parse_argument(key, value, &row->operands[OPERAND_COUNT], error);
    if (allocates && !strcmp(key, "status")) {
        row->status = STATUS_NONZERO;
        return !g_ascii_strcasecmp(value, "ret") || failure(error, "status can only be ret");
    }
    return failure(error, "'%s' is not a key here; the keys are %s", key,
                   allocates ? "size, count, ptr, status and layer" : "ptr and layer");
}

static bool parse_head(const char *head, GStringChunk *strings, struct probe *probe, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(head, ":", -1);
    guint count = g_strv_length(parts);
    if (strstr(head, "::"))
        return failure(error, "give a C++ function by its mangled name, as nm prints it");
    if (count < 2 || count > 3 || !*g_strstrip(parts[count - 1]))
        return failure(error, "write " USAGE);

    /* Nothing says that a user's function does not throw. */
    if (!g_ascii_strcasecmp(g_strstrip(parts[0]), "alloc"))
        probe->row = (struct probe_row){
            .action = ACTION_ALLOCATE, .status = STATUS_NULL, .flags = PROBE_THROWS};
    else if (!g_ascii_strcasecmp(parts[0], "free"))
        probe->row = (struct probe_row){.action = ACTION_RELEASE, .layer = LAYER_UNSAID};
    else
        return failure(error, "'%s' is neither alloc nor free; write " USAGE, parts[0]);

    probe->symbol = g_string_chunk_insert(strings, parts[count - 1]);
    if (count == 3) {
        g_autofree char *library = g_path_get_basename(g_strstrip(parts[1]));
        probe->library = g_string_chunk_insert(strings, library);
    }
    return true;
}

bool probe_spec_parse(const char *spec, GStringChunk *strings, struct probe *probe, GError **error)
{
    *probe = (struct probe){.traits = TRAIT_FROM_USER};
    g_auto(GStrv) fields = g_strsplit(spec, ",", -1);
    if (!parse_head(fields[0] ? fields[0] : "", strings, probe, error))
        return false;
    for (char **field = fields + 1; *field; field++)
        if (**field && !parse_field(*field, &probe->row, error))
            return false;

    const struct operand *operands = probe->row.operands;
    if (probe->row.action == ACTION_RELEASE)
        return operands[VALUE_OLD_ADDRESS].source ||
               failure(error, "say which argument is released, such as ptr=arg1");
    if (!operands[VALUE_SIZE].source)
        return failure(error, "say which argument is the size, such as size=arg1");
    return operands[VALUE_ADDRESS].source ||
           failure(error, "say where the block comes back, such as ptr=ret or ptr=*arg1");
}
