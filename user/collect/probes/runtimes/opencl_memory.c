#include "collect/probes/runtimes/opencl_memory.h"

#define MEM_WRITE_ONLY 2
#define MEM_READ_ONLY 4
#define MEM_USE_HOST_PTR 8
#define MAP_FOR_READING 1
#define MAP_FOR_WRITING (2 | 4)

enum image_type {
    IMAGE_2D = 0x10f1,
    IMAGE_3D,
    IMAGE_2D_ARRAY,
    IMAGE_1D,
    IMAGE_1D_ARRAY,
};

/* What a cl_mem, or the start of an SVM block, stands for. Several can share one block. */
struct object {
    uint64_t block, offset;
    bool holds_block; /* it is one of the block's references */
    uint32_t further_references;
    uint32_t direction;   /* enum access_flag: all that a kernel may do with it, or 0 */
    uint32_t pixel_bytes; /* 0 unless it is an image */
};

static struct object *find_object(struct device_state *state, const struct call *call,
                                  uint64_t handle)
{
    return g_hash_table_lookup(runtime_state_of(state, call)->memory_objects, (void *)handle);
}

static void add_object(struct device_state *state, const struct call *call, struct object object)
{
    uint64_t flags = call->values[VALUE_MEMORY_FLAGS];
    if (flags & (MEM_READ_ONLY | MEM_WRITE_ONLY))
        object.direction = flags & MEM_READ_ONLY ? ACCESS_READ : ACCESS_WRITE;
    g_hash_table_insert(runtime_state_of(state, call)->memory_objects,
                        (void *)call->values[VALUE_ADDRESS], g_memdup2(&object, sizeof object));
}

static void add_block(struct device_state *state, const struct call *call, struct held_block block,
                      uint32_t pixel_bytes)
{
    block.layer = LAYER_DEVICE;
    block.device = handles_device(state, call);
    block.address = call->values[VALUE_ADDRESS];
    if (!block.address) {
        device_state_fail(state, call, &block);
        return;
    }
    device_state_allocate(state, call, &block);
    add_object(state, call,
               (struct object){block.address, .holds_block = true, .pixel_bytes = pixel_bytes});
}

/* An object on another's bytes, which it keeps alive. */
static void add_view(struct device_state *state, const struct call *call, uint64_t parent_handle,
                     uint64_t offset, uint32_t pixel_bytes)
{
    const struct object *parent = find_object(state, call, parent_handle);
    struct held_block *block =
        parent ? device_state_find(state, LAYER_DEVICE, parent->block) : NULL;
    if (!block || !call->values[VALUE_ADDRESS])
        return;
    /* SVM ends when it is freed, whatever was made on it. */
    block->further_references += block->is_opaque;
    add_object(state, call,
               (struct object){parent->block, parent->offset + offset, block->is_opaque,
                               .direction = parent->direction, .pixel_bytes = pixel_bytes});
}

static uint64_t product(uint64_t left, uint64_t right)
{
    uint64_t result;
    return g_uint64_checked_mul(&result, left, right) ? result : UINT64_MAX;
}

void opencl_create_buffer(struct device_state *state, const struct call *call)
{
    uint64_t pointer = call->values[VALUE_HOST_POINTER];
    const struct held_block *svm = device_state_find_holder(state, LAYER_DEVICE, pointer);
    if (svm && (call->values[VALUE_MEMORY_FLAGS] & MEM_USE_HOST_PTR) && call->values[VALUE_ADDRESS])
        add_view(state, call, svm->address, pointer - svm->address, 0);
    else
        add_block(state, call,
                  (struct held_block){.size = call->values[VALUE_SIZE], .is_opaque = true}, 0);
}

void opencl_create_pipe(struct device_state *state, const struct call *call)
{
    uint64_t bytes =
        product((uint32_t)call->values[VALUE_SIZE], (uint32_t)call->values[VALUE_HEIGHT]);
    add_block(state, call, (struct held_block){.size = bytes, .is_opaque = true}, 0);
}

void opencl_create_sub_buffer(struct device_state *state, const struct call *call)
{
    add_view(state, call, call->values[VALUE_PARENT], call->values[VALUE_PARENT_OFFSET], 0);
}

void opencl_allocate_svm(struct device_state *state, const struct call *call)
{
    add_block(state, call,
              (struct held_block){.size = call->values[VALUE_SIZE], .flags = BLOCK_MANAGED}, 0);
}

/* 0 if it is not known. */
static uint32_t pixel_bytes_of(uint32_t order, uint32_t type)
{
    /* From CL_R and from CL_SNORM_INT8. A packed type holds all of a pixel's channels. */
    static const uint8_t CHANNELS[] = {1, 1, 2, 2, 3, 4, 4, 4, 1, 1, 0, 0, 0, 1, 0, 3, 4, 4, 4, 4};
    static const struct {
        uint8_t channel_bytes, packed_bytes;
    } TYPES[] = {{1, 0}, {2, 0}, {1, 0}, {2, 0}, {0, 2}, {0, 2}, {0, 4}, {1, 0}, {2, 0},
                 {4, 0}, {1, 0}, {2, 0}, {4, 0}, {2, 0}, {4, 0}, {0, 0}, {0, 4}};
    order -= 0x10b0;
    type -= 0x10d0;
    if (order >= G_N_ELEMENTS(CHANNELS) || type >= G_N_ELEMENTS(TYPES))
        return 0;
    return TYPES[type].packed_bytes + CHANNELS[order] * TYPES[type].channel_bytes;
}

/* cl_image_desc: the fields that its type does not use may hold anything. */
static uint64_t described_pixels(const struct call *call)
{
    uint64_t type = call_field(call, 1, 0, 4), pixels = call_field(call, 1, 8, 8);
    if (type == IMAGE_2D || type == IMAGE_2D_ARRAY || type == IMAGE_3D)
        pixels = product(pixels, call_field(call, 1, 16, 8));
    if (type == IMAGE_3D)
        pixels = product(pixels, call_field(call, 1, 24, 8));
    if (type == IMAGE_1D_ARRAY || type == IMAGE_2D_ARRAY)
        pixels = product(pixels, call_field(call, 1, 32, 8));
    return pixels;
}

void opencl_create_image(struct device_state *state, const struct call *call)
{
    const uint64_t *values = call->values;
    uint32_t order = call_field(call, 0, 0, 4), type = call_field(call, 0, 4, 4);
    uint32_t pixel_bytes = pixel_bytes_of(order, type);
    uint64_t parent = call_field(call, 1, 64, 8);
    if (parent) {
        add_view(state, call, parent, 0, pixel_bytes);
        return;
    }
    if (values[VALUE_ADDRESS] && !pixel_bytes)
        device_state_tally(
            state, NOTE_GAP,
            "An OpenCL image of order 0x%x and type 0x%x was recorded without its size", order,
            type);
    if (values[VALUE_ADDRESS] && call_field(call, 1, 56, 4) > 1)
        device_state_tally(state, NOTE_GAP,
                           "An OpenCL image was recorded without its smaller levels");
    uint64_t pixels = call_has(call, VALUE_DESCRIPTOR)
                          ? described_pixels(call)
                          : product(product(values[VALUE_SIZE], values[VALUE_HEIGHT]),
                                    MAX(values[VALUE_DEPTH], 1));
    add_block(state, call,
              (struct held_block){.size = product(pixels, pixel_bytes), .is_opaque = true},
              pixel_bytes);
}

void opencl_retain(struct device_state *state, const struct call *call)
{
    struct object *object = find_object(state, call, call->values[VALUE_HANDLE]);
    if (object)
        object->further_references++;
}

static void release(struct device_state *state, const struct call *call, uint64_t handle)
{
    struct object *object = find_object(state, call, handle);
    if (!object || object->further_references--)
        return;
    if (object->holds_block)
        device_state_release(state, call, LAYER_DEVICE, object->block);
    g_hash_table_remove(runtime_state_of(state, call)->memory_objects, (void *)handle);
}

void opencl_release(struct device_state *state, const struct call *call)
{
    release(state, call, call->values[VALUE_HANDLE]);
}

void opencl_free_svm_list(struct device_state *state, const struct call *call)
{
    uint32_t count = call->values[VALUE_HANDLE] ? 0 : call->values[VALUE_LIST_LENGTH];
    size_t copied = call->copies[0].size / sizeof(uint64_t);
    for (size_t i = 0; i < MIN(count, copied); i++)
        release(state, call, call->copies[0].words[i]);
    if (count > copied)
        device_state_tally(state, NOTE_GAP,
                           "Some of the blocks that %s freed are still counted as live",
                           call->probe->symbol);
}

/* `place` is a memory object or any pointer. */
static void record_access(struct device_state *state, const struct call *call, uint64_t place,
                          uint64_t offset, uint64_t bytes, uint32_t flags)
{
    const struct object *object = find_object(state, call, place);
    const struct held_block *block =
        object ? device_state_find(state, LAYER_DEVICE, object->block) : NULL;
    if (block && block->is_opaque)
        device_state_mem_access_block(state, call, block, object->offset + offset, bytes, flags);
    else
        device_state_mem_access(
            state, call, (block ? block->address + object->offset : place) + offset, bytes, flags);
}

static void access_argument(struct device_state *state, const struct call *call, uint64_t argument)
{
    const struct held_block *svm = device_state_find_holder(state, LAYER_DEVICE, argument);
    const struct object *object = find_object(state, call, svm ? svm->address : argument);
    if (object)
        record_access(state, call, argument, 0, 0, object->direction | ACCESS_INFERRED);
}

void opencl_launch(struct device_state *state, const struct call *call)
{
    handles_launch(state, call, access_argument);
}

/* A region is in pixels if either side is an image. */
static uint64_t command_bytes(struct device_state *state, const struct call *call)
{
    if (!call_has(call, VALUE_REGION))
        return call->values[VALUE_SIZE];
    uint64_t bytes = 1;
    for (unsigned side = VALUE_SOURCE; side <= VALUE_TARGET; side++) {
        const struct object *object = find_object(state, call, call->values[side]);
        bytes = MAX(bytes, object ? object->pixel_bytes : 0);
    }
    for (size_t offset = 0; offset < REGION_BYTES; offset += sizeof bytes)
        bytes = product(bytes, call_field(call, 0, offset, sizeof bytes));
    return bytes;
}

static void transfer(struct device_state *state, const struct call *call, enum launch_kind kind)
{
    const uint64_t *values = call->values;
    uint64_t bytes = command_bytes(state, call);
    device_state_launch(state, call, kind, call->probe->symbol, handles_device(state, call), bytes);
    record_access(state, call, values[VALUE_SOURCE], values[VALUE_SOURCE_OFFSET], bytes,
                  ACCESS_READ);
    record_access(state, call, values[VALUE_TARGET], values[VALUE_TARGET_OFFSET], bytes,
                  ACCESS_WRITE);
}

void opencl_copy(struct device_state *state, const struct call *call)
{
    transfer(state, call, LAUNCH_COPY);
}

void opencl_fill(struct device_state *state, const struct call *call)
{
    transfer(state, call, LAUNCH_FILL);
}

void opencl_map(struct device_state *state, const struct call *call)
{
    const uint64_t *values = call->values;
    if (!values[VALUE_ADDRESS])
        return;
    uint64_t bytes = command_bytes(state, call), flags = values[VALUE_MEMORY_FLAGS];
    device_state_launch(state, call, LAUNCH_COPY, call->probe->symbol, handles_device(state, call),
                        bytes);
    record_access(state, call, values[VALUE_SOURCE], values[VALUE_SOURCE_OFFSET], bytes,
                  (flags & MAP_FOR_READING ? ACCESS_READ : 0) |
                      (flags & MAP_FOR_WRITING ? ACCESS_WRITE : 0));
}
