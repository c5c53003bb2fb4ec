/* NVIDIA's resource manager. Its objects form a tree under each client, and some are memory. */
#include "collect/probes/drivers/nvidia.h"

enum object_class {
    CLASS_ROOT = 0x00,
    CLASS_ROOT_UNPRIVILEGED = 0x01,
    CLASS_SYSTEM_MEMORY = 0x3e,
    CLASS_VIDEO_MEMORY = 0x40,
    CLASS_ROOT_CLIENT = 0x41,
    CLASS_PINNED_MEMORY = 0x71,
    CLASS_DEVICE = 0x80,
    CLASS_OTHER = 0xffff,
};

enum heap_function {
    HEAP_ALLOCATE = 2,
    HEAP_FREE = 3,
    HEAP_ALLOCATE_TILED = 6,
    HEAP_ALLOCATE_IN_RANGE = 14,
    HEAP_PIN = 27,
};

#define ONLY_ADDRESSES 0x80000 /* NVOS32_ALLOC_FLAGS_VIRTUAL */
#define LOCATION_OF(attributes) ((attributes) >> 25 & 3)
#define LOCATION_SYSTEM 1

/* RM_ALLOC's further copies: the start of any class's parameters, and those of memory. */
enum {
    PARAMETERS = 1,
    MEMORY_PARAMETERS = 2
};

struct object {
    uint64_t key;
    uint32_t gpu;
    struct object *parent;
    GQueue children;
    GList link;                /* among its parent's children, or among the clients */
    struct driver_file *owner; /* of a client: the file whose end frees it */
};

struct manager {
    GHashTable *objects;
    GQueue clients;
    struct driver_file memory;
};

static void start_manager(void *state)
{
    struct manager *manager = state;
    manager->objects = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    manager->memory.held = g_hash_table_new(NULL, NULL);
}

static void clear_manager(void *state)
{
    struct manager *manager = state;
    g_hash_table_unref(manager->objects);
    g_hash_table_unref(manager->memory.held);
}

static struct manager *manager_of(struct device_state *state)
{
    static const struct state_class CLASS = {sizeof(struct manager), start_manager, clear_manager};
    return device_state_state(state, &CLASS);
}

struct driver_file *nvidia_memory(struct device_state *state)
{
    return &manager_of(state)->memory;
}

static struct object *find_object(struct device_state *state, uint64_t key)
{
    return g_hash_table_lookup(manager_of(state)->objects, (void *)key);
}

bool nvidia_has_client(struct device_state *state, uint32_t client)
{
    return find_object(state, nvidia_key(client, client));
}

static GQueue *siblings_of(struct device_state *state, struct object *object)
{
    return object->parent ? &object->parent->children : &manager_of(state)->clients;
}

/* With all below it. A loop, as the program chooses the depth. */
static void free_tree(struct device_state *state, const struct call *call, struct object *top)
{
    for (struct object *object = top; object;) {
        while (object->children.head)
            object = object->children.head->data;
        struct object *next = object == top ? NULL : object->parent;
        driver_release(state, call, nvidia_memory(state), object->key);
        g_queue_unlink(siblings_of(state, object), &object->link);
        g_hash_table_remove(manager_of(state)->objects, (void *)object->key);
        object = next;
    }
}

static void free_clients(struct device_state *state, const struct call *call,
                         struct driver_file *file)
{
    for (GList *link = manager_of(state)->clients.head, *next; link; link = next) {
        next = link->next;
        if (((struct object *)link->data)->owner == file)
            free_tree(state, call, link->data);
    }
}

static struct object *find_or_add(struct device_state *state, uint64_t key, struct object *parent)
{
    struct object *object = find_object(state, key);
    if (object)
        return object;
    object = g_new(struct object, 1);
    *object = (struct object){key, parent ? parent->gpu : UNKNOWN_GPU, parent, .link.data = object};
    g_queue_push_tail_link(siblings_of(state, object), &object->link);
    g_hash_table_insert(manager_of(state)->objects, (void *)key, object);
    return object;
}

/* Every struct begins with the client and the parent, which may be older than the recording. */
static struct object *find_parent(struct device_state *state, const struct call *call)
{
    uint32_t client = ioctl_u32(call, 0);
    return find_or_add(state, nvidia_key(client, ioctl_u32(call, 4)),
                       find_or_add(state, nvidia_key(client, client), NULL));
}

static uint64_t key_at(const struct call *call, size_t offset)
{
    return nvidia_key(ioctl_u32(call, 0), ioctl_u32(call, offset));
}

static struct object *add_object(struct device_state *state, const struct call *call,
                                 size_t handle_at)
{
    free_tree(state, call, find_object(state, key_at(call, handle_at)));
    return find_or_add(state, key_at(call, handle_at), find_parent(state, call));
}

static bool succeeded(const struct call *call, size_t status_at)
{
    return !call_failed(call) && !ioctl_u32(call, status_at);
}

/* Where a command has a new object's handle and its status. */
struct layout {
    size_t handle_at, status_at;
};

static void make_object(struct device_state *state, const struct call *call, struct layout layout,
                        enum object_class class, uint64_t size)
{
    bool is_made = succeeded(call, layout.status_at);
    if (is_made)
        add_object(state, call, layout.handle_at);
    if (class != CLASS_VIDEO_MEMORY && class != CLASS_SYSTEM_MEMORY && class != CLASS_PINNED_MEMORY)
        return;
    const char *device = class == CLASS_VIDEO_MEMORY
                             ? nvidia_gpu_name(state, find_parent(state, call)->gpu)
                             : HOST_DEVICE;
    driver_allocate(state, call, nvidia_memory(state), key_at(call, layout.handle_at), device, size,
                    !is_made);
}

/* 0 if it is not known. */
static size_t allocation_status_at(const struct call *call, uint32_t version)
{
    bool is_recent = version >= NVIDIA_VERSION(535, 0, 0);
    switch (_IOC_SIZE(call->values[IOCTL_COMMAND])) {
    case 32:
        return is_recent ? 28 : 24;
    case 40:
        if (version < NVIDIA_VERSION(520, 0, 0))
            return 32;
        return version >= NVIDIA_VERSION(525, 0, 0) && !is_recent ? 36 : 0;
    default:
        return is_recent ? 40 : 0;
    }
}

static void allocate_memory_object(struct device_state *state, const struct call *call,
                                   struct layout layout, enum object_class class)
{
    if (class == CLASS_PINNED_MEMORY && call->copies[PARAMETERS].size)
        make_object(state, call, layout, class, call_field(call, PARAMETERS, 24, 8) + 1);
    else if (call_field(call, MEMORY_PARAMETERS, 8, 4) & ONLY_ADDRESSES)
        make_object(state, call, layout, CLASS_OTHER, 0);
    else if (call->copies[MEMORY_PARAMETERS].size)
        make_object(state, call, layout, class, call_field(call, MEMORY_PARAMETERS, 64, 8));
    else if (succeeded(call, layout.status_at))
        device_state_tally(state, NOTE_GAP,
                           "NVIDIA memory was left out, as its size could not be read");
}

static void allocate(struct device_state *state, const struct call *call, struct driver_file *file)
{
    uint32_t version = nvidia_version(state, call), class = ioctl_u32(call, 12);
    struct layout layout = {8, allocation_status_at(call, version)};
    if (!version)
        return;
    if (!layout.status_at) {
        nvidia_leave_out(state, call);
    } else if (class == CLASS_VIDEO_MEMORY || class == CLASS_SYSTEM_MEMORY ||
               class == CLASS_PINNED_MEMORY) {
        allocate_memory_object(state, call, layout, class);
    } else if (!succeeded(call, layout.status_at)) {
        return;
    } else if (class == CLASS_ROOT || class == CLASS_ROOT_UNPRIVILEGED ||
               class == CLASS_ROOT_CLIENT) {
        uint64_t key = nvidia_key(ioctl_u32(call, 8), ioctl_u32(call, 8));
        free_tree(state, call, find_object(state, key));
        find_or_add(state, key, NULL)->owner = file;
        file->closing = free_clients;
    } else if (class == CLASS_DEVICE) {
        uint32_t instance = call_field(call, PARAMETERS, 0, 4);
        add_object(state, call, 8)->gpu = instance;
        nvidia_add_gpu(state, instance);
    } else {
        add_object(state, call, 8);
    }
}

static void allocate_memory(struct device_state *state, const struct call *call,
                            G_GNUC_UNUSED struct driver_file *file)
{
    if (nvidia_version(state, call))
        make_object(state, call, (struct layout){8, 40}, ioctl_u32(call, 12),
                    ioctl_u64(call, 32) + 1);
}

static void control_heap(struct device_state *state, const struct call *call,
                         G_GNUC_UNUSED struct driver_file *file)
{
    if (!nvidia_version(state, call))
        return;
    uint32_t function = ioctl_u32(call, 8);
    uint32_t attributes = ioctl_u32(call, function == HEAP_ALLOCATE_TILED ? 64 : 56);
    enum object_class class =
        LOCATION_OF(attributes) == LOCATION_SYSTEM ? CLASS_SYSTEM_MEMORY : CLASS_VIDEO_MEMORY;
    if (function == HEAP_ALLOCATE || function == HEAP_ALLOCATE_TILED ||
        function == HEAP_ALLOCATE_IN_RANGE)
        make_object(state, call, (struct layout){44, 20},
                    ioctl_u32(call, 52) & ONLY_ADDRESSES ? CLASS_OTHER : class,
                    ioctl_u64(call, function == HEAP_ALLOCATE_IN_RANGE ? 80 : 88));
    else if (function == HEAP_PIN)
        make_object(state, call, (struct layout){40, 20}, CLASS_PINNED_MEMORY,
                    ioctl_u64(call, 72) + 1);
    else if (function == HEAP_FREE && succeeded(call, 20))
        free_tree(state, call, find_object(state, key_at(call, 44)));
}

/* At the return: the program chooses RM's handles, so it reuses none before then. */
static void free_object(struct device_state *state, const struct call *call,
                        G_GNUC_UNUSED struct driver_file *file)
{
    if (nvidia_version(state, call) && succeeded(call, 12))
        free_tree(state, call, find_object(state, key_at(call, 8)));
}

static void duplicate(struct device_state *state, const struct call *call,
                      G_GNUC_UNUSED struct driver_file *file)
{
    if (!nvidia_version(state, call) || !succeeded(call, 24))
        return;
    add_object(state, call, 8);
    driver_share(state, call, nvidia_memory(state), key_at(call, 8), nvidia_memory(state),
                 nvidia_key(ioctl_u32(call, 12), ioctl_u32(call, 16)));
}

/* It carries another command, whose number comes first and whose struct is not copied. */
static void count_wrapped(struct device_state *state, const struct call *call,
                          G_GNUC_UNUSED struct driver_file *file)
{
    uint32_t number = ioctl_u32(call, 0);
    for (size_t i = 0; !call_failed(call) && i < NVIDIA_PROBES.count; i++) {
        if (_IOC_NR(NVIDIA_PROBES.probes[i].row.selector.value) == number) {
            device_state_tally(
                state, NOTE_GAP,
                "NVIDIA's command %#x was left out, as it came in NV_ESC_IOCTL_XFER_CMD", number);
            return;
        }
    }
}

// clang-format off
#define RM(name, decode) ((const struct command){DRIVER_NVIDIA, "NV_ESC_" name, decode, .module = NULL})
#define CODE(number, size) READ_WRITE('F', number, size)
#define ALLOCATE(size) IOCTL_ROW(WHOLE_COMMAND, CODE(0x2b, size), RM("RM_ALLOC", allocate), WITH_STACK, \
    IOCTL_OPERANDS([IOCTL_FIRST] = FIELD64(3, 16)), \
    .copies = {BYTES_AT(IOCTL_STRUCT, size), BYTES_AT(IOCTL_FIRST, 32), BYTES_AT(IOCTL_FIRST, 72)})

static const struct probe PROBES[] = {
    ALLOCATE(48),
    ALLOCATE(40),
    ALLOCATE(32),
    OTHER_SIZES(CODE(0x2b, 0), RM("RM_ALLOC", NULL)),
    IOCTL_ROWS(CODE(0x27, 56), RM("RM_ALLOC_MEMORY", allocate_memory), WITH_STACK),
    IOCTL_ROWS(CODE(0x4a, 184), RM("RM_VID_HEAP_CONTROL", control_heap), WITH_STACK),
    IOCTL_ROWS(CODE(0x29, 16), RM("RM_FREE", free_object), AT_RETURN),
    IOCTL_ROWS(CODE(0x34, 28), RM("RM_DUP_OBJECT", duplicate), AT_RETURN),
    IOCTL_ROWS(CODE(0xd2, 72), RM("CHECK_VERSION_STR", nvidia_learn_version), AT_RETURN),
    IOCTL_ROWS(CODE(0xd3, 16), RM("IOCTL_XFER_CMD", count_wrapped), AT_RETURN),
};
// clang-format on

const struct probe_list NVIDIA_PROBES = DRIVER_LIST(PROBES);
