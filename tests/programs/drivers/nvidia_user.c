/*
 * What libcuda asks of NVIDIA's driver. No package has these structs, so they are declared here,
 * field by field, as in nvos.h and uvm_ioctl.h of NVIDIA/open-gpu-kernel-modules: in the 580
 * branch, and in the 525 branch where that differs.
 */
#include "kernel_double.h"

#define CLIENT 0xc1d00001
#define DEVICE 0x5c000001
#define VIDEO 0x40
#define SYSTEM 0x3e
#define NO_MEMORY 0x51
#define RM(number, request) _IOWR('F', number, request)

struct allocation {
    uint32_t client, parent, handle, class;
    void *parameters, *rights;
    uint32_t parameters_size, flags, status;
};

struct allocation_525 {
    uint32_t client, parent, handle, class;
    void *parameters, *rights;
    uint32_t flags, status;
};

struct memory_parameters {
    uint32_t owner, type, flags, width, height, pitch, attributes[2], format, coverage[2];
    uint64_t range[2], size, alignment, offset, limit, address;
    uint32_t rest[5];
};

struct heap_request {
    uint32_t client, parent, function, space, heap, status;
    uint64_t total, free;
    uint32_t owner, handle, type, flags, attributes, format, coverage[2], stride, width, height;
    uint64_t size, rest[11];
};

struct range {
    uint64_t base, length;
    uint32_t status;
};

#define MAPPING(gpus)                             \
    struct {                                      \
        uint64_t base, length, offset;            \
        uint32_t attributes[gpus][9];             \
        uint64_t count;                           \
        uint32_t control, client, handle, status; \
    }

static int control, uvm, is_525;

static void *prepare(uint32_t parent, uint32_t handle, uint32_t class, void *parameters,
                     uint32_t status)
{
    static struct allocation request;
    static struct allocation_525 old;
    request = (struct allocation){CLIENT, parent, handle, class, parameters, NULL, 0, 4, status};
    old = (struct allocation_525){CLIENT, parent, handle, class, parameters, NULL, 4, status};
    return is_525 ? (void *)&old : &request;
}

#define RM_ALLOC (is_525 ? RM(0x2b, struct allocation_525) : RM(0x2b, struct allocation))
#define ALLOCATE(...) MUST(ioctl(control, RM_ALLOC, prepare(__VA_ARGS__)) == 0)

static void release(uint32_t handle, uint32_t status)
{
    uint32_t request[4] = {CLIENT, 0, handle, status};
    ACCEPTED(control, RM(0x29, request), request);
}

static void add_device(uint32_t handle, uint32_t instance)
{
    uint32_t parameters[14] = {instance};
    ALLOCATE(CLIENT, handle, 0x80, parameters, 0);
    ALLOCATE(handle, handle + 0x100, 0x2080, NULL, 0);
}

static void begin(const char *version)
{
    struct {
        uint32_t command, reply;
        char text[64];
    } question = {.command = '2'}, answer = question;
    snprintf(answer.text, sizeof answer.text, "%s", version);
    control = open_node("/dev/null");
    uvm = open_node("/dev/ptmx");
    ANSWERED(control, RM(0xd2, question), question, answer);
    ALLOCATE(0, CLIENT, 0x41, NULL, 0);
    add_device(DEVICE, 3);
}

static SITE void video(uint32_t parent, uint32_t handle)
{
    ALLOCATE(parent, handle, VIDEO, &(struct memory_parameters){.size = handle * MIB}, 0);
    MADE(handle, handle * MIB);
}

static void map(uint64_t base, uint32_t handle)
{
    struct range range = {base, handle * MIB, 0};
    MAPPING(256) wide = {base, range.length, .client = CLIENT, .handle = handle};
    MAPPING(32) narrow = {base, range.length, .client = CLIENT, .handle = handle};
    ACCEPTED(uvm, 73, range);
    MUST(ioctl(uvm, 33, is_525 ? (void *)&narrow : &wide) == 0);
}

/* Each later block is larger, so a release that comes early or late shows in the figures. */
static SITE void objects(void)
{
    video(DEVICE, 1);
    release(1, 0);
    GONE(1);
    video(DEVICE, 2);
    release(2, 0x33);
    ALLOCATE(DEVICE, 3, VIDEO, &(struct memory_parameters){.size = MIB * MIB}, NO_MEMORY);
    note_failure(NULL);
    ALLOCATE(DEVICE, 3, 0x50a0, &(struct memory_parameters){.size = MIB}, 0);

    struct heap_request heap = {CLIENT, DEVICE, 2, .handle = 4, .size = 4 * MIB};
    ACCEPTED(control, RM(0x4a, heap), heap);
    MADE(4, 4 * MIB);
    heap = (struct heap_request){CLIENT, DEVICE, 2, .handle = 5, .flags = 0x80000, .size = MIB};
    ACCEPTED(control, RM(0x4a, heap), heap);
    heap = (struct heap_request){CLIENT, DEVICE, 3, .handle = 4};
    ACCEPTED(control, RM(0x4a, heap), heap);
    GONE(4);

    video(DEVICE + 0x100, 8);
    video(DEVICE + 0x100, 16);
    uint32_t duplicate[7] = {CLIENT, DEVICE, 17, CLIENT, 16};
    ACCEPTED(control, RM(0x34, duplicate), duplicate);
    release(DEVICE + 0x100, 0);
    GONE(8);

    struct range first = {.base = 1024 * MIB}, second = {2048 * MIB, 64 * MIB, 0};
    video(DEVICE, 32);
    video(DEVICE, 64);
    map(first.base, 32);
    map(second.base, 64);
    release(32, 0);
    release(64, 0);
    video(DEVICE, 256);
    ACCEPTED(uvm, 34, first);
    ACCEPTED(uvm, 66, second);
    GONE(32), GONE(64);
    release(17, 0);
    GONE(16);
}

static SITE void system_memory(void)
{
    ALLOCATE(DEVICE, 1, SYSTEM, &(struct memory_parameters){.size = MIB}, 0);
    MADE(1, MIB);
    struct {
        uint32_t client, parent, handle, class, flags;
        uint64_t address, limit;
        uint32_t status, padding, descriptor;
    } pin = {CLIENT, DEVICE, 2, 0x71, .limit = 2 * MIB - 1};
    int gpu = open_node("/dev/zero");
    ACCEPTED(gpu, RM(0x27, pin), pin);
    MADE(2, 2 * MIB);
    close(gpu);
    struct heap_request heap = {CLIENT, DEVICE, 2, .handle = 3, .attributes = 1 << 25, .size = MIB};
    ACCEPTED(control, RM(0x4a, heap), heap);
    MADE(3, MIB);
    close(control);
    GONE(1), GONE(2), GONE(3);
}

/* An allocation and a control call, each inside NV_ESC_IOCTL_XFER_CMD. */
static void wrapped(void)
{
    struct allocation inner = {.client = CLIENT};
    struct {
        uint32_t command, size;
        void *request;
    } transfer = {0x2b, sizeof inner, &inner};
    ACCEPTED(control, RM(211, transfer), transfer);
    transfer.command = 0x2a;
    ACCEPTED(control, RM(211, transfer), transfer);
}

static void two_gpus(void)
{
    add_device(DEVICE + 1, 5);
    video(DEVICE, 1);
    video(DEVICE + 1, 2);
    pause_at("made");
}

static void v525(void)
{
    is_525 = 1;
    begin("525.147.05");
}

static void v580(void)
{
    begin("580.178.04");
}

/* No driver has these: they stand for a future one whose structs have grown. */
static void grown_structs(void)
{
    struct {
        struct allocation known;
        uint64_t more;
    } request = {{CLIENT, DEVICE, 1, VIDEO, .parameters = &(struct memory_parameters){.size = MIB}},
                 0};
    ACCEPTED(control, RM(0x2b, request), request);
    MAPPING(512) mapping = {1024 * MIB, MIB, .client = CLIENT, .handle = 1};
    ACCEPTED(uvm, 33, mapping);
}

static void v610(void)
{
    begin("610.43.02");
}

SCENARIOS(SCENARIO(v525), SCENARIO(v580), SCENARIO(v610), SCENARIO(grown_structs),
          SCENARIO(objects), SCENARIO(system_memory), SCENARIO(two_gpus), SCENARIO(wrapped))
