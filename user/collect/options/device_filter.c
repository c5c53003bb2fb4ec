#include "collect/options/device_filter.h"

#include <string.h>

#include "session/layers.h"

static const char *const FAMILIES[] = {HOST_DEVICE, "cuda", "hip", "hsa",      "xpu", "npu",
                                       "opencl",    "drm",  "kfd", "dma-heap", NULL};

static bool is_number(const char *text)
{
    return *text && !text[strspn(text, "0123456789")];
}

static bool is_known(const char *name)
{
    g_autofree char *family = g_strndup(name, strcspn(name, ":"));
    return is_number(name) || (g_strv_contains(FAMILIES, family) && !g_str_has_suffix(name, ":"));
}

bool device_filter_parse(const char *text, char ***filter, GError **error)
{
    g_autofree char *lower = g_ascii_strdown(text, -1);
    g_auto(GStrv) names = g_strsplit(lower, ",", -1);
    for (char **name = names; *name; name++) {
        if (g_str_equal(g_strstrip(*name), "cpu")) {
            g_free(*name);
            *name = g_strdup(HOST_DEVICE);
        }
        if (!g_str_equal(*name, "all") && !is_known(*name)) {
            g_autofree char *families = g_strjoinv(", ", (char **)FAMILIES);
            return failure(error, "'%s' is not a device; give a number, or one of %s, as in cuda:1",
                           *name, families);
        }
    }
    if (!*names)
        return failure(error, "the list of devices is empty");
    *filter = g_strv_contains((const char *const *)names, "all") ? NULL : g_steal_pointer(&names);
    return true;
}

bool device_filter_passes(char *const *filter, const char *device)
{
    size_t family = strcspn(device, ":");
    for (char *const *name = filter; name && *name; name++)
        if (g_str_equal(*name, device) ||
            (device[family] && g_str_equal(*name, device + family + 1)) ||
            (strlen(*name) == family && g_str_has_prefix(device, *name)))
            return true;
    return !filter;
}
