/*
 * The tool that CUDA loads from CUDA_INJECTION64_PATH. It patches each module, gives each launch a
 * buffer, and waits for the kernel before the launch returns. So the accesses are announced while
 * the blocks that they touch are live, whether or not the program ever synchronises.
 */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "common/embed.h"
#include "target/cuda/api.h"
#include "target/cuda/spool.h"
#include "target/library/injection.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

EMBED_FILE(device_patch, "cuda-patch.fatbin");

static const struct {
    Sanitizer_InstructionId instruction;
    const char *function; /* in patch.cu */
} PATCHES[] = {
    {SANITIZER_INSTRUCTION_GLOBAL_MEMORY_ACCESS, "memtrace_global_access"},
    {SANITIZER_INSTRUCTION_SHARED_MEMORY_ACCESS, "memtrace_shared_access"},
    {SANITIZER_INSTRUCTION_LOCAL_MEMORY_ACCESS, "memtrace_local_access"},
    {SANITIZER_INSTRUCTION_MEMCPY_ASYNC, "memtrace_async_copy"},
};

/* What the tool has in a context. */
struct holding {
    CUcontext context;
    void *thing;
    struct holding *next;
};

/* It is never held while a kernel is waited for. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct holding *loaded_patches, *patched_modules, *idle_buffers;
static struct device_buffer empty_buffer;
static unsigned running_launches;
static bool has_launched_graph;

static __thread struct {
    bool is_in_callback, is_patched;
    struct device_buffer *buffer; /* of the launch that has begun; or NULL */
} this_thread;

static bool hold(struct holding **list, CUcontext context, void *thing)
{
    struct holding *holding = malloc(sizeof *holding);
    if (!holding) {
        announce_gap("the process is out of memory");
        return false;
    }
    *holding = (struct holding){context, thing, *list};
    *list = holding;
    return true;
}

/* A `thing` of NULL matches any. The result points at NULL if none does. */
static struct holding **find(struct holding **list, CUcontext context, const void *thing)
{
    while (*list && ((*list)->context != context || (thing && (*list)->thing != thing)))
        list = &(*list)->next;
    return list;
}

static void *take(struct holding **list, CUcontext context, const void *thing)
{
    struct holding **place = find(list, context, thing), *holding = *place;
    if (!holding)
        return NULL;
    void *taken = holding->thing;
    *place = holding->next;
    free(holding);
    return taken;
}

static bool patch(CUcontext context, CUmodule module)
{
    if (!*find(&loaded_patches, context, NULL) &&
        !(SANITIZER(AddPatches, device_patch_start, context) &&
          hold(&loaded_patches, context, context)))
        return false;
    for (size_t i = 0; i < COUNT_OF(PATCHES); i++)
        if (!SANITIZER(PatchInstructions, PATCHES[i].instruction, module, PATCHES[i].function))
            return false;
    return SANITIZER(PatchModule, module) && hold(&patched_modules, context, module);
}

static void load_module(const void *data)
{
    const Sanitizer_ResourceModuleData *loaded = data;
    if (!spool_is_wanted() || !patch(loaded->context, loaded->module))
        return;
    struct spool_file file = spool_begin();
    spool_write(&file, loaded->pCubin, loaded->pCubin ? loaded->cubinSize : 0);
    spool_send(&file, ANNOUNCE_DEVICE_CODE, (uintptr_t)loaded->module);
}

static void unload_module(const void *data)
{
    const Sanitizer_ResourceModuleData *unloaded = data;
    take(&patched_modules, unloaded->context, unloaded->module);
}

/* The buffers end with it. */
static void forget_context(const void *data)
{
    CUcontext context = ((const Sanitizer_ResourceContextData *)data)->context;
    while (take(&loaded_patches, context, NULL) || take(&patched_modules, context, NULL) ||
           take(&idle_buffers, context, NULL))
        continue;
}

static struct device_buffer *give_buffer(const Sanitizer_LaunchData *launch)
{
    size_t size = sizeof empty_buffer + empty_buffer.capacity * sizeof(struct device_access);
    void *buffer = take(&idle_buffers, launch->context, NULL);
    if (!buffer && !SANITIZER(Alloc, launch->context, &buffer, size))
        return NULL;
    if (SANITIZER(MemcpyHostToDeviceAsync, buffer, &empty_buffer, sizeof empty_buffer,
                  launch->hStream) &&
        SANITIZER(SetLaunchCallbackData, launch->hLaunch, launch->function, launch->hStream,
                  buffer))
        return buffer;
    hold(&idle_buffers, launch->context, buffer);
    return NULL;
}

static void begin_launch(const void *data)
{
    const Sanitizer_LaunchData *launch = data;
    bool is_wanted = spool_is_wanted();
    this_thread.is_patched = *find(&patched_modules, launch->context, launch->module);
    this_thread.buffer = this_thread.is_patched && is_wanted ? give_buffer(launch) : NULL;
    running_launches += this_thread.is_patched;
    if (is_wanted && !this_thread.is_patched)
        announce_gap("a kernel ran whose module was not patched");
}

static void send_accesses(const Sanitizer_LaunchData *launch, struct device_buffer *buffer)
{
    static struct device_access chunk[16384];
    struct device_buffer filled;
    if (!SANITIZER(MemcpyDeviceToHost, &filled, buffer, sizeof filled, launch->hStream))
        return;
    const char *name = launch->functionName ?: "";
    struct spooled_launch head = {
        .module = (uintptr_t)launch->module,
        .made = filled.made,
        .stored = filled.made < empty_buffer.capacity ? filled.made : empty_buffer.capacity,
        .device = launch->device,
        .name_bytes = strnlen(name, MAX_KERNEL_NAME_BYTES),
    };
    SANITIZER(GetFunctionPcAndSize, launch->module, name, &head.code_start, &head.code_size);

    struct spool_file file = spool_begin();
    spool_write(&file, &head, sizeof head);
    spool_write(&file, name, head.name_bytes);
    struct device_access *accesses = (struct device_access *)(buffer + 1);
    for (size_t done = 0; done < head.stored; done += COUNT_OF(chunk)) {
        size_t left = (head.stored - done) * sizeof *chunk;
        size_t size = left < sizeof chunk ? left : sizeof chunk;
        if (!SANITIZER(MemcpyDeviceToHost, chunk, accesses + done, size, launch->hStream)) {
            spool_discard(&file);
            return;
        }
        spool_write(&file, chunk, size);
    }
    spool_send(&file, ANNOUNCE_DEVICE_ACCESSES, 0);
}

/* Only when no patched code can be running, which is not known of a graph. */
static void stand_down(const Sanitizer_LaunchData *launch)
{
    if (running_launches)
        return;
    for (void *buffer; (buffer = take(&idle_buffers, launch->context, NULL));)
        SANITIZER(Free, launch->context, buffer);
    if (take(&patched_modules, launch->context, launch->module) && !has_launched_graph)
        SANITIZER(UnpatchModule, launch->module);
}

static void end_launch(const void *data)
{
    const Sanitizer_LaunchData *launch = data;
    if (!this_thread.is_patched)
        return;
    this_thread.is_patched = false;
    pthread_mutex_unlock(&lock);
    bool has_ended = SANITIZER(StreamSynchronize, launch->hStream);
    pthread_mutex_lock(&lock);
    running_launches--;
    if (!has_ended)
        return;
    if (this_thread.buffer) {
        if (spool_is_wanted())
            send_accesses(launch, this_thread.buffer);
        hold(&idle_buffers, launch->context, this_thread.buffer);
    }
    if (!spool_is_wanted())
        stand_down(launch);
}

static void launch_graph(const void *data)
{
    has_launched_graph = true;
    if (!((const Sanitizer_GraphLaunchData *)data)->isGraphUpload && spool_is_wanted())
        announce_gap("the kernels of a graph are not traced");
}

static const struct {
    Sanitizer_CallbackDomain domain;
    Sanitizer_CallbackId id;
    void (*serve)(const void *data);
} CALLBACKS[] = {
    {SANITIZER_CB_DOMAIN_RESOURCE, SANITIZER_CBID_RESOURCE_MODULE_LOADED, load_module},
    {SANITIZER_CB_DOMAIN_RESOURCE, SANITIZER_CBID_RESOURCE_MODULE_UNLOAD_STARTING, unload_module},
    {SANITIZER_CB_DOMAIN_RESOURCE, SANITIZER_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
     forget_context},
    {SANITIZER_CB_DOMAIN_LAUNCH, SANITIZER_CBID_LAUNCH_BEGIN, begin_launch},
    {SANITIZER_CB_DOMAIN_LAUNCH, SANITIZER_CBID_LAUNCH_END, end_launch},
    {SANITIZER_CB_DOMAIN_GRAPHS, SANITIZER_CBID_GRAPHS_LAUNCH_BEGIN, launch_graph},
};

static void call_back(__attribute__((unused)) void *unused, Sanitizer_CallbackDomain domain,
                      Sanitizer_CallbackId id, const void *data)
{
    /* The tool's own calls may load modules and launch kernels too. */
    for (size_t i = 0; i < COUNT_OF(CALLBACKS) && !this_thread.is_in_callback; i++) {
        if (CALLBACKS[i].domain != domain || CALLBACKS[i].id != id)
            continue;
        int programs_errno = errno, cancellation;
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
        this_thread.is_in_callback = true;
        pthread_mutex_lock(&lock);
        CALLBACKS[i].serve(data);
        pthread_mutex_unlock(&lock);
        this_thread.is_in_callback = false;
        pthread_setcancelstate(cancellation, NULL);
        errno = programs_errno;
    }
}

static void start(void)
{
    memtrace_announce_stackless(ANNOUNCE_DEVICE_TOOL, BY_MEMTRACE, NULL, 0, 0, 0);
    Sanitizer_SubscriberHandle subscriber;
    empty_buffer.capacity = spool_open();
    if (!empty_buffer.capacity || !sanitizer_load() ||
        !SANITIZER(Subscribe, &subscriber, call_back, NULL))
        return;
    for (size_t i = 0; i < COUNT_OF(CALLBACKS); i++)
        if (!i || CALLBACKS[i].domain != CALLBACKS[i - 1].domain)
            SANITIZER(EnableDomain, 1, subscriber, CALLBACKS[i].domain);
}

EXPORTED int InitializeInjection(void);

/* An earlier tool goes first: there can be only one subscriber, and the user chose that one. */
int InitializeInjection(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int (*earlier)(void) = earlier_tool("CUDA_INJECTION64_PATH", "InitializeInjection", NULL);
    int result = earlier ? earlier() : 1;
    pthread_once(&once, start);
    return result;
}
