#include "collect/probes/runtimes/handles.h"

#include "binary/demangle.h"
#include "collect/probes/runtimes/signature.h"

#define MAX_KERNEL_ARGUMENTS 4096

static const struct runtime *runtime_of(const struct call *call)
{
    return ((const struct runtime_row *)call->probe->detail)->runtime;
}

void handles_meet_device(struct device_state *state, const struct call *call, uint64_t device)
{
    struct runtime_state *runtime = runtime_state_of(state, call);
    if (device && !handles_is_bound(state, call, device))
        g_hash_table_insert(runtime->ordinals, (void *)device,
                            GUINT_TO_POINTER(runtime->device_count++));
}

void handles_list_devices(struct device_state *state, const struct call *call)
{
    /* Either may be 0: a call need not have the one, nor ask for the other. */
    uint32_t room = call->values[VALUE_LIST_ROOM], length = call->values[VALUE_LIST_LENGTH];
    uint32_t count = call_failed(call) ? 0 : MIN(room ?: length, length ?: room);
    for (size_t i = 0; i < MIN(count, MAX_LISTED); i++) {
        uint64_t device = call_field(call, 0, i * sizeof device, sizeof device);
        if (call_has(call, VALUE_OWNER))
            handles_bind(state, call, device, call->values[VALUE_OWNER]);
        else
            handles_meet_device(state, call, device);
    }
}

void handles_bind(struct device_state *state, const struct call *call, uint64_t handle,
                  uint64_t device)
{
    GHashTable *ordinals = runtime_state_of(state, call)->ordinals;
    void *ordinal;
    if (handle && g_hash_table_lookup_extended(ordinals, (void *)device, NULL, &ordinal))
        g_hash_table_insert(ordinals, (void *)handle, ordinal);
    else
        g_hash_table_remove(ordinals, (void *)handle);
}

bool handles_is_bound(struct device_state *state, const struct call *call, uint64_t handle)
{
    return g_hash_table_contains(runtime_state_of(state, call)->ordinals, (void *)handle);
}

uint32_t handles_ordinal(struct device_state *state, const struct call *call)
{
    uint64_t owner = call->values[VALUE_OWNER];
    if (!handles_is_bound(state, call, owner))
        device_state_tally(state, NOTE_REMARK,
                           "The device of a call was not known, so %s:0 was assumed",
                           runtime_of(call)->family);
    return GPOINTER_TO_UINT(
        g_hash_table_lookup(runtime_state_of(state, call)->ordinals, (void *)owner));
}

const char *handles_device(struct device_state *state, const struct call *call)
{
    return device_state_device(state, runtime_of(call)->family, handles_ordinal(state, call));
}

/* One whose creation was not seen starts here, with no name. */
static struct kernel_object *kernel_of(struct device_state *state, const struct call *call,
                                       unsigned value)
{
    void *handle = (void *)call->values[value];
    GHashTable *kernels = runtime_state_of(state, call)->kernel_objects;
    struct kernel_object *kernel = g_hash_table_lookup(kernels, handle);
    if (!kernel) {
        kernel = g_new0(struct kernel_object, 1);
        kernel->arguments = g_array_new(FALSE, TRUE, sizeof(uint64_t));
        g_hash_table_insert(kernels, handle, kernel);
    }
    return kernel;
}

void handles_name_kernel(struct device_state *state, const struct call *call)
{
    if (call_failed(call) || !call->values[VALUE_HANDLE] || !call_text(call, 0))
        return;
    struct kernel_object *kernel = kernel_of(state, call, VALUE_HANDLE);
    g_free(kernel->name);
    kernel->name = name_demangle(call_text(call, 0));
}

void handles_clone_kernel(struct device_state *state, const struct call *call)
{
    if (!call->values[VALUE_HANDLE])
        return;
    const struct kernel_object *source = kernel_of(state, call, VALUE_SOURCE);
    struct kernel_object clone = {g_strdup(source->name), g_array_copy(source->arguments), 0};
    g_hash_table_insert(runtime_state_of(state, call)->kernel_objects,
                        (void *)call->values[VALUE_HANDLE], g_memdup2(&clone, sizeof clone));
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
    GArray *arguments = kernel_of(state, call, VALUE_HANDLE)->arguments;
    bool is_word = !call_has(call, VALUE_SIZE) || call->values[VALUE_SIZE] == sizeof(uint64_t);
    g_array_set_size(arguments, MAX(arguments->len, index + 1));
    g_array_index(arguments, uint64_t, index) = is_word ? call->values[VALUE_ARGUMENT] : 0;
}

void handles_set_arguments(struct device_state *state, const struct call *call)
{
    if (call_failed(call))
        return;
    struct kernel_object *kernel = kernel_of(state, call, VALUE_HANDLE);
    const struct call_copy *pointed = &call->copies[0];
    enum parameter_kind kinds[POINTED_COUNT];
    size_t count = POINTED_COUNT;
    bool has_signature =
        kernel->name && signature_parse(kernel->name, kinds, POINTED_COUNT, &count);
    count =
        MIN(MIN(count, POINTED_COUNT), pointed->size / (POINTED_STRIDE * sizeof *pointed->words));
    g_array_set_size(kernel->arguments, count);
    for (size_t i = 0; i < count; i++)
        g_array_index(kernel->arguments, uint64_t, i) =
            has_signature && kinds[i] == PARAMETER_PLAIN ? 0
                                                         : pointed->words[i * POINTED_STRIDE + 1];
}

void handles_retain_kernel(struct device_state *state, const struct call *call)
{
    kernel_of(state, call, VALUE_HANDLE)->further_references++;
}

void handles_release_kernel(struct device_state *state, const struct call *call)
{
    if (!kernel_of(state, call, VALUE_HANDLE)->further_references--)
        g_hash_table_remove(runtime_state_of(state, call)->kernel_objects,
                            (void *)call->values[VALUE_HANDLE]);
}

void handles_launch(struct device_state *state, const struct call *call, argument_visitor *visit)
{
    if (call_failed(call))
        return;
    const struct kernel_object *kernel = kernel_of(state, call, VALUE_HANDLE);
    device_state_launch(state, call, LAUNCH_KERNEL, kernel->name, handles_device(state, call), 0);
    for (guint i = 0; i < kernel->arguments->len; i++)
        if (g_array_index(kernel->arguments, uint64_t, i))
            visit(state, call, g_array_index(kernel->arguments, uint64_t, i));
}
