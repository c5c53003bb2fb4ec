#include "collect/probes/runtimes/handles.h"

#include "binary/demangle.h"

#define MAX_KERNEL_ARGUMENTS 4096

struct kernel {
    char *name; /* or NULL */
    GArray *arguments;
    uint32_t further_references;
};

/* Handles are pointers, so those of different runtimes can share a table. */
struct handles {
    GHashTable *ordinals, *kernels;
    GHashTable *device_counts; /* by struct runtime */
};

static void kernel_free(void *pointer)
{
    struct kernel *kernel = pointer;
    g_free(kernel->name);
    g_array_unref(kernel->arguments);
    g_free(kernel);
}

static void start_handles(void *state)
{
    *(struct handles *)state = (struct handles){
        .ordinals = g_hash_table_new(NULL, NULL),
        .kernels = g_hash_table_new_full(NULL, NULL, NULL, kernel_free),
        .device_counts = g_hash_table_new(NULL, NULL),
    };
}

static void clear_handles(void *state)
{
    struct handles *handles = state;
    g_hash_table_unref(handles->ordinals);
    g_hash_table_unref(handles->kernels);
    g_hash_table_unref(handles->device_counts);
}

static struct handles *handles_of(struct device_state *state)
{
    static const struct state_class CLASS = {sizeof(struct handles), start_handles, clear_handles};
    return device_state_state(state, &CLASS);
}

static const struct runtime *runtime_of(const struct call *call)
{
    return ((const struct runtime_row *)call->probe->detail)->runtime;
}

void handles_meet_device(struct device_state *state, const struct call *call, uint64_t device)
{
    if (!device || handles_is_bound(state, device))
        return;
    struct handles *handles = handles_of(state);
    void *runtime = (void *)runtime_of(call);
    unsigned count = GPOINTER_TO_UINT(g_hash_table_lookup(handles->device_counts, runtime));
    g_hash_table_insert(handles->ordinals, (void *)device, GUINT_TO_POINTER(count));
    g_hash_table_insert(handles->device_counts, runtime, GUINT_TO_POINTER(count + 1));
}

void handles_list_devices(struct device_state *state, const struct call *call)
{
    /* Either may be 0: a call need not have the one, nor ask for the other. */
    uint32_t room = call->values[VALUE_LIST_ROOM], length = call->values[VALUE_LIST_LENGTH];
    uint32_t count = call_failed(call) ? 0 : MIN(room ?: length, length ?: room);
    for (size_t i = 0; i < MIN(count, MAX_LISTED); i++) {
        uint64_t device = call_field(call, 0, i * sizeof device, sizeof device);
        if (call_has(call, VALUE_OWNER))
            handles_bind(state, device, call->values[VALUE_OWNER]);
        else
            handles_meet_device(state, call, device);
    }
}

void handles_bind(struct device_state *state, uint64_t handle, uint64_t device)
{
    GHashTable *ordinals = handles_of(state)->ordinals;
    void *ordinal;
    if (handle && g_hash_table_lookup_extended(ordinals, (void *)device, NULL, &ordinal))
        g_hash_table_insert(ordinals, (void *)handle, ordinal);
    else
        g_hash_table_remove(ordinals, (void *)handle);
}

bool handles_is_bound(struct device_state *state, uint64_t handle)
{
    return g_hash_table_contains(handles_of(state)->ordinals, (void *)handle);
}

uint32_t handles_ordinal(struct device_state *state, const struct call *call)
{
    uint64_t owner = call->values[VALUE_OWNER];
    if (!handles_is_bound(state, owner))
        device_state_tally(state, NOTE_REMARK,
                           "The device of a call was not known, so %s:0 was assumed",
                           runtime_of(call)->family);
    return GPOINTER_TO_UINT(g_hash_table_lookup(handles_of(state)->ordinals, (void *)owner));
}

const char *handles_device(struct device_state *state, const struct call *call)
{
    return device_state_device(state, runtime_of(call)->family, handles_ordinal(state, call));
}

/* One whose creation was not seen starts here, with no name. */
static struct kernel *kernel_of(struct device_state *state, uint64_t handle)
{
    GHashTable *kernels = handles_of(state)->kernels;
    struct kernel *kernel = g_hash_table_lookup(kernels, (void *)handle);
    if (!kernel) {
        kernel = g_new0(struct kernel, 1);
        kernel->arguments = g_array_new(FALSE, TRUE, sizeof(uint64_t));
        g_hash_table_insert(kernels, (void *)handle, kernel);
    }
    return kernel;
}

void handles_name_kernel(struct device_state *state, const struct call *call)
{
    if (call_failed(call) || !call->values[VALUE_HANDLE] || !call_text(call, 0))
        return;
    struct kernel *kernel = kernel_of(state, call->values[VALUE_HANDLE]);
    g_free(kernel->name);
    kernel->name = name_demangle(call_text(call, 0));
}

void handles_clone_kernel(struct device_state *state, const struct call *call)
{
    if (!call->values[VALUE_HANDLE])
        return;
    const struct kernel *source = kernel_of(state, call->values[VALUE_SOURCE]);
    struct kernel clone = {g_strdup(source->name), g_array_copy(source->arguments), 0};
    g_hash_table_insert(handles_of(state)->kernels, (void *)call->values[VALUE_HANDLE],
                        g_memdup2(&clone, sizeof clone));
}

void handles_set_argument(struct device_state *state, const struct call *call)
{
    uint32_t index = call->values[VALUE_ARGUMENT_INDEX];
    if (call_failed(call))
        return;
    if (index >= MAX_KERNEL_ARGUMENTS) {
        device_state_tally(state, NOTE_REMARK,
                           "A kernel's arguments past the first %d were not followed",
                           MAX_KERNEL_ARGUMENTS);
        return;
    }
    GArray *arguments = kernel_of(state, call->values[VALUE_HANDLE])->arguments;
    bool is_word = !call_has(call, VALUE_SIZE) || call->values[VALUE_SIZE] == sizeof(uint64_t);
    g_array_set_size(arguments, MAX(arguments->len, index + 1));
    g_array_index(arguments, uint64_t, index) = is_word ? call->values[VALUE_ARGUMENT] : 0;
}

void handles_retain_kernel(struct device_state *state, const struct call *call)
{
    kernel_of(state, call->values[VALUE_HANDLE])->further_references++;
}

void handles_release_kernel(struct device_state *state, const struct call *call)
{
    if (!kernel_of(state, call->values[VALUE_HANDLE])->further_references--)
        g_hash_table_remove(handles_of(state)->kernels, (void *)call->values[VALUE_HANDLE]);
}

void handles_launch(struct device_state *state, const struct call *call, argument_visitor *visit)
{
    if (call_failed(call))
        return;
    const struct kernel *kernel = kernel_of(state, call->values[VALUE_HANDLE]);
    device_state_launch(state, call, LAUNCH_KERNEL, kernel->name, handles_device(state, call), 0);
    for (guint i = 0; i < kernel->arguments->len; i++)
        if (g_array_index(kernel->arguments, uint64_t, i))
            visit(state, call, g_array_index(kernel->arguments, uint64_t, i));
}
