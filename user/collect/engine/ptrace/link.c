#include "collect/engine/ptrace/link.h"

#include <sys/mman.h>

#include "collect/engine/ptrace/code_area.h"
#include "collect/engine/ptrace/doorbell.h"
#include "collect/engine/ptrace/index_writer.h"
#include "process/recorder_blob.h"

#define LINK_OFFSET (RECORDER_ALIGNMENT - sizeof(struct recorder_link))
/* For the hooks of the loader, libc and libstdc++. */
#define SPARE_PAGES 6

static size_t generate_recorder(GByteArray *code, uint64_t base, void *context)
{
    static const uint8_t ALIGNING[LINK_OFFSET];
    g_byte_array_append(code, ALIGNING, LINK_OFFSET - code->len);
    const struct recorder_link blank = {.magic = RECORDER_LINK_MAGIC};
    g_byte_array_append(code, (const uint8_t *)&blank, sizeof blank);
    *(uint64_t *)context = base + code->len;
    g_byte_array_append(code, blob_get().bytes, blob_get().size);
    return sizeof(struct unwind_index);
}

/* Gives the link's address, or 0 if the area is not a recorder's. */
static uint64_t read_link(const struct tracee *tracee, const GArray *areas, guint index,
                          struct recorder_link *link)
{
    uint64_t address = g_array_index(areas, struct code_area, index).start + LINK_OFFSET;
    return tracee_read(tracee, address, link, sizeof *link) && link->magic == RECORDER_LINK_MAGIC
               ? address
               : 0;
}

bool link_check_free(const struct tracee *tracee, const GArray *areas, const struct doorbell *ours,
                     GError **error)
{
    for (guint i = 0; i < areas->len; i++) {
        struct recorder_link link;
        uint32_t owner;
        if (read_link(tracee, areas, i, &link) && link.process &&
            tracee_read(tracee, (uint64_t)link.process + offsetof(struct recorder_process, owner),
                        &owner, sizeof owner) &&
            (owner & OWNER_ID_MASK) && owner != doorbell_owner(ours)) {
            error_set(error, EBUSY, "another memtrace is recording it; stop that one first");
            return false;
        }
    }
    return true;
}

/* Returns the fork marker that a parent or an earlier attach has left, or 0. */
static uint64_t blank_old_links(const struct tracee *tracee, const GArray *areas)
{
    uint64_t marker = 0;
    for (guint i = 0; i < areas->len; i++) {
        struct recorder_link link;
        uint64_t address = read_link(tracee, areas, i, &link);
        if (!address)
            continue;
        marker = marker ? marker : (uint64_t)link.fork_marker;
        tracee_write(tracee, address, &(struct recorder_link){.magic = RECORDER_LINK_MAGIC},
                     sizeof link);
    }
    return marker;
}

uint64_t link_first_code_size(const struct tracee *tracee)
{
    return PAGE_BYTES +
           PAGE_CEILING(RECORDER_ALIGNMENT + blob_get().size + sizeof(struct unwind_index)) +
           (tracee_has_loader(tracee) ? SPARE_PAGES * PAGE_BYTES : 0);
}

static bool provide_fork_marker(const struct tracee *tracee, uint64_t *marker,
                                struct injection *injection, GError **error)
{
    uint64_t result;
    if (!*marker &&
        (!injection_map_code(injection, 0, PAGE_BYTES, marker, error) ||
         !INJECT(injection, &result, error, madvise, *marker, PAGE_BYTES, MADV_WIPEONFORK)))
        return false;
    return tracee_write(tracee, *marker, &(uint8_t){1}, 1) ||
           failure_errno(error, "cannot write to its memory");
}

bool link_recorder(const struct tracee *tracee, struct recorder_instance *instance,
                   struct injection *injection, const struct first_memory *first, GError **error)
{
    uint64_t marker = first ? first->code : blank_old_links(tracee, tracee->own_areas);
    if (first)
        instance->spare = (struct code_area){marker + PAGE_BYTES, marker + first->code_size};
    if (!code_area_provide(tracee, injection, tracee->own_areas, &instance->spare, NULL,
                           generate_recorder, &instance->recorder, error)) {
        instance->recorder = 0;
        return false;
    }
    instance->frame_marker = unwind_index_start(tracee, instance->recorder);
    if (instance->channel->setup->records) {
        if (!provide_fork_marker(tracee, &marker, injection, error))
            return false;
        instance->fork_marker = marker;
    }
    return link_write(tracee, instance) || failure_errno(error, "cannot write to its memory");
}

bool link_write(const struct tracee *tracee, const struct recorder_instance *instance)
{
    const struct channel *channel = instance->channel;
    /* To find out takes a system call, which an attached process may not be allowed. */
    bool may_be_unmapped = !channel->setup->records && !channel->process->control.is_attached;
    struct recorder_link link = {RECORDER_LINK_MAGIC, (struct recorder_process *)channel->address,
                                 (const uint8_t *)instance->fork_marker, may_be_unmapped};
    return tracee_write(tracee, instance->recorder - sizeof link, &link, sizeof link);
}

void link_break(int memory_fd, const struct recorder_instance *instance)
{
    const uint64_t none = 0;
    off_t address = (off_t)(instance->recorder - sizeof(struct recorder_link) +
                            offsetof(struct recorder_link, process));
    /* It fails only for a process that is gone or out of reach. */
    if (instance->recorder && pwrite(memory_fd, &none, sizeof none, address) < 0)
        return;
}
