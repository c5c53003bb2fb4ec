#include "collect/probes/drivers/nodes.h"

#include <glib.h>
#include <string.h>

#define NVIDIA_MAJOR 195 /* assigned for good, so it holds where /proc/devices is hidden */

/* The last part of what a link in a node's sysfs folder points to, or "". */
static char *link_name(const char *folder, const char *link)
{
    g_autofree char *path = g_build_filename(folder, link, NULL);
    g_autofree char *target = g_file_read_link(path, NULL);
    return target ? g_path_get_basename(target) : g_strdup("");
}

/* A GPU's render node and its card node are one device. */
static void name_card(struct node *node, const char *folder, const char *own_name)
{
    g_autofree char *path = g_build_filename(folder, "device/drm", NULL);
    g_autoptr(GDir) siblings = g_dir_open(path, 0, NULL);
    const char *name = NULL;
    while (siblings && (name = g_dir_read_name(siblings)) && !g_str_has_prefix(name, "card"))
        continue;
    g_snprintf(node->device, sizeof node->device, "drm:%s", name ?: own_name);
}

/* For drivers that have nothing in sysfs. */
static enum driver driver_of_major(unsigned major)
{
    static const struct {
        const char *name;
        enum driver driver;
    } NAMES[] = {{"nvidiactl", DRIVER_NVIDIA},
                 {"nvidia-frontend", DRIVER_NVIDIA},
                 {"nvidia-uvm", DRIVER_UVM},
                 {"hisi_davinci_intf", DRIVER_DEVMM}};
    g_autofree char *list = NULL;
    g_file_get_contents("/proc/devices", &list, NULL, NULL);
    for (size_t i = 0; list && i < G_N_ELEMENTS(NAMES); i++) {
        g_autofree char *line = g_strdup_printf("\n%3u %s\n", major, NAMES[i].name);
        if (strstr(list, line))
            return NAMES[i].driver;
    }
    return major == NVIDIA_MAJOR ? DRIVER_NVIDIA : DRIVER_OTHER;
}

struct node node_identify(uint64_t number)
{
    unsigned major = number >> 32, minor = (uint32_t)number;
    g_autofree char *folder = g_strdup_printf("/sys/dev/char/%u:%u", major, minor);
    g_autofree char *name = link_name(folder, "");
    g_autofree char *subsystem = link_name(folder, "subsystem");
    struct node node = {0};
    if (g_str_equal(subsystem, "drm")) {
        g_autofree char *module = link_name(folder, "device/driver");
        node.driver = DRIVER_DRM;
        g_strlcpy(node.module, module, sizeof node.module);
        name_card(&node, folder, name);
    } else if (g_str_equal(subsystem, "dma_heap")) {
        node.driver = DRIVER_DMA_HEAP;
        g_snprintf(node.device, sizeof node.device, "dma-heap:%s", name);
    } else {
        node.driver = g_str_equal(subsystem, "kfd") ? DRIVER_KFD : driver_of_major(major);
    }
    return node;
}
