/* Finds a System V segment in the kernel's table. bpf_find_vma() would fail under contention. */
#pragma once

#include "abi/segment.h"
#include "bpf/kernel.h"
#include "capture/capture.h"

#define IPC_SHM_IDS 2
/* An id's low bits are its index in the table: more of them with the boot option ipcmni_extend. */
#define IPC_INDEX_BITS 15
#define IPC_EXTENDED_INDEX_BITS 24
#define XARRAY_NODE_BITS 6
#define XARRAY_TAG_MASK 3
#define XARRAY_NODE_TAG 2

/* NULL unless the entry at that index has this id. */
static __always_inline struct shmid_kernel *find_segment(void *entry, uint32_t id, int index_bits)
{
    uint32_t index = id & ((1U << index_bits) - 1);
    for (int level = 0; level < IPC_EXTENDED_INDEX_BITS / XARRAY_NODE_BITS; level++) {
        if (((uint64_t)entry & XARRAY_TAG_MASK) != XARRAY_NODE_TAG)
            break;
        struct xa_node *node = entry - XARRAY_NODE_TAG;
        uint64_t slot = index >> BPF_CORE_READ(node, shift) & ((1U << XARRAY_NODE_BITS) - 1);
        bpf_probe_read_kernel(&entry, sizeof entry,
                              (void **)((void *)node + bpf_core_field_offset(node->slots)) + slot);
    }
    struct shmid_kernel *segment = entry;
    return segment && (uint32_t)BPF_CORE_READ(segment, shm_perm.id) == id ? segment : NULL;
}

static __always_inline struct ipc_namespace *current_ipc_namespace(void)
{
    struct task_struct *task = current_task();
    return BPF_CORE_READ(task, nsproxy, ipc_ns);
}

/* Sets 0 for an id that names no segment. */
__noinline int read_segment_size(uint32_t id, uint64_t *size)
{
    if (!size || !bpf_core_type_exists(struct shmid_kernel))
        return 0;
    struct ipc_namespace *namespace = current_ipc_namespace();
    void *head = BPF_CORE_READ(namespace, ids[IPC_SHM_IDS].ipcs_idr.idr_rt.xa_head);
    struct shmid_kernel *segment =
        find_segment(head, id, IPC_INDEX_BITS) ?: find_segment(head, id, IPC_EXTENDED_INDEX_BITS);
    *size = BPF_CORE_READ(segment, shm_segsz);
    return 0;
}

CAPTURE_INLINE void host_read_segment(__attribute__((unused)) struct host *host, uint64_t *values)
{
    if (!bpf_core_type_exists(struct shmid_kernel))
        return;
    struct ipc_namespace *namespace = current_ipc_namespace();
    read_segment_size(values[VALUE_SEGMENT], &values[VALUE_SIZE]);
    if (values[VALUE_SIZE])
        values[VALUE_OBJECT] =
            segment_object_id(BPF_CORE_READ(namespace, ns.inum), values[VALUE_SEGMENT]);
}
