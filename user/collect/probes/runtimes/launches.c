/*
 * Kernels, copies and fills, and the blocks that they touch. A launch gives neither the number nor
 * the sizes of a kernel's parameters, so they are copied blindly and trimmed by its demangled
 * signature.
 */
#include <string.h>

#include "binary/demangle.h"
#include "collect/ledgers/spool.h"
#include "collect/probes/runtimes/runtime.h"
#include "collect/probes/runtimes/signature.h"

/* The first key of a launch's `extra` list when the parameters come packed in one buffer. */
#define KEY_BUFFER_POINTER 1

enum launch_copy {
    COPY_PARAMETERS,
    COPY_BUFFER,
    COPY_BUFFER_SIZE,
};

/* Reference counted. Programs name many kernels that they never launch, so the rest comes later. */
struct kernel {
    bool is_demangled, has_signature;
    size_t parameter_count;
    enum parameter_kind parameters[POINTED_COUNT];
    char name[];
};

static struct kernel *kernel_new(const char *name)
{
    struct kernel *kernel = g_rc_box_alloc0(sizeof *kernel + strlen(name) + 1);
    memcpy(kernel->name, name, strlen(name) + 1);
    return kernel;
}

static const struct kernel *find_kernel(struct device_state *state, const struct call *call)
{
    GHashTable *kernels = runtime_state_of(state, call)->kernels;
    void *handle = (void *)call->values[VALUE_HANDLE];
    struct kernel *kernel = g_hash_table_lookup(kernels, handle);
    if (!kernel || kernel->is_demangled)
        return kernel;
    g_autofree char *name = name_demangle(kernel->name);
    kernel = kernel_new(name);
    kernel->is_demangled = true;
    kernel->has_signature =
        signature_parse(name, kernel->parameters, POINTED_COUNT, &kernel->parameter_count);
    g_hash_table_insert(kernels, handle, kernel);
    return kernel;
}

void runtime_name_kernel(struct device_state *state, const struct call *call)
{
    if (!call_failed(call) && call_text(call, 0))
        g_hash_table_insert(runtime_state_of(state, call)->kernels,
                            (void *)call->values[VALUE_HANDLE], kernel_new(call_text(call, 0)));
}

void runtime_alias_kernel(struct device_state *state, const struct call *call)
{
    GHashTable *kernels = runtime_state_of(state, call)->kernels;
    struct kernel *kernel = g_hash_table_lookup(kernels, (void *)call->values[VALUE_SOURCE]);
    if (kernel && !call_failed(call))
        g_hash_table_insert(kernels, (void *)call->values[VALUE_HANDLE], g_rc_box_acquire(kernel));
}

static void touch_words(struct device_state *state, const struct call *call, const uint64_t *words,
                        size_t count, uint32_t flags)
{
    for (size_t i = 0; i < count; i++)
        if (words[i])
            runtime_mem_access(state, call, words[i], 0, flags | ACCESS_INFERRED);
}

/* A parameter ends where the next one in memory begins, if not before. */
static size_t words_before_next(const uint64_t *pointed, size_t count, uint64_t address)
{
    uint64_t room = POINTED_WORDS * sizeof *pointed;
    for (size_t i = 0; i < count; i++)
        if (pointed[i * POINTED_STRIDE] > address)
            room = MIN(room, pointed[i * POINTED_STRIDE] - address);
    return address % sizeof *pointed ? 0 : room / sizeof *pointed;
}

static void touch_parameters(struct device_state *state, const struct call *call,
                             const struct kernel *kernel)
{
    const struct call_copy *copy = &call->copies[COPY_PARAMETERS];
    bool known = kernel && kernel->has_signature;
    size_t count = copy->size / (POINTED_STRIDE * sizeof *copy->words);
    count = MIN(count, known ? MIN(kernel->parameter_count, POINTED_COUNT) : POINTED_COUNT);
    for (size_t i = 0; i < count; i++) {
        const uint64_t *pointed = &copy->words[i * POINTED_STRIDE];
        enum parameter_kind kind = known ? kernel->parameters[i] : PARAMETER_WORD;
        size_t words = kind == PARAMETER_STRUCT ? words_before_next(copy->words, count, pointed[0])
                                                : kind != PARAMETER_PLAIN;
        touch_words(state, call, pointed + 1, words,
                    kind == PARAMETER_CONST_POINTER ? ACCESS_READ : 0);
    }
}

static uint64_t packed_bytes(const struct call *call)
{
    if (!call_has(call, VALUE_BUFFER_KEY))
        return (uint32_t)call->values[VALUE_BUFFER_SIZE];
    return call->values[VALUE_BUFFER_KEY] == KEY_BUFFER_POINTER
               ? call_field(call, COPY_BUFFER_SIZE, 0, 8)
               : 0;
}

void runtime_launch(struct device_state *state, const struct call *call)
{
    const struct kernel *kernel = find_kernel(state, call);
    device_state_launch(state, call, LAUNCH_KERNEL, kernel ? kernel->name : NULL,
                        runtime_place(state, call).device, 0);
    if (g_str_equal(((const struct runtime_row *)call->probe->detail)->runtime->family, "cuda"))
        spool_check_launch(state, call);
    touch_parameters(state, call, kernel);
    const struct call_copy *buffer = &call->copies[COPY_BUFFER];
    touch_words(state, call, buffer->words,
                MIN(packed_bytes(call), buffer->size) / sizeof *buffer->words, 0);
}

static void tally_unknown_accesses(struct device_state *state, const struct call *call)
{
    if (!call_failed(call))
        device_state_tally(state, NOTE_REMARK, "The blocks that %s touches are not known",
                           call->probe->symbol);
}

void runtime_launch_unread(struct device_state *state, const struct call *call)
{
    runtime_launch(state, call);
    tally_unknown_accesses(state, call);
}

void runtime_launch_unopened(struct device_state *state, const struct call *call)
{
    device_state_launch(state, call, call_has(call, VALUE_HANDLE) ? LAUNCH_KERNEL : LAUNCH_COPY,
                        call->probe->symbol, runtime_place(state, call).device, 0);
    tally_unknown_accesses(state, call);
}

void runtime_copy_between(struct device_state *state, const struct call *call, uint64_t target,
                          uint64_t source, uint64_t bytes)
{
    device_state_launch(state, call, LAUNCH_COPY, call->probe->symbol,
                        runtime_place(state, call).device, bytes);
    runtime_mem_access(state, call, source, bytes, ACCESS_READ);
    runtime_mem_access(state, call, target, bytes, ACCESS_WRITE);
}

void runtime_copy(struct device_state *state, const struct call *call)
{
    runtime_copy_between(state, call, call->values[VALUE_TARGET], call->values[VALUE_SOURCE],
                         runtime_bytes(call));
}

void runtime_fill(struct device_state *state, const struct call *call)
{
    uint64_t bytes = runtime_bytes(call);
    device_state_launch(state, call, LAUNCH_FILL, call->probe->symbol,
                        runtime_place(state, call).device, bytes);
    runtime_mem_access(state, call, call->values[VALUE_TARGET], bytes, ACCESS_WRITE);
}
