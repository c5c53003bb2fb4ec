/*
 * What the ioctl decoders share: the shorthand for their rows, and a process's open files, each
 * with the blocks that it holds. A block lives while any file holds it.
 */
#pragma once

#include <sys/ioctl.h>

#include "collect/ledgers/device_state.h"
#include "collect/probes/drivers/nodes.h"

/* Every decoder's row has these. Copy 0 is the command's struct. */
enum ioctl_value {
    IOCTL_DESCRIPTOR = VALUE_OLD_ADDRESS,
    IOCTL_DEVICE = VALUE_ADDRESS,
    IOCTL_COMMAND = VALUE_SIZE,
    IOCTL_STRUCT = VALUE_OLD_SIZE,
    /* For a row's own use. */
    IOCTL_FIRST = VALUE_FLAGS,
    IOCTL_SECOND = VALUE_PROTECTION,
    IOCTL_THIRD = VALUE_OBJECT,
    IOCTL_FOURTH = VALUE_OFFSET,
};

struct driver_file {
    uint64_t number; /* of the device; 0 until an ioctl has told it */
    struct node node;
    unsigned descriptors;
    GHashTable *held; /* from a key of the decoder's choice to the address of a block, or 0 */
    /* If set, it is run when the last descriptor is closed. */
    void (*closing)(struct device_state *state, const struct call *call, struct driver_file *file);
};

typedef void decoder(struct device_state *state, const struct call *call, struct driver_file *file);

/* The `detail` of a row. */
struct command {
    enum driver driver;
    const char *name;
    decoder *decode;
    const char *module; /* for a DRM driver's own command: how the driver's name begins */
    uint8_t size_at, size_width, handle_at; /* for decoders that serve several commands */
};

/* The effect of every decoder's row: runs the decoder, if the file is its driver's. */
probe_effect driver_dispatch;
/* The effect of a row that takes the sizes which the rows before it do not. */
probe_effect driver_count_unknown_size;
probe_effect driver_close, driver_close_range, driver_duplicate;

/* The file at a descriptor that the call has just made. */
struct driver_file *driver_new_file(struct device_state *state, const struct call *call,
                                    int descriptor);
/* Or NULL. */
struct driver_file *driver_find_file(struct device_state *state, int descriptor);

/* Records a block that `file` holds as `key`; or a failure, if the call failed or is `refused`. */
void driver_allocate(struct device_state *state, const struct call *call, struct driver_file *file,
                     uint64_t key, const char *device, uint64_t size, bool refused);
/* Lets `file` hold as `key` what `source` holds as `source_key`, if anything. */
void driver_share(struct device_state *state, const struct call *call, struct driver_file *file,
                  uint64_t key, const struct driver_file *source, uint64_t source_key);
/* Whether any open file of the device `number` holds a block as `key`. */
bool driver_device_holds(struct device_state *state, uint64_t number, uint64_t key);
void driver_release(struct device_state *state, const struct call *call, struct driver_file *file,
                    uint64_t key);

/* The key under which a dma-buf's file holds its buffer. */
#define WHOLE_FILE 0

static inline uint32_t ioctl_u32(const struct call *call, size_t offset)
{
    return call_field(call, 0, offset, 4);
}

static inline uint64_t ioctl_u64(const struct call *call, size_t offset)
{
    return call_field(call, 0, offset, 8);
}

// clang-format off
#define WHOLE_COMMAND UINT32_MAX
#define TYPE_AND_NUMBER 0xffff
#define IOCTL_OPERANDS(...) .operands = {[IOCTL_DESCRIPTOR] = ARG(1), [IOCTL_DEVICE] = DEVICE_OF(1), \
    [IOCTL_COMMAND] = ARG(2), [IOCTL_STRUCT] = ARG(3), __VA_ARGS__}
#define STRUCT_OF(code) BYTES_AT(IOCTL_STRUCT, _IOC_SIZE(code))

/* When a row is seen. A release of what the kernel numbers is seen at entry, before any reuse. */
#define WITH_STACK STATUS_NEGATIVE, 0
#define AT_RETURN STATUS_NEGATIVE, PROBE_STACKLESS
#define AT_ENTRY STATUS_UNSEEN, PROBE_STACKLESS

#define IOCTL_ROW(mask, code, command, ...) \
    {.row = {ACTION_DESCRIBE, LAYER_DRIVER, __VA_ARGS__, .selector = {mask, (code) & (mask)}}, \
     .effect = driver_dispatch, .detail = &(command)}
#define OTHER_SIZES(code, command) \
    {.row = {ACTION_DESCRIBE, LAYER_DRIVER, AT_ENTRY, IOCTL_OPERANDS(), \
             .selector = {TYPE_AND_NUMBER, (code) & TYPE_AND_NUMBER}}, \
     .effect = driver_count_unknown_size, .detail = &(command)}
/* The two rows of a command whose struct has one known size. */
#define IOCTL_ROWS(code, command, when, ...) \
    IOCTL_ROW(WHOLE_COMMAND, code, command, when, IOCTL_OPERANDS(__VA_ARGS__), .copies = {STRUCT_OF(code)}), \
    OTHER_SIZES(code, command)
#define READ_WRITE(type, number, size) _IOC(_IOC_READ | _IOC_WRITE, type, number, size)
#define WRITE_ONLY(type, number, size) _IOC(_IOC_WRITE, type, number, size)
#define DRIVER_LIST(array) PROBE_LIST(array, 1U << LAYER_DRIVER)
// clang-format on
