#include "collect/probes/drivers/driver.h"

#define RANGE_CLOSES_ON_EXEC 4 /* CLOSE_RANGE_CLOEXEC */

struct open_files {
    GHashTable *by_descriptor;
    uint64_t blocks_made; /* handles repeat from file to file, so blocks are numbered */
};

static void unref_file(void *pointer)
{
    struct driver_file *file = pointer;
    if (--file->descriptors)
        return;
    g_hash_table_unref(file->held);
    g_free(file);
}

static void start_files(void *state)
{
    ((struct open_files *)state)->by_descriptor =
        g_hash_table_new_full(NULL, NULL, NULL, unref_file);
}

static void clear_files(void *state)
{
    g_hash_table_unref(((struct open_files *)state)->by_descriptor);
}

static struct open_files *files_of(struct device_state *state)
{
    static const struct state_class CLASS = {sizeof(struct open_files), start_files, clear_files};
    return device_state_state(state, &CLASS);
}

struct driver_file *driver_find_file(struct device_state *state, int descriptor)
{
    return g_hash_table_lookup(files_of(state)->by_descriptor, GINT_TO_POINTER(descriptor));
}

static void release_all(struct device_state *state, const struct call *call,
                        struct driver_file *file)
{
    if (file->closing)
        file->closing(state, call, file);
    GHashTableIter each;
    g_hash_table_iter_init(&each, file->held);
    for (void *address; g_hash_table_iter_next(&each, NULL, &address);) {
        const struct held_block *block = device_state_find(state, LAYER_DRIVER, (uint64_t)address);
        if (block && !block->further_references)
            device_state_tally(state, NOTE_REMARK,
                               "A driver's buffer counts as released when its last descriptor was "
                               "closed, though a mapping or another process may have kept it");
        device_state_release(state, call, LAYER_DRIVER, (uint64_t)address);
    }
}

static void close_descriptor(struct device_state *state, const struct call *call, int descriptor)
{
    struct driver_file *file = driver_find_file(state, descriptor);
    if (file && file->descriptors == 1)
        release_all(state, call, file);
    g_hash_table_remove(files_of(state)->by_descriptor, GINT_TO_POINTER(descriptor));
}

static void put_file(struct device_state *state, const struct call *call, int descriptor,
                     struct driver_file *file)
{
    file->descriptors++;
    close_descriptor(state, call, descriptor);
    g_hash_table_insert(files_of(state)->by_descriptor, GINT_TO_POINTER(descriptor), file);
}

struct driver_file *driver_new_file(struct device_state *state, const struct call *call,
                                    int descriptor)
{
    struct driver_file *file = g_new0(struct driver_file, 1);
    file->held = g_hash_table_new(NULL, NULL);
    put_file(state, call, descriptor, file);
    return file;
}

void driver_close(struct device_state *state, const struct call *call)
{
    close_descriptor(state, call, (int)call->values[IOCTL_DESCRIPTOR]);
}

void driver_close_range(struct device_state *state, const struct call *call)
{
    uint32_t first = call->values[IOCTL_DESCRIPTOR], last = call->values[IOCTL_FIRST];
    if (call->values[IOCTL_SECOND] & RANGE_CLOSES_ON_EXEC)
        return;
    g_autoptr(GList) descriptors = g_hash_table_get_keys(files_of(state)->by_descriptor);
    for (const GList *each = descriptors; each; each = each->next)
        if (GPOINTER_TO_UINT(each->data) >= first && GPOINTER_TO_UINT(each->data) <= last)
            close_descriptor(state, call, GPOINTER_TO_INT(each->data));
}

void driver_duplicate(struct device_state *state, const struct call *call)
{
    int old = (int)call->values[IOCTL_DESCRIPTOR];
    if (!call_failed(call) && old >= 0)
        put_file(state, call, (int)call->values[IOCTL_FIRST],
                 driver_find_file(state, old) ?: driver_new_file(state, call, old));
}

/* NULL unless the call went to the driver that its row is for. */
static struct driver_file *addressed_file(struct device_state *state, const struct call *call)
{
    const struct command *command = call->probe->detail;
    int descriptor = (int)call->values[IOCTL_DESCRIPTOR];
    uint64_t number = call->values[IOCTL_DEVICE];
    if (!number) {
        if ((call->flags & EVENT_RETURN) && !call_failed(call))
            device_state_tally(state, NOTE_GAP,
                               "What may be %s was left out, as its device is not known",
                               command->name);
        return NULL;
    }
    struct driver_file *file = driver_find_file(state, descriptor);
    if (!file || (file->number && file->number != number)) /* it was closed unseen */
        file = driver_new_file(state, call, descriptor);
    if (!file->number) {
        file->number = number;
        file->node = node_identify(number);
    }
    return file->node.driver == command->driver &&
                   g_str_has_prefix(file->node.module, command->module ?: "")
               ? file
               : NULL;
}

void driver_dispatch(struct device_state *state, const struct call *call)
{
    const struct command *command = call->probe->detail;
    struct driver_file *file = addressed_file(state, call);
    if (!file)
        return;
    if (!call->probe->row.copies[0].kind || call->copies[0].size)
        command->decode(state, call, file);
    else if ((call->flags & EVENT_RETURN) && !call_failed(call))
        device_state_tally(state, NOTE_GAP, "%s was left out, as its struct could not be read",
                           command->name);
}

void driver_count_unknown_size(struct device_state *state, const struct call *call)
{
    const struct command *command = call->probe->detail;
    if (addressed_file(state, call))
        device_state_tally(state, NOTE_GAP,
                           "%s was left out, as its struct of %u bytes is not known", command->name,
                           (unsigned)_IOC_SIZE(call->values[IOCTL_COMMAND]));
}

bool driver_device_holds(struct device_state *state, uint64_t number, uint64_t key)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, files_of(state)->by_descriptor);
    for (struct driver_file *file; g_hash_table_iter_next(&each, NULL, (void **)&file);)
        if (file->number == number && g_hash_table_lookup(file->held, (void *)key))
            return true;
    return false;
}

void driver_release(struct device_state *state, const struct call *call, struct driver_file *file,
                    uint64_t key)
{
    void *address;
    if (g_hash_table_steal_extended(file->held, (void *)key, NULL, &address) && address)
        device_state_release(state, call, LAYER_DRIVER, (uint64_t)address);
}

void driver_allocate(struct device_state *state, const struct call *call, struct driver_file *file,
                     uint64_t key, const char *device, uint64_t size, bool refused)
{
    struct held_block block = {LAYER_DRIVER, device, .size = size, .is_opaque = true};
    if (refused || call_failed(call)) {
        device_state_fail(state, call, &block);
        return;
    }
    driver_release(state, call, file, key);
    block.address = ++files_of(state)->blocks_made;
    block.handle = key;
    device_state_allocate(state, call, &block);
    g_hash_table_insert(file->held, (void *)key, (void *)block.address);
}

void driver_share(struct device_state *state, const struct call *call, struct driver_file *file,
                  uint64_t key, const struct driver_file *source, uint64_t source_key)
{
    void *address = source ? g_hash_table_lookup(source->held, (void *)source_key) : NULL;
    struct held_block *block = device_state_find(state, LAYER_DRIVER, (uint64_t)address);
    if (!block)
        return;
    block->further_references++;
    driver_release(state, call, file, key);
    g_hash_table_insert(file->held, (void *)key, address);
}
