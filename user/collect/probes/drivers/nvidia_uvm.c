/* NVIDIA's unified memory driver. RM's memory lives while it is mapped here, even if freed. */
#include "collect/probes/drivers/nvidia.h"

/* Each from an address to a length. */
struct address_space {
    GTree *ranges, *mappings;
};

/* These commands do not carry their size, which grew with the most GPUs that a struct lists. */
#define LAST_NARROW NVIDIA_VERSION(550, 40, 7)
#define FIRST_WIDE NVIDIA_VERSION(550, 54, 14)
enum layout_value {
    NARROW_STATUS = IOCTL_FIRST,
    NARROW_OBJECT = IOCTL_SECOND, /* the client, then the handle */
    WIDE_STATUS = IOCTL_THIRD,
    WIDE_OBJECT = IOCTL_FOURTH,
};

static int compare_addresses(const void *left, const void *right)
{
    return (left > right) - (left < right);
}

static void start_space(void *state)
{
    *(struct address_space *)state =
        (struct address_space){g_tree_new(compare_addresses), g_tree_new(compare_addresses)};
}

static void clear_space(void *state)
{
    g_tree_unref(((struct address_space *)state)->ranges);
    g_tree_unref(((struct address_space *)state)->mappings);
}

static struct address_space *space_of(struct device_state *state)
{
    static const struct state_class CLASS = {sizeof(struct address_space), start_space,
                                             clear_space};
    return device_state_state(state, &CLASS);
}

/* Returns the version, or 0 if the reply was left out. */
static uint32_t read_reply(struct device_state *state, const struct call *call, bool *is_done,
                           uint64_t *object)
{
    uint32_t version = nvidia_version(state, call);
    bool is_wide = version >= FIRST_WIDE;
    if (version > LAST_NARROW && !is_wide) {
        nvidia_leave_out(state, call);
        return 0;
    }
    uint64_t pair = call->values[is_wide ? WIDE_OBJECT : NARROW_OBJECT];
    *object = nvidia_key(pair, pair >> 32);
    *is_done = !call_failed(call) && !call->values[is_wide ? WIDE_STATUS : NARROW_STATUS];
    return version;
}

/* Ends the mappings that lie wholly in the range. */
static void unmap_range(struct device_state *state, const struct call *call,
                        struct driver_file *file, uint64_t base, uint64_t length)
{
    GTree *mappings = space_of(state)->mappings;
    for (GTreeNode *node; (node = g_tree_lower_bound(mappings, (void *)base));) {
        uint64_t start = (uint64_t)g_tree_node_key(node);
        if (start - base + (uint64_t)g_tree_node_value(node) > length)
            break;
        driver_release(state, call, file, start);
        g_tree_remove(mappings, (void *)start);
    }
}

static void create_range(struct device_state *state, const struct call *call,
                         G_GNUC_UNUSED struct driver_file *file)
{
    if (nvidia_version(state, call) && !call_failed(call) && !call->values[IOCTL_FIRST])
        g_tree_insert(space_of(state)->ranges, (void *)ioctl_u64(call, 0),
                      (void *)ioctl_u64(call, 8));
}

/* A newer driver's struct has no size to check, but it must have a client where one is expected. */
static bool has_known_layout(struct device_state *state, uint32_t version, uint32_t client)
{
    return version < NVIDIA_VERSION(NVIDIA_NEWEST_BRANCH + 1, 0, 0) ||
           nvidia_has_client(state, client) || (client && device_state_began_late(state));
}

static void map(struct device_state *state, const struct call *call, struct driver_file *file)
{
    uint64_t base = ioctl_u64(call, 0), length = ioctl_u64(call, 8), object;
    bool is_done;
    uint32_t version = read_reply(state, call, &is_done, &object);
    if (version && !call_failed(call) && !has_known_layout(state, version, object >> 32)) {
        nvidia_leave_out(state, call);
        return;
    }
    if (!version || !is_done)
        return;
    /* First, as it may be mapping the same memory again, for another GPU. */
    driver_share(state, call, file, base, nvidia_memory(state), object);
    g_tree_remove(space_of(state)->mappings, (void *)base);
    unmap_range(state, call, file, base, length);
    g_tree_insert(space_of(state)->mappings, (void *)base, (void *)length);
}

static void unmap(struct device_state *state, const struct call *call, struct driver_file *file)
{
    if (nvidia_version(state, call))
        unmap_range(state, call, file, ioctl_u64(call, 0), ioctl_u64(call, 8));
}

static void free_range(struct device_state *state, const struct call *call,
                       struct driver_file *file)
{
    if (!nvidia_version(state, call))
        return;
    uint64_t base = ioctl_u64(call, 0);
    GTree *ranges = space_of(state)->ranges;
    unmap_range(state, call, file, base, (uint64_t)g_tree_lookup(ranges, (void *)base));
    g_tree_remove(ranges, (void *)base);
    driver_release(state, call, file, base);
}

static void allocate_semaphores(struct device_state *state, const struct call *call,
                                struct driver_file *file)
{
    uint64_t unused;
    bool is_done;
    if (read_reply(state, call, &is_done, &unused))
        driver_allocate(state, call, file, ioctl_u64(call, 0), HOST_DEVICE, ioctl_u64(call, 8),
                        !is_done);
}

// clang-format off
#define UVM(number, name, decode, when, size, ...) IOCTL_ROW(WHOLE_COMMAND, number, \
    ((const struct command){DRIVER_UVM, "UVM_" name, decode, .module = NULL}), when, \
    IOCTL_OPERANDS(__VA_ARGS__), .copies = {BYTES_AT(IOCTL_STRUCT, size)})

static const struct probe PROBES[] = {
    UVM(73, "CREATE_EXTERNAL_RANGE", create_range, AT_RETURN, 16, [IOCTL_FIRST] = FIELD32(3, 16)),
    UVM(33, "MAP_EXTERNAL_ALLOCATION", map, AT_RETURN, 16,
        [NARROW_OBJECT] = FIELD64(3, 1188), [NARROW_STATUS] = FIELD32(3, 1196),
        [WIDE_OBJECT] = FIELD64(3, 9252), [WIDE_STATUS] = FIELD32(3, 9260)),
    UVM(66, "UNMAP_EXTERNAL", unmap, AT_ENTRY, 16),
    UVM(34, "FREE", free_range, AT_ENTRY, 8),
    UVM(68, "ALLOC_SEMAPHORE_POOL", allocate_semaphores, WITH_STACK, 16,
        [NARROW_STATUS] = FIELD32(3, 1176), [WIDE_STATUS] = FIELD32(3, 9240)),
};
// clang-format on

const struct probe_list UVM_PROBES = DRIVER_LIST(PROBES);
