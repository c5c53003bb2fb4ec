/* AMD's compute driver. Its GPUs are numbered in the order of its topology, as ROCm's are. */
#include "collect/probes/drivers/driver.h"

#define VIDEO_MEMORY 1
/* GTT, or the program's own pages; the rest are doorbells and registers. */
#define SYSTEM_MEMORY 6

/* From a GPU's id to its number, plus 1. */
static void read_topology(void *state)
{
    GHashTable *gpus = *(GHashTable **)state = g_hash_table_new(NULL, NULL);
    for (unsigned node = 0;; node++) {
        g_autofree char *path =
            g_strdup_printf("/sys/class/kfd/kfd/topology/nodes/%u/gpu_id", node);
        g_autofree char *text = NULL;
        if (!g_file_test(path, G_FILE_TEST_EXISTS))
            return;
        /* A CPU has id 0, and that of a GPU which is out of bounds cannot be read. */
        uint64_t id =
            g_file_get_contents(path, &text, NULL, NULL) ? g_ascii_strtoull(text, NULL, 10) : 0;
        if (id)
            g_hash_table_insert(gpus, (void *)id, GUINT_TO_POINTER(g_hash_table_size(gpus) + 1));
    }
}

static void clear_topology(void *state)
{
    g_hash_table_unref(*(GHashTable **)state);
}

static const char *gpu_name(struct device_state *state, uint32_t id)
{
    static const struct state_class CLASS = {sizeof(GHashTable *), read_topology, clear_topology};
    GHashTable **gpus = device_state_state(state, &CLASS);
    unsigned place = GPOINTER_TO_UINT(g_hash_table_lookup(*gpus, GUINT_TO_POINTER(id)));
    return place ? device_state_device(state, "kfd", place - 1) : "kfd:unknown";
}

static void allocate(struct device_state *state, const struct call *call, struct driver_file *file)
{
    uint32_t flags = ioctl_u32(call, 36);
    if (flags & (VIDEO_MEMORY | SYSTEM_MEMORY))
        driver_allocate(state, call, file, ioctl_u64(call, 16),
                        flags & VIDEO_MEMORY ? gpu_name(state, ioctl_u32(call, 32)) : HOST_DEVICE,
                        ioctl_u64(call, 8), false);
}

static void release(struct device_state *state, const struct call *call, struct driver_file *file)
{
    driver_release(state, call, file, ioctl_u64(call, 0));
}

// clang-format off
#define KFD(name, decode) ((const struct command){DRIVER_KFD, "AMDKFD_IOC_" name, decode, .module = NULL})

static const struct probe PROBES[] = {
    IOCTL_ROWS(READ_WRITE('K', 0x16, 40), KFD("ALLOC_MEMORY_OF_GPU", allocate), WITH_STACK),
    IOCTL_ROWS(WRITE_ONLY('K', 0x17, 8), KFD("FREE_MEMORY_OF_GPU", release), AT_ENTRY),
};
// clang-format on

const struct probe_list KFD_PROBES = DRIVER_LIST(PROBES);
