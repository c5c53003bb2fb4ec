/*
 * OpenCL, at the ICD loader: the drivers behind it need not export anything. No row ends a context,
 * as a context lasts until its last memory object is released.
 */
#include "collect/probes/runtimes/opencl_memory.h"

#define LOADER "libOpenCL.so"
#define KERNEL_FUNCTION_NAME 0x1190
#define CONTEXT_DEVICES 0x1081

#define VALUE_QUESTION VALUE_PLACE /* of a clGet...Info */
#define VALUE_CONTEXT VALUE_SOURCE

static const struct runtime OPENCL = {"opencl", RUNTIME_STATE};
static const struct runtime_row ROW = {&OPENCL, .kind = MEMORY_DEVICE};

static void create_context(struct device_state *state, const struct call *call)
{
    if (!call->values[VALUE_HANDLE])
        return;
    handles_meet_device(state, call, call->values[VALUE_OWNER]);
    handles_bind(state, call, call->values[VALUE_HANDLE], call->values[VALUE_OWNER]);
    if ((uint32_t)call->values[VALUE_LIST_LENGTH] > 1)
        device_state_tally(
            state, NOTE_REMARK,
            "An OpenCL context has several devices, and its memory counts on the first");
}

/* A context that was made from a type shows its device only when that is asked for or used. */
static void learn_context(struct device_state *state, const struct call *call)
{
    if (!handles_is_bound(state, call, call->values[VALUE_CONTEXT]))
        handles_bind(state, call, call->values[VALUE_CONTEXT], call->values[VALUE_OWNER]);
}

static void create_queue(struct device_state *state, const struct call *call)
{
    if (!call->values[VALUE_HANDLE])
        return;
    handles_meet_device(state, call, call->values[VALUE_OWNER]);
    handles_bind(state, call, call->values[VALUE_HANDLE], call->values[VALUE_OWNER]);
    learn_context(state, call);
}

static void ask_context(struct device_state *state, const struct call *call)
{
    if (call_failed(call) || (uint32_t)call->values[VALUE_QUESTION] != CONTEXT_DEVICES)
        return;
    handles_meet_device(state, call, call->values[VALUE_OWNER]);
    learn_context(state, call);
}

/* Only this tells apart the kernels from clCreateKernelsInProgram, to the program as to us. */
static void ask_kernel(struct device_state *state, const struct call *call)
{
    if ((uint32_t)call->values[VALUE_QUESTION] == KERNEL_FUNCTION_NAME)
        handles_name_kernel(state, call);
}

static void find_extension(struct device_state *state, const struct call *call)
{
    if (call->values[VALUE_ADDRESS] && call_text(call, 0) &&
        g_str_has_suffix(call_text(call, 0), "MemAllocINTEL"))
        device_state_tally(state, NOTE_GAP,
                           "The program looked up Intel's unified shared memory for OpenCL, which "
                           "bypasses the loader and is left out");
}

// clang-format off
/* These return what they make, or NULL. */
#define MAKE(effect, row_flags, ...) .row = {ACTION_DESCRIBE, LAYER_DEVICE, STATUS_NONE, row_flags, \
    .operands = {[VALUE_ADDRESS] = RETURNED, __VA_ARGS__}}, 0, effect, &ROW
#define BLOCK(effect, row_flags, flags, ...) MAKE(effect, row_flags, [VALUE_OWNER] = ARG(1), \
    [VALUE_MEMORY_FLAGS] = ARG(flags), [VALUE_SIZE] = ARG((flags) + 1), __VA_ARGS__)
#define IMAGE(flags, ...) .row = {ACTION_DESCRIBE, LAYER_DEVICE, STATUS_NONE, \
    .operands = {[VALUE_ADDRESS] = RETURNED, [VALUE_OWNER] = ARG(1), [VALUE_MEMORY_FLAGS] = ARG(flags), \
                 [VALUE_FORMAT] = ARG((flags) + 1), __VA_ARGS__}, \
    .copies = {BYTES_AT(VALUE_FORMAT, IMAGE_FORMAT_BYTES), BYTES_AT(VALUE_DESCRIPTOR, IMAGE_DESCRIPTOR_BYTES)}}, \
    0, opencl_create_image, &ROW
#define MAKE_HANDLE(effect, traits, ...) ASIDE_WITH(STATUS_NONE, NO_COPY, effect, &ROW, traits, \
    [VALUE_HANDLE] = RETURNED, __VA_ARGS__)
#define QUEUE MAKE_HANDLE(create_queue, 0, [VALUE_CONTEXT] = ARG(1), [VALUE_OWNER] = ARG(2))
#define DEVICES(...) ASIDE_WITH(STATUS_NONZERO, COPY_OF_LIST, handles_list_devices, &ROW, 0, \
    [VALUE_LIST_ROOM] = ARG(3), [VALUE_LIST] = ARG(4), [VALUE_LIST_LENGTH] = FIELD32(5, 0), __VA_ARGS__)
#define EXTENSION(name) ASIDE_WITH(STATUS_NONE, TEXT_AT(VALUE_NAME), find_extension, &ROW, 0, \
    [VALUE_ADDRESS] = RETURNED, [VALUE_NAME] = ARG(name))
#define ON_HANDLE(effect, traits, handle) ENTERED_CALL(effect, &ROW, traits, [VALUE_HANDLE] = ARG(handle))

#define COMMAND(effect, status, ...) .row = {ACTION_DESCRIBE, LAYER_DEVICE, status, \
    .operands = {[VALUE_OWNER] = ARG(1), __VA_ARGS__}, .copies = {BYTES_AT(VALUE_REGION, REGION_BYTES)}}, \
    TRAIT_FOR_LAUNCHES, effect, &ROW
#define LAUNCH COMMAND(opencl_launch, STATUS_NONZERO, [VALUE_HANDLE] = ARG(2))
#define COPY(source, target, ...) COMMAND(opencl_copy, STATUS_NONZERO, [VALUE_SOURCE] = ARG(source), \
    [VALUE_TARGET] = ARG(target), __VA_ARGS__)
#define FILL(...) COMMAND(opencl_fill, STATUS_NONZERO, [VALUE_TARGET] = ARG(2), __VA_ARGS__)
#define MAP(...) COMMAND(opencl_map, STATUS_NONE, [VALUE_ADDRESS] = RETURNED, [VALUE_SOURCE] = ARG(2), \
    [VALUE_MEMORY_FLAGS] = ARG(4), __VA_ARGS__)
#define SIZE(number) [VALUE_SIZE] = ARG(number)
#define REGION(number) [VALUE_REGION] = ARG(number)
#define FROM(number) [VALUE_SOURCE_OFFSET] = ARG(number)
#define TO(number) [VALUE_TARGET_OFFSET] = ARG(number)

static const struct probe PROBES[] = {
    {LOADER, "clGetDeviceIDs", DEVICES()},
    {LOADER, "clCreateSubDevices", DEVICES([VALUE_OWNER] = ARG(1))},
    {LOADER, "clCreateContext", MAKE_HANDLE(create_context, 0,
        [VALUE_LIST_LENGTH] = ARG(2), [VALUE_OWNER] = FIELD64(3, 0))},
    {LOADER, "clCreateContextFromType", MAKE_HANDLE(create_context, 0, )},
    {LOADER, "clGetContextInfo", ASIDE_CALL(ask_context, &ROW, 0,
        [VALUE_CONTEXT] = ARG(1), [VALUE_QUESTION] = ARG(2), [VALUE_OWNER] = FIELD64(4, 0))},
    {LOADER, "clCreateCommandQueue", QUEUE},
    {LOADER, "clCreateCommandQueueWithProperties", QUEUE},
    {LOADER, "clGetExtensionFunctionAddress", EXTENSION(1)},
    {LOADER, "clGetExtensionFunctionAddressForPlatform", EXTENSION(2)},

    {LOADER, "clCreateBuffer", BLOCK(opencl_create_buffer, PROBE_MAKES_BUFFER, 2, [VALUE_HOST_POINTER] = ARG(4))},
    {LOADER, "clCreateBufferWithProperties", BLOCK(opencl_create_buffer, PROBE_MAKES_BUFFER, 3,
        [VALUE_HOST_POINTER] = ARG(5))},
    {LOADER, "clCreatePipe", BLOCK(opencl_create_pipe, 0, 2, [VALUE_HEIGHT] = ARG(4))},
    {LOADER, "clCreateSubBuffer", MAKE(opencl_create_sub_buffer, 0, [VALUE_PARENT] = ARG(1),
        [VALUE_MEMORY_FLAGS] = ARG(2), [VALUE_PARENT_OFFSET] = FIELD64(4, 0))},
    {LOADER, "clCreateImage", IMAGE(2, [VALUE_DESCRIPTOR] = ARG(4))},
    {LOADER, "clCreateImageWithProperties", IMAGE(3, [VALUE_DESCRIPTOR] = ARG(5))},
    {LOADER, "clCreateImage2D", IMAGE(2, SIZE(4), [VALUE_HEIGHT] = ARG(5))},
    {LOADER, "clCreateImage3D", IMAGE(2, SIZE(4), [VALUE_HEIGHT] = ARG(5), [VALUE_DEPTH] = ARG(6))},
    {LOADER, "clRetainMemObject", ON_HANDLE(opencl_retain, 0, 1)},
    {LOADER, "clReleaseMemObject", ON_HANDLE(opencl_release, 0, 1)},
    {LOADER, "clSVMAlloc", BLOCK(opencl_allocate_svm, PROBE_MAKES_POINTER, 2, )},
    {LOADER, "clSVMFree", ON_HANDLE(opencl_release, 0, 2)},
    {LOADER, "clEnqueueSVMFree", ASIDE_WITH(STATUS_UNSEEN, COPY_OF_LIST, opencl_free_svm_list, &ROW, 0,
        [VALUE_LIST_LENGTH] = ARG(2), [VALUE_LIST] = ARG(3), [VALUE_HANDLE] = ARG(4))},

    {LOADER, "clCreateKernel", ASIDE_WITH(STATUS_NONE, TEXT_AT(VALUE_NAME), handles_name_kernel, &ROW,
        TRAIT_FOR_LAUNCHES, [VALUE_HANDLE] = RETURNED, [VALUE_NAME] = ARG(2))},
    {LOADER, "clGetKernelInfo", ASIDE_WITH(STATUS_NONZERO, TEXT_AT(VALUE_NAME), ask_kernel, &ROW,
        TRAIT_FOR_LAUNCHES, [VALUE_HANDLE] = ARG(1), [VALUE_QUESTION] = ARG(2), [VALUE_NAME] = ARG(4))},
    {LOADER, "clCloneKernel", MAKE_HANDLE(handles_clone_kernel, TRAIT_FOR_LAUNCHES, [VALUE_SOURCE] = ARG(1))},
    {LOADER, "clRetainKernel", ON_HANDLE(handles_retain_kernel, TRAIT_FOR_LAUNCHES, 1)},
    {LOADER, "clReleaseKernel", ON_HANDLE(handles_release_kernel, TRAIT_FOR_LAUNCHES, 1)},
    {LOADER, "clSetKernelArg", HANDLES_SET_ARGUMENT(&ROW)},
    {LOADER, "clSetKernelArgSVMPointer", ASIDE_CALL(handles_set_argument, &ROW, TRAIT_FOR_ACCESSES,
        [VALUE_HANDLE] = ARG(1), [VALUE_ARGUMENT_INDEX] = ARG(2), [VALUE_ARGUMENT] = ARG(3))},
    {LOADER, "clEnqueueNDRangeKernel", LAUNCH},
    {LOADER, "clEnqueueTask", LAUNCH},
    {NULL, ANY_KERNEL, .row = {ACTION_DESCRIBE, LAYER_NONE, STATUS_NONE, PROBE_STACKLESS | PROBE_RUNS_KERNEL},
        TRAIT_FOR_TRAPS},

    {LOADER, "clEnqueueReadBuffer", COPY(2, 6, FROM(4), SIZE(5))},
    {LOADER, "clEnqueueWriteBuffer", COPY(6, 2, TO(4), SIZE(5))},
    {LOADER, "clEnqueueCopyBuffer", COPY(2, 3, FROM(4), TO(5), SIZE(6))},
    {LOADER, "clEnqueueReadBufferRect", COPY(2, 11, REGION(6))},
    {LOADER, "clEnqueueWriteBufferRect", COPY(11, 2, REGION(6))},
    {LOADER, "clEnqueueCopyBufferRect", COPY(2, 3, REGION(6))},
    {LOADER, "clEnqueueReadImage", COPY(2, 8, REGION(5))},
    {LOADER, "clEnqueueWriteImage", COPY(8, 2, REGION(5))},
    {LOADER, "clEnqueueCopyImage", COPY(2, 3, REGION(6))},
    {LOADER, "clEnqueueCopyImageToBuffer", COPY(2, 3, REGION(5), TO(6))},
    {LOADER, "clEnqueueCopyBufferToImage", COPY(2, 3, FROM(4), REGION(6))},
    {LOADER, "clEnqueueSVMMemcpy", COPY(4, 3, SIZE(5))},
    {LOADER, "clEnqueueFillBuffer", FILL(TO(5), SIZE(6))},
    {LOADER, "clEnqueueFillImage", FILL(REGION(5))},
    {LOADER, "clEnqueueSVMMemFill", FILL(SIZE(5))},
    {LOADER, "clEnqueueMapBuffer", MAP(FROM(5), SIZE(6))},
    {LOADER, "clEnqueueMapImage", MAP(REGION(6))},
    {LOADER, "clEnqueueSVMMap", COMMAND(opencl_map, STATUS_NONZERO, [VALUE_MEMORY_FLAGS] = ARG(3),
        [VALUE_SOURCE] = ARG(4), [VALUE_ADDRESS] = ARG(4), SIZE(5))},
};
// clang-format on

const struct probe_list OPENCL_PROBES = PROBE_LIST(PROBES, 1U << LAYER_DEVICE);
