/* GEM buffers. Handles belong to an open file, and numbers 0x40 to 0x9f to each driver. */
#include "collect/probes/drivers/driver.h"

#define AMDGPU_DOMAIN_VRAM 4
#define AMDGPU_SYSTEM_DOMAINS 3 /* CPU and GTT */

/*
 * Hooks on fcntl and fclose would slow every program, so some copies and closes of a descriptor are
 * unseen. They show when the program uses handles in a way that contradicts what its files hold.
 */
static void add_handle(struct device_state *state, const struct call *call,
                       struct driver_file *file, uint32_t handle, const char *device, uint64_t size)
{
    if (!call_failed(call) && g_hash_table_lookup(file->held, GUINT_TO_POINTER(handle)))
        device_state_tally(
            state, NOTE_GAP,
            "A DRM handle was given out while still taken to be in use, so a release was "
            "missed, as by fclose() on its descriptor");
    driver_allocate(state, call, file, handle, device, size, false);
}

static void create(struct device_state *state, const struct call *call, struct driver_file *file)
{
    const struct command *command = call->probe->detail;
    add_handle(state, call, file, ioctl_u32(call, command->handle_at), file->node.device,
               call_field(call, 0, command->size_at, command->size_width));
}

static void create_dumb(struct device_state *state, const struct call *call,
                        struct driver_file *file)
{
    /* The size is an output, so a failure has only its height, width and bits a pixel. */
    uint64_t asked = (uint64_t)ioctl_u32(call, 0) * ioctl_u32(call, 4) * (ioctl_u32(call, 8) / 8);
    add_handle(state, call, file, ioctl_u32(call, 16), file->node.device,
               call_failed(call) ? asked : ioctl_u64(call, 24));
}

/* The reply overwrites the request, so the size and the domains are read at entry. */
static void create_amdgpu(struct device_state *state, const struct call *call,
                          struct driver_file *file)
{
    uint64_t domains = call->values[IOCTL_SECOND];
    bool is_system = (domains & AMDGPU_SYSTEM_DOMAINS) && !(domains & AMDGPU_DOMAIN_VRAM);
    add_handle(state, call, file, ioctl_u32(call, 0), is_system ? HOST_DEVICE : file->node.device,
               call->values[IOCTL_FIRST]);
}

static void close_handle(struct device_state *state, const struct call *call,
                         struct driver_file *file)
{
    uint32_t handle = ioctl_u32(call, 0);
    /* After an attach, an unknown handle is most likely an older one. */
    if (!g_hash_table_contains(file->held, GUINT_TO_POINTER(handle)) &&
        !device_state_began_late(state) && driver_device_holds(state, file->number, handle))
        device_state_tally(
            state, NOTE_GAP,
            "A DRM buffer may wrongly count as live: its handle was closed through what "
            "may be a copy of a descriptor, as from F_DUPFD");
    driver_release(state, call, file, handle);
}

static void export_buffer(struct device_state *state, const struct call *call,
                          struct driver_file *file)
{
    int descriptor = (int)ioctl_u32(call, 8);
    if (!call_failed(call) && driver_find_file(state, descriptor) != file)
        driver_share(state, call, driver_new_file(state, call, descriptor), WHOLE_FILE, file,
                     ioctl_u32(call, 0));
}

static void import_buffer(struct device_state *state, const struct call *call,
                          struct driver_file *file)
{
    if (call_failed(call))
        return;
    uint32_t handle = ioctl_u32(call, 0);
    driver_share(state, call, file, handle, driver_find_file(state, (int)ioctl_u32(call, 8)),
                 WHOLE_FILE);
    /* Another process's buffer has no block here, but closing its handle is no contradiction. */
    if (!g_hash_table_contains(file->held, GUINT_TO_POINTER(handle)))
        g_hash_table_insert(file->held, GUINT_TO_POINTER(handle), NULL);
}

// clang-format off
#define DRM(name, ...) ((const struct command){DRIVER_DRM, "DRM_IOCTL_" name, .decode = __VA_ARGS__})
#define CODE(number, size) READ_WRITE('d', number, size)
#define CREATE_BLOB DRM("VIRTGPU_RESOURCE_CREATE_BLOB", create, "virtio", 16, 8, 8)

static const struct probe PROBES[] = {
    IOCTL_ROWS(CODE(0xb2, 32), DRM("MODE_CREATE_DUMB", create_dumb), WITH_STACK),
    IOCTL_ROWS(CODE(0xb4, 4), DRM("MODE_DESTROY_DUMB", close_handle), AT_ENTRY),
    IOCTL_ROWS(WRITE_ONLY('d', 0x09, 8), DRM("GEM_CLOSE", close_handle), AT_ENTRY),
    IOCTL_ROWS(CODE(0x2d, 12), DRM("PRIME_HANDLE_TO_FD", export_buffer), AT_RETURN),
    IOCTL_ROWS(CODE(0x2e, 12), DRM("PRIME_FD_TO_HANDLE", import_buffer), AT_RETURN),
    IOCTL_ROWS(CODE(0x40, 32), DRM("AMDGPU_GEM_CREATE", create_amdgpu, "amdgpu"), WITH_STACK,
               [IOCTL_FIRST] = EARLY64(3, 0), [IOCTL_SECOND] = EARLY64(3, 16)),
    IOCTL_ROWS(CODE(0x5b, 16), DRM("I915_GEM_CREATE", create, "i915", 0, 8, 8), WITH_STACK),
    IOCTL_ROWS(CODE(0x7c, 24), DRM("I915_GEM_CREATE_EXT", create, "i915", 0, 8, 8), WITH_STACK),
    IOCTL_ROWS(CODE(0x41, 56), DRM("XE_GEM_CREATE", create, "xe", 8, 8, 28), WITH_STACK),
    /* Its parent in sysfs is driven by virtio_gpu or by virtio-pci. */
    IOCTL_ROWS(CODE(0x44, 56), DRM("VIRTGPU_RESOURCE_CREATE", create, "virtio", 48, 4, 40), WITH_STACK),
    /* Hints were appended to its struct. */
    IOCTL_ROW(WHOLE_COMMAND, CODE(0x4a, 56), CREATE_BLOB, WITH_STACK, IOCTL_OPERANDS(),
              .copies = {STRUCT_OF(CODE(0x4a, 56))}),
    IOCTL_ROWS(CODE(0x4a, 48), CREATE_BLOB, WITH_STACK),
};
// clang-format on

const struct probe_list DRM_PROBES = DRIVER_LIST(PROBES);
