#include "session/layers.h"

const char *const LAYER_NAMES[LAYER_COUNT + 1] = {
    [LAYER_HEAP] = "heap",     [LAYER_MAPPING] = "mapping", [LAYER_POOL] = "pool",
    [LAYER_DEVICE] = "device", [LAYER_DRIVER] = "driver",
};

const char *layer_name(enum layer layer)
{
    return LAYER_NAMES[layer];
}

bool layer_parse(const char *text, enum layer *layer, GError **error)
{
    for (*layer = 0; *layer < LAYER_COUNT; ++*layer)
        if (!g_ascii_strcasecmp(text, LAYER_NAMES[*layer]))
            return true;
    g_autofree char *known = layers_format(ALL_LAYERS);
    return failure(error, "'%s' is not a layer; the layers are %s", text, known);
}

bool layers_parse(const char *text, unsigned *mask, GError **error)
{
    g_auto(GStrv) names = g_strsplit(text, ",", -1);
    *mask = 0;
    for (char **name = names; *name; name++) {
        enum layer layer;
        if (!g_ascii_strcasecmp(g_strstrip(*name), "all"))
            *mask = ALL_LAYERS;
        else if (layer_parse(*name, &layer, error))
            *mask |= 1U << layer;
        else
            return false;
    }
    return *mask || failure(error, "the list of layers is empty");
}

char *layers_format(unsigned mask)
{
    GString *text = g_string_new(NULL);
    for (enum layer layer = 0; layer < LAYER_COUNT; layer++)
        if (mask & (1U << layer))
            g_string_append_printf(text, "%s%s", text->len ? "," : "", LAYER_NAMES[layer]);
    return g_string_free(text, FALSE);
}
