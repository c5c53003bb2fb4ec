/*
 * The ioctls of Ascend's memory driver, svm, on /dev/davinci_manager. Other modules share that node
 * and the commands' numbers, but theirs carry no struct.
 *
 * Version 2 (devmm) has one struct for all commands, whose size differs between releases while its
 * first fields do not. Version 3 has ioctls for the host's memory alone; see svm_messages.c.
 */
#include "collect/probes/drivers/driver.h"
#include "collect/probes/runtimes/ascend_numbers.h"

enum devmm_field {
    /* The HAL's number goes in at DEVICE_AT. A reply has it here, and the physical one there. */
    REPLIED_DEVICE_AT = 0,
    DEVICE_AT = 4,
    ADDRESS_AT = 16,
    ID_AT = 16,
    SIZE_AT = 24,
    ADVICE_AT = 32,
    SIDE_AT = 40,
    DEVMM_BYTES = 48,
};

enum populate_field {
    POPULATED_ADDRESS_AT = 0,
    POPULATED_SIZE_AT = 8,
    POPULATE_BYTES = 16,
};

#define ADVISE_POPULATE 0x8
#define ADVISE_HOST 0x200
#define SIDE_DEVICE 1
#define FIRST_HOST_NUMBER 64       /* the host has numbers too, after the devices' */
#define ID_KEY (UINT64_C(1) << 63) /* no address has this bit */

static const char *name_device(struct device_state *state, uint32_t number)
{
    return number >= FIRST_HOST_NUMBER
               ? HOST_DEVICE
               : device_state_device(state, ASCEND_FAMILY, ascend_ordinal(state, number));
}

/* A device's name is kept once, so its address stands for the group of its blocks. */
static void allocate(struct device_state *state, const struct call *call, struct driver_file *file,
                     uint64_t key, const char *device)
{
    driver_allocate(state, call, file, key, device, ioctl_u64(call, SIZE_AT), false);
    struct held_block *block = device_state_find(
        state, LAYER_DRIVER, (uint64_t)g_hash_table_lookup(file->held, (void *)key));
    if (block && !call_failed(call))
        block->group = (uint64_t)device;
}

/* ALLOC takes addresses alone. The ADVISE that follows says what is put behind them. */
static void reserve(struct device_state *state, const struct call *call, struct driver_file *file)
{
    if (call_failed(call))
        return;
    driver_release(state, call, file, ioctl_u64(call, ADDRESS_AT));
    g_hash_table_insert(file->held, (void *)ioctl_u64(call, ADDRESS_AT), NULL);
}

static void advise(struct device_state *state, const struct call *call, struct driver_file *file)
{
    uint64_t address = ioctl_u64(call, ADDRESS_AT);
    uint32_t advice = ioctl_u32(call, ADVICE_AT);
    void *block;
    if (!g_hash_table_lookup_extended(file->held, (void *)address, NULL, &block) || block)
        return;
    g_hash_table_remove(file->held, (void *)address);
    if (advice & ADVISE_HOST)
        allocate(state, call, file, address, HOST_DEVICE);
    else if (advice & ADVISE_POPULATE)
        allocate(state, call, file, address, name_device(state, ioctl_u32(call, DEVICE_AT)));
}

static void free_pages(struct device_state *state, const struct call *call,
                       struct driver_file *file)
{
    driver_release(state, call, file, ioctl_u64(call, ADDRESS_AT));
}

/* Each device, and the host, has its own ids. */
static uint64_t key_of_id(const struct call *call, uint32_t number)
{
    return ID_KEY | (uint64_t)number << 32 | ioctl_u32(call, ID_AT);
}

static void create(struct device_state *state, const struct call *call, struct driver_file *file)
{
    uint32_t number = ioctl_u32(call, call_failed(call) ? DEVICE_AT : REPLIED_DEVICE_AT);
    allocate(state, call, file, key_of_id(call, number),
             ioctl_u32(call, SIDE_AT) == SIDE_DEVICE ? name_device(state, number) : HOST_DEVICE);
}

static void release(struct device_state *state, const struct call *call, struct driver_file *file)
{
    driver_release(state, call, file, key_of_id(call, ioctl_u32(call, DEVICE_AT)));
}

static void close_device(struct device_state *state, const struct call *call,
                         G_GNUC_UNUSED struct driver_file *file)
{
    uint32_t number = ioctl_u32(call, DEVICE_AT);
    if (!call_failed(call) && number < FIRST_HOST_NUMBER)
        device_state_release_group(state, call, LAYER_DRIVER, (uint64_t)name_device(state, number));
}

static void populate(struct device_state *state, const struct call *call, struct driver_file *file)
{
    driver_allocate(state, call, file, ioctl_u64(call, POPULATED_ADDRESS_AT), HOST_DEVICE,
                    ioctl_u64(call, POPULATED_SIZE_AT), false);
}

static void depopulate(struct device_state *state, const struct call *call,
                       struct driver_file *file)
{
    driver_release(state, call, file, ioctl_u64(call, POPULATED_ADDRESS_AT));
}

// clang-format off
#define WITH_STRUCT(type, number, name, decode, bytes, ...) \
    IOCTL_ROW(WRITE_ONLY(0xffU, 0xffU, 0U), WRITE_ONLY(type, number, 0U), \
        ((const struct command){DRIVER_DEVMM, name, decode, .module = NULL}), __VA_ARGS__, IOCTL_OPERANDS(), \
        .copies = {BYTES_AT(IOCTL_STRUCT, bytes)})
#define DEVMM(number, name, decode, when) WITH_STRUCT('M', number, "DEVMM_SVM_" name, decode, DEVMM_BYTES, when)
#define SVM(number, name, decode, when) WITH_STRUCT('U', number, "SVM_MPL_" name, decode, POPULATE_BYTES, when)

static const struct probe PROBES[] = {
    DEVMM(3, "ALLOC", reserve, AT_RETURN),
    DEVMM(4, "FREE_PAGES", free_pages, AT_ENTRY),
    DEVMM(13, "ADVISE", advise, WITH_STACK),
    DEVMM(42, "CLOSE_DEVICE", close_device, AT_RETURN),
    DEVMM(50, "MEM_CREATE", create, WITH_STACK),
    DEVMM(51, "MEM_RELEASE", release, AT_ENTRY),
    SVM(30, "POPULATE", populate, WITH_STACK),
    SVM(31, "DEPOPULATE", depopulate, AT_ENTRY),
};
// clang-format on

const struct probe_list DEVMM_PROBES = DRIVER_LIST(PROBES);
